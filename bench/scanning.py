"""Runs smellscan as a user would, and reads its report."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import click
import msgspec

from bench.corpus import CHECKOUT, Project
from bench.sources import new_project

LEVELS = ("error", "warning", "note")
# PYTHONPATH would also make the source's folders importable by the code that is scanned.
_START = (
    "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
    "runpy.run_module('smellscan', run_name='__main__', alter_sys=True)"
)


class Place(msgspec.Struct, frozen=True, order=True):
    """Where a finding starts."""

    path: str
    line: int
    column: int


class Step(msgspec.Struct, frozen=True):
    """A step of a finding's trace."""

    location: Place | None = None


class Found(msgspec.Struct, frozen=True, order=True):
    """A finding of the JSON report."""

    location: Place
    rule: str
    level: str
    message: str
    trace: tuple[Step, ...] = ()

    def __str__(self) -> str:
        place = f"{self.location.path}:{self.location.line}"
        return f"{place}: {self.level}[{self.rule}]: {self.message}"


class Report(msgspec.Struct):
    """The JSON report, and how long it took."""

    lines: int
    failures: list[str]
    findings: list[Found]
    seconds: float = 0.0


@dataclass(frozen=True)
class Tool:
    """One version of smellscan, with its cache."""

    cache: Path
    source: Path = CHECKOUT

    def command(self, project: Project, options: Sequence[str] = ()) -> list[str]:
        """The command line of a scan."""
        check = ["check", str(project.folder), "--python", str(project.environment), *options]
        return [sys.executable, "-P", "-c", _START, str(self.source), *check]

    def variables(self) -> dict[str, str]:
        """The environment variables of a scan."""
        own = {"PYTHONPATH": "", "SMELLSCAN_CACHE_DIR": str(self.cache)}
        # An install comes with bytecode. A checkout that may write none compiles at every start.
        return {**os.environ, **own, "PYTHONDONTWRITEBYTECODE": ""}

    @cached_property
    def default_rules(self) -> dict[str, str]:
        """The level of each rule that this version runs by default, as its SARIF report says."""
        with tempfile.TemporaryDirectory() as scratch:
            empty = Project(new_project(Path(scratch, "empty")), Path(sys.prefix))
            (empty.folder / "nothing.py").touch()
            command = self.command(empty, ["--format", "sarif"])
            done = subprocess.run(command, env=self.variables(), stdout=subprocess.PIPE, check=True)
        rules = msgspec.json.decode(done.stdout)["runs"][0]["tool"]["driver"]["rules"]
        return {
            rule["id"]: rule.get("defaultConfiguration", {}).get("level", "warning")
            for rule in rules
        }

    def scan(self, project: Project, options: Sequence[str] = ()) -> Report:
        """Scan a project. A scan that gives no report has its last words as its failure."""
        command = self.command(project, [*options, "--format", "json"])
        start = time.perf_counter()
        done = subprocess.run(command, env=self.variables(), capture_output=True, check=False)
        seconds = time.perf_counter() - start
        if not done.stdout:
            last_words = done.stderr.decode(errors="replace").strip()[-500:]
            return Report(0, [f"exit {done.returncode}: {last_words}"], [], seconds)
        report = msgspec.json.decode(done.stdout, type=Report)
        report.seconds = seconds
        return report

    def scan_or_fail(self, project: Project, options: Sequence[str] = ()) -> Report:
        """Scan a project, where figures from half a scan would mislead."""
        report = self.scan(project, options)
        if report.failures:
            raise click.ClickException(f"{project.folder}: {report.failures[0]}")
        return report
