"""What a user waits for at the shell, from the start of the process, with the engines already built."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 3
RUN = "import sys, crosscam; crosscam.run(*sys.argv[1:], on_progress=lambda share: print(share, flush=True))"


def measure(scenes: Path) -> list[tuple[str, str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        stores = [Path(folder, str(number)) for number in range(REPEATS)]
        waits = (
            ("Warm start to the first frame", [["-c", RUN, scenes / "street" / "cam.mp4", each] for each in stores], 3),
            ("`crosscam --help`", [["-m", "crosscam", "--help"]] * REPEATS, 0.3),
            ("`crosscam history`", [["-m", "crosscam", "history", "1", "--store", each] for each in stores], 1),
        )
        return [
            (what, f"{statistics.median(map(_until_first_line, commands)):.2f} s", f"under {target} s")
            for what, commands, target in waits
        ]


def _until_first_line(arguments: list) -> float:
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        waited = time.perf_counter() - began
        process.stdout.read()
    if process.returncode:
        raise SystemExit(process.returncode)
    return waited
