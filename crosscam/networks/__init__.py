"""Torch definitions of the networks. Nothing on the running path imports this package."""
