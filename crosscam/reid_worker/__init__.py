"""Embeds the tracks' crops with a re-identification model."""
