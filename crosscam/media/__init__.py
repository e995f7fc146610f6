"""Reads and writes video and pictures, and computes with boxes and trajectories. It needs no model or store."""
