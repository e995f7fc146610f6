"""`crosscam demo`."""

COMMANDS = ()
