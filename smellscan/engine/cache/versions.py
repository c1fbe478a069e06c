"""Digests of the code that a cached answer came from: smellscan's own, and its plug-ins'."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha1
from importlib.util import find_spec

from smellscan.core.rulebook import rulebook_folder
from smellscan.engine.cache.entries import key_of

PLUGIN_GROUP = "smellscan.rules"

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_PLUGIN_SECTION = re.compile(rf"^\[{re.escape(PLUGIN_GROUP)}\]\s*$([^\[]*)", re.MULTILINE)


@cache
def facts_version() -> str:
    """Changes with the code that turns a file into facts."""
    folders = [os.path.join(_PACKAGE, layer) for layer in ("core", "facts", "engine")]
    return key_of(sys.version, _digest(folders))


@cache
def results_version() -> str:
    """Changes with any code or table that a finding can depend on."""
    layers = (
        *("environment", "program", "dataflow", "absence", "conventions", "frameworks"),
        *("rules", "plugin.py"),
    )
    paths = [*(os.path.join(_PACKAGE, layer) for layer in layers), str(rulebook_folder())]
    for module in sorted(set(plugin_targets())):
        with suppress(ImportError, ValueError):
            if spec := find_spec(re.split(r"[.:]", module)[0]):
                paths += spec.submodule_search_locations or [spec.origin or ""]
    return key_of(facts_version(), plugin_targets(), _digest(paths))


@cache
def plugin_targets() -> tuple[str, ...]:
    """The `module:name` of each entry point in the plug-in group.

    `importlib.metadata` would cost more than the rest of an idle scan, and would also offer the
    entry points of a scanned project that happens to be the current folder.
    """
    targets: set[str] = set()
    for folder in sys.path:
        with suppress(OSError):
            if folder and not os.path.samefile(folder, os.curdir):
                for name in os.listdir(folder):
                    if name.endswith(".dist-info"):
                        targets.update(_targets_in(os.path.join(folder, name, "entry_points.txt")))
    return tuple(sorted(targets))


def _targets_in(path: str) -> list[str]:
    try:
        with open(path, "rb", buffering=0) as file:
            section = _PLUGIN_SECTION.search(file.readall().decode(errors="replace"))
    except OSError:
        return []
    lines = section[1].splitlines() if section else []
    return [line.partition("=")[2].strip() for line in lines if "=" in line]


def _digest(paths: Iterable[str]) -> str:
    """By content, not by time, so that a cache restored in CI serves a fresh install."""
    digest = sha1(usedforsecurity=False)
    pending = list(paths)
    while pending:
        path = pending.pop()
        with suppress(OSError):
            if path.endswith((".py", ".toml", ".md")):
                with open(path, "rb", buffering=0) as file:
                    digest.update(os.fsencode(os.path.basename(path)) + file.readall())
            elif not path.endswith("__pycache__"):
                pending += [os.path.join(path, name) for name in sorted(os.listdir(path))]
    return digest.hexdigest()
