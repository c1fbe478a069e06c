"""The names and scopes from which a search for units starts.

A project has tens of thousands of names and few state a unit, so each module's are sifted with
regular expressions before any is read word by word.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import product

from msgspec import Struct

from smellscan.conventions.docstrings import RESULT
from smellscan.conventions.units.names import any_of, vocabulary
from smellscan.conventions.units.prose import documented_units
from smellscan.conventions.units.scales import Unit
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.summaries import summary
from smellscan.program.store.tracking import query
from smellscan.rules.units._inference.apis import api_index
from smellscan.rules.units._inference.declared import (
    aliased_unit,
    annotated_unit,
    commented,
    described_parameters,
    parsed_options,
)

_KINDS = ("call:", "use:", "text:", "store:", "def:", "alias:")
_TYPE_MAKERS = ("use:Annotated", "call:NewType", "alias:float", "alias:int", "alias:Decimal")
_MAX_READERS = 40  # files that spell one name


class Seeds(Struct, frozen=True):
    """A module's names that suggest a unit, with that unit where the name alone gives it."""

    names: Mapping[str, Unit | None]
    called: frozenset[str]  # library functions that may return one
    is_annotated: bool  # its annotations may carry one


@summary
def seeds(program: Program, path: str) -> Seeds:
    """What a module spells that may have a unit. Only its top level is decoded for this."""
    module = program.project.module(path)
    assert module is not None
    index, reader = module.facts.index, vocabulary(program)
    bound = set(module.facts.bound_names.split())
    apis = api_index(program)
    keys = apis.keys_in(module)
    names: dict[str, Unit | None] = dict.fromkeys(sorted(bound & apis.names.keys()))
    called: set[str] = set()
    for kind, _, name in (key.partition(":") for key in keys):
        if kind in ("call", "alias"):
            called.update(spellings(program, name) if kind == "alias" else [name])
        else:
            names[name] = None
    names |= dict.fromkeys(parsed_options(program, module))
    for name in _sieve(program).passing(module.key_lines, bound):
        is_function = "call:" + name in index or "def:" + name in index
        if unit := reader.unit(name) or (is_function and reader.signature(name).returns):
            names[name] = unit
    for name in [name for name in names if "alias:" + name in index]:
        names = dict.fromkeys(alias for alias in spellings(program, name) if alias in bound) | names
    return Seeds(names, frozenset(called), _is_annotated(program, module, names))


def seeded_scopes(program: Program, module: Module) -> list[Scope]:
    """The scopes of a module that spell or declare something that may have a unit."""
    found, index = seeds(program, module.path), module.facts.index
    keys = [kind + name for name in found.names for kind in _KINDS]
    keys += ["call:" + name for name in found.called]
    numbers = {number for key in keys for number in index.get(key, ())}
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
    """The names that an annotation, a comment or documentation may give a unit."""
    found = [*documented_units(program, scope)]
    found += [said.steps[0].name for said in commented(program, scope).values()]
    if scope.kind == "function":
        found += described_parameters(program, scope)
    if seeds(program, scope.module.path).is_annotated:
        found += _annotated_names(program, scope)
    return found


def _annotated_names(program: Program, scope: Scope) -> list[str]:
    annotations = [(scope, bound.name, bound.annotation) for _, bound in scope.every(v.Bound)]
    if header := scope.definition:
        annotations += [(scope.outer, each.name, each.annotation) for each in header.parameters]
        annotations.append((scope.outer, RESULT, header.returns))
    return [
        name for home, name, at in annotations if at != NONE and annotated_unit(program, home, at)
    ]


def readers_of(
    program: Program, home: Module, kinds: tuple[str, ...], name: str
) -> list[tuple[Scope, str]]:
    """The scopes that spell a name, and how; of a very common one, only those in its own module."""
    found: dict[tuple[Scope, str], None] = {}
    for alias, kind in product(spellings(program, name), kinds):
        is_common = len(program.project.paths_with(kind + alias)) > _MAX_READERS
        scopes = (home if is_common else program.project).scopes_with(kind + alias)
        found.update(((scope, alias), None) for scope in scopes)
    return list(found)


def _is_annotated(program: Program, module: Module, names: Iterable[str]) -> bool:
    index = module.facts.index
    if "use:Annotated" in index or any(name.istitle() and "use:" + name in index for name in names):
        return True  # as in `units.Cents`
    return any(map(program.project.paths_with, _TYPE_MAKERS)) and any(
        ("use:" + name in index or "text:" + name in index) and aliased_unit(program, module, name)
        for name in module.scope.body.bindings
        if name[0].isupper() and not name.isupper()
    )


class _Sieve:
    """Lets through the names whose last or first word is a unit."""

    def __init__(self, endings: Iterable[str], beginnings: Iterable[str]) -> None:
        # A search is fast when its pattern starts with a literal, so endings are matched backwards.
        spellings = {form for word in endings for form in _endings_of(word)}
        self._ending = re.compile(f"\n(?={any_of(form[::-1] for form in spellings)})([^:\n]+)")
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
