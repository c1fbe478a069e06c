"""Attributes that an object refuses to give or take: a model, a read-only one, a mock."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.absence.doubts import is_interface
from smellscan.absence.hooks import maker_of
from smellscan.absence.judging import Outcome, judge
from smellscan.core.finding import Evidence
from smellscan.dataflow.conditions import is_for_type_checkers
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.mock.specs import Spec, may_have, spec_at
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry, known_ancestors, subclasses
from smellscan.program.types.fields import options_of, record_decorator
from smellscan.program.types.inference import observed_type_of, type_of
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Function,
    Instance,
    Type,
    Unknown,
    without_none,
)
from smellscan.program.types.stores import project_stores


class Refusal(NamedTuple):
    """A read or a store that raises, what lacks the name, and why that matters."""

    attribute: v.Attr
    owners: Type
    cause: Evidence
    is_mock: bool = False
    message: str = ""  # where the name is there, but cannot be set


def refusals(program: Program, scope: Scope) -> Iterator[Refusal]:
    """Those in one scope."""
    is_test = scope.module.is_test
    for _, read in scope.each(scope.body.reads if is_test else (), v.Attr):
        if spec := spec_at(program, scope, read.base):
            yield from _by_spec(program, scope, read, spec)
    targets = [store.target for store in scope.body.stores if store.value != NONE]
    for _, target in scope.each(targets, v.Attr):
        spec = spec_at(program, scope, target.base) if is_test else None
        owners = without_none(type_of(program, scope, target.base))
        if spec and spec.is_set:
            yield from _by_spec(program, scope, target, spec)
        elif owners and all(_refuses(program, atom, target.name) for atom in owners):
            seen = without_none(observed_type_of(program, scope, target.base))
            if all(type(atom) is Unknown or _refuses(program, atom, target.name) for atom in seen):
                cause = Evidence("assigning a field that the model does not declare raises")
                yield Refusal(target, owners, cause)
        elif len(owners) == 1 and not is_test and (found := _read_only(program, owners[0], target)):
            seen = without_none(observed_type_of(program, scope, target.base))
            if all(type(atom) is Unknown or _read_only(program, atom, target) for atom in seen):
                yield found


def _read_only(program: Program, atom: Atom, target: v.Attr) -> Refusal | None:
    """A store to a property without a setter, or to a field of a frozen dataclass."""
    if type(atom) is not Instance or not atom.cls.module.in_project:
        return None
    name, order = target.name, ancestry(program, atom.cls)
    home = next(
        (cls for cls in order if not isinstance(cls, Scope) or name in cls.body.bindings), None
    )
    if (
        not isinstance(home, Scope)
        or not home.module.in_project
        or len(home.body.bindings[name]) > 1
    ):
        return None
    binding = Binding(home, home.body.bindings[name][0])
    if getter := binding.defined:
        marks = [dotted_names(program, home, one) for one in getter.header.decorators]
        is_fixed = len(marks) == 1 and "builtins.property" in marks[0]
        # Type checkers are often shown a property where something else stands at run time.
        named = reference_symbols(program, home, getter.header.decorators[0]) if is_fixed else ()
        is_shown = is_for_type_checkers(home, home.values[binding.id])
        is_fixed = len(named) == 1 and not is_shown
        fault = "is a property without a setter"
    else:
        _, decorator = record_decorator(program, home) or ("", NONE)
        is_fixed = home.outer.literal(options_of(home.outer, decorator).get("frozen", NONE)) is True
        fault = "is a field of a frozen class"
    if not is_fixed or _may_be_settable(program, atom, home, name):
        return None
    cause = Evidence(f"`{name}` is defined here", home.head(binding.id))
    return Refusal(target, (atom,), cause, message=f"`{home.name}.{name}` {fault}")


def _may_be_settable(program: Program, atom: Instance, home: Scope, name: str) -> bool:
    """Whether a hook, another class of its family or a store on the class takes it over."""
    heirs = (atom.cls, *(() if atom.exact else subclasses(program, atom.cls)))
    family = {cls for heir in heirs for cls in ancestry(program, heir)[:-1]}
    return any(
        not isinstance(cls, Scope)
        or "__setattr__" in cls.body.bindings
        or (name in cls.body.bindings and cls not in known_ancestors(program, home))
        or is_interface(program, cls)
        for cls in family
    ) or any(
        ClassValue in map(type, type_of(program, store.scope, store.base))
        for store in project_stores(program, name)
    )


def _refuses(program: Program, atom: Atom, name: str) -> bool:
    if type(atom) is not Instance or not atom.cls.module.in_project:
        return False
    maker = maker_of(program, atom.cls)
    return maker is not None and maker.refuses_store(program, atom, name)


def _by_spec(program: Program, scope: Scope, use: v.Attr, spec: Spec) -> Iterator[Refusal]:
    original = spec.original
    if type(original) is Function or may_have(program, spec, scope, use.name):
        return
    owners = (Instance(original.cls, exact=True) if type(original) is ClassValue else original,)
    if judge(program, scope.module, owners, use.name) is Outcome.ABSENT:
        cause = Evidence("this mock has only what its spec has", spec.scope.head(spec.call))
        yield Refusal(use, owners, cause, is_mock=True)
