"""Trains and evaluates re-identification models. Evaluating needs no torch."""
