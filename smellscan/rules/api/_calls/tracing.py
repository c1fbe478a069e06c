"""Follows one argument into a function, and on through its callees, to whatever refuses it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from smellscan.dataflow.evaluate import UNKNOWN, Reference, is_scalar
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Atom, Function, Super, without_none
from smellscan.rules.api._calls.binding import (
    Place,
    Problem,
    Signature,
    unexpected_keywords,
)
from smellscan.rules.api._calls.consumers import consumer_problem, consumers_of
from smellscan.rules.api._calls.folding import CARRIER, Frame
from smellscan.rules.api._calls.listed_options import is_listed, listed_problem
from smellscan.rules.api._calls.runtime import runtime_order
from smellscan.rules.api._calls.targets import callee_refusal, method_target, target_refusal
from smellscan.rules.api._calls.uses import keyword_changes, strings_in
from smellscan.rules.api._calls.walking import End, Probe, Run

_MAX_DEPTH = 7


def refusal(program: Program, atoms: Iterable[Atom], probe: Probe) -> Problem | None:
    """How a callee refuses an argument, if every alternative of it and every override does."""
    first = None
    for atom in atoms:
        if probe.value is None and (consumers := consumers_of(program, atom)):
            problem = consumer_problem(program, atom, consumers, probe.shape, str(probe.place))
        elif probe.value is not None and is_listed(program, atom, probe.place):
            problem = listed_problem(program, atom, probe.place, probe.value)
        else:
            problem = callee_refusal(program, atom, lambda each: refusal_by(program, each, probe))
        if problem is None:
            return None
        first = first or problem
    return first


@query(on_cycle=None)
def refusal_by(program: Program, signature: Signature, probe: Probe) -> Problem | None:
    """How one function, or one that it passes the argument to, refuses it."""
    place, leeway, function = probe.place, signature.leeway, signature.scope
    if signature.may_consume(place) or (isinstance(place, int) and leeway.moves_positions):
        return None
    number = signature.number_of(place)
    collector = signature.collector(ParameterKind.VAR_KEYWORD)
    if number is None and (isinstance(place, int) or collector is None):
        is_keyword = isinstance(place, str) and probe.value is None
        return unexpected_keywords(signature, [str(place)]) if is_keyword else None
    if signature.maker or function.module.is_stub or probe.depth > _MAX_DEPTH:
        return None
    if number is not None and (probe.value is None or leeway.adds_keywords):
        return None
    seed = collector if number is None else number
    assert seed is not None
    if not function.body.statements or (
        number is None and not _keeps(program, function, str(place))
    ):
        return None
    given = dict(_given(program, signature, probe))
    given[seed] = CARRIER if number is None else probe.value
    keyword = str(place) if number is None else ""
    frame = Frame(program, function, given, keyword=keyword, receiver=signature.receiver)
    found = Run(frame, signature, probe, frozenset({seed}), _followed).block(NONE, "body", False)
    if isinstance(found, End):
        return None
    if probe.value is None:
        return replace(found, accepted=(*signature.names, *found.accepted))
    return found


def _keeps(program: Program, function: Scope, keyword: str) -> bool:
    """Whether a keyword stays in a function's `**kwargs`, and is not looked for there."""
    if keyword in strings_in(program, function):
        return False
    changes = keyword_changes(program, function)
    return not (changes.escapes or changes.removes_computed or keyword in changes.removed)


def _given(program: Program, signature: Signature, probe: Probe) -> Iterator[tuple[Id, Any]]:
    """The values of the parameters that are passed as constants, or left to their defaults."""
    shape, leeway, others = probe.shape, signature.leeway, dict(probe.shape.constants)
    if leeway.adds_keywords or leeway.moves_positions:
        return
    places: list[Place] = [*range(shape.count), *shape.keywords]
    filled = {signature.number_of(place): place for place in places}
    defaults = Frame(program, signature.scope.outer, {})
    for number, parameter in enumerate(signature.parameters):
        if number in filled:
            yield number, others.get(filled[number], UNKNOWN)
        elif (
            parameter.default != NONE
            and not shape.has_double_star
            and not (shape.has_star and parameter.kind is not ParameterKind.KEYWORD_ONLY)
        ):
            found = defaults.value(parameter.default)
            if is_scalar(found) or isinstance(found, Reference):
                yield number, found


def _followed(frame: Frame, call: v.Call, probe: Probe) -> Problem | None:
    """The class of `self` is known here, so its methods are looked up on that."""
    program, scope, receiver = frame.program, frame.scope, frame.receiver
    method = scope.get(call.func, v.Attr)
    if method and receiver and scope.owner:
        owners = plain_type_of(program, scope, method.base)
        after = scope.owner if Super in map(type, owners) else None
        if method.name == "__init__" and call.args and scope.method_of_self(call.args[0]):
            # `Base.__init__(self, ...)` runs what `super()` would from just before `Base`.
            base, pairs = scope.last_name(method.base), pairwise(runtime_order(program, receiver))
            after = next(
                (cls for cls, then in pairs if then.name == base and isinstance(cls, Scope)), None
            )
            if after is None or isinstance(probe.place, int):
                return None
            shape = replace(probe.shape, count=probe.shape.count - 1, constants=())
            probe = replace(probe, shape=shape)
        if after or (scope.method_of_self(method.base) and scope.receiver == "instance"):
            target = method_target(program, receiver, after, method.name, True)
            return target_refusal(target, lambda each: refusal_by(program, each, probe))
    found = None if method else frame.value(call.func)
    spelled = (found.scope, found.id) if isinstance(found, Reference) else (scope, call.func)
    atoms = without_none(plain_type_of(program, *spelled))
    if any(type(atom) is Function and atom.scopes[-1].name == "__init__" for atom in atoms):
        return None
    return refusal(program, atoms, probe)
