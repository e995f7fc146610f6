"""The matcher stage, which links tracks into identities. docs/linking.md explains the method."""
