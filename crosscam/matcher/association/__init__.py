"""The linking algorithm. It does no input or output, and reads no clock but the footage's own.

`linker.Linker` is the way in. docs/linking.md describes the method.
"""
