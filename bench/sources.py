"""Copies installed source into projects, since a scan passes over environments."""

import shutil
from pathlib import Path

_SUFFIXES = (".py", ".pyi")


def new_project(folder: Path) -> Path:
    """An empty project."""
    folder.mkdir(parents=True)
    (folder / "setup.cfg").touch()
    return folder


def installed_packages(environment: Path) -> list[Path]:
    """Each top-level package or module of an environment that has source."""
    entries = sorted(environment.glob("lib/python*/site-packages/*"))
    return [entry for entry in entries if entry.suffix == ".py" or any(entry.rglob("*.py"))]


def copy_source(source: Path, target: Path) -> int:
    """Copy a module, or the Python files of a folder. Returns how many lines they have."""
    lines = 0
    for file in [source] if source.is_file() else source.rglob("*"):
        relative = file.relative_to(source)
        if file.suffix in _SUFFIXES and "site-packages" not in relative.parts and file.is_file():
            (target / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target / relative)
            lines += file.read_bytes().count(b"\n")
    return lines
