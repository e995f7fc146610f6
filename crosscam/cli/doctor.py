"""`crosscam doctor`."""

COMMANDS = ()
