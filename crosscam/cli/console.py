"""`crosscam serve`, and its credentials."""

COMMANDS = ()
