"""Turns video into tracks: decodes, detects a few times a second, follows people, and picks the crops to embed."""
