"""The project's modules and scopes, which tell the tracker which aspects of a file are read.

Whoever holds a module has consulted the bit of its file, which covers the top level without its
loose definitions (see `facts.sections`). All else lies behind the objects here, so a rule need not
know of aspects. A number, such as an `Id`, is no aspect: what it was read from is.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from operator import attrgetter, or_
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import asdict

from smellscan.core.lazy import lazy
from smellscan.facts import values as v
from smellscan.facts.comments import Comment
from smellscan.facts.model import Body, Definition, FileFacts
from smellscan.facts.sections import TOP, Sections, decode_sections
from smellscan.facts.shapes import COPY_KEYS
from smellscan.facts.values import Id
from smellscan.program.store.changes import WHOLE_FILE_KEYS
from smellscan.program.store.masks import (
    EVERYTHING,
    Mask,
    family_mask,
    header_mask,
    holders_mask,
    lack_mask,
    listing_mask,
    mention_mask,
    presence_mask,
    section_mask,
    text_mask,
)
from smellscan.program.store.module import Module, keys_in
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import Tracker

if TYPE_CHECKING:
    from smellscan.program.store.project import Project

_LINE = attrgetter("line")
_WHOLE_TEXT = ("bodies", "body", "shapes", "sections", "bound_names", "line_count")


def _watched(owner: type, name: str) -> Any:
    """A `lazy` attribute of the base class, which consults the reader's `aspect` at every read."""
    compute, slot = vars(owner)[name].compute, "_kept_" + name

    def read(self: Any) -> Any:
        self.tracker.note(self.aspect)
        kept = vars(self)
        if slot not in kept:
            kept[slot] = compute(self)
        return kept[slot]

    return property(read)


