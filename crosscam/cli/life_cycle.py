"""The commands that erase, keep and account for what a store holds."""

COMMANDS = ()
