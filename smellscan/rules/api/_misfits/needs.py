"""What an operation needs of a value, and whether a class is proven not to have it."""

import operator
from collections.abc import Callable
from copy import copy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from pathlib import PurePosixPath
from types import AsyncGeneratorType, GeneratorType
from typing import Any, ClassVar

from msgspec.structs import replace

from smellscan.absence.doubts import Doubt, Wanted, is_interface, is_mock
from smellscan.absence.judging import Outcome, Verdict, imported_packages, judge
from smellscan.absence.proofs import protocol_doubt
from smellscan.core.knowledge import Entry, Table
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import Unresolved
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    ancestor_names,
    ancestry,
    known_ancestors,
    metaclass,
    public_names,
    subclasses,
)
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Why
from smellscan.program.types.results import COROUTINE


class Need(Entry, frozen=True, cache_hash=True):
    """See `rules/knowledge/arguments.toml`."""

    fault: str  # completes "it is a set, which ..."
    help: str = ""
    classes: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    attribute: str = ""
    refuses: tuple[str, ...] = ()
    items: str = ""
    length: int = 0  # of a tuple
    unless: tuple[str, ...] = ()
    raises: str = "TypeError"


class ArgumentsTable(Table, frozen=True):
    """See `rules/knowledge/arguments.toml`."""

    table_name: ClassVar[str] = "arguments"

    needs: dict[str, Need]
    calls: dict[str, dict[str, str]]
    stores: dict[str, str]
    fields: dict[str, str]

    def __post_init__(self) -> None:
        named = [name for needs in self.calls.values() for name in needs.values()]
        named += (*self.stores.values(), *self.fields.values())
        named += (need.items for need in self.needs.values())
        if unknown := [name for name in named if name and name not in self.needs]:
            raise ValueError(f"`{unknown[0]}` is not among its `needs`")


# What these classes allow is not listed anywhere: the interpreter is asked, with these values.
SAMPLES: dict[str, object] = {
    **{
        f"builtins.{type(sample).__name__}": sample
        for sample in (True, 1, 1.0, 1j, "a", b"a", [1], (1,), {1}, frozenset({1}), {1: 1})
    },
    "decimal.Decimal": Decimal(1),
    "datetime.date": date(2000, 1, 1),
    "datetime.datetime": datetime(2000, 1, 1),
    "datetime.time": time(),
    "datetime.timedelta": timedelta(1),
    "pathlib.Path": PurePosixPath("a"),
}
_REAL: dict[str, type] = {
    **{name: type(sample) for name, sample in SAMPLES.items() if name != "pathlib.Path"},
    **{f"builtins.{cls.__name__}": cls for cls in (map, filter, zip, enumerate, range)},
    "_collections_abc.dict_keys": type({}.keys()),
    "_collections_abc.dict_values": type({}.values()),
    "_collections_abc.dict_items": type({}.items()),
    "types.GeneratorType": GeneratorType,
    "types.AsyncGeneratorType": AsyncGeneratorType,
}
OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv",
    "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
}  # fmt: skip
_ORDERINGS = ("lt", "le", "gt", "ge")
_STAND_INS = ("__index__", "__fspath__", "__buffer__")  # what a built-in operator also takes
_VALUES = (Instance, ClassValue, Function, Importable)
_OWN: dict[type, set[str]] = {
    ClassValue: {"__call__", "__getitem__"},  # a generic one takes arguments
    Function: {"__call__"},
    Importable: set(),
}


@cache
def operand_need(symbol: str, others: tuple[str, ...], *, is_left: bool, in_place: bool) -> Need:
    """What an operator needs of one operand, where the other is of one of some `SAMPLES`."""
    name = OPERATORS[symbol]
    apply = getattr(operator, "i" * in_place + name)
    refused = tuple(
        own
        for own in SAMPLES
        if all(_raises(apply, *((own, other) if is_left else (other, own))) for other in others)
    )
    methods = _ORDERINGS if name in _ORDERINGS else (name, "r" + name, "i" + name)
    extending = ("__iter__", "__getitem__") if in_place and "builtins.list" in others else ()
    nouns = " or ".join(f"`{other.rpartition('.')[2]}`" for other in others)
    return Need(
        f"has no `{symbol}{'=' * in_place}` with {nouns}",
        "convert one operand to the type of the other",
        classes=tuple(own for own in SAMPLES if own not in refused),
        methods=(*(f"__{method}__" for method in methods), *_STAND_INS, *extending),
        refuses=refused,
    )


