"""The engine's front door."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from smellscan.core.errors import UsageError
from smellscan.core.result import Graph, ScanResult
from smellscan.core.settings import Settings
from smellscan.core.stack import with_room
from smellscan.engine.cache.entries import Cache, cache_folder
from smellscan.engine.cache.secrets import SecretSpans
from smellscan.engine.request import Baseline, Gate, Request
from smellscan.engine.run.configuration import load_settings, overridden, read_settings
from smellscan.engine.run.context import Context
from smellscan.engine.run.gates import GATE_FILES, GateReader, OwnFolders
from smellscan.engine.run.parts import Division, Part, find_members
from smellscan.engine.run.runtime import analysis_mode
from smellscan.engine.run.scan import Scan, named_in
from smellscan.engine.run.workers import default_jobs
from smellscan.engine.sources import git
from smellscan.engine.sources.discovery import Discovery
from smellscan.engine.sources.listing import Listing, list_files
from smellscan.engine.sources.roots import path_from, top_of
from smellscan.engine.sources.snapshots import DiskSnapshot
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
        self._overrides = overrides or {}
        self._jobs = jobs or default_jobs()
        self._cache = Cache(cache_folder() if use_cache else None)
        self.secrets = SecretSpans(self._cache, self.root)
        self._discovery = Discovery(self.root, self._cache)
        self._parts: Sequence[Part] = ()

    @property
    def settings(self) -> Settings:
        """The settings in the project's own folder, as they are now."""
        return load_settings(self.root, self._config, self._overrides)

    def gate(self, commit: str | None = None) -> Gate:
        """The settings and baselines on disk, or those of an earlier commit."""
        return self._gate(list_files(self.root), commit)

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
            disk = self._disk(Request())
            scan = self._start(Request(), disk, self._settings_on_disk(disk.listing))
            with self._naming_the_file(scan.gate):
                programs = [analysis.program() for analysis in scan.read()]
            return import_graph(*programs) if kind == "imports" else call_graph(*programs)

    def write_baseline(self, paths: Sequence[Path] = (), *, prune: bool = False) -> BaselineUpdate:
        """Accept the present findings in `paths`; with `prune`, only drop the mended ones."""
        from smellscan.engine.findings.baseline import update_baselines

        with analysis_mode():
            request = Request(paths=tuple(paths))
            disk = self._disk(request)
            # What is only hidden is not mended.
            gate = self._settings_on_disk(disk.listing, min_level="note")
            scan = self._start(request, disk, replace(gate, baselines=()))
            excludes_more = bool(self._overrides.get("exclude"))
            with self._naming_the_file(gate):
                return update_baselines(
                    scan, gate.baselines, prune=prune, excludes_more=excludes_more
                )

    def _scan(self, request: Request, gate: Gate | None) -> ScanResult:
        disk = self._disk(request)
        gate = gate or self._gate(disk.listing, request.commit, is_earlier=False)
        scan = self._start(request, disk, gate)
        with self._naming_the_file(gate):
            result = scan.run()
        if not request.is_change:
            return result
        from smellscan.engine.run.loosening import Loosening

        def rescan(earlier: Gate, revealed: Collection[str]) -> Scan:
            return self._start(request, disk, earlier, scan, revealed)

        loosening = Loosening(scan, result, partial(self._gate, disk.listing), rescan)
        may_lie_outside = self._config is not None or top_of(self.root) != self.root
        return loosening.reported(request, may_lie_outside=may_lie_outside)

    def _disk(self, request: Request) -> DiskSnapshot:
        if not os.path.isdir(self.root):
            raise UsageError(f"{self.root}: no such folder")
        listing = list_files(self.root, named_in(request, self.root))
        return DiskSnapshot(self.root, listing, request.unsaved)

    def _gate(
        self,
        listing: Listing,
        commit: str | None,
        revealed: Collection[str] = (),
        *,
        is_earlier: bool = True,
    ) -> Gate:
        """Files that git cannot hold come from the disk, but for the `revealed` ones and an earlier
        baseline: one that knows a new finding has been written since.
        """
        if commit is None:
            return _with_baselines(self._settings_on_disk(listing), _baseline_on_disk)
        ids = git.committed_tree(self.root, commit).files if commit else {}
        ids = {path: ids[path] for path in ids if "/" in path and path.endswith(GATE_FILES)}
        stored = git.read_objects(self.root, ids.values())

        @cache
        def committed(path: Path) -> bytes | None:
            data = stored.get(ids.get(path_from(self.root, path), ""))
            return git.content_at(self.root, commit, path) if data is None and commit else data

        def read(path: Path) -> bytes | None:
            data = committed(path)
            if data is not None or path_from(self.root, path) in revealed:
                return data
            data = read_bytes(path)
            return None if data is None or git.would_track(self.root, path.absolute()) else data

        reader = GateReader(self.root, self._config, self._overrides, read)
        gate = reader.gate([*listing.files, *ids], self._own_folders(listing, "earlier settings"))
        return _with_baselines(gate, lambda at: (committed if is_earlier else read)(Path(at.path)))

    def _settings_on_disk(self, listing: Listing, **overrides: Any) -> Gate:
        reader = GateReader(self.root, self._config, {**self._overrides, **overrides}, None)
        return reader.gate(listing.files, self._own_folders(listing, "settings"))

    def _own_folders(self, listing: Listing, slot: str) -> OwnFolders:
        return partial(self._discovery.own_folders, listing, slot)

    def _start(
        self,
        request: Request,
        disk: DiskSnapshot,
        gate: Gate,
        again: Scan | None = None,
        revealed: Collection[str] = (),
    ) -> Scan:
        own_folders = self._own_folders(disk.listing, "environments")
        is_given = self._overrides.get("python") is not None
        members = find_members(self.root, gate, disk.files(), own_folders, is_python_given=is_given)
        context = partial(Context, self.root, self._cache, self._jobs, self.secrets.find)
        division = Division(members, context, self._parts)
        self._parts = division.parts
        return Scan(division, self._discovery, disk, gate, request, again, revealed)

    @contextmanager
    def _naming_the_file(self, gate: Gate) -> Iterator[None]:
        """Checking the names in settings imports every rule, so it waits for a scan to fail."""
        try:
            yield
        except UsageError:
            from smellscan.engine.run.selection import select_rules

            select_rules(overridden(Settings(), self._overrides))
            for entry in gate.nested:
                file = read_settings(self.root / entry.folder)
                try:
                    select_rules(file.settings if file else Settings())
                except UsageError as error:
                    raise UsageError(f"{self.root / entry.path}: {error}") from None
            raise


def _with_baselines(gate: Gate, read: Callable[[Baseline], bytes | None]) -> Gate:
    baselines = (replace(baseline, data=read(baseline)) for baseline in gate.baselines)
    return replace(gate, baselines=tuple(baselines))


def _baseline_on_disk(baseline: Baseline) -> bytes | None:
    if not (baseline.is_named or os.path.lexists(baseline.path)):
        return None
    from smellscan.engine.findings.baseline import read_baseline

    return read_baseline(Path(baseline.path))
