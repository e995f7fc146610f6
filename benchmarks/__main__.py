"""Every figure for speed beside its target, from one run. Keep the machine otherwise idle.

    python -m benchmarks [PART...] [--scenes FOLDER] [--peer-python PATH] [--million FOLDER]

docs/benchmarks.md describes the parts and the scenes.
"""

import argparse
import sys
from pathlib import Path

from tabulate import tabulate

from benchmarks import console, empty_scene, queries, speed, waiting


def _loading(given: argparse.Namespace) -> list[tuple[str, str, str]]:
    from benchmarks import loading  # Late, so that the other parts run without torch.

    return loading.measure(given.scenes / "market" / "Market-1501-v15.09.15")


PARTS = {
    "speed": lambda given: speed.measure(given.scenes, given.peer_python),
    "empty": lambda _: empty_scene.measure(),
    "waiting": lambda given: waiting.measure(given.scenes),
    "queries": lambda given: queries.measure(given.million),
    "console": lambda given: console.measure(given.million),
    "loading": _loading,
}
NEED_SCENES = {"speed", "waiting", "loading"}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS), help=f"of {', '.join(PARTS)}")
    parser.add_argument("--scenes", type=Path, default=Path(__file__).parents[2] / "shared" / "scenes")
    parser.add_argument("--peer-python", help="the Python of an environment with ultralytics, boxmot and openvino")
    parser.add_argument(
        "--million", type=Path, metavar="FOLDER", help="keeps the made-up store, which takes minutes to fill"
    )
    given = parser.parse_args()
    if unknown := [part for part in given.parts if part not in PARTS]:
        parser.error(f"there is no part called {unknown[0]}; the parts are {', '.join(PARTS)}")
    if NEED_SCENES & set(given.parts) and not given.scenes.is_dir():
        parser.error(f"{given.scenes} is not a folder; name the scenes with --scenes")
    rows = []
    try:
        for part in given.parts:
            print(f"Measuring {part}", file=sys.stderr)
            rows += PARTS[part](given)
    finally:  # A part that fails loses none of the minutes before it.
        print(tabulate(rows, ("What", "Measured", "Target"), "github", disable_numparse=True))


if __name__ == "__main__":
    main()
