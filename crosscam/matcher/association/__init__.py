"""The linking algorithm: it assigns tracks to identities. Start with `linker.Linker`, and docs/linking.md.

It does no input or output, and its only clock is the footage's own time.
"""
