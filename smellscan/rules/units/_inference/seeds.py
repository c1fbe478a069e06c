"""The names and scopes from which a search for units starts.

A project has tens of thousands of names and few state a unit, so each module's are sifted with
regular expressions before any is read word by word.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.rules.units._inference.apis import api_index
from smellscan.rules.units._inference.declared import RESULT, aliased_unit, documented_units
from smellscan.rules.units._inference.holders import key_of
from smellscan.rules.units._inference.naming import any_of, vocabulary
from smellscan.rules.units._inference.scales import Unit

_KINDS = ("call:", "use:", "text:", "store:", "def:", "alias:")


class Seeds(Struct, frozen=True):
    """A module's names that suggest a unit, with that unit where the name alone gives it."""

    names: Mapping[str, Unit | None]
    called: frozenset[str]  # library functions that may return one
    marks: frozenset[str]  # names in its annotations that may carry one


@query(on_cycle=None)
def seeds(program: Program, module: Module) -> Seeds:
    """What a module spells that may have a unit. Only its top level is decoded for this."""
    index, reader = module.facts.index, vocabulary(program)
    bound = set(module.facts.bound_names.split())
    apis = api_index(program)
    keys = apis.keys_in(index)
    names: dict[str, Unit | None] = dict.fromkeys(sorted(bound & apis.names.keys()))
    called: set[str] = set()
    for kind, _, name in (key.partition(":") for key in keys):
        if kind in ("call", "alias"):
            called.update(spellings(program, name) if kind == "alias" else [name])
        else:
            names[name] = None
    for name in _sieve(program).passing(module.key_lines, bound):
        is_function = "call:" + name in index or "def:" + name in index
        if unit := reader.unit(name) or (is_function and reader.signature(name).returns):
            names[name] = unit
    for name in [name for name in names if "alias:" + name in index]:
        names = dict.fromkeys(one for one in spellings(program, name) if one in bound) | names
    return Seeds(names, frozenset(called), _marks(program, module, names))


def seeded_scopes(program: Program, module: Module) -> list[Scope]:
    """The scopes of a module that spell or declare something that may have a unit."""
    found, index = seeds(program, module), module.facts.index
    keys = [kind + name for name in found.names for kind in _KINDS]
    keys += ["call:" + name for name in found.called]
    numbers = {one for key in keys for one in index.get(key, ())}
    spelled = frozenset(found.names)
    return [
        scope
        for scope in module.scopes
        if scope.number in numbers
        or not spelled.isdisjoint(scope.body.bindings)
        or declared_names(program, scope)
    ]


@query(on_cycle=())
def declared_names(program: Program, scope: Scope) -> Collection[str]:
    """The names that an annotation or the docstring may give a unit, and `RESULT`."""
    found, marks = set(documented_units(program, scope)), seeds(program, scope.module).marks
    if not marks:
        return found
    if scope.definition:
        outer, header = scope.outer, scope.header
        found.update(one.name for one in header.parameters if _has(outer, one.annotation, marks))
        found.update([RESULT] if _has(outer, header.returns, marks) else [])
    for name, bindings in scope.body.bindings.items():
        if any(_has(scope, one.annotation, marks) for _, one in scope.each(bindings, v.Bound)):
            found.add(name)
    return found


def _marks(program: Program, module: Module, names: Iterable[str]) -> frozenset[str]:
    """The names in a module's annotations that may carry a unit."""
    index = module.facts.index
    used = (
        one for one in module.scope.body.bindings if "use:" + one in index or "text:" + one in index
    )
    marks = {
        one
        for one in used
        if one[0].isupper() and not one.isupper() and aliased_unit(program, module, one)
    }
    marks.update(one for one in names if one.istitle())  # as in `units.Cents`
    return frozenset(marks | ({"Annotated"} if "use:Annotated" in index else set()))


def _has(scope: Scope, annotation: Id, marks: frozenset[str]) -> bool:
    value = scope.values[annotation] if annotation != NONE else None
    if type(value) is v.Subscript:
        return _has(scope, value.base, marks) or _has(scope, value.index, marks)
    if type(value) is v.Binary:
        return _has(scope, value.left, marks) or _has(scope, value.right, marks)
    return (scope.last_name(annotation) or key_of(scope, annotation)) in marks


class _Sieve:
    """Lets through the names whose last or first word is a unit."""

    def __init__(self, endings: Iterable[str], beginnings: Iterable[str]) -> None:
        # A search is fast when its pattern starts with a literal, so endings are matched backwards.
        spellings = {form for word in endings for form in _endings_of(word)}
        self._ending = re.compile(f"\n(?={any_of(one[::-1] for one in spellings)})([^:\n]+)")
        starts = (form for word in beginnings for form in (word, word.upper(), word.title()))
        self._beginning = re.compile(f":({any_of(starts)}[_A-Z].*)")

    def passing(self, key_lines: str, names: Iterable[str]) -> list[str]:
        text = key_lines + "\n:" + "\n:".join(names) + "\n"
        ends = (backwards[::-1] for backwards in self._ending.findall(text[::-1]))
        return sorted({*ends, *self._beginning.findall(text)})


@query(on_cycle=None)
def _sieve(program: Program) -> _Sieve:
    names = vocabulary(program)
    return _Sieve(names.endings, names.table.words)


def _endings_of(word: str) -> Iterator[str]:
    yield from (start + word for start in "_:")
    yield word.title()
    yield word.upper() if len(word) > 1 else "_" + word.upper()
    if word.endswith("ib"):
        yield word[0].upper() + "iB"
