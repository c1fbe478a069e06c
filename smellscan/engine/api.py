"""`smellscan.scan`."""

import os
from collections.abc import Iterable
from pathlib import Path

from smellscan.core.result import ScanResult
from smellscan.engine.request import Request
from smellscan.engine.scanner import Scanner
from smellscan.engine.sources.roots import find_root

PathLike = str | os.PathLike[str]


def scan(
    *paths: PathLike | Iterable[PathLike],
    select: Iterable[str] | None = None,
    ignore: Iterable[str] | None = None,
    preview: bool | None = None,
    min_level: str | None = None,
    python: PathLike | None = None,
    exclude: Iterable[str] | None = None,
    config: PathLike | None = None,
    baseline: PathLike | None = None,
    diff: str | None = None,
    deep: bool | None = None,
    verify: bool = False,
    jobs: int | None = None,
    cache: bool = True,
) -> ScanResult:
    """Scan the project that holds `paths` (by default the current folder), and report on them.

    Each keyword is the command-line option of the same name. Raises UsageError for a wrong path,
    argument or setting.
    """
    named = tuple(
        Path(path)
        for given in paths or (".",)
        for path in ([given] if isinstance(given, (str, os.PathLike)) else given)
    )
    overrides = {
        "select": _listed(select),
        "ignore": _listed(ignore),
        "exclude": _listed(exclude),
        "preview": preview,
        "min_level": min_level,
        "python": python,
        "baseline": baseline,
        "deep": deep,
    }
    scanner = Scanner(
        find_root(named),
        config=None if config is None else Path(config),
        overrides=overrides,
        jobs=jobs,
        use_cache=cache,
    )
    return scanner.scan(Request(paths=named, diff=diff, verify=verify))


def _listed(names: Iterable[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else list(names)
