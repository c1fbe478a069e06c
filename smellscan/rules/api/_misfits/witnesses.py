"""Whether a value is seen to be of a class that does not meet a need."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.absence.distrust import place_doubt
from smellscan.absence.doubts import Doubt, Wanted, is_mock
from smellscan.absence.filling import is_handed_over
from smellscan.absence.hooks import maker_of
from smellscan.absence.judging import Outcome
from smellscan.absence.refills import later_items
from smellscan.absence.standing import Standing, standing_of
from smellscan.core.exemption import Reason
from smellscan.dataflow.conditions import parts_of_test, tests_around
from smellscan.dataflow.uses import operands
from smellscan.dataflow.writes.local import always_precedes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.mock.targets import may_be_mock
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.fields import record_decorator
from smellscan.program.types.inference import evaluators, observed_type_of, plain_type_of, type_of
from smellscan.program.types.model import (
    ClassValue,
    Function,
    Instance,
    Type,
    Unknown,
    Why,
    is_known,
    join,
    union,
    without_none,
)
from smellscan.program.types.operations import element_type
from smellscan.program.types.provenance import is_observed
from smellscan.rules.api._misfits.fields import is_enforced, is_of_unsaved_row, validated_field
from smellscan.rules.api._misfits.needs import ArgumentsTable, Need, may_lack, verdict_on

_MAX_NESTING = 4
_LEFT_TO_OBSERVATION = {Outcome.ABSENT, Doubt.INTERFACE, Doubt.SUBCLASS}


class Spared(Reason):
    """Why a value whose type does not fit is not reported."""

    ONLY_DECLARED = "only-declared"
    UNPROVEN = "may-fit"
    OBSERVED = "observed-otherwise"
    PLACEHOLDER = "placeholder"
    UNSAVED = "unsaved-row"
    REPLACED = "replaced"
    CONVERTED = "converted-by-model"
    IN_TEST = "uncertain-in-test"


class Misfit(NamedTuple):
    """An expression that gives an operand, or an item of one, and its type."""

    value: Id
    type: Type
    is_certain: bool  # else the operand is this on some paths only
    need: Need | None = None  # of an item, where that is what fails


def misfit_of(
    program: Program, scope: Scope, operand: Id, need: Need, depth: int = 0
) -> Misfit | Spared | None:
    """What an operand is that fails a need, why that is doubted, or None if nothing seems to."""
    whole = without_none(plain_type_of(program, scope, operand))
    if not whole:
        return None
    if _all_lack(program, need, whole):
        return _confirmed(program, scope, operand, need, whole)
    returned = () if need.attribute else _returned(program, scope, operand)
    if _all_lack(program, need, returned):
        return _confirmed(program, scope, operand, need, returned)
    if len(whole) > 1 and _is_sum(program, scope, operand):
        rest = tuple(atom for atom in whole if getattr(atom, "literal", None) != 0)
        if _all_lack(program, need, rest):
            return _uncertain(_confirmed(program, scope, operand, need, rest, but_zero=True))
    # Only the few needs that are known by an attribute are worth a look at callers.
    evaluate = type_of if need.attribute and need.help else plain_type_of
    for arm in _arms(scope, operand) if len(whole) > 1 or evaluate is type_of else ():
        own = without_none(evaluate(program, scope, arm))
        if _all_lack(program, need, own):
            found = _confirmed(program, scope, arm, need, own)
            return found if arm == operand else _uncertain(found)
    if need.items and depth < _MAX_NESTING:
        inner = program.knowledge.load(ArgumentsTable).needs[need.items]
        return _misfit_inside(program, scope, operand, inner, depth)
    return None


def _all_lack(program: Program, need: Need, type_: Type) -> bool:
    for atom in type_:
        if type(atom) is Unknown or not may_lack(program, need, atom):
            return False
    return bool(type_)


def _uncertain(found: Misfit | Spared | None) -> Misfit | Spared | None:
    return found._replace(is_certain=False) if type(found) is Misfit else found


def _returned(program: Program, scope: Scope, operand: Id) -> Type:
    """For the result of a project's function or an item of it: what the body gives, if declared."""
    value = scope.values[scope.origin(operand)]
    is_item = type(value) is v.Element and not value.is_async
    if type(value) is v.Element and is_item:
        value = scope.values[scope.origin(value.iterable)]
    is_awaited = type(value) is v.Await
    if type(value) is v.Await:
        value = scope.values[value.value]
    called = plain_type_of(program, scope, value.func) if type(value) is v.Call else ()
    function = called[0].scopes[-1] if len(called) == 1 and type(called[0]) is Function else None
    if function is None or not function.module.in_project or function.header.is_async != is_awaited:
        return ()
    return _from_body(program, function, is_item) if function.header.returns != NONE else ()


