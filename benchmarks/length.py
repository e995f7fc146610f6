"""Memory on a video and on ten times as much of it, and what the stores take for each track. Needs ffmpeg.

python -m benchmarks.length VIDEO
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.scenes import run_watched


def measure(video: Path, times: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        looped, store = Path(folder, video.name), Path(folder, "store")
        command = ["ffmpeg", "-v", "error", "-stream_loop", str(times - 1), "-i", str(video), "-c", "copy", str(looped)]
        subprocess.run(command, check=True)
        run = run_watched([looped], store)
        row = {name: run[name] for name in ("frames", "tracks", "frames_per_second", "stages_mb", "total_mb")}
        for part in ("tracks", "redis", "milvus"):
            size = sum(path.stat().st_size for path in (store / part).rglob("*") if path.is_file())
            row[f"{part}_kb_a_track"] = round(size / 1000 / run["tracks"], 1)
    return row


if __name__ == "__main__":
    print(tabulate([measure(Path(sys.argv[1]), times) for times in (1, 10)], "keys", "github"))
