"""What a change takes away from a test's checks."""

from collections.abc import Hashable, Iterable, Iterator
from enum import Enum, auto

from msgspec import Struct

from smellscan.analysis.effects import ASSERTS, effects
from smellscan.analysis.terms import Term, is_literal, subterms, term_of, words
from smellscan.analysis.testing.checks import Check, checks_in
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.scope import Scope

Statement = tuple[str, Term, Term, float | None]
_EXACT = ("==", "is", "is none", "called with", "close", "raises", "other")
_VAGUE = ("true", "is not none", "instance", "!=", "is not", "called")


class Loss(Enum):
    """How a check got weaker."""

    REMOVED = auto()
    LOOSENED = auto()
    TOLERANCE = auto()
    EXPECTATION = auto()  # no weaker, but it now expects something else


class Weakening(Struct, frozen=True):
    """One check of the earlier version, and what stands in its place."""

    loss: Loss
    old: Check
    new: Check | None = None


def stated(check: Check) -> Statement:
    """What a check says, whatever its spelling and its local names."""
    left, right = (term_of(check.scope, one) for one in (check.left, check.right))
    return check.relation, left, right, check.tolerance


def weakenings(
    before: Program, after: Program, old: Scope, new: Scope, kept: set[Statement]
) -> Iterator[Weakening]:
    """The checks of a test that got weaker. `kept` is what the change's other tests now state."""
    old_checks, new_checks = checks_in(before, old), checks_in(after, new)
    earlier, now = {stated(one) for one in old_checks}, {stated(one) for one in new_checks}
    same_text = {one.text for one in old_checks} & {one.text for one in new_checks}
    lost = [one for one in old_checks if stated(one) not in now and stated(one) not in kept]
    gained = [one for one in new_checks if stated(one) not in earlier]
    # The same words about a value that is now made differently are still the same check.
    lost, gained = ([one for one in side if one.text not in same_text] for side in (lost, gained))
    is_thinner = _count(after, new) < _count(before, old) and not _gained_cases(old, new)
    has_strong_gain = any(_strength(one) == 2 for one in gained)
    for check in lost:
        rivals = [one for one in gained if _same_subject(check, one)]
        losses = [_compared(check, rival) for rival in rivals]
        if losses and all(losses):
            if losses[0] is not Loss.LOOSENED or not has_strong_gain:
                yield Weakening(losses[0] or Loss.LOOSENED, check, rivals[0])
        elif not rivals and is_thinner and not has_strong_gain and _strength(check):
            yield Weakening(Loss.REMOVED, check)


def has_vanished(before: Program, after: Program, names: Iterable[Hashable]) -> bool:
    """Whether shipped code defined one of some names, or had it as a key, and no longer does."""
    return any(
        _count_in_shipped(after, name) < _count_in_shipped(before, name)
        for name in names
        if isinstance(name, str) and name.isidentifier()
    )


def subject_words(check: Check) -> set[Hashable]:
    """The names and keys in what a check looks at."""
    return words(stated(check)[1]) | (
        words(stated(check)[2]) if check.relation == "raises" else set()
    )


def _count_in_shipped(program: Program, name: str) -> int:
    """0 or 1 for keys and attributes; for definitions, how many there are."""
    project = program.project
    defined = sum(not one.module.is_test for one in project.scopes_with("def:" + name))
    paths = (
        path for kind in ("store:", "text:", "use:") for path in project.paths_with(kind + name)
    )
    return defined or int(any(not one.is_test for one in filter(None, map(project.module, paths))))


def _count(program: Program, test: Scope) -> int:
    """Its own checks, and those of the helpers that it calls."""
    in_helpers = [
        one for one in effects(program, test, ASSERTS, 2) if one.chain and one.scope.module.is_test
    ]
    return len(checks_in(program, test)) + len(in_helpers)


def _gained_cases(old: Scope, new: Scope) -> bool:
    def repeats(test: Scope) -> int:
        loops = sum(one.kind == "for" for one in test.body.statements)
        return loops + test.decorator_names.count("parametrize")

    return repeats(new) > repeats(old)


def _strength(check: Check) -> int:
    scope = check.scope
    left = scope.get(check.left, v.Value)
    if check.relation == "raises" and scope.last_name(check.left) in ("Exception", "BaseException"):
        return 0
    if check.relation == "true" and isinstance(left, (v.Call, v.Compare)):
        return 1  # a predicate, which may be as exact as any comparison
    return 2 if check.relation in _EXACT else 0 if check.relation in _VAGUE else 1


def _same_subject(old: Check, new: Check) -> bool:
    (_, old_left, _, _), (_, new_left, new_right, _) = stated(old), stated(new)
    if old.relation == "raises" or new.relation == "raises":
        return old.relation == new.relation
    if old_left == new_left or old.scope.source(old.left) == new.scope.source(new.left):
        return True
    if is_literal(new_left) and is_literal(new_right):
        return True  # `assert True` in its place
    # A vaguer check of the whole, or of its length, in place of an exact one of a part.
    wholes = {one for one in subterms(old_left) if one[0] in ("Call", "Await")} | {old_left}
    looked_at = [*subterms(new_left), *(subterms(new_right) if new.relation == "in" else ())]
    return _strength(new) < _strength(old) and not wholes.isdisjoint(looked_at)


def _compared(old: Check, new: Check) -> Loss | None:
    (_, old_left, old_right, _), (_, new_left, new_right, _) = stated(old), stated(new)
    if new.tolerance is not None and new.tolerance > (old.tolerance or 1e-6):
        return Loss.TOLERANCE
    is_flag = old_right[0] == "Const" and isinstance(old_right[1], bool)
    if _strength(new) < _strength(old) and not (is_flag and new.relation in ("true", "false")):
        return Loss.LOOSENED
    if old.relation == new.relation == "raises":
        return (
            Loss.LOOSENED
            if old_right[0] != "absent" == new_right[0] and old_left == new_left
            else None
        )
    if old.relation != new.relation or not (is_literal(old_right) and is_literal(new_right)):
        return None
    bounds = old_right[1], new_right[1]
    if (
        old.relation in ("<", "<=", ">", ">=")
        and isinstance(bounds[0], (int, float))
        and isinstance(bounds[1], (int, float))
    ):
        return Loss.TOLERANCE if (bounds[1] > bounds[0]) == (old.relation[0] == "<") else None
    return Loss.EXPECTATION if old_left == new_left and old_right != new_right else None
