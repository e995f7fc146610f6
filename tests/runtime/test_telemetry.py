import re
import subprocess
import sys
from pathlib import Path

import crosscam

IMPORT = re.compile(r"^\s*(import|from) (openvino|nncf|ultralytics|timm|transformers|huggingface_hub)\b", re.MULTILINE)


def test_every_package_that_imports_a_library_with_telemetry_turns_it_off_first():
    """A package's `__init__` runs before any of its modules, whichever of them is imported first."""
    root = Path(crosscam.__file__).parent
    packages = {path.relative_to(root).parts[0] for path in root.rglob("*.py") if IMPORT.search(path.read_text())}
    assert "trainer" in packages
    for package in packages:
        script = f"import sys, crosscam.{package}; print(sys.modules['openvino_telemetry'], 'openvino' in sys.modules)"
        assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None False\n"
