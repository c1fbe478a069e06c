"""The project's own files, as modules. Every question asked here is tracked."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

from smellscan.core.snapshot import NOTEBOOK_SUFFIX, Snapshot
from smellscan.facts.model import FileFacts
from smellscan.facts.source import code_lines, written_lines
from smellscan.program.store.layout import Layout
from smellscan.program.store.memory import Memory
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import (
    ANY_CHANGE,
    EVERYTHING,
    FILE_LIST,
    Mask,
    Tracker,
    file_mask,
    key_mask,
)


class Project:
    """One snapshot's Python files.

    `facts` holds every file that an import may reach, and may load each on first use.
    `is_reported` says whether a file may draw findings: it is not ignored, excluded or generated.
    """

    def __init__(
        self, snapshot: Snapshot, facts: Mapping[str, FileFacts], is_reported: Callable[[str], bool]
    ) -> None:
        self.tracker = Tracker()
        self.memory = Memory(self.tracker)
        self.snapshot = snapshot
        self.layout = Layout(snapshot.files(), snapshot.root.name)
        self._facts = facts
        self._is_reported = is_reported
        self._modules: dict[str, Module] = {}
        self._keys: _KeyIndex | None = None

    def update(
        self,
        snapshot: Snapshot,
        facts: Mapping[str, FileFacts],
        changed: Collection[str],
        change: Mask,
    ) -> None:
        """Move to a later snapshot, keeping the answers that `change` does not reach."""
        self.snapshot, self._facts = snapshot, facts
        if change & FILE_LIST:
            self.layout = Layout(snapshot.files(), snapshot.root.name)
        paths = list(self._modules) if change == EVERYTHING else changed
        replaced = [self._modules.pop(path) for path in paths if path in self._modules]
        if change == EVERYTHING:
            self._keys = None
        elif self._keys is not None:
            for path in changed:
                self._keys.put(path, facts.get(path))
        self.tracker.forget(change)
        self.memory.retire(replaced, self._modules.values())

    def module(self, path: str) -> Module | None:
        """The module in a file."""
        self.tracker.consult(file_mask(path))
        module = self._modules.get(path)
        if module is None and path in self._facts:
            name, lines = self.layout.module_name(path), partial(self._lines, path)
            module = Module(name, path, self._facts[path], lines, in_project=True, project=self)
            self._modules[path] = module
        return module

    def is_reported(self, path: str) -> bool:
        """Whether a file may draw findings."""
        self.tracker.consult(file_mask(path))
        return self._is_reported(path)

    def modules(self) -> list[Module]:
        """Every module, sorted by path. What uses this is redone after any change."""
        self.tracker.consult(ANY_CHANGE)
        return [module for path in sorted(self._facts) if (module := self.module(path))]

    def paths_with(self, key: str) -> Sequence[str]:
        """The files that have an index key (see `facts.index`), sorted."""
        self.tracker.consult(key_mask(key))
        return (self._keys or self._index_keys()).paths.get(key, ())

    def names_with(self, prefix: str) -> list[str]:
        """What follows a prefix in index keys, sorted. Its user is redone after any change."""
        self.tracker.consult(ANY_CHANGE)
        keys = self.paths_by_key()
        return sorted(key[len(prefix) :] for key in keys if key.startswith(prefix) and keys[key])

    def paths_by_key(self) -> Mapping[str, Sequence[str]]:
        """`paths_with`, untracked, for the keys that `tracking.copies_mask` answers for."""
        return (self._keys or self._index_keys()).paths

    def scopes_with(self, key: str) -> Iterator[Scope]:
        """The scopes that have an index key, in a fixed order."""
        for path in self.paths_with(key):
            if module := self.module(path):
                yield from module.scopes_with(key)

    def files(self) -> Sequence[str]:
        """Every file of any kind, sorted."""
        self.tracker.consult(FILE_LIST)
        return self.snapshot.files()

    def read(self, path: str) -> bytes | None:
        """The content of a file of any kind, if there is one. Of a notebook, its code cells."""
        data = self._content(path)
        is_notebook = path.endswith(NOTEBOOK_SUFFIX)
        return "\n".join(written_lines(path, data)).encode() if data and is_notebook else data

    def _content(self, path: str) -> bytes | None:
        self.tracker.consult(file_mask(path))
        try:
            return self.snapshot.read(path) if path in self.layout.files else None
        except OSError:
            return None

    def _index_keys(self) -> "_KeyIndex":
        self._keys = _KeyIndex({path: self._facts[path] for path in sorted(self._facts)})
        return self._keys

    def _lines(self, path: str) -> list[str]:
        return code_lines(path, self._content(path) or b"")


class _KeyIndex:
    """The files that have each index key."""

    def __init__(self, facts: dict[str, FileFacts]) -> None:
        self._facts = facts
        self.paths: dict[str, list[str]] = {}
        for path, one in facts.items():
            for key in one.index:
                self.paths.setdefault(key, []).append(path)

    def put(self, path: str, facts: FileFacts | None) -> None:
        """Take in one file's new facts, or its removal."""
        old = self._facts.pop(path, None)
        if facts:
            self._facts[path] = facts
        for key in set(old.index if old else ()) ^ set(facts.index if facts else ()):
            self.paths[key] = sorted(set(self.paths.get(key, ())) ^ {path})
