"""Decides whether a block could be replaced by a call to a helper, and in what form."""

from collections.abc import Sequence
from typing import NamedTuple

from smellscan.core.location import Location
from smellscan.dataflow.liveness import local_flows
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope
from smellscan.rules.structure._clones.steps import Step, span
from smellscan.rules.structure._clones.unify import Unifier, parts_of, spelling

Slot = tuple[int, str]  # the position of a step's parent (-1 at the top), and which of its blocks

_ASSIGNMENTS = ("assign", "annassign")
_MAY_HOLD_RESULT = (*_ASSIGNMENTS, "augassign", "return", "expr", "if", "for")


class Listing(NamedTuple):
    """Some steps of a scope."""

    scope: Scope
    steps: Sequence[Step]

    @property
    def statements(self) -> list[Statement]:
        """The statement of each step."""
        return [self.scope.body.statements[step.statement] for step in self.steps]


class Substitution(NamedTuple):
    """The text at `replaced` does the same as `lead` followed by the call."""

    length: int  # in steps
    replaced: Location
    lead: str  # such as "return " or "total = "
    arguments: dict[str, Id]  # by parameter


def substitution(helper: Listing, site: Listing, *, ends_site: bool) -> Substitution | None:
    """How the steps that `site` starts with become a call. `ends_site`: none come after them."""
    *leading, last = helper.statements
    if last.kind == "return" and last.parent == NONE and last.operands[0] != NONE:
        body = Listing(helper.scope, helper.steps[:-1])
        if all(statement.kind != "return" for statement in leading):
            return _with_one_result(body, last.operands[0], site)
        if kept := helper.scope.get(last.operands[0], v.Local):
            found = _step_for_step(helper, site, ends_site=ends_site)
            return found or _step_for_step(body, site, ends_site=ends_site, kept=kept.name)
    return _step_for_step(helper, site, ends_site=ends_site)


def _with_one_result(body: Listing, result: Id, site: Listing) -> Substitution | None:
    """The result is an expression in the next statement, or is left in variables."""
    block = Listing(site.scope, site.steps[: len(body.steps)])
    unifier = Unifier(body.scope, site.scope)
    if not _same_steps(unifier, body, block):
        return None
    scope, first, following = site.scope, site.statements[0], site.statements[len(body.steps) :]
    is_next = following and (following[0].parent, following[0].block) == (first.parent, first.block)
    returned = body.scope.get(result, v.Display)
    names = returned.items if returned and returned.kind == "tuple" else [result]
    reads = [read.name for _, read in body.scope.each(names, v.Local)]
    if is_next and following[0].kind in _MAY_HOLD_RESULT:
        roots = following[0].operands[:1]
        # A bare name is better left where it is, unless it is all that the statement returns.
        parts = roots if len(reads) == len(names) else parts_of(scope, roots[0])
        for part in parts if len(reads) < len(names) or following[0].kind == "return" else ():
            if (tried := unifier.fork()).same(result, part) and not escaping(block, part):
                return _up_to(block, following[0], part, tried)
    meant = [unifier.meanings.get(name, NONE) for name in reads]
    if len(reads) < len(names) or NONE in meant:
        return None
    targets = [spelling(scope, one) for one in meant]
    if not escaping(block, NONE) <= set(targets) or not _are_targets(scope, meant):
        return None
    lead = ", ".join(targets) + " = "
    return Substitution(len(block.steps), _whole(block), lead, unifier.arguments)


def _are_targets(scope: Scope, meant: list[Id]) -> bool:
    return all(scope.get(one, v.Bound) or scope.path(one) for one in meant)


def _up_to(block: Listing, statement: Statement, part: Id, unifier: Unifier) -> Substitution:
    scope, start = block.scope, block.statements[0]
    value = scope.values[part]
    before = v.Opaque(statement.line, statement.col, value.line, value.col, 0, "")
    replaced = Location(
        scope.module.path, start.line, start.col + 1, value.end_line, value.end_col + 1
    )
    return Substitution(len(block.steps) + 1, replaced, scope.source(before), unifier.arguments)


def _step_for_step(
    helper: Listing, site: Listing, *, ends_site: bool, kept: str = ""
) -> Substitution | None:
    """Each `return` is one in the block too, or else each is an assignment to one target.

    `kept` is the local that a last `return` gives, which the block leaves in that target.
    """
    block = Listing(site.scope, site.steps[: len(helper.steps)])
    unifier = Unifier(helper.scope, site.scope)
    if not _same_steps(unifier, helper, block):
        return None
    pairs = enumerate(zip(helper.statements, block.statements, strict=True))
    results = {at: theirs for at, (mine, theirs) in pairs if mine.kind == "return"}
    targets = {
        "" if one.kind == "return" else spelling(site.scope, one.operands[-1])
        for one in results.values()
    }
    if kept:
        meant = unifier.meanings.get(kept, NONE)
        if not _are_targets(site.scope, [meant]):
            return None
        targets.add(spelling(site.scope, meant))
    falls_through = helper.scope.body.falls_through
    lead = ""
    if targets == {""}:
        if falls_through and not ends_site:
            return None
        lead = "return " if any(one.operands[0] != NONE for one in results.values()) else ""
        lead = lead or ("" if ends_site else "return ")
    elif targets:
        if len(targets) > 1 or falls_through or not all(_is_tail(helper, at) for at in results):
            return None
        lead = f"{next(iter(targets))} = "
    if not escaping(block, NONE) <= targets:
        return None
    return Substitution(len(block.steps), _whole(block), lead, unifier.arguments)


