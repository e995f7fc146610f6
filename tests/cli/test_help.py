"""`crosscam --help` and `crosscam --version`."""

import inspect
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from crosscam.cli.app import TASKS, app
from tests.support.film import cli

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("columns", [60, 80])
def test_help_lists_every_command_under_its_task_with_its_whole_first_line(columns):
    done = cli("--help", env={**os.environ, "COLUMNS": str(columns)})
    assert done.returncode == 0
    assert max(map(len, done.stdout.splitlines())) <= columns
    sections = dict(block.split(":\n", 1) for block in done.stdout.split("\n\n") if ":\n" in block)
    assert list(sections) == ["Options", *TASKS]
    assert re.findall(r"^  ([a-z][\w-]*)", done.stdout, re.MULTILINE) == list(COMMANDS)
    for task, functions in TASKS.items():
        for function in functions:
            first_line = inspect.getdoc(function).splitlines()[0]
            assert first_line.endswith("."), "a first line is a whole sentence"
            assert "".join(first_line.split()) in "".join(sections[task].split())


def test_no_arguments_show_the_help():
    assert "Track people:" in CliRunner().invoke(app, []).output


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name):
    assert CliRunner().invoke(app, [name, "--help"]).exit_code == 0


def test_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    done = cli("--version")
    assert (done.returncode, done.stdout) == (0, f"crosscam {project['version']}\n")


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_neither_waits_for_a_heavy_library(option):
    command = [sys.executable, "-X", "importtime", "-m", "crosscam", option]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "typer" in imported
    assert not imported & {"av", "cv2", "fastapi", "numpy", "pymilvus", "redis", "rich.console", "torch"}
