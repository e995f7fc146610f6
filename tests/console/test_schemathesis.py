import subprocess
import sys
from pathlib import Path

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error_and_no_reply_that_the_description_lacks(filmed_console, tmp_path):
    """The store's own names are mixed in, or every request would end at `not found`."""
    store = filmed_console.store
    real = {"path.id": [each.id for each in store.history(1)], "path.identity": [1]}
    lines = ["[parameters]"]
    lines += [f'"{name}" = {{ dictionary = "d{n}", probability = 0.6 }}' for n, name in enumerate(real)]
    lines += [f"[dictionaries.d{n}]\nvalues = {values}" for n, values in enumerate(real.values())]
    lines += ["[[operations]]", 'include-operation-id = "forget"', "parameters = { identity = 2 }"]  # One must stay.
    (tmp_path / "schemathesis.toml").write_text("\n".join(lines))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{filmed_console.address}/api/openapi.json"]
    command += ["--header", f"Authorization: Bearer {filmed_console.token()}", "--checks", CHECKS]
    command += ["--phases", "fuzzing", "--max-examples", "10", "--seed", "1", "--request-timeout", "120"]
    command += ["--suppress-health-check", "all", "--exclude-operation-id", "event_stream"]  # It never ends.
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
