"""Stops an embedded server after its last user has gone. Arguments: FOLDER NAME LINK CLAIM.

`embedded.py` runs one beside each user. It waits for its input to close, which even `kill -9` of the user causes.
"""

import fcntl
import os
import shutil
import signal
import sys


def main(folder: str, name: str, link_folder: str, claim: int) -> None:
    sys.stdin.read()
    shutil.rmtree(link_folder, ignore_errors=True)
    with open(f"{folder}/{name}.turn") as turn, open(f"{folder}/{name}.pid") as alive:  # noqa: PTH123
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
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))
