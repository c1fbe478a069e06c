"""What a change takes away from the checks of one test."""

from collections.abc import Iterator, Set
from enum import Enum, auto

from msgspec import Struct

from smellscan.dataflow.effects import ASSERTS, effects
from smellscan.dataflow.exceptions import handlers, leaves
from smellscan.dataflow.terms import is_literal, subterms, term_of, words
from smellscan.facts.model import Within
from smellscan.frameworks.pytest.checks import Check, checks_in
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.change._matching import Pairing, Words, features, features_of
from smellscan.rules.change._strictness import (
    EXACT,
    VAGUE,
    Claim,
    allowance,
    claim_of,
    covers,
    is_implied,
    is_incidental,
    is_looser,
    is_on_same_subject,
    strength,
)


class Loss(Enum):
    """How a check got weaker."""

    REMOVED = auto()
    LOOSENED = auto()
    TOLERANCE = auto()
    OPTIONAL = auto()  # it is now caught, or runs only if the result suits it
    EXPECTATION = auto()  # no weaker, but it now expects something else


class Weakening(Struct, frozen=True):
    """One check of the earlier version, and what stands in its place."""

    loss: Loss
    old: Check
    new: Check | None = None


def weakenings(pairing: Pairing, old: Scope, moved: Set[Claim]) -> Iterator[Weakening]:
    """The checks of a test that got weaker. `moved` is what other tests newly claim."""
    new = pairing.pairs[old]
    earlier, now = checks_in(pairing.before, old), checks_in(pairing.after, new)
    yield from _unchanged_but_weaker(pairing, earlier, now)
    if old not in pairing.edited:
        return
    gained = _only_in(now, earlier)
    lost = [
        one
        for one in _only_in(earlier, now)
        if not is_incidental(pairing.before, one)
        and not is_implied(one, now)
        and not any(covers(other, one) for other in gained)
    ]
    if _checks_in_helpers(pairing.after, new) > _checks_in_helpers(pairing.before, old):
        return
    unreplaced = []
    for check in lost:
        rivals = [one for one in gained if is_on_same_subject(check, one)]
        losses = [_loss(pairing, check, rival, gained) for rival in rivals]
        if not rivals and claim_of(check) not in moved and not _is_reversed(check, now):
            unreplaced.append(check)
        elif losses and losses[0] and all(losses):
            yield Weakening(losses[0], check, rivals[0])
    if _repeats(new) <= _repeats(old) and not _is_rewritten(old, new, now):
        spare = [one for one in gained if not any(is_on_same_subject(it, one) for it in lost)]
        for check in _removed(unreplaced, spare, is_fewer=len(now) < len(earlier)):
            yield Weakening(Loss.REMOVED, check)


def subject_words(check: Check) -> Words:
    """The names and keys in what a check looks at."""
    claim = claim_of(check)
    keywords = {label for kind, label, _ in subterms(claim.left) if kind == "Keyword"}
    return frozenset(words(claim.left) | words(claim.right) | keywords)


def _only_in(checks: tuple[Check, ...], others: tuple[Check, ...]) -> list[Check]:
    # The same words about a value that is now made differently are still the same check.
    claims, spellings = set(map(claim_of, others)), set(map(_spelling, others))
    return [
        one for one in checks if claim_of(one) not in claims and _spelling(one) not in spellings
    ]


def _spelling(check: Check) -> tuple[object, ...]:
    sides = (check.scope.source(one) for one in (check.left, check.right) if one >= 0)
    return check.relation, check.tolerance, *("".join(side.split()) for side in sides)


def _is_reversed(check: Check, now: tuple[Check, ...]) -> bool:
    """Whether the test relates the same two things in another way."""
    sides = _spelling(check)[2:]
    return len(sides) == 2 and any(_spelling(one)[2:] == sides for one in now)


def _unchanged_but_weaker(
    pairing: Pairing, earlier: tuple[Check, ...], now: tuple[Check, ...]
) -> Iterator[Weakening]:
    was, has = ({_spelling(one): one for one in side} for side in (earlier, now))
    for spelling, old in was.items():
        new = has.get(spelling)
        if new and _is_wider(pairing, old, new):  # by a constant that it names
            yield Weakening(Loss.TOLERANCE, old, new)
        elif new and _is_optional(pairing.after, new) and not _is_optional(pairing.before, old):
            yield Weakening(Loss.OPTIONAL, old, new)


def _is_optional(program: Program, check: Check) -> bool:
    scope = check.scope
    for catch in handlers(program, scope):
        is_caught = catch.is_broad or "AssertionError" in catch.names
        if is_caught and check.statement in catch.covered.statements and not leaves(program, catch):
            return next(effects(program, catch.body, ASSERTS, 1), None) is None
    return any(
        context.kind is Within.TEST
        and not scope.block(context.statement, "else")
        and term_of(scope, context.value) in _tests_of_presence(check)
        for context in scope.contexts(check.item)
    )


def _tests_of_presence(check: Check) -> list[object]:
    """`if result:` and `if result is not None:`, for anything that a check looks into."""
    parts = [one for one in subterms(claim_of(check).left) if one[0] in ("Call", "Await", "Attr")]
    return [*parts, *(("Compare", ("is not",), (one, ("Const", None, ()))) for one in parts)]


def _is_wider(pairing: Pairing, old: Check, new: Check) -> bool:
    before, after = allowance(pairing.before, old), allowance(pairing.after, new)
    if old.relation != new.relation:  # exact equality of floats is luck, not strictness
        return new.relation == "close" and after is not None and after > 1e-6
    return before is not None and after is not None and after > before


def _loss(pairing: Pairing, old: Check, new: Check, gained: list[Check]) -> Loss | None:
    if _is_wider(pairing, old, new):
        return Loss.TOLERANCE
    if is_looser(old, new):
        # `match=` may have become an assertion about the message.
        is_split = old.relation == "raises" and any(one.relation != "raises" for one in gained)
        return None if is_split else Loss.LOOSENED
    before, after = claim_of(old), claim_of(new)
    is_edited = before[:2] == after[:2] and before.right != after.right
    is_value = strength(old) == EXACT and is_literal(before.right) and is_literal(after.right)
    return Loss.EXPECTATION if is_edited and is_value and old.relation != "raises" else None


def _removed(lost: list[Check], spare: list[Check], *, is_fewer: bool) -> list[Check]:
    """One new check that says something may well sum up several old ones."""
    if any(strength(one) > VAGUE for one in spare):
        return []
    if spare:
        return [one for one in lost if strength(one) == EXACT]
    return lost if is_fewer else []


def _is_rewritten(old: Scope, new: Scope, checks: tuple[Check, ...]) -> bool:
    """Whether a test now sets up something else, to which its old checks may not apply."""
    asserted = features_of(
        new.values[it] for one in checks for it in new.value_range(one.statement)
    )
    had, has = features(old), features(new)
    is_recast = len(has - had) > 1 and 2 * len(had & has) < len(had)
    return bool(checks) and (is_recast or len(has - asserted - had) > 1)


def _checks_in_helpers(program: Program, test: Scope) -> int:
    found = effects(program, test, ASSERTS, 2)
    return sum(bool(one.chain) and one.scope.module.is_test for one in found)


def _repeats(test: Scope) -> int:
    loops = sum(one.kind == "for" for one in test.body.statements)
    return loops + test.decorator_names.count("parametrize")
