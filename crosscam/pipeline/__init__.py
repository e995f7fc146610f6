"""Wires the stages to a bus and to the stores, and keeps them running."""
