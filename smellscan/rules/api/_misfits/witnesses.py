"""Whether a value is seen to be of a class that does not meet a need."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.absence.distrust import place_doubt
from smellscan.absence.doubts import Doubt, Wanted, is_mock
from smellscan.absence.filling import is_handed_over
from smellscan.absence.hooks import maker_of
from smellscan.absence.judging import Outcome
from smellscan.absence.refills import later_items
from smellscan.absence.stores import may_be
from smellscan.core.exemption import Reason
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.mock.targets import may_be_mock
from smellscan.frameworks.schema import Orm, orms
from smellscan.program.calls.callgraph import class_names, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import evaluators, observed_type_of, plain_type_of, type_of
from smellscan.program.types.model import (
    ClassValue,
    Instance,
    Type,
    Unknown,
    Why,
    is_known,
    without_none,
)
from smellscan.program.types.operations import element_type
from smellscan.program.types.provenance import is_observed
from smellscan.program.types.stores import project_stores
from smellscan.rules.api._misfits.needs import ArgumentsTable, Need, may_lack, verdict_on

_MAX_NESTING = 4
_LEFT_TO_OBSERVATION = {Outcome.ABSENT, Doubt.INTERFACE, Doubt.SUBCLASS}


class Spared(Reason):
    """Why a value whose type does not fit is not reported."""

    ONLY_DECLARED = "only-declared"
    UNPROVEN = "may-fit"
    OBSERVED = "observed-otherwise"
    UNSAVED = "unsaved-row"
    REPLACED = "replaced"
    CONVERTED = "converted-by-model"
    IN_TEST = "uncertain-in-test"


class Misfit(NamedTuple):
    """An expression that gives an operand, or an item of one, and its type."""

    value: Id
    type: Type
    is_certain: bool  # else the operand is this on some paths only


def misfit_of(
    program: Program, scope: Scope, operand: Id, need: Need, depth: int = 0
) -> Misfit | Spared | None:
    """What an operand is that fails a need, why that is doubted, or None if nothing seems to."""
    whole = without_none(plain_type_of(program, scope, operand))
    if not whole:
        return None
    if all(may_lack(program, need, atom) for atom in whole):
        return _confirmed(program, scope, operand, need)
    if _is_sum(program, scope, operand, whole):
        rest = tuple(atom for atom in whole if getattr(atom, "literal", None) != 0)
        if rest and all(may_lack(program, need, atom) for atom in rest):
            return _uncertain(_confirmed(program, scope, operand, need, but_zero=True))
    # Only the few needs that are known by an attribute are worth a look at callers.
    evaluate = type_of if need.attribute and need.help else plain_type_of
    for arm in _arms(scope, operand) if len(whole) > 1 or evaluate is type_of else ():
        own = without_none(evaluate(program, scope, arm))
        if own and all(may_lack(program, need, atom) for atom in own):
            found = _confirmed(program, scope, arm, need)
            return found if arm == operand else _uncertain(found)
    if need.items and depth < _MAX_NESTING:
        inner = program.knowledge.load(ArgumentsTable).needs[need.items]
        return _misfit_inside(program, scope, operand, inner, depth)
    return None


def _uncertain(found: Misfit | Spared | None) -> Misfit | Spared | None:
    return found._replace(is_certain=False) if type(found) is Misfit else found


def _is_sum(program: Program, scope: Scope, operand: Id, type_: Type) -> bool:
    """Whether it is a `sum`, which is the integer 0 only if there is nothing to add."""
    origin = scope.origin(operand) if len(type_) > 1 else NONE
    is_named = scope.get(origin, v.Call) is not None and scope.last_name(origin) == "sum"
    return is_named and "builtins.sum" in dotted_names(program, scope, origin)


def _arms(scope: Scope, operand: Id) -> Iterator[Id]:
    """What branches may leave in an operand, where no later test can keep that from the use."""
    tests = set(scope.tests(scope.values[operand]))
    pending = [operand]
    while pending:
        value = scope.values[at := pending.pop()]
        if type(value) is v.Local and type(scope.values[value.value]) in (v.Choice, v.Bound):
            pending.append(value.value)
        elif type(value) is v.Bound and value.value != NONE:
            pending.append(value.value)
        elif type(value) is v.Choice:
            is_plain = value.true_exit == value.false_exit == NONE
            is_free = tests <= set(scope.tests(scope.values[value.test]))
            pending += (value.when_false, value.when_true) if is_plain and is_free else ()
        elif type(value) in (v.Call, v.Await, v.Comprehension) or at == operand:
            yield at  # a constant in one branch is more often a placeholder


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
    items = [made.item] if type(made) is v.Comprehension else getattr(made, "items", [])
    for item in items:
        if found := misfit_of(program, scope, item, need, depth + 1):
            return _uncertain(found) if type(made) is v.Comprehension else found
    return None


def _confirmed(
    program: Program, scope: Scope, operand: Id, need: Need, *, but_zero: bool = False
) -> Misfit | Spared | None:
    """The proof, for an operand whose declared type seems to fail."""
    module = scope.module
    declared = without_none(type_of(program, scope, operand))
    first = {verdict_on(program, module, need, atom) for atom in declared}
    if not but_zero and not first <= _LEFT_TO_OBSERVATION:
        return Spared.UNPROVEN if all(isinstance(one, Doubt) for one in first) else None
    observed = tuple(
        atom
        for atom in without_none(observed_type_of(program, scope, operand))
        if not (but_zero and getattr(atom, "literal", None) == 0)
        if module.is_test or not (is_mock(program, atom) or _is_of_tests(atom))
    )
    seen = tuple(atom for atom in observed if type(atom) is not Unknown)
    is_whole = bool(seen) and is_known(observed)
    field = None if seen else _validated_field(program, scope, operand, need)
    if field:
        seen, is_whole = declared, is_observed(program, scope, field.base)
    verdicts = {verdict_on(program, module, need, atom) for atom in seen or declared}
    if Outcome.FOUND in verdicts:
        return Spared.OBSERVED
    if verdicts != {Outcome.ABSENT}:
        return Spared.UNPROVEN if any(type(one) is Doubt for one in verdicts) else None
    place = scope.values[operand]
    name = need.attribute or next(iter(need.methods), "__class__")
    read = v.Attr(
        place.line, place.col, place.end_line, place.end_col, place.context, operand, name, NONE
    )
    if doubt := place_doubt(program, scope, read, declared):
        return None if type(doubt) is Why else Spared.OBSERVED
    if may_be_mock(program, scope, read, declared) or any(
        type(atom) is Unknown and (atom.why is Why.REPLACED or is_mock(program, atom))
        for atom in observed
    ):
        return Spared.REPLACED
    if need.attribute and is_handed_over(program, scope, operand, Wanted(name)):
        return Spared.UNPROVEN
    if any(
        verdict_on(program, module, need, atom) is not Outcome.ABSENT
        for items in later_items(program, scope, operand)
        for atom in without_none(items)
    ):
        return Spared.OBSERVED
    is_witnessed = field is not None or any(getattr(atom, "exact", True) for atom in seen)
    if not is_witnessed and not (is_whole and not _is_unchecked_field(program, scope, operand)):
        return Spared.ONLY_DECLARED
    if _is_of_unsaved_row(program, scope, operand):
        return Spared.UNSAVED
    return Misfit(operand, seen, is_whole)


def _is_of_tests(atom: object) -> bool:
    return isinstance(atom, (Instance, ClassValue)) and atom.cls.module.is_test


def _field_read(program: Program, scope: Scope, operand: Id) -> tuple[v.Attr | None, list[Scope]]:
    """The attribute that an operand is, or is an item of, and the classes that it is read from."""
    value = scope.values[scope.origin(operand)]
    while isinstance(value, (v.Element, v.Subscript)):
        value = scope.values[scope.origin(operands(value)[0])]
    if type(value) is not v.Attr:
        return None, []
    atoms = type_of(program, scope, value.base)
    return value, [atom.cls for atom in atoms if type(atom) is Instance]


def _is_unchecked_field(program: Program, scope: Scope, operand: Id) -> bool:
    """Whether it is a field of a class that takes any value, whatever it declares."""
    holders = _field_read(program, scope, operand)[1]
    return any(cls.module.in_project and maker_of(program, cls) is None for cls in holders)


def _validated_field(program: Program, scope: Scope, operand: Id, need: Need) -> v.Attr | None:
    """The field that it comes from, if a model enforces its type and no store puts in what fits."""
    read, holders = _field_read(program, scope, operand)
    makers = [maker_of(program, cls) for cls in holders]
    if read is None or not makers or not all(maker and maker.validates for maker in makers):
        return None
    if any(orm.column(program, cls, read.name) for orm in orms(program) for cls in holders):
        return None  # a model that is also a table takes anything
    if "enum.Enum" in class_names(program, scope, operand):
        return None  # a model may be set to keep the value instead
    is_item = type(scope.values[scope.origin(operand)]) is not v.Attr
    types = evaluators(program)[0]
    given = (
        plain_type_of(program, store.scope, store.value)
        for store in project_stores(program, read.name)
        if store.value != NONE and store.scope.module.is_test <= scope.module.is_test
        if any(may_be(program, store.scope, store.base, Instance(cls)) for cls in holders)
    )
    is_kept = all(
        type(atom) is Unknown or may_lack(program, need, atom)
        for type_ in given
        for atom in without_none(element_type(types, type_) if is_item else type_)
    )
    return read if is_kept else None


def _is_of_unsaved_row(program: Program, scope: Scope, operand: Id) -> bool:
    """Until it is loaded, a row holds what it was given. Those of tests often never are."""
    read, holders = _field_read(program, scope, operand)
    if read is None or not any(isinstance(maker_of(program, cls), Orm) for cls in holders):
        return False
    made = scope.get(scope.origin(read.base), v.Call)
    return scope.module.is_test or (
        made is not None
        and (
            scope.last_name(made.func) == "create"
            or ClassValue in map(type, type_of(program, scope, made.func))
        )
    )
