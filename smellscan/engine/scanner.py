"""The engine's front door."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from smellscan.core.errors import UsageError
from smellscan.core.result import Graph, ScanResult
from smellscan.core.settings import Settings
from smellscan.core.stack import with_room
from smellscan.engine.cache.entries import Cache, cache_folder
from smellscan.engine.request import Request
from smellscan.engine.run.configuration import load_settings
from smellscan.engine.run.context import Context
from smellscan.engine.run.runtime import analysis_mode
from smellscan.engine.run.scan import Scan, Workspace
from smellscan.engine.run.workers import default_jobs
from smellscan.engine.sources.discovery import Discovery

if TYPE_CHECKING:
    from smellscan.engine.findings.baseline import BaselineUpdate


class Scanner:
    """Scans one project, any number of times. Use it from one thread at a time.

    Every call looks afresh at the files, the settings and the installed packages, and redoes only
    what has changed. `overrides` are settings by field name.
    """

    def __init__(
        self,
        root: Path,
        *,
        config: Path | None = None,
        overrides: Mapping[str, Any] | None = None,
        jobs: int | None = None,
        use_cache: bool = True,
    ) -> None:
        if jobs is not None and jobs < 1:
            raise UsageError(f"jobs must be at least 1, not {jobs}")
        self.root = root.resolve()
        self._config = config
        self._overrides = overrides
        self._jobs = jobs or default_jobs()
        self._cache = Cache(cache_folder() if use_cache else None)
        self._discovery = Discovery(self.root, self._cache)
        self._workspace: Workspace | None = None

    @property
    def settings(self) -> Settings:
        """The settings as they are now."""
        return load_settings(self.root, self._config, self._overrides)

    def scan(self, request: Request | None = None) -> ScanResult:
        """Raises UsageError for a wrong request or setting."""
        with analysis_mode():
            result = with_room(self._start(request or Request()).run)
        self._cache.prune_if_due()
        return result

    def graph(self, kind: Literal["imports", "calls"]) -> Graph:
        """The project's import graph or call graph."""
        from smellscan.program.calls.graphs import call_graph, import_graph

        with analysis_mode():
            program = self._start(Request()).read().program()
            return import_graph(program) if kind == "imports" else call_graph(program)

    def write_baseline(self, paths: Sequence[Path] = (), *, prune: bool = False) -> BaselineUpdate:
        """Accept the present findings in `paths`; with `prune`, only drop the mended ones."""
        from smellscan.engine.findings.baseline import update_baseline

        with analysis_mode():
            scan = self._start(Request(paths=tuple(paths), use_baseline=False))
            excludes_more = bool((self._overrides or {}).get("exclude"))
            return update_baseline(scan, prune=prune, excludes_more=excludes_more)

    def _start(self, request: Request) -> Scan:
        if not os.path.isdir(self.root):
            raise UsageError(f"{self.root}: no such folder")
        settings = self.settings
        context = Context(self.root, settings, self._cache, self._jobs)
        old = self._workspace.context if self._workspace else None
        is_current = old and old.key == context.key and old.are_current(old.library_stamps())
        if self._workspace is None or not is_current:
            self._workspace = Workspace(context)
        return Scan(self._workspace, self._discovery, settings, request)
