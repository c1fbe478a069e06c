"""Attributes that an object refuses though no class says so: a model, or a mock with a spec."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.absence.hooks import maker_of
from smellscan.absence.judging import Outcome, judge
from smellscan.core.finding import Evidence
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.mock.specs import Spec, may_have, spec_at
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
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


class Refusal(NamedTuple):
    """A read or a store that raises, what lacks the name, and why that matters."""

    attribute: v.Attr
    owners: Type
    cause: Evidence
    is_mock: bool = False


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
