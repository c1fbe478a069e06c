"""The validations that a change removes, and whether it puts them anywhere else."""

from collections.abc import Iterator, Sequence

from smellscan.conventions.words import says
from smellscan.core.exemption import Reason
from smellscan.core.patterns import regex
from smellscan.dataflow.conditions import may_not_run_here
from smellscan.dataflow.exceptions import handlers
from smellscan.dataflow.reach import steps
from smellscan.dataflow.terms import term_of, words
from smellscan.facts.model import Within
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.change._lost_access import has_gained_guard
from smellscan.rules.change._matching import Pairing, Words, features, features_of, parameters
from smellscan.rules.change._validations import (
    Validation,
    raised_classes,
    validations,
    validations_above,
    validations_below,
)
from smellscan.rules.change._wording import Wording

_BRANCHING = (Within.TEST, Within.PASSED)
_OPTIONAL = regex(r"Optional|None")


class Spared(Reason):
    """See the page of `removed-guard`."""

    REWORDED = "reworded"
    MOVED = "moved"
    DECLARED = "declared"
    WORK_REMOVED = "work-removed"


Loss = tuple[Validation, Spared | None]


def lost_validations(pairing: Pairing, old: Scope) -> Iterator[Loss]:
    """Those of its input, or of its caller, that an edited function no longer has."""
    before, new = pairing.before, pairing.pairs[old]
    had, has = validations(before, old), validations(pairing.after, new)
    for lost in had:
        alike = [kept for kept in has if _is_same(lost, kept)]
        if alike and not _is_left_to_siblings(lost, alike, had, has):
            continue
        if lost.is_access or (
            lost.is_about_input and not may_not_run_here(before, old, old.values[lost.place])
        ):
            yield lost, _why_spared(pairing, lost, new)


def _is_same(old: Validation, new: Validation) -> bool:
    return old.words == new.words or old.text == new.text


def _is_left_to_siblings(
    lost: Validation, alike: list[Validation], had: Sequence[Validation], has: Sequence[Validation]
) -> bool:
    """Whether its branch remains, and the checks like it are those that other branches had."""
    new, branch = alike[0].scope, _branch_of(lost, had)
    siblings = {_branch_of(other, had) for other in had if _is_same(lost, other)}
    remaining = {new.source(at.value) for at in new.body.contexts if at.kind in _BRANCHING}
    return remaining.issuperset(test for test, _ in branch) and all(
        (kept := _branch_of(other, has)) in siblings and not kept <= branch for other in alike
    )


def _branch_of(check: Validation, checks: Sequence[Validation]) -> frozenset[tuple[str, bool]]:
    """The tests that lead to a check, with their outcomes, but for those of the checks."""
    scope = check.scope
    refusing = {scope.statement_of(other.place) for other in checks}
    return frozenset(
        (scope.source(test), holds)
        for test, holds in scope.tests(scope.values[check.place])
        if scope.statement_of(test) not in refusing
    )


def lost_validators(pairing: Pairing, cls: Scope) -> Iterator[Loss]:
    """The checks of the validating methods that a class of the earlier version has lost."""
    new = pairing.holders[cls]
    fields = cls.body.bindings.keys() - {method.name for method in cls.children}
    for method in pairing.removed:
        if method.owner is not cls or not _is_run_by_its_class(pairing.before, method):
            continue
        about = features(method).union(method.name.split("_", 1)[1:])
        has_heir = any(validations(pairing.after, at) for at in pairing.added if at.owner is new)
        for lost in validations(pairing.before, method):
            if (fields - new.body.bindings.keys()) & about:
                yield lost, Spared.WORK_REMOVED
            elif has_heir or _is_taken_over(pairing, lost, new):
                yield lost, Spared.MOVED
            else:
                yield lost, Spared.DECLARED if _is_redeclared(pairing, about) else None


def _why_spared(pairing: Pairing, lost: Validation, new: Scope) -> Spared | None:
    if any(_replaces(other, lost) for other in _gained(pairing, lost.scope, new)):
        return Spared.REWORDED
    if _went_with_its_work(lost, new):
        return Spared.WORK_REMOVED
    if _has_moved(pairing, lost, new) or _is_taken_over(pairing, lost, new.owner):
        return Spared.MOVED
    return Spared.DECLARED if _is_redeclared(pairing, lost.subjects) else None


def _gained(pairing: Pairing, old: Scope | None, new: Scope) -> list[Validation]:
    had = {validation.words for validation in validations(pairing.before, old)} if old else set()
    return [found for found in validations(pairing.after, new) if found.words not in had]


def _is_run_by_its_class(program: Program, method: Scope) -> bool:
    phrases = program.knowledge.load(Wording).field_validator
    return any(says(name, phrases) for name in (method.name, *method.decorator_names))


