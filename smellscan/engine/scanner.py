"""The engine's front door."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from smellscan.core.errors import UsageError
from smellscan.core.result import Graph, ScanResult
from smellscan.core.settings import Settings
from smellscan.core.stack import with_room
from smellscan.engine.cache.entries import Cache, cache_folder
from smellscan.engine.cache.secrets import SecretSpans
from smellscan.engine.request import Gate, Request
from smellscan.engine.run.configuration import load_settings
from smellscan.engine.run.context import Context
from smellscan.engine.run.runtime import analysis_mode
from smellscan.engine.run.scan import Scan, Workspace, baseline_path
from smellscan.engine.run.workers import default_jobs
from smellscan.engine.sources import git
from smellscan.engine.sources.discovery import Discovery
from smellscan.engine.sources.roots import path_from
from smellscan.environment.disk import read_bytes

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
        self.secrets = SecretSpans(self._cache, self.root)
        self._discovery = Discovery(self.root, self._cache)
        self._workspace: Workspace | None = None

    @property
    def settings(self) -> Settings:
        """The settings as they are now."""
        return load_settings(self.root, self._config, self._overrides)

    def gate(
        self, commit: str | None = None, revealed: Collection[str] = (), *, is_earlier: bool = True
    ) -> Gate:
        """The settings and baseline on disk, or those of a commit.

        Files that git cannot hold come from the disk, but for the `revealed` ones and an earlier
        baseline: one that knows a new finding has been written since.
        """
        if commit is None:
            settings = self.settings
            path = baseline_path(self.root, settings)
            if not (settings.baseline or os.path.lexists(path)):
                return Gate(settings, None)
            from smellscan.engine.findings.baseline import read_baseline

            return Gate(settings, read_baseline(path))

        def committed(path: Path) -> bytes | None:
            return git.content_at(self.root, commit, path) if commit else None

        def read(path: Path) -> bytes | None:
            data = committed(path)
            if data is not None or path_from(self.root, path) in revealed:
                return data
            data = read_bytes(path)
            return None if data is None or git.would_track(self.root, path.absolute()) else data

        settings = load_settings(self.root, self._config, self._overrides, read)
        return Gate(
            settings, (committed if is_earlier else read)(baseline_path(self.root, settings))
        )

    def scan(self, request: Request | None = None, gate: Gate | None = None) -> ScanResult:
        """Raises UsageError for a wrong request or setting. `gate` replaces the project's own."""
        self.secrets.forget_unused()
        with analysis_mode():
            result = with_room(lambda: self._scan(request or Request(), gate))
        self._cache.prune_if_due()
        return result

    def graph(self, kind: Literal["imports", "calls"]) -> Graph:
        """The project's import graph or call graph."""
        from smellscan.program.calls.graphs import call_graph, import_graph

        with analysis_mode():
            program = self._start(Request(), Gate(self.settings, None)).read().program()
            return import_graph(program) if kind == "imports" else call_graph(program)

    def write_baseline(self, paths: Sequence[Path] = (), *, prune: bool = False) -> BaselineUpdate:
        """Accept the present findings in `paths`; with `prune`, only drop the mended ones."""
        from smellscan.engine.findings.baseline import update_baseline

        with analysis_mode():
            # What is only hidden is not mended.
            settings = replace(self.settings, min_level="note")
            scan = self._start(Request(paths=tuple(paths)), Gate(settings, None))
            path = baseline_path(self.root, settings)
            excludes_more = bool((self._overrides or {}).get("exclude"))
            return update_baseline(scan, path, prune=prune, excludes_more=excludes_more)

    def _scan(self, request: Request, gate: Gate | None) -> ScanResult:
        scan = self._start(request, gate or self.gate(request.commit, is_earlier=False))
        result = scan.run()
        if not request.is_change:
            return result
        from smellscan.engine.run.loosening import Loosening

        def rescan(earlier: Gate, revealed: Collection[str]) -> Scan:
            return self._start(request, earlier, scan, revealed)

        loosening = Loosening(scan, result, self.gate, rescan)
        return loosening.reported(request, has_config=self._config is not None)

    def _start(
        self,
        request: Request,
        gate: Gate,
        again: Scan | None = None,
        revealed: Collection[str] = (),
    ) -> Scan:
        if not os.path.isdir(self.root):
            raise UsageError(f"{self.root}: no such folder")
        context = Context(self.root, gate.settings, self._cache, self._jobs, self.secrets.find)
        old = self._workspace.context if self._workspace else None
        is_current = old and old.key == context.key and old.are_current(old.library_stamps())
        if self._workspace is None or not is_current:
            self._workspace = Workspace(context)
        return Scan(self._workspace, self._discovery, gate, request, again, revealed)