@query(on_cycle=())
def _from_body(program: Program, function: Scope, is_item: bool) -> Type:
    results = [
        plain_type_of(program, function, result)
        for result in function.body.returns
        if result != NONE and getattr(function.values[result], "items", None) != []
    ]
    whole = without_none(join(results))
    return element_type(evaluators(program)[0], whole) if whole and is_item else whole


def _is_sum(program: Program, scope: Scope, operand: Id) -> bool:
    """Whether it is a `sum`, which is the integer 0 only if there is nothing to add."""
    origin = scope.origin(operand)
    is_named = scope.get(origin, v.Call) is not None and scope.last_name(origin) == "sum"
    return is_named and "builtins.sum" in dotted_names(program, scope, origin)


def _arms(scope: Scope, operand: Id) -> Iterator[Id]:
    """What a branch computes for an operand, where no later test can keep that from the use."""

    def tests_at(value_id: Id) -> set[Id]:
        return {test for test, _ in scope.tests(scope.values[value_id])}

    pending = [(operand, tests_at(operand))]
    while pending:
        at, passed = pending.pop()
        value = scope.values[at]
        if type(value) is v.Local or (type(value) is v.Bound and value.value != NONE):
            pending.append((value.value, passed))
        elif type(value) is v.Choice:
            if value.true_exit == value.false_exit == NONE and passed <= tests_at(value.test):
                pending += ((arm, {*passed, value.test}) for arm in operands(value)[:0:-1])
        # A constant in one branch is more often a placeholder.
        elif type(value) in (v.Call, v.Await, v.Comprehension) and passed <= tests_at(at):
            yield at


def _misfit_inside(
    program: Program, scope: Scope, operand: Id, need: Need, depth: int
) -> Misfit | Spared | None:
    """Among the items of a container that is written out, and that nothing touches since."""
    made = scope.values[origin := scope.origin(operand)]
    name = getattr(scope.get(operand, v.Local), "name", "")
    between = scope.each(range(origin, operand) if name else (), v.Local)
    if any(read.name == name for _, read in between) or (
        name and (scope.kind != "function" or scope.children)
    ):
        return None
    for item in _items(made, is_deep=bool(need.items)):
        if found := misfit_of(program, scope, item, need, depth + 1):
            if type(found) is Misfit:
                found = found._replace(need=found.need or need)
            return _uncertain(found) if type(made) is v.Comprehension else found
    return None


def _items(made: v.Value, *, is_deep: bool) -> list[Id]:
    """Only what looks into nested containers sees the values of a dict."""
    if type(made) is v.DictDisplay and is_deep:
        spreads = [at + 1 for at, key in enumerate(made.keys) if key == NONE]
        return made.items[max(spreads, default=0) :]  # a later spread may replace an item
    if type(made) is v.Comprehension:
        return [made.item] if is_deep or made.kind != "dict" else []
    return made.items if type(made) is v.Display else []


def _confirmed(
    program: Program,
    scope: Scope,
    operand: Id,
    need: Need,
    declared: Type,
    *,
    but_zero: bool = False,
) -> Misfit | Spared | None:
    """The proof, for an operand whose declared type seems to fail."""
    module = scope.module
    first = {verdict_on(program, module, need, atom) for atom in declared}
    if not first <= _LEFT_TO_OBSERVATION:
        return Spared.UNPROVEN if all(isinstance(one, Doubt) for one in first) else None
    observed = _observed(program, scope, operand, but_zero=but_zero)
    seen: Type = tuple(atom for atom in observed if type(atom) is not Unknown)
    is_whole = bool(seen) and is_known(observed)
    field = None if seen else validated_field(program, scope, operand, need)
    if field:
        seen, is_whole = declared, is_observed(program, scope, field.base)
    # A model converts the items that it is given.
    later = () if field else without_none(union(later_items(program, scope, operand)))
    verdicts = {verdict_on(program, module, need, atom) for atom in (*(seen or declared), *later)}
    if Outcome.FOUND in verdicts:
        return Spared.OBSERVED
    if verdicts != {Outcome.ABSENT}:
        return Spared.UNPROVEN if any(type(one) is Doubt for one in verdicts) else None
    if doubt := _distrust(program, scope, operand, need, observed):
        return doubt if type(doubt) is Spared else None
    is_witnessed = field or any(getattr(atom, "exact", True) for atom in (*seen, *later))
    if not (is_witnessed or (is_whole and is_enforced(program, scope, operand, need, seen))):
        is_own = _is_own_record(program, scope, operand, need, declared)
        return Misfit(operand, declared, False) if is_own else Spared.ONLY_DECLARED
    return Misfit(operand, seen or declared, is_whole)


