"""A module: one file's facts and text, and the way from its index to its scopes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from smellscan.core.lazy import lazy
from smellscan.core.snapshot import NOTEBOOK_SUFFIX
from smellscan.facts.comments import Comment, find_comments
from smellscan.facts.model import Definition, FileFacts
from smellscan.program.store import roles
from smellscan.program.store.scope import Scope

if TYPE_CHECKING:
    from smellscan.program.store.project import Project

_LINES_PER_VALUE = 3  # in the memory that they take


@cache
def _key_pattern(prefixes: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(f"\n((?:{'|'.join(map(re.escape, prefixes))}).*)")


def keys_in(key_lines: str, prefixes: tuple[str, ...]) -> list[str]:
    """Those of a module's `key_lines` that have one of some prefixes."""
    return _key_pattern(prefixes).findall(key_lines)


class Module:
    """One source or stub file, of the project or of a library."""

    __slots__ = ("__dict__", "facts", "in_project", "is_notebook", "is_stub", "name", "path")

    def __init__(
        self,
        name: str,
        path: str,
        facts: FileFacts,
        read_lines: Callable[[], Sequence[str]],
        *,
        in_project: bool,
        project: Project | None = None,
        read_function: Callable[[Definition], FileFacts | None] | None = None,
    ) -> None:
        self.name = name
        self.path = path  # relative to the root in the project, else absolute
        self.facts = facts
        self.in_project = in_project
        self.is_stub = path.endswith(".pyi")
        self.is_notebook = path.endswith(NOTEBOOK_SUFFIX)
        self.is_package = path.endswith(("__init__.py", "__init__.pyi"))
        self.memory = project.memory if project else None
        self._project = project
        self.read_function = read_function  # supplies a body that an outline leaves out
        self._read_lines = read_lines

    def __repr__(self) -> str:
        return f"<module {self.name}>"

    @lazy
    def scope(self) -> Scope:
        """The top level."""
        return Scope(self, None, None, self.facts, 0)

    @lazy
    def lines(self) -> Sequence[str]:
        """The text, for quoting. Line N is at index N - 1."""
        lines = self._read_lines()
        if self.memory:
            self.memory.note_decoded(self, len(lines) // _LINES_PER_VALUE)
        return lines

    @lazy
    def scopes(self) -> list[Scope]:
        """The top level and all that is nested in it, parents first."""
        scopes, pending = [], [self.scope]
        while pending:
            scopes.append(scope := pending.pop())
            pending += reversed(scope.children)
        return scopes

    @lazy
    def comments(self) -> list[Comment]:
        """Every comment, in order. `conventions.comments` reads them."""
        return list(find_comments("\n".join(self.lines)))

    @property
    def role(self) -> roles.Role:
        """What the file is for. Other files can change that, so it is asked anew each time."""
        return roles.role_of(self._project, self) if self._project else roles.Role.SHIPPED

    @property
    def is_test(self) -> bool:
        """Whether its role is to be a test, or support for tests."""
        return self._project is not None and roles.is_test(self._project, self)

    def unload(self) -> None:
        """Free the text."""
        for name in ("lines", "comments"):
            vars(self).pop(name, None)

    def scopes_with(self, key: str) -> list[Scope]:
        """The scopes that have an index key (see `facts.index`)."""
        numbers = self.facts.index.get(key)
        return list(map(self.numbered, numbers)) if numbers else []

    def keys_among(self, keys: frozenset[str]) -> set[str]:
        """Those of some keys that are in the index. Keep a large set: it is then paid for once."""
        return self.facts.index.keys() & keys

    def scopes_with_any(self, keys: frozenset[str]) -> list[Scope]:
        """The scopes that have any of some keys, parents first."""
        numbers = {number for key in self.keys_among(keys) for number in self.facts.index[key]}
        return list(map(self.numbered, sorted(numbers)))

    def keys_starting(self, *prefixes: str) -> list[str]:
        """The index keys that have one of some prefixes, in the order of the index."""
        return keys_in(self.key_lines, prefixes)

    @lazy
    def key_lines(self) -> str:
        """The index keys, each after a line break, for a regular expression to sift."""
        return "\n".join(("", *self.facts.index))

    def numbered(self, number: int) -> Scope:
        """The scope of `facts.bodies[number]`."""
        if number == 0:
            return self.scope
        return self.numbered(self.facts.parents[number]).child_by_number[number]
