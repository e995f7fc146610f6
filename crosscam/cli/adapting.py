"""`crosscam adapt` and `crosscam trainer`."""

COMMANDS = ()
