"""Finds the project that a path belongs to."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from smellscan.core.errors import UsageError
from smellscan.core.snapshot import VENDOR_FOLDERS
from smellscan.engine.sources.loose import loose_root
from smellscan.environment.disk import read_text

_MARKERS = ("pyproject.toml", "smellscan.toml", "setup.cfg", "pixi.toml", "Pipfile", ".git")
ANY_MODULE = "any-module.py"  # stands for a folder's code, in questions about the whole folder


def find_root(paths: Sequence[Path]) -> Path:
    """The nearest project folder at or above all of `paths`; else what they need around them."""
    named = [absolute(path) for path in paths or [Path()]]
    folders = [_folder_of(path) for path in named]
    try:
        common = Path(os.path.commonpath(folders))
    except ValueError:
        raise UsageError("the paths are on different drives; scan them one at a time") from None
    root = _project_above(common)
    if root is None and common not in folders:
        projects = sorted({str(one) for folder in folders if (one := _project_above(folder))})
        if len(projects) > 1 or common == common.parent:
            first, second, *_ = projects if len(projects) > 1 else sorted(set(map(str, folders)))
            raise UsageError(f"{first} and {second} are separate projects; scan one at a time")
    return root or loose_root(common, [path for path in named if os.path.isfile(path)])


def absolute(path: Path) -> Path:
    """An existing path with its folders' links resolved. A linked file keeps its own name."""
    if not os.path.lexists(path):
        raise UsageError(f"{path}: no such file or folder")
    if os.path.isdir(path):
        return path.resolve()
    return path.parent.resolve() / path.name


def relative_to_root(path: Path, root: Path) -> str:
    """A path as findings spell it; empty for the root itself."""
    try:
        return "/".join(absolute(path).relative_to(root).parts)
    except ValueError:
        raise UsageError(f"{path} is outside the project, {root}") from None


def path_from(folder: Path, path: str | Path) -> str:
    """A relative path, with forward slashes. None leads to another drive, so that stays whole."""
    with suppress(ValueError):
        path = os.path.relpath(path, folder)
    return os.fspath(path).replace(os.sep, "/")


def is_within(path: str, folder: str) -> bool:
    """Whether a path in the project is `folder`, or is below it."""
    return not folder or path == folder or path.startswith(folder + "/")


def is_third_party(folder: str) -> bool:
    """Whether a folder's path says that others wrote it, or that it is a project template."""
    names = folder.split("/")
    return "{{" in folder or any(name in (*VENDOR_FOLDERS, "node_modules") for name in names)


def _folder_of(path: Path) -> Path:
    return path if os.path.isdir(path) else path.parent


def _project_above(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if is_project(folder)), None)


def is_project(folder: Path) -> bool:
    if any(os.path.exists(folder / marker) for marker in _MARKERS):
        return True
    # A `setup.py` inside a package is an ordinary module.
    return os.path.isfile(folder / "setup.py") and not os.path.isfile(folder / "__init__.py")


def top_of(root: Path) -> Path | None:
    """The git checkout that holds a folder."""
    return next((top for top in (root, *root.parents) if os.path.exists(top / ".git")), None)


def git_folder(top: Path) -> Path:
    """Where git keeps a checkout's own state. A linked worktree or a submodule points there."""
    pointer = read_text(top / ".git").removeprefix("gitdir:").strip()
    return top / (pointer or ".git")


def in_main_checkout(root: Path) -> Path | None:
    """For a folder in a linked worktree, the same folder in the repository's main checkout."""
    top = top_of(root)
    if top and (common := read_text(git_folder(top) / "commondir").strip()):
        return (git_folder(top) / common).resolve().parent / root.relative_to(top)
    return None
