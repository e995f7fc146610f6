"""`crosscam compile`."""

COMMANDS = ()
