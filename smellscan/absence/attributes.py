"""Decides whether an attribute that the project reads is there."""

from smellscan.absence.distrust import second_look
from smellscan.absence.judging import Outcome, Verdict, first_look, judge
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Instance, Type, Unknown
from smellscan.program.types.provenance import contradicting

__all__ = ["Outcome", "Verdict", "judge", "judge_read", "lacking_despite_annotation"]


def judge_read(program: Program, scope: Scope, read: Id) -> Verdict:
    """Whether `base.name` exists, for every type that the base may have."""
    attribute = scope.values[read]
    assert type(attribute) is v.Attr
    owners = type_of(program, scope, attribute.base)
    if len(owners) == 1:  # nearly all are settled here
        if type(owners[0]) is Unknown:
            return owners[0].why
        if shows_member(program, owners[0], attribute.name):
            return Outcome.FOUND
    if verdict := first_look(program, owners, attribute.name):
        return verdict
    is_called = _is_called(scope, read)
    verdict = judge(
        program, scope.module, owners, attribute.name, is_called=is_called, within=scope
    )
    if verdict is Outcome.ABSENT:
        return second_look(program, scope, attribute, is_called) or verdict
    return verdict


def lacking_despite_annotation(program: Program, scope: Scope, read: Id) -> Type:
    """Where the declared class has an attribute: what the base is seen to be that has not."""
    attribute = scope.values[read]
    assert type(attribute) is v.Attr
    if type(scope.values[attribute.base]) not in (v.Local, v.Call, v.Await):
        return ()
    for declared in type_of(program, scope, attribute.base):
        if type(declared) is Instance and not (declared.exact or declared.is_self):
            break
    else:
        return ()
    return tuple(
        atom
        for atom in contradicting(program, scope, attribute.base)
        if judge(program, scope.module, (atom,), attribute.name, is_called=_is_called(scope, read))
        is Outcome.ABSENT
    )


def _is_called(scope: Scope, read: Id) -> bool:
    return any(call.func == read for _, call in scope.calls())