def _raises(apply: Callable[[Any, Any], object], left: str, right: str) -> bool:
    try:
        apply(copy(SAMPLES[left]), SAMPLES[right])
    except TypeError:
        return True
    return False


def may_lack(program: Program, need: Need, atom: Atom) -> bool:
    """Whether nothing shows that a value meets a need. It is cheap, and proves nothing."""
    if not isinstance(atom, _VALUES):
        return False
    if type(atom) is Importable and not (atom.is_stdlib or (atom.in_project and _is_top(atom))):
        return False
    if need.attribute:
        return not shows_member(program, atom, need.attribute)
    if type(atom) is ClassValue and metaclass(program, atom.cls):
        return False
    if type(atom) is not Instance:
        return bool(need.classes or need.methods) and _OWN[type(atom)].isdisjoint(need.methods)
    if need.length and atom.fixed:
        return len(atom.args) != need.length
    return _class_may_lack(program, need, atom.cls, atom.exact)


@query(on_cycle=False)
def _class_may_lack(program: Program, need: Need, cls: Scope, exact: bool) -> bool:
    atom = Instance(cls, exact=exact)
    if _is_listed(need, atom):
        return True
    if "__dataclass_fields__" in need.methods and _may_be_decorated(program, atom):
        return False
    return (
        bool(need.classes or need.methods)
        and not any(shows_member(program, atom, method) for method in need.methods)
        and ancestor_names(program, atom.cls).isdisjoint(need.classes)
    )


def verdict_on(program: Program, module: Module, need: Need, atom: Atom) -> Verdict:
    """ABSENT if a value is proven not to meet a need."""
    if not may_lack(program, need, atom) or is_mock(program, atom):
        return Outcome.FOUND
    if type(atom) is Instance and atom.cls.full_name in (COROUTINE, "builtins.object"):
        return Why.OTHER  # a missing `await`, or a sentinel
    if need.attribute:
        return judge(program, module, (atom,), need.attribute)
    if type(atom) is Instance:
        if _is_listed(need, atom) or (need.length and atom.fixed):
            return Outcome.ABSENT
        if real := _REAL.get(atom.cls.full_name):
            has_it = any(name in vars(cls) for name in need.methods for cls in real.__mro__)
            return Outcome.FOUND if has_it else Outcome.ABSENT
        if doubt := _ancestry_doubt(program, need, atom):
            return doubt
    wanted = Wanted("", is_test=module.is_test, nearby=imported_packages(program, module))
    # With no method to ask for, one that nothing has still meets what may replace the value.
    for name in need.methods or (() if type(atom) is Instance else ("__index__",)):
        if doubt := protocol_doubt(program, atom, replace(wanted, name=name)):
            return doubt
    return Outcome.ABSENT


def _is_top(module: Importable) -> bool:
    """A package may put a function in place of the submodule that defines it."""
    return "." not in module.name


def _is_listed(need: Need, atom: Instance) -> bool:
    return bool(need.refuses) and any(name in need.refuses for name in public_names(atom.cls))


def _may_be_decorated(program: Program, atom: Instance) -> bool:
    return any(
        cls.header.decorators and cls.module.name != "builtins"
        for heir in (atom.cls, *(() if atom.exact else subclasses(program, atom.cls)))
        for cls in known_ancestors(program, heir)
    )


def _ancestry_doubt(program: Program, need: Need, atom: Instance) -> Doubt | None:
    """Whether it may derive from one of the classes that are needed, unseen."""
    if Unresolved in map(type, ancestry(program, atom.cls)):
        return Doubt.UNREADABLE
    if not atom.exact and is_interface(program, atom.cls):
        return Doubt.INTERFACE
    heirs = subclasses(program, atom.cls) if not atom.exact else ()
    is_met = any(not ancestor_names(program, heir).isdisjoint(need.classes) for heir in heirs)
    return Doubt.SUBCLASS if is_met else None
