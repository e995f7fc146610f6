"""Wires the stages to Kafka, and keeps them running."""
