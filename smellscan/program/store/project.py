"""The project's own files, as modules. Every question asked here is tracked."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

from smellscan.core.snapshot import NOTEBOOK_SUFFIX, Snapshot
from smellscan.facts.model import FileFacts
from smellscan.facts.source import code_lines, written_lines
from smellscan.program.store.changes import Change
from smellscan.program.store.keys import MODULE_KEYS, KeyIndex
from smellscan.program.store.layout import Layout
from smellscan.program.store.masks import (
    ANY_CHANGE,
    FILE_LIST,
    file_mask,
    key_mask,
    text_mask,
)
from smellscan.program.store.memory import Memory
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import Tracker
from smellscan.program.store.watching import ProjectModule


class Project:
    """One snapshot's Python files.

    `facts` holds every file that an import may reach, and may load each on first use.
    `is_reported` says whether a file may draw findings: it is not ignored, excluded or generated.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        facts: Mapping[str, FileFacts],
        is_reported: Callable[[str], bool],
        keys: KeyIndex | None = None,
    ) -> None:
        self.tracker = Tracker()
        self.memory = Memory(self.tracker)
        self.snapshot = snapshot
        self.layout = Layout(snapshot.files(), snapshot.root.name)
        self._facts = facts
        self._is_reported = is_reported
        self._modules: dict[str, ProjectModule] = {}
        self.keys = keys or KeyIndex.of(facts)  # untracked

    def update(self, snapshot: Snapshot, changed: Collection[str], change: Change) -> None:
        """Move to a later snapshot, which the facts and keys are already at.

        Answers hold the objects of the modules that they read, so here a file changes as a whole.
        """
        self.snapshot = snapshot
        if change.bits & FILE_LIST:
            self.layout = Layout(snapshot.files(), snapshot.root.name)
        replaced = [self._modules.pop(path) for path in changed if path in self._modules]
        self.tracker.forget(change.touched_files(), change.keys)
        self.memory.retire(replaced, self._modules.values())

    def module(self, path: str) -> ProjectModule | None:
        """The module in a file."""
        self.tracker.consult(file_mask(path))
        module = self._modules.get(path)
        if module is None and path in self._facts:
            lines = partial(self._lines, path)
            module = self._modules[path] = ProjectModule(path, self._facts[path], lines, self)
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
        return self.keys.paths(key)

    def imported_modules(self) -> list[str]:
        """The dotted names that absolute imports import from, sorted."""
        self.tracker.consult(key_mask(MODULE_KEYS))
        return self.keys.modules()

    def scopes_with(self, key: str, *, with_tests: bool = True) -> Iterator[Scope]:
        """The scopes that have an index key, in a fixed order."""
        for path in self.paths_with(key):
            if (module := self.module(path)) and (with_tests or not module.is_test):
                yield from module.scopes_with(key)

    def files(self) -> Sequence[str]:
        """Every file of any kind, sorted."""
        self.tracker.consult(FILE_LIST)
        return self.snapshot.files()

    def read(self, path: str) -> bytes | None:
        """The content of a file of any kind, if there is one. Of a notebook, its code cells."""
        self.tracker.consult(file_mask(path))
        if path in self._facts:
            self.tracker.note(text_mask(path))
        data = self._content(path)
        is_notebook = path.endswith(NOTEBOOK_SUFFIX)
        return "\n".join(written_lines(path, data)).encode() if data and is_notebook else data

    def _content(self, path: str) -> bytes | None:
        try:
            return self.snapshot.read(path) if path in self.layout.files else None
        except OSError:
            return None

    def _lines(self, path: str) -> list[str]:
        return code_lines(path, self._content(path) or b"")
