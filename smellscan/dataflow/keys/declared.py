"""The keys that a `TypedDict` of the project declares."""

from collections.abc import Sequence

from smellscan.dataflow.records import Entries, Layout
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.framework import Keys
from smellscan.program.names.resolution import reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.classes import (
    ancestry,
    classes_at,
    is_typed_dict,
    special_form,
    subclasses,
)
from smellscan.program.types.model import Instance

_WRAPPING = {"Optional", "Annotated", "Required", "NotRequired", "ReadOnly"}
_HOLDING = (
    "builtins.list", "builtins.dict", "typing.Sequence", "typing.Iterable", "typing.Mapping",
)  # fmt: skip


def declared_layout(
    program: Program, scope: Scope, annotation: Id, path: Sequence[object]
) -> Layout | None:
    """The `TypedDict` that an annotation gives to a part of a value."""
    value = scope.get(annotation, v.Value)
    if type(value) is v.Binary and scope.get(value.right, v.Const):  # `| None`
        return declared_layout(program, scope, value.left, path)
    if type(value) is v.Subscript:
        several = scope.get(value.index, v.Display)
        items = (several.items if several else None) or [value.index]
        if not _WRAPPING.isdisjoint(
            map(special_form, reference_symbols(program, scope, value.base))
        ):
            return declared_layout(program, scope, items[0], path)
        declared = annotation_type(program, scope, annotation)
        holds = all(type(atom) is Instance and atom.cls.full_name in _HOLDING for atom in declared)
        return declared_layout(program, scope, items[-1], path[1:]) if holds and path else None
    named = classes_at(program, scope, annotation) if value else []
    cls = named[0] if len(named) == 1 else None
    if not isinstance(cls, Scope) or not cls.module.in_project or not is_typed_dict(program, cls):
        return None
    entries = _entries(program, cls)
    if entries and path and path[0] in entries:
        return declared_layout(program, *entries[path[0]], path[1:])
    if not entries or path:
        return None
    return Layout(cls, NONE, "dict", entries, Keys(f"`{cls.name}`", tuple(map(str, entries))))


def _entries(program: Program, cls: Scope) -> Entries:
    """The annotation of each key, those of the classes below it too; empty if it takes others."""
    entries: Entries = {}
    for heir in (*subclasses(program, cls), cls):
        for base in ancestry(program, heir)[::-1]:
            if not isinstance(base, Scope):
                return {}
            if base.module.is_stub:
                continue
            if any(
                word.name != "total" for _, word in base.outer.each(base.header.keywords, v.Keyword)
            ):
                return {}
            for bindings in base.body.bindings.values():
                for _, bound in base.each(bindings, v.Bound):
                    entries[bound.name] = base, bound.annotation
    return entries