def _is_own_record(program: Program, scope: Scope, operand: Id, need: Need, declared: Type) -> bool:
    """Whether it is declared as one of the project's records, and other code bears that out."""
    is_own = all(
        type(atom) is Instance
        and atom.cls.module.in_project
        and (record_decorator(program, atom.cls) or maker_of(program, atom.cls))
        for atom in declared
    )
    read = _implied_read(scope, operand, need)
    return is_own and standing_of(program, scope, read) is Standing.FIRM


def _implied_read(scope: Scope, operand: Id, need: Need) -> v.Attr:
    place = scope.values[operand]
    name = need.attribute or next(iter(need.methods), "__class__")
    extent = place.line, place.col, place.end_line, place.end_col, place.context
    return v.Attr(*extent, operand, name, NONE)


def _observed(program: Program, scope: Scope, operand: Id, *, but_zero: bool) -> Type:
    """What an operand is seen to be. Shipped code runs without the doubles of tests."""
    return tuple(
        atom
        for atom in without_none(observed_type_of(program, scope, operand))
        if not (but_zero and getattr(atom, "literal", None) == 0)
        if scope.module.is_test or not (is_mock(program, atom) or _is_of_tests(atom))
    )


def _distrust(
    program: Program, scope: Scope, operand: Id, need: Need, observed: Type
) -> Spared | Why | None:
    """What suggests that an operand is, at this place, other than all that it is seen to be."""
    place, owners = scope.values[operand], without_none(type_of(program, scope, operand))
    read = _implied_read(scope, operand, need)
    doubt = place_doubt(program, scope, read, owners)
    if doubt and not (doubt is Doubt.STEERED and type(place) is v.Call):
        return doubt if type(doubt) is Why else Spared.OBSERVED
    if may_be_mock(program, scope, read, owners) or any(
        type(atom) is Unknown and (atom.why is Why.REPLACED or is_mock(program, atom))
        for atom in observed
    ):
        return Spared.REPLACED
    if need.attribute and is_handed_over(program, scope, operand, Wanted(read.name)):
        return Spared.UNPROVEN
    if _may_be_overwritten(scope, operand) or (need.length and _is_measured(scope, operand)):
        return Spared.OBSERVED
    if _is_placeholder(scope, operand, owners):
        return Spared.PLACEHOLDER
    return Spared.UNSAVED if is_of_unsaved_row(program, scope, operand) else None


def _is_measured(scope: Scope, operand: Id) -> bool:
    """Whether a test on the way asks for its length, and so expects tuples of several."""
    path = scope.path(operand)
    return bool(path) and any(
        scope.path(call.func) == "len" and path in map(scope.path, call.args)
        for test, _ in scope.tests(scope.values[operand])
        for _, call in scope.each(list(parts_of_test(scope, test)), v.Call)
    )


def _may_be_overwritten(scope: Scope, operand: Id) -> bool:
    """An item has its container's type again after a branch, whatever the branch stored there."""
    item = scope.origin(operand)
    path = scope.path(item) if scope.get(item, v.Subscript) else ""
    return bool(path) and any(
        store.target < item
        and scope.path(store.target) == path
        and not always_precedes(scope, store.target, item)
        for store in scope.body.stores
    )


def _is_placeholder(scope: Scope, operand: Id, type_: Type) -> bool:
    """Whether it is only seen to be `False`, or to be empty where a test finds it otherwise."""
    value, path = scope.values[operand], scope.path(operand)
    literals = [getattr(atom, "literal", None) for atom in type_]
    if type(value) is v.Const or not all(text is not None and not text for text in literals):
        return False
    return all(text is False for text in literals) or any(
        path and scope.path(part) == path
        for inner, test, _ in tests_around(scope, value)
        for part in (parts_of_test(scope, test) if inner is scope else ())
    )


def _is_of_tests(atom: object) -> bool:
    return isinstance(atom, (Instance, ClassValue)) and atom.cls.module.is_test
