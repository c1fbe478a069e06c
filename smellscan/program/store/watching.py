"""The project's modules and scopes, which tell the tracker which aspects of a file are read.

Whoever holds a module has consulted the bit of its file, which covers the top level without its
loose definitions (see `facts.sections`). All else lies behind the objects here, so a rule need not
know of aspects. A number, such as an `Id`, is no aspect: what it was read from is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import asdict

from smellscan.core.lazy import lazy
from smellscan.facts import values as v
from smellscan.facts.comments import Comment
from smellscan.facts.model import Body, Definition, FileFacts
from smellscan.facts.sections import TOP, Sections, decode_sections
from smellscan.facts.shapes import COPY_KEYS
from smellscan.facts.values import Id
from smellscan.program.store.containers import (
    WatchedBindings,
    WatchedFacts,
    WatchedLines,
    WatchedList,
    presence_of,
)
from smellscan.program.store.masks import (
    EVERYTHING,
    Mask,
    family_mask,
    header_mask,
    lack_mask,
    listing_mask,
    mention_mask,
    section_mask,
    text_mask,
)
from smellscan.program.store.module import Module, keys_in
from smellscan.program.store.scope import Scope

if TYPE_CHECKING:
    from smellscan.program.store.project import Project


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
        self.facts = cast("FileFacts", WatchedFacts(self))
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
        return WatchedLines(self, vars(Module)["lines"].compute(self))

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
        aspect = presence_of(keys)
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
            fields["bindings"] = WatchedBindings(body.bindings, self, self._listing)
            self._bare_body, body = body, _WatchedBody(**fields)
        self._body = body
        return body

    def _listed(self, items: list[Any]) -> list[Any]:
        return WatchedList(items, self.tracker, self._listing)


class _WatchedBody(Body, gc=True):
    """It leads back to its scope, so the collector has to see it."""
