"""Tracks to identities. docs/linking.md explains the method."""
