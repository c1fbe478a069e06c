"""How much an assertion says, and how two of them compare."""

from collections.abc import Iterable
from typing import NamedTuple

from smellscan.conventions.words import says
from smellscan.dataflow.conditions import may_not_run_here
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.exceptions import BROAD, handlers_around
from smellscan.dataflow.terms import ABSENT, Term, is_literal, subterms, term_of, words
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.frameworks.pytest.checks import Check
from smellscan.program.program import Program
from smellscan.rules.change._wording import Wording

VAGUE, PARTIAL, EXACT = range(3)
_EXACT = ("==", "is", "is none", "called with", "close", "raises", "other")
_VAGUE = ("true", "is not none", "instance", "!=", "is not", "called")
_TOLERANCES = ("rel", "abs", "rel_tol", "abs_tol", "rtol", "atol", "delta")


class Claim(NamedTuple):
    """What a check says, whatever its spelling and its local names."""

    relation: str
    left: Term
    right: Term
    tolerance: float | None


def claim_of(check: Check) -> Claim:
    """A check, as terms."""
    left, right = (term_of(check.scope, one) for one in (check.left, check.right))
    return Claim(check.relation, left, right, check.tolerance)


def strength(check: Check) -> int:
    """Whether a check pins a value down, narrows it, or lets nearly anything pass."""
    scope, relation = check.scope, check.relation
    is_call = scope.get(check.left, v.Call) is not None
    if relation == "raises":
        return EXACT if BROAD.isdisjoint(check.raised) else VAGUE
    if is_call and scope.last_name(check.left) == "type":
        return VAGUE
    if relation == "true" and (is_call or scope.get(check.left, v.Compare)):
        return PARTIAL  # a predicate
    return EXACT if relation in _EXACT else VAGUE if relation in _VAGUE else PARTIAL


def allowance(program: Program, check: Check) -> float | None:
    """A number that grows with what a tolerance or a bound lets pass."""
    scope = check.scope
    if check.relation == "close":
        keywords = scope.each(scope.value_range(check.statement), v.Keyword)
        given = [constant(program, scope, it.value) for _, it in keywords if it.name in _TOLERANCES]
        numbers = [one for one in given if isinstance(one, (int, float))]
        return max(numbers, default=check.tolerance)
    if check.relation not in ("<", "<=", ">", ">="):
        return None
    bound = constant(program, scope, check.right)
    sign = 1 if check.relation[0] == "<" else -1
    return sign * bound if isinstance(bound, (int, float)) else None


def is_incidental(program: Program, check: Check) -> bool:
    """Whether it is constant, never reached, for another platform, or about a deprecation."""
    scope, claim = check.scope, claim_of(check)
    deprecation = program.knowledge.load(Wording).deprecation
    if claim.relation == "raises":
        return any(word is None or says(str(word), deprecation) for word in words(claim.left))
    managers = [at.value for at in scope.contexts(check.item) if at.kind is Within.WITH]
    return (
        any(says(scope.source(manager), deprecation) for manager in managers)
        or any(handler.is_expectation for handler in handlers_around(program, scope, check.item))
        or (is_literal(claim.left) and is_literal(claim.right))
        or may_not_run_here(program, scope, scope.values[check.left])
    )


def is_implied(check: Check, others: Iterable[Check]) -> bool:
    """Whether another check goes on to look into what it only finds there, or has its message."""
    claim = claim_of(check)
    stronger = [claim_of(other) for other in others if strength(other) > VAGUE]
    if claim.relation != "raises" and "raises" in words(claim.left) | words(claim.right):
        return any(other.relation == "raises" and other.right != ABSENT for other in stronger)
    if claim.relation != "in" and strength(check) != VAGUE:
        return False
    needed = ("Subscript", "", (claim.right, claim.left)) if claim.relation == "in" else claim.left
    return any(needed in (*subterms(other.left), *subterms(other.right)) for other in stronger)


def is_on_same_subject(old: Check, new: Check) -> bool:
    """Whether a new check stands in for an old one."""
    before, after = claim_of(old), claim_of(new)
    if "raises" in (old.relation, new.relation):
        return old.relation == new.relation
    if before.left == after.left or old.scope.source(old.left) == new.scope.source(new.left):
        return True
    if is_literal(after.left) and (after.right == ABSENT or is_literal(after.right)):
        return True  # `assert True` in its place
    looked_at = [*subterms(after.left), *(subterms(after.right) if new.relation == "in" else ())]
    subject = before.right if is_literal(before.left) else before.left
    if subject in looked_at and (subject is before.left or new.relation == "true"):
        return True
    # A vaguer check of the whole in place of an exact one of a part.
    wholes = {one for one in subterms(before.left) if one[0] in ("Call", "Await")}
    return strength(new) == VAGUE < strength(old) and not wholes.isdisjoint(looked_at)


def is_looser(old: Check, new: Check) -> bool:
    """Whether a check lets more pass than the one that it stands in for."""
    before, after = claim_of(old), claim_of(new)
    if old.relation == new.relation == "raises":
        was, now = old.raised, new.raised
        is_message_dropped = was == now and before.right != ABSENT == after.right
        return was < now or is_message_dropped or strength(new) < strength(old)
    is_opposite = old.relation in ("false", "is none") and new.relation in ("true", "instance")
    if is_opposite and old.scope.source(old.left) == new.scope.source(new.left):
        return False
    is_flag = before.right[0] == "Const" and isinstance(before.right[1], bool)
    if is_flag and new.relation in ("true", "false") and before.left == after.left:
        return False
    if after.left == ("Call", "", (("name", "len", ()), before.left)):
        return strength(old) == EXACT and before.right[2] != ()  # an empty one has only its length
    if new.relation == "false" and before.right[0] in ("Display", "DictDisplay", "Const"):
        return bool(before.right[1] if before.right[0] == "Const" else before.right[2])
    return strength(new) < strength(old)
