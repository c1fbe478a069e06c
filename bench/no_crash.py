"""Scans the standard library and every installed package, only to see each scan finish."""

import shutil
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import click

from bench.corpus import Project
from bench.scanning import Tool
from bench.sources import copy_source, installed_packages, new_project


def scan_everything(libraries: Path, names: Sequence[str], scratch: Path) -> bool:
    """Print a line a scan, and say whether all were complete."""
    sources = {"stdlib": Path(sysconfig.get_path("stdlib"))}
    sources |= {package.name: package for package in installed_packages(libraries)}
    if unknown := sorted(set(names) - set(sources)):
        raise click.UsageError(f"{libraries} has no package {unknown[0]}")
    tool = Tool(scratch / "cache")
    lines = failed = 0
    for name in names or sources:
        folder = new_project(scratch / "project")
        copy_source(sources[name], folder if name == "stdlib" else folder / name)
        report = tool.scan(Project(folder, libraries), ["--preview"])
        shutil.rmtree(folder)
        print(f"{name:30} {report.lines:>10,} lines {report.seconds:7.1f} s", flush=True)
        for failure in report.failures:
            print(f"  FAILED: {failure}")
        lines += report.lines
        failed += bool(report.failures)
    print(f"{len(names or sources)} scans, {lines:,} lines, {failed} failed")
    return not failed