def _replaces(new: Validation, old: Validation) -> bool:
    """Whether a new check of the same function is an old one in other words."""
    if old.is_access or new.is_call or old.is_call:
        return new.is_access >= old.is_access or new.is_call
    was, now = parameters(old.scope), parameters(new.scope)
    is_renamed = old.subjects & (was - now) and new.subjects & (now - was)
    return bool(is_renamed or new.subjects & old.subjects or new.is_like(old))


def _went_with_its_work(lost: Validation, new: Scope) -> bool:
    """Whether its parameter is gone, or its branch, or most of the work that followed."""
    old, statement = lost.scope, lost.scope.statement_of(lost.place)
    is_renaming = [at.kind for at in old.header.parameters] == [
        at.kind for at in new.header.parameters
    ]
    gone = set() if is_renaming else parameters(old) - parameters(new)
    if lost.subjects & gone and not (lost.is_access or lost.is_call):
        return True
    uses = features(new).union(new.body.bindings, parameters(old) - gone)
    for branch in old.contexts(old.body.statements[statement]):
        if branch.kind is Within.TEST and not words(term_of(old, branch.value)) <= uses:
            inside = {old.body.statements[index].kind for index in old.block(branch.statement)}
            if inside - {"if", "raise"}:
                return True
    following = features_of(old.values[old.value_range(statement).stop :])
    return len(following) > 3 and 3 * len(following & uses) < len(following)


def _has_moved(pairing: Pairing, lost: Validation, new: Scope) -> bool:
    """Into a callee, a decorator, a caller or a handler."""
    (before, after), old = pairing.versions, lost.scope
    names = (name for name in features(new) - features(old) if isinstance(name, str))
    validating = after.knowledge.load(Wording).validating
    raised = _raised_by_handlers(after, new) - _raised_by_handlers(before, old)
    raised.update(
        *(raised_classes(at.callee) for at in steps(after, new) if at.callee in pairing.added)
    )
    if (
        (lost.error and lost.error in raised)
        or (lost.is_call and lost.words <= features(new) and not _is_still_made(pairing, lost, new))
        or any(name.isidentifier() and says(name, validating) for name in names)
        or (lost.is_access and has_gained_guard(pairing, old))
    ):
        return True
    had = {near.words for near in validations_below(before, old) + validations_above(before, old)}
    below = validations_below(after, new)
    return any(map(lost.is_like, below)) or any(
        near.words not in had and near.is_access >= lost.is_access
        for near in below + validations_above(after, new)
    )


def _is_still_made(pairing: Pairing, lost: Validation, new: Scope) -> bool:
    """Whether another branch calls the validator, which explains why its name remains."""
    return any(_is_same(lost, kept) for kept in validations(pairing.after, new))


def _raised_by_handlers(program: Program, scope: Scope) -> set[str]:
    inside = (at for handler in handlers(program, scope) for at in handler.body.each_statement())
    return {scope.last_name(at.operands[0]) for at in inside if at.kind == "raise"}


def _is_taken_over(pairing: Pairing, lost: Validation, cls: Scope | None) -> bool:
    """By a function that the call graph may not connect: a validator, a setter, a sibling."""
    validating = pairing.after.knowledge.load(Wording).validating
    for new, old in pairing.written.items():
        if new.module.is_test or (new.name, new.owner) == (lost.scope.name, cls):
            continue
        is_hook = new.name.startswith("__") or "setter" in new.decorator_names
        is_validator = _is_run_by_its_class(pairing.after, new) or says(new.name, validating)
        if is_hook or is_validator or (cls and new.owner is cls):
            about = features(new) if is_validator else frozenset()
            gained = _gained(pairing, old, new)
            if any(at.is_like(lost) or lost.subjects & (at.subjects | about) for at in gained):
                return True
    return False


def _is_redeclared(pairing: Pairing, names: Words) -> bool:
    """Whether a field or parameter of one of some names gains a constraint, or loses its None."""
    constraints = pairing.after.knowledge.load(Wording).constraints
    for old, new in (pairing.holders | pairing.edited).items():
        for name in names.intersection(old.body.bindings, new.body.bindings) if old.parent else ():
            was, now = _declaration(old, str(name)), _declaration(new, str(name))
            is_required = now and _OPTIONAL.search(was) and not _OPTIONAL.search(now)
            if is_required or (was != now and says(now, constraints)):
                return True
    return False


def _declaration(scope: Scope, name: str) -> str:
    """The annotation and default of a class's field or a function's parameter."""
    if scope.kind == "class":
        statement = scope.body.statements[scope.statement_of(scope.body.bindings[name][-1])]
        return "" if statement.kind == "def" else scope.source(statement)
    parts = ((at.annotation, at.default) for at in scope.header.parameters if at.name == name)
    return " ".join(scope.outer.source(part) for part in next(parts, ()) if part != NONE)
