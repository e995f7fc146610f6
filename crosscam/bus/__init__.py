"""Carries messages between the stages."""
