"""What all the snapshots of a scan share: settings, rules and installed packages."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from smellscan.core.secrets import Finder
from smellscan.core.settings import Settings
from smellscan.engine.cache.entries import Cache, key_of
from smellscan.engine.cache.versions import results_version
from smellscan.engine.sources.roots import in_main_checkout, path_from
from smellscan.environment.discovery import find_environment
from smellscan.environment.disk import Stamp, names_in, stamp_of
from smellscan.environment.libraries import Libraries
from smellscan.environment.model import Environment

if TYPE_CHECKING:
    from smellscan.core.knowledge import Knowledge


class Context:
    """Results hold for as long as `key` does. What is costly is made only when needed."""

    def __init__(
        self, root: Path, settings: Settings, cache: Cache, jobs: int, find_secrets: Finder
    ) -> None:
        self.root = root
        # These settings choose what is shown, not what is found.
        self.settings = replace(
            settings, fail_on="warning", min_level="note", baseline=None, exclude=()
        )
        self.cache = cache
        self.jobs = jobs
        self.find_secrets = find_secrets
        self.environment = _environment(settings.python, root)
        self.libraries = Libraries(self.environment, cache.folder)
        self.key = key_of(results_version(), self.settings, self.libraries.fingerprint())
        self._stamps: dict[bytes, str] = {}
        self._project_folder = os.path.join(root, "")

    @cached_property
    def knowledge(self) -> Knowledge:
        """The knowledge tables, with the user's entries."""
        from smellscan.core.knowledge import Knowledge

        return Knowledge(self.settings.knowledge, self._parse_table)

    def __getstate__(self) -> dict[str, Any]:
        """For a spawned worker, which reads the libraries and the tables for itself."""
        libraries = Libraries(self.environment, self.cache.folder)
        unsent = ("knowledge", "find_secrets")
        kept = {name: value for name, value in vars(self).items() if name not in unsent}
        return kept | {"libraries": libraries, "_stamps": {}, "jobs": 1}

    def library_stamps(self) -> dict[bytes, str]:
        """A stamp for each installed file and folder that this process has read. It only grows."""
        consulted = self.libraries.consulted()
        for path, stamp in islice(reversed(consulted.items()), len(consulted) - len(self._stamps)):
            self._stamps[os.fsencode(path)] = self._stamp(path, stamp)
        return self._stamps

    def are_current(self, stamps: Mapping[bytes, str]) -> bool:
        """Whether the installed files and folders are as they were."""
        return all(
            self._stamp(path := os.fsdecode(encoded), stamp_of(path)) == stamp
            for encoded, stamp in stamps.items()
        )

    def _parse_table(self, text: str) -> dict[str, Any]:
        """Through the cache that projects share: parsing would be 5% of a scan after one edit."""
        cache, name = Cache(self.cache.folder, "libraries"), key_of("table", text)
        table = cache.load(name, dict[str, Any])
        if table is None:
            import tomli

            cache.store(name, table := tomli.loads(text))
        return table

    def _stamp(self, path: str, stamp: Stamp | None) -> str:
        # An editable install puts the project's folders here, and saving any file touches those.
        if (path + os.sep).startswith(self._project_folder) and os.path.isdir(path):
            return key_of([name for name in names_in(path) if _may_be_module(name)])
        return str(stamp)


def _environment(python: str | None, root: Path) -> Environment:
    """A linked worktree that has no environment of its own uses the main checkout's."""
    main = in_main_checkout(root)
    if main and python and os.path.isabs(python) and not os.path.lexists(python):
        shared = os.path.normpath(main / path_from(root, python))
        python = shared if os.path.lexists(shared) else python
    found = find_environment(python, root, os.environ)
    return find_environment(None, main, os.environ) if main and found.is_last_resort else found


def _may_be_module(name: str) -> bool:
    is_folder_name = name.isidentifier() and name != "__pycache__"
    return is_folder_name or name.endswith((".py", ".pyi", ".pyc", ".so", ".pyd", "-stubs"))
