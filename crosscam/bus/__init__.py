"""Carries messages between the stages: one protocol, with in-process queues or Kafka behind it."""
