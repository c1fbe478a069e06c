"""Decides whether an attribute that the project reads is there."""

from smellscan.absence.annotations import breaks_contract
from smellscan.absence.distrust import second_look
from smellscan.absence.doubts import Doubt
from smellscan.absence.entries import entry_type
from smellscan.absence.injected import known_part
from smellscan.absence.judging import Outcome, Verdict, first_look, judge
from smellscan.dataflow.conditions import tests_around
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Instance, Type, Unknown
from smellscan.program.types.provenance import contradicting, misfits_of

__all__ = ["Outcome", "Verdict", "judge", "judge_read"]
_LOOKUPS = ("builtins.dict.get", "typing.Mapping.get")
_NEVER_MISDECLARED = frozenset({v.Outer, v.Attr, v.Const, v.Imported})
_WRITTEN_OUT = (v.Const, v.Display, v.DictDisplay)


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
        program, scope.module, owners, attribute.name, is_called=is_called, read=(scope, attribute)
    )
    if verdict is Doubt.INTERFACE and is_called and breaks_contract(program, scope, attribute):
        verdict = Outcome.ABSENT
    if verdict is Outcome.ABSENT:
        return second_look(program, scope, attribute, is_called) or verdict
    return verdict


def lacking_despite_annotation(program: Program, scope: Scope, read: Id) -> Type:
    """Where the declared class has an attribute: what the base is seen to be that has not."""
    attribute = scope.values[read]
    assert type(attribute) is v.Attr
    if type(scope.values[scope.origin(attribute.base)]) in _NEVER_MISDECLARED:
        return ()
    for declared in type_of(program, scope, attribute.base):
        if type(declared) is Instance and not (declared.exact or declared.is_self):
            break
    else:
        return ()
    for misfit in misfits_of(program, scope, attribute.base):
        if (
            first_look(program, (Instance(misfit, exact=True),), attribute.name)
            is not Outcome.FOUND
        ):
            break
    else:
        return ()
    return tuple(
        atom
        for atom in contradicting(program, scope, attribute.base)
        if judge(program, scope.module, (atom,), attribute.name, is_called=_is_called(scope, read))
        is Outcome.ABSENT
    )


def lacking_fallback(program: Program, scope: Scope, read: Id) -> Id:
    """The `{}` of `(x or {}).name` or `x.get(key, {}).name`, if it lacks the name; else NONE."""
    attribute = scope.values[read]
    assert type(attribute) is v.Attr
    base = scope.values[attribute.base]
    if type(base) is v.Local and (bound := scope.get(base.value, v.Bound)) and bound.value != NONE:
        base = scope.values[bound.value] if bound.context == base.context else base
    fallback = NONE
    if type(base) is v.Logical and base.op == "or":
        fallback = base.operands[-1]
    elif type(base) is v.Call and len(base.args) == 2:
        method = scope.get(base.func, v.Attr)
        is_lookup = method and method.name == "get"
        fallback = base.args[1] if is_lookup else NONE
    if fallback == NONE or type(scope.values[fallback]) not in _WRITTEN_OUT:
        return NONE
    given = type_of(program, scope, fallback)
    if shows_member(program, given[0], attribute.name) or not _gives(program, scope, base):
        return NONE
    if _is_ruled_out(scope, attribute, base):
        return NONE
    return (
        fallback if judge(program, scope.module, given, attribute.name) is Outcome.ABSENT else NONE
    )


def lacking_entry(program: Program, scope: Scope, read: Id) -> Type:
    """What a value from a dict of the project's objects is seen to be, if that lacks the name."""
    attribute = scope.values[read]
    assert type(attribute) is v.Attr
    held = entry_type(program, scope, attribute)
    if not held or first_look(program, held, attribute.name):
        return ()
    verdict = judge(program, scope.module, held, attribute.name, is_called=_is_called(scope, read))
    return held if verdict is Outcome.ABSENT else ()


def lacking_part(program: Program, scope: Scope, read: Id) -> Type:
    """The class that a partly unknown base is seen to have, if that lacks the name."""
    attribute = scope.values[read]
    assert type(attribute) is v.Attr
    part = known_part(program, scope, attribute.base)
    if not part or first_look(program, part, attribute.name):
        return ()
    is_called = _is_called(scope, read)
    verdict = judge(
        program, scope.module, part, attribute.name, is_called=is_called, read=(scope, attribute)
    )
    is_absent = verdict is Outcome.ABSENT and not second_look(program, scope, attribute, is_called)
    return part if is_absent else ()


def _is_ruled_out(scope: Scope, read: v.Attr, choice: v.Value) -> bool:
    """Whether a test around a read asks about the first choice, or about its key."""
    first = choice.args[0] if type(choice) is v.Call else getattr(choice, "operands", [NONE])[0]
    return any(
        inner.source(part) == scope.source(first)
        for inner, test, _ in tests_around(scope, read)
        for part in sources(inner, test)
    )


def _gives(program: Program, scope: Scope, choice: v.Value) -> bool:
    """Whether a `get` is a mapping's, which hands back its second argument."""
    if type(choice) is not v.Call:
        return True
    return not dotted_names(program, scope, choice.func).isdisjoint(_LOOKUPS)


def _is_called(scope: Scope, read: Id) -> bool:
    return any(call.func == read for _, call in scope.calls())