def _same_steps(unifier: Unifier, helper: Listing, block: Listing) -> bool:
    if len(helper.steps) != len(block.steps) or not _is_whole(block):
        return False
    return _slots(helper) == _slots(block) and all(
        _same_step(unifier, (helper.scope, mine), (block.scope, theirs))
        for mine, theirs in zip(helper.steps, block.steps, strict=True)
    )


def _same_step(unifier: Unifier, mine: tuple[Scope, Step], theirs: tuple[Scope, Step]) -> bool:
    (helper, step), (site, other) = mine, theirs
    own, its = helper.body.statements[step.statement], site.body.statements[other.statement]
    if step.is_log or other.is_log:
        return step.is_log == other.is_log
    if step.kind == "return" and other.kind == "assign":
        return len(its.operands) == 2 and unifier.same(own.operands[0], its.operands[0])
    if step.kind != other.kind or step.kind in ("match", "def", "class"):
        return False
    if step.kind == "raise":  # the wording of an error may differ
        raised = helper.get(own.operands[0], v.Call), site.get(its.operands[0], v.Call)
        if raised[0] and raised[1] and not unifier.fork().all_same(own.operands, its.operands):
            return unifier.all_same(_unworded(helper, raised[0]), _unworded(site, raised[1]))
    if not unifier.all_same(own.operands, its.operands):
        return False
    return step.kind not in ("with", "except") or unifier.all_same(
        _named_by(helper, step.statement), _named_by(site, other.statement)
    )


def _unworded(scope: Scope, error: v.Call) -> list[Id]:
    """The class of an error and its arguments, such as a status, but for those that hold prose."""

    def is_prose(part: Id) -> bool:
        text = scope.get(part, v.Const)
        return bool(text and isinstance(text.value, str) and " " in text.value)

    return [
        error.func,
        *(one for one in error.args if not any(map(is_prose, parts_of(scope, one)))),
    ]


def _named_by(scope: Scope, statement: int) -> list[Id]:
    """The names after `as`."""
    statements = scope.body.statements
    own = range(statements[statement].first_value, statements[statement + 1].first_value)
    given = (v.Entered, v.Caught, v.Unpacked)
    return [
        at for at, one in scope.each(own, v.Bound) if isinstance(scope.values[one.value], given)
    ]


def _is_whole(block: Listing) -> bool:
    """Whether steps are whole statements of one block."""
    first, last = block.statements[0], block.steps[-1].statement
    numbers = {step.statement for step in block.steps}
    statements = block.scope.body.statements
    return first.block != "clauses" and all(
        (one.parent, one.block) == (first.parent, first.block)
        and all(skipped.kind == "import" for skipped in statements[last + 1 : one.end])
        for one in block.statements
        if one.parent not in numbers
    )


def _whole(block: Listing) -> Location:
    return span(block.scope, block.steps)


def _slots(listing: Listing) -> list[Slot]:
    """Where each step hangs. What follows an `if` that always leaves is taken as its `else`."""
    scope = listing.scope
    positions = {step.statement: at for at, step in enumerate(listing.steps)}
    moved: dict[Slot, Slot] = {}
    slots = []
    for at, (step, statement) in enumerate(zip(listing.steps, listing.statements, strict=True)):
        is_inside = statement.parent in positions
        slot = (positions[statement.parent], statement.block) if is_inside else (-1, "body")
        while slot in moved:
            slot = moved[slot]
        slots.append(slot)
        if step.kind == "if" and not scope.block(step.statement, "else"):
            last = scope.body.statements[scope.block(step.statement)[-1]]
            if last.kind in ("return", "raise"):
                moved[slot] = (at, "else")
    return slots


def _is_tail(helper: Listing, at: int) -> bool:
    """Whether nothing would run after a step, were it not a `return`."""
    slots = _slots(helper)
    while at >= 0:
        if slots[at] in slots[at + 1 :] or helper.steps[at].kind in ("for", "while"):
            return False
        at = slots[at][0]
    return True


def escaping(block: Listing, result: Id) -> set[str]:
    """The names that a block assigns and that are read outside it and the `result` expression."""
    scope = block.scope
    inside = range(
        block.statements[0].first_value, scope.value_range(block.steps[-1].statement).stop
    )
    in_result = set(parts_of(scope, result))
    flows = local_flows(scope)
    return {
        name
        for name, assignment, read in flows
        if assignment in inside and read not in inside and read not in in_result
    }
