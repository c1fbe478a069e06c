"""What all the snapshots of a scan share: settings, rules and installed packages."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from smellscan.core.secrets import Finder
from smellscan.core.settings import Settings
from smellscan.core.versions import Version
from smellscan.engine.cache.entries import Cache, key_of
from smellscan.engine.cache.versions import results_version
from smellscan.engine.sources.roots import in_main_checkout, is_within, path_from
from smellscan.environment.discovery import find_environment, has_environment
from smellscan.environment.disk import names_in
from smellscan.environment.libraries import Libraries
from smellscan.environment.model import Environment

if TYPE_CHECKING:
    from smellscan.core.knowledge import Knowledge

_ACTIVATED = ("VIRTUAL_ENV", "CONDA_PREFIX")


class Context:
    """Results hold for as long as `key` does. What is costly is made only when needed."""

    def __init__(
        self,
        root: Path,
        cache: Cache,
        jobs: int,
        find_secrets: Finder,
        settings: Settings,
        environment: Environment,
        held: object,  # which folders it is for
    ) -> None:
        self.root = root
        self.settings = self.finding_settings(settings)
        self.cache = cache
        self.jobs = jobs
        self.find_secrets = find_secrets
        self.environment = environment
        self.libraries = Libraries(environment, cache.folder)
        self.key = key_of(results_version(), self.settings, self.libraries.fingerprint(), held)
        self._versions: dict[bytes, Version] = {}
        self._verified: Mapping[bytes, Version] = {}  # at the start of this scan
        self._project_folder = os.path.join(root, "")

    @staticmethod
    def finding_settings(settings: Settings) -> Settings:
        """Without those that choose what is shown, not what is found."""
        return replace(settings, fail_on="warning", min_level="note", baseline=None, exclude=())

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
        return kept | {"libraries": libraries, "_versions": {}, "jobs": 1}

    def library_versions(self) -> dict[bytes, Version]:
        """Of each installed file and folder that this process has read. It only grows."""
        consulted, versions = self.libraries.consulted(), self._versions
        for path, version in islice(reversed(consulted.items()), len(consulted) - len(versions)):
            versions[os.fsencode(path)] = self._of_own_folder(path) or version
        return versions

    def drop_libraries(self) -> None:
        """Free what has been read of the installed packages."""
        self.libraries, self._versions = Libraries(self.environment, self.cache.folder), {}

    def has_current_libraries(self) -> bool:
        """Whether all that this process has read of the installed packages is as it was."""
        self._verified = {}
        current = self.restamped(self.library_versions(), {})
        self._verified = current or {}
        return current is not None

    def restamped(
        self, versions: Mapping[bytes, Version], verified: Mapping[bytes, Version]
    ) -> dict[bytes, Version] | None:
        """Some installed files and folders with today's stamps; None if any has other content."""
        current = {}
        for encoded, known in versions.items():
            now = verified.get(encoded) or self._verified.get(encoded)
            if now is None:
                path = os.fsdecode(encoded)
                own = None if known.stamp else self._of_own_folder(path)
                now = own or self.libraries.version(path, known)
            if now.digest != known.digest:
                return None
            current[encoded] = now
        return current

    def _parse_table(self, text: str) -> dict[str, Any]:
        """Through the cache that projects share: parsing would be 5% of a scan after one edit."""
        cache, name = Cache(self.cache.folder, "libraries"), key_of("table", text)
        table = cache.load(name, dict[str, Any])
        if table is None:
            import tomli

            cache.store(name, table := tomli.loads(text))
        return table

    def _of_own_folder(self, path: str) -> Version | None:
        # An editable install puts the project's folders here, where files of all kinds come and go.
        if (path + os.sep).startswith(self._project_folder) and os.path.isdir(path):
            return Version("", key_of([name for name in names_in(path) if _may_be_module(name)]))
        return None


def environment_of(
    python: str | None, root: Path, folder: str = "", environ: Mapping[str, str] = os.environ
) -> Environment:
    """That of a folder in the project. A linked worktree that has none uses the main checkout's."""
    here, main = root / folder, in_main_checkout(root)
    checkout = None
    if main and python and os.path.isabs(python) and not os.path.lexists(python):
        shared = os.path.normpath(main / path_from(root, python))
        python, checkout = (shared, main) if os.path.lexists(shared) else (python, None)
    found = replace(find_environment(python, here, environ), checkout=checkout)
    if main and found.is_last_resort:
        return replace(find_environment(None, main / folder, environ), checkout=main)
    version, _, place = found.label.partition(" in ")
    if folder and (here / place).is_relative_to(root):
        return replace(found, label=f"{version} in {(here / place).relative_to(root).as_posix()}")
    return found


def own_environment(root: Path, folders: Sequence[str]) -> dict[str, Environment]:
    """Of some sorted folders, those that have another environment than the one around them."""
    environ = {name: value for name, value in os.environ.items() if name not in _ACTIVATED}
    tops = list(filter(None, (root, in_main_checkout(root)))) if folders else []
    folders = [at for at in folders if any(has_environment(top / at, environ) for top in tops)]
    if not folders:
        return {}
    found = {"": environment_of(None, root, "", environ)}
    for folder in folders:
        outer = next(found[at] for at in reversed(found) if is_within(folder, at))
        own = environment_of(None, root, folder, environ)
        if not own.is_last_resort and own.search_paths != outer.search_paths:
            found[folder] = own
    del found[""]
    return found


def _may_be_module(name: str) -> bool:
    is_folder_name = name.isidentifier() and name != "__pycache__"
    return is_folder_name or name.endswith((".py", ".pyi", ".pyc", ".so", ".pyd", "-stubs"))
