"""Stops an embedded server after its last user has gone. Arguments: NAME SCRATCH CLAIM.

`embedded.py` runs one beside each user, in the folder `run`. It waits for its input to close, which even `kill -9` of
the user causes.
"""

import fcntl
import os
import shutil
import signal
import sys


def main(name: str, scratch: str, claim: int) -> None:
    try:
        stop_when_unused(name, claim)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def stop_when_unused(name: str, claim: int) -> None:
    # Opened first, so that the server is stopped even if the store is deleted meanwhile.
    with open(f"{name}.turn") as turn, open(f"{name}.pid") as alive:  # noqa: PTH123
        sys.stdin.read()
        fcntl.flock(turn, fcntl.LOCK_EX)
        fcntl.flock(claim, fcntl.LOCK_UN)
        if try_lock(claim) and not try_lock(alive.fileno()):
            os.kill(int(alive.read()), signal.SIGTERM)
            fcntl.flock(alive, fcntl.LOCK_EX)
        fcntl.flock(claim, fcntl.LOCK_UN)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
