"""Writes a store's results as CSV files, MOTChallenge files and video."""
