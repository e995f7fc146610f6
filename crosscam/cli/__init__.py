"""The `crosscam` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import logging
import os
import signal
import sys

from crosscam.errors import CrosscamError, first_line

INTERRUPTED = 130


def main() -> None:
    from crosscam.cli.app import app
    from crosscam.cli.printing import Notices

    logger = logging.getLogger("crosscam")
    logger.addHandler(Notices())
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="crosscam")
    except CrosscamError as error:
        logger.error("%s", error)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        if os.environ.get("CROSSCAM_DEBUG"):
            raise
        logger.error("unexpected %s: %s (CROSSCAM_DEBUG=1 shows where)", type(error).__name__, first_line(error))
        sys.exit(1)