class ProjectModule(Module):
    """One of the project's files."""

    __slots__ = ("aspect", "plain_facts", "tracker")

    def __init__(
        self, path: str, facts: FileFacts, read_lines: Callable[[], Sequence[str]], project: Project
    ) -> None:
        name = project.layout.module_name(path)
        super().__init__(name, path, facts, read_lines, in_project=True, project=project)
        self.tracker = project.tracker
        self.aspect = text_mask(path)
        self.plain_facts = facts
        self.facts = cast("FileFacts", _Facts(self))
        self._masks: dict[str, Mask] = {TOP: 0}
        self._by_section: dict[str, tuple[list[Scope], Mask]] = {}

    scopes = _watched(Module, "scopes")
    comments: list[Comment] = _watched(Module, "comments")

    @lazy
    def scope(self) -> Scope:
        """The top level."""
        return ProjectScope(self, None, None, self.plain_facts, 0)

    @lazy
    def sections(self) -> Sections:
        """How the file is cut up."""
        return decode_sections(self.plain_facts.sections)

    @lazy
    def lines(self) -> Sequence[str]:
        """The text, for quoting. Line N is at index N - 1."""
        return _Lines(self, vars(Module)["lines"].compute(self))

    @property
    def key_lines(self) -> str:
        """The index keys, each after a line break, for a regular expression to sift."""
        self.tracker.note(self.aspect)
        return self._key_lines

    @lazy
    def _key_lines(self) -> str:
        return "\n".join(("", *self.plain_facts.index))

    def scopes_in(self, section: str) -> tuple[list[Scope], Mask]:
        """Those of one section, parents first, and what they rest on beside that section."""
        if section not in self._by_section:
            with self.tracker.recording(self.mask_of(section)):
                scopes = list(map(self.numbered, self._numbers[section]))
            outer, mask = scopes[0].parent, 0
            while outer:
                mask |= outer.aspect
                outer = outer.parent
            self._by_section[section] = scopes, mask
        return self._by_section[section]

    @lazy
    def _numbers(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for number, section in enumerate(self.sections.of_body):
            numbers.setdefault(section, []).append(number)
        return numbers

    def mask_of(self, section: str) -> Mask:
        """The aspect of a section, always as the same object."""
        if section not in self._masks:
            self._masks[section] = section_mask(self.path, section)
        return self._masks[section]

    def consult_text_of(self, number: int) -> None:
        """Make the work in hand depend on all that is written in a scope."""
        sections = self.sections
        section = sections.of_body[number]
        is_in_function = not sections.by_name[section].listing
        self.tracker.note(self.mask_of(section) if is_in_function else self.aspect)

    def unload(self) -> None:
        """Free the text."""
        for name in ("lines", "_kept_comments"):
            vars(self).pop(name, None)

    def keys_among(self, keys: frozenset[str]) -> set[str]:
        """Those of some keys that are in the index."""
        aspect = _aspect_of_all(keys)
        self.tracker.note(self.aspect if aspect == EVERYTHING else aspect)
        return self.plain_facts.index.keys() & keys

    def keys_starting(self, *prefixes: str) -> list[str]:
        """The index keys that have one of some prefixes, in the order of the index."""
        for prefix in prefixes:
            is_followed = ":" in prefix and not prefix.startswith(COPY_KEYS)
            self.tracker.note(family_mask(self.path, prefix) if is_followed else self.aspect)
        return keys_in(self._key_lines, prefixes)

    def numbered(self, number: int) -> Scope:
        """The scope of `facts.bodies[number]`."""
        scope = super().numbered(number)
        if isinstance(outer := scope.parent, ProjectScope):
            self.tracker.note(outer.aspect)
            outer.consult_name(scope.name)
        return scope


class ProjectScope(Scope):
    """A scope of a `ProjectModule`."""

    __slots__ = ("_body", "_by_name", "_listing", "section", "tracker")
    module: ProjectModule

    def __init__(
        self,
        module: Module,
        parent: Scope | None,
        definition: Definition | None,
        facts: FileFacts,
        number: int,
    ) -> None:
        super().__init__(module, parent, definition, facts, number)
        self.tracker = self.module.tracker
        self.section = self.module.sections.of_body[number] if number else TOP
        self.aspect = self.module.mask_of(self.section)
        is_head = parent is None or parent.aspect is not self.aspect
        has_listing = is_head and self.kind != "function"
        self._listing = listing_mask(module.path, self.section) if has_listing else 0
        self._body: Body | None = None
        self._by_name: dict[str, Mask] = {}

    is_placeholder = _watched(Scope, "is_placeholder")

    @property
    def body(self) -> Body:
        """The facts."""
        if self.tracker.noted is not self.aspect and self.aspect:
            self.tracker.note(self.aspect)
        return self._body or self._decode()

    @property
    def values(self) -> list[v.AnyValue]:
        """The table of values."""
        if self.tracker.noted is not self.aspect and self.aspect:
            self.tracker.note(self.aspect)
        return (self._body or self._decode()).values

    @property
    def children(self) -> list[Scope]:
        """The scope of each of `body.definitions`."""
        self.tracker.note(self.aspect)
        return self._children

    @lazy
    def child_by_number(self) -> dict[int, Scope]:
        """`children`, by the number of their body. Only for `Module.numbered`."""
        return {child.number: child for child in list.__iter__(self._children)}

    generics = _watched(Scope, "generics")

    def calls(self) -> Sequence[tuple[Id, v.Call]]:
        """Every call, in the order that they are made."""
        self.tracker.note(self.aspect)
        return self._calls

    @property
    def bare_body(self) -> Body:
        """`body`, for a reader to whom a `def` or `class` that calls nothing means nothing."""
        body = self.body
        return self._bare_body if self._listing else body

    def body_for(self, *names: str) -> Body:
        """`body`, for a reader that looks only for the places that spell one of some names."""
        for name in names if self._listing else ():
            self.tracker.add(mention_mask(name))
        return self.bare_body

    def consult_name(self, name: str) -> None:
        """Make the work in hand depend on the loose definition of a name, or on its lack."""
        mask = self._by_name.get(name) if self._listing else 0
        if mask is None:
            if name in self.module.sections.by_name[self.section].loose:
                mask = header_mask(self.module.path, self.section, name)
            else:
                is_bound = dict.__contains__(self.body.bindings, name)
                mask = 0 if is_bound else lack_mask(self.section, name)
            self._by_name[name] = mask
        if mask:
            self.tracker.add(mask)

    def unload(self) -> None:
        """Free the body. The scope stays itself, and so do its children."""
        self._body = None
        vars(self).pop("_bare_body", None)
        super().unload()

    @lazy
    def _children(self) -> list[Scope]:
        children: list[Scope] = [
            ProjectScope(self.module, self, definition, self._facts, definition.scope)
            for definition in self.bare_body.definitions
        ]
        return self._listed(children) if self._listing else children

    def _decode(self) -> Body:
        body = self._facts.body(self.number)
        if self.module.memory:
            self.module.memory.note_decoded(self, len(body.values))
        self._table = body.values
        if self._listing:
            lists = ("values", "statements", "contexts", "definitions", "reads")
            fields = asdict(body)
            fields.update({name: self._listed(fields[name]) for name in lists})
            fields["bindings"] = _Bindings(body.bindings, self, self._listing)
            self._bare_body, body = body, _WatchedBody(**fields)
        self._body = body
        return body

    def _listed(self, items: list[Any]) -> list[Any]:
        return _Listed(items, self.tracker, self._listing)


def _noting(method: Callable[..., Any]) -> Any:
    """A container's method that shows all its items."""

    def noted(self: Any, *args: Any) -> Any:
        self.tracker.note(self.aspect)
        return method(self, *args)

    return noted


class _WatchedBody(Body, gc=True):
    """It leads back to its scope, so the collector has to see it."""


class _Listed(list[Any]):
    """A list that other definitions add to. An index into it came from something consulted."""

    __slots__ = ("aspect", "tracker")

    def __init__(self, items: Sequence[Any], tracker: Tracker, aspect: Mask) -> None:
        super().__init__(items)
        self.tracker, self.aspect = tracker, aspect

    __iter__, __reversed__ = _noting(list.__iter__), _noting(list.__reversed__)
    __len__, __contains__ = _noting(list.__len__), _noting(list.__contains__)
    __add__, index = _noting(list.__add__), _noting(list.index)


class _Bindings(dict[str, list[Id]]):
    """Those of a module or class."""

    __slots__ = ("_consult", "aspect", "tracker")

    def __init__(self, bindings: dict[str, list[Id]], scope: ProjectScope, aspect: Mask) -> None:
        super().__init__(bindings)
        self.tracker, self.aspect, self._consult = scope.tracker, aspect, scope.consult_name

    def __contains__(self, name: Any) -> bool:
        self._consult(name)
        return dict.__contains__(self, name)

    def __getitem__(self, name: str) -> list[Id]:
        self._consult(name)
        return dict.__getitem__(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        self._consult(name)
        return dict.get(self, name, default)

    __iter__, __reversed__ = _noting(dict.__iter__), _noting(dict.__reversed__)
    __len__, keys = _noting(dict.__len__), _noting(dict.keys)
    values, items = _noting(dict.values), _noting(dict.items)


class _Facts:
    """Stands in for `FileFacts`."""

    def __init__(self, module: ProjectModule) -> None:
        self._module = module
        self.index = _Index(module)
        self.parents = _Listed(module.plain_facts.parents, module.tracker, module.aspect)

    def __getattr__(self, name: str) -> Any:
        if name in _WHOLE_TEXT:
            self._module.tracker.note(self._module.aspect)
        return getattr(self._module.plain_facts, name)


@lru_cache(maxsize=16384)
def _aspect_of(key: str, mask_of: Callable[[str], Mask] = holders_mask) -> Mask:
    if key.startswith(WHOLE_FILE_KEYS):
        return 0
    return EVERYTHING if key.startswith(COPY_KEYS) else mask_of(key)


@lru_cache(maxsize=256)
def _aspect_of_all(keys: frozenset[str]) -> Mask:
    return reduce(or_, (_aspect_of(key, presence_mask) for key in keys), 0)


class _Index(Mapping[str, Any]):
    """Stands in for `FileFacts.index`."""

    def __init__(self, module: ProjectModule) -> None:
        self.tracker, self.aspect = module.tracker, module.aspect
        self._index = module.plain_facts.index

    def __contains__(self, key: Any) -> bool:
        if aspect := _aspect_of(key, presence_mask):
            self.tracker.add(self.aspect if aspect is EVERYTHING else aspect)
        return key in self._index

    def __getitem__(self, key: str) -> Any:
        numbers = self.get(key)
        if numbers is None:
            raise KeyError(key)
        return numbers

    def get(self, key: str, default: Any = None) -> Any:
        if aspect := _aspect_of(key):
            self.tracker.add(self.aspect if aspect is EVERYTHING else aspect)
        return self._index.get(key, default)

    __iter__ = _noting(lambda self: iter(self._index))
    __reversed__ = _noting(lambda self: reversed(self._index))
    __len__ = _noting(lambda self: len(self._index))


class _Lines(Sequence[str]):
    """Stands in for a module's lines."""

    def __init__(self, module: ProjectModule, lines: Sequence[str]) -> None:
        self.tracker, self.aspect = module.tracker, module.aspect
        self._module, self._lines = module, lines

    def __getitem__(self, index: Any) -> Any:
        start, stop = (index.start, index.stop) if type(index) is slice else (index, index + 1)
        spans = self._module.sections.spans
        before = bisect_right(spans, (start or 0) + 1, key=_LINE)
        if before and stop and 0 < stop <= spans[before - 1].end_line:
            self.tracker.note(self._module.mask_of(spans[before - 1].section))
        else:
            self.tracker.note(self.aspect)
        return self._lines[index]

    __iter__ = _noting(lambda self: iter(self._lines))
    __len__ = _noting(lambda self: len(self._lines))
