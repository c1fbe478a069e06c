"""What a change takes away from the checks of one test."""

from collections.abc import Iterator, Set
from enum import Enum

from msgspec import Struct

from smellscan.core.exemption import Reason
from smellscan.dataflow.effects import ASSERTS, effects
from smellscan.dataflow.terms import is_literal, subterms, term_of, words
from smellscan.facts.model import Within
from smellscan.frameworks.pytest.checks import Check, catching_handler, checks_in
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.change._matching import Pairing, Words, features, features_of
from smellscan.rules.change._strictness import (
    EXACT,
    VAGUE,
    Claim,
    allowance,
    claim_of,
    is_implied,
    is_incidental,
    is_looser,
    is_on_same_subject,
    strength,
)


class Loss(Enum):
    """How a check got weaker."""

    REMOVED = "lost an assertion"
    LOOSENED = "now has a looser assertion"
    TOLERANCE = "now allows a wider tolerance"
    OPTIONAL = "can now get past an assertion that fails"
    EXPECTATION = "expects a new value"  # which is no weaker


class Spared(Reason):
    """See the page of `weakened-test`."""

    MOVED = "moved"
    IMPLIED = "implied"
    INCIDENTAL = "incidental"
    REWRITTEN = "rewritten"
    RETIRED = "retired"
    STATES_A_NEED = "states-a-need"


class Weakening(Struct, frozen=True):
    """One check of the earlier version, and what stands in its place."""

    loss: Loss
    old: Check
    new: Check | None = None


def weakenings(pairing: Pairing, old: Scope, moved: Set[Claim]) -> Iterator[Weakening | Spared]:
    """The checks of a test that got weaker. `moved` is what other tests newly claim."""
    new = pairing.pairs[old]
    earlier, now = checks_in(pairing.before, old), checks_in(pairing.after, new)
    yield from _unchanged_but_weaker(pairing, earlier, now)
    if old not in pairing.edited:
        return
    gained, lost = _only_in(now, earlier), []
    for check in _only_in(earlier, now):
        if is_incidental(pairing.before, check):
            yield Spared.INCIDENTAL
        elif is_implied(check, now):
            yield Spared.IMPLIED
        else:
            lost.append(check)
    if lost and _checks_in_helpers(pairing.after, new) > _checks_in_helpers(pairing.before, old):
        yield Spared.MOVED
        return
    spare = [strength(at) for at in gained if not any(is_on_same_subject(it, at) for it in lost)]
    for check in lost:
        rivals = [rival for rival in gained if is_on_same_subject(check, rival)]
        losses = [_loss(pairing, check, rival, gained) for rival in rivals]
        # One new check that says something may well sum up several old ones.
        is_net_loss = (
            (max(spare), strength(check)) == (VAGUE, EXACT) if spare else len(now) < len(earlier)
        )
        if rivals and losses[0] and all(losses):
            yield Weakening(losses[0], check, rivals[0])
        elif not rivals and is_net_loss and not _is_reversed(check, now):
            if claim_of(check) in moved:
                yield Spared.MOVED
            else:
                yield (
                    Spared.REWRITTEN
                    if _is_rewritten(old, new, now)
                    else Weakening(Loss.REMOVED, check)
                )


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
    return len(sides) == 2 and any(_spelling(other)[2:] == sides for other in now)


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
    """Whether it is caught, or is under `if result:` for something that it looks into."""
    scope, subject = check.scope, claim_of(check).left
    parts = [part for part in subterms(subject) if part[0] in ("Call", "Await", "Attr")]
    parts += [("Compare", ("is not",), (part, ("Const", None, ()))) for part in parts]
    return catching_handler(program, scope, check.statement) is not None or any(
        context.kind is Within.TEST
        and not scope.block(context.statement, "else")
        and term_of(scope, context.value) in parts
        for context in scope.contexts(check.item)
    )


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
