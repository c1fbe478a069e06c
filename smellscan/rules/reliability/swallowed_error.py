"""Broad handlers that lose a write or a result, and go on as if nothing had happened."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import has_word, says, words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.dataflow.effects import IO, LEAVING, Effects, Kind, effects, first_effect
from smellscan.dataflow.exceptions import Handler, handlers, swallows
from smellscan.dataflow.reach import Region, steps_in
from smellscan.dataflow.slices import words_in
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.reliability._fallbacks import (
    comment_on,
    is_documented,
    is_empty,
    statement_after,
    substitutes,
)
from smellscan.rules.reliability._losses import Loss, loss_under
from smellscan.rules.wording import named

_REMOTE = IO - {Kind.FILES, Kind.PROCESS}


class Spared(Reason):
    """See the rule's page."""

    CLEAN_UP = "clean-up"
    PROBE = "probe"
    RECORDS_FAILURE = "records-failure"
    EXPLAINED = "explained"
    FALLBACK = "fallback"


class SwallowedErrorOptions(RuleOptions, frozen=True):
    """How many statements a handler must cover."""

    min_statements: Annotated[int, Meta(ge=1)] = 3


class SwallowedError(ProgramRule):
    """Looks at what a handler and its callees do, and at what a failure costs."""

    name = "swallowed-error"
    family = "reliability"
    level = Level.WARNING
    checks_tests = False
    tables = (Effects, Lexicon)
    options_type = SwallowedErrorOptions
    options: SwallowedErrorOptions

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each broad handler."""
        for catch in handlers(program, scope):
            if (
                not catch.exception_uses()
                and self._covers_enough(program, catch)
                and catch.is_broad
                and swallows(program, catch)
                and (loss := loss_under(program, catch))
            ):
                if reason := _excuse(program, catch, loss):
                    yield self.exempt(reason, catch.location)
                else:
                    finding = self._finding(catch, loss)
                    yield self.tentative(finding) if loss.is_one_file else finding

    def _covers_enough(self, program: Program, catch: Handler) -> bool:
        """A write to a database or a service counts for one statement more."""
        missing = self.options.min_statements - len(catch.covered.statements)
        is_close = missing == 1 and catch.is_broad
        remote = effects(program, catch.covered, _REMOTE, depth=0) if is_close else ()
        return missing <= 0 or any(effect.action.access == "write" for effect in remote)

    def _finding(self, catch: Handler, loss: Loss) -> Finding:
        scope = catch.scope
        size = counted(len(catch.covered.statements), "statement")
        opening = scope.body.statements[catch.opening]
        evidence = [Evidence(f"the handler covers {size}", scope.head(opening))]
        if loss.at != NONE:
            evidence.append(Evidence(f"it covers `{scope.quote(loss.at)}`", scope.head(loss.at)))
        is_grave = loss.is_stored_data and scope.module.role is Role.SHIPPED
        return self.finding(
            f"{named(scope)} discards any exception from {size} without a trace, so "
            + loss.consequence,
            catch.location,
            level=None if is_grave and not comment_on(catch) else Level.NOTE,
            evidence=evidence,
            help="catch only the errors that are expected, or log the exception",
            subject=scope.quote(scope.body.statements[catch.covered.statements[0]]),
        )


def _excuse(program: Program, catch: Handler, loss: Loss) -> Spared | None:
    if _is_clean_up(program, catch):
        return Spared.CLEAN_UP
    if _is_probe(program, catch):
        return Spared.PROBE
    if _does_other_work(program, catch) or _tries_again(program, catch):
        return Spared.FALLBACK
    if loss.at == NONE and any(_is_real(program, catch, at) for at in substitutes(catch)):
        return Spared.FALLBACK
    if _records_failure(program, catch) or (loss.at != NONE and _answers_otherwise(catch)):
        return Spared.RECORDS_FAILURE
    return Spared.EXPLAINED if _is_explained(program, catch, loss) else None


def _is_explained(program: Program, catch: Handler, loss: Loss) -> bool:
    """Any comment shows that the handler was thought about. To lose rows, it must say why."""
    comment, words = comment_on(catch), lexicon(program).failures
    opening = catch.scope.body.statements[catch.opening]
    inside = joined(comments_on(catch.scope.module, opening.line, catch.clause.line))
    return (
        (says(comment, words.cause) if loss.is_stored_data else bool(comment))
        or says(inside, words.deliberate)
        or is_documented(program, catch)
    )


def _is_clean_up(program: Program, catch: Handler) -> bool:
    scope, known = catch.scope, lexicon(program).failures
    around = scope.contexts(scope.body.statements[catch.opening])
    if any(context.kind in (Within.FINALLY, Within.HANDLER) for context in around):
        return True
    words = set(words_of(scope.name) if scope.parent else ())
    names = [scope.last_name(call_id) for call_id, _ in catch.covered.calls()]
    releasing = sum(has_word(name, known.cleaning) for name in names)
    if words & known.cleaning:
        is_plain = (
            len(words) == 1 or "lock" in words or words & known.cleaning - known.also_business
        )
        return bool(is_plain or releasing)
    helping = sum(name in known.around_cleaning for name in names)
    return bool(releasing or "remove" in names) and 3 * (releasing + helping) >= 2 * len(names)


def _is_probe(program: Program, catch: Handler) -> bool:
    """A cache, or a question that a failure answers with no."""
    scope = catch.scope
    words = words_of(scope.name) if scope.parent else ()
    asks = "and" not in words and not lexicon(program).failures.probing.isdisjoint(words)
    has_answer = any(result != NONE for result in scope.body.returns)
    return "cache" in words_of(scope.qualname) or (asks and has_answer)


def _records_failure(program: Program, catch: Handler) -> bool:
    """Whether the handler sets or counts something, or the covered code ends by setting a flag."""
    scope = catch.scope
    last = scope.body.statements[scope.block(catch.opening)[-1]]
    flag = scope.get(last.operands[-1], v.Bound) if last.kind == "assign" else None
    return (
        bool(flag and scope.literal(flag.value) is True)
        or any(each.kind == "augassign" for each in catch.body.each_statement())
        or says(words_in(scope, catch.body.values), lexicon(program).failures.failed)
    )


def _answers_otherwise(catch: Handler) -> bool:
    """Whether success and failure leave by different ways, and the function has several answers."""
    scope, body = catch.scope, catch.scope.body
    whole = Region.run(scope, catch.opening)
    answers = {"None" if result == NONE else scope.source(result) for result in body.returns}
    is_parted = any(statement.kind == "return" for statement in whole.each_statement())
    return is_parted and len(answers | ({"None"} if body.falls_through else set())) > 1


def _is_real(program: Program, catch: Handler, default: Id) -> bool:
    """None and empty values stand for nothing, and True lets all pass."""
    scope = catch.scope
    is_blank = scope.source(default) in ("None", "True") or is_empty(program, scope, default)
    return default in catch.body.values and not is_blank


def _does_other_work(program: Program, catch: Handler) -> bool:
    """Whether the handler does more than undo, wait, or call a helper that has no effect."""
    scope, idle = catch.scope, lexicon(program).failures.idle
    stored = [store.value for store in scope.body.stores if store.target in catch.body.values]
    if any(scope.each(stored, v.Local)):
        return True
    tried = {scope.last_name(call_id) for call_id, _ in catch.covered.calls()}
    for call_id, _ in catch.body.calls():
        name, call = scope.last_name(call_id), Region.call(scope, call_id)
        is_dropped = scope.body.statements[scope.statement_of(call_id)].kind == "expr"
        is_helper = is_dropped and name not in tried and any(steps_in(program, call))
        if name not in idle and (not is_helper or first_effect(program, call, IO)):
            return True
    return False


def _tries_again(program: Program, catch: Handler) -> bool:
    """Whether only a failure gets past the `try`, and what follows tries again or reports it."""
    scope, statements = catch.scope, catch.scope.body.statements
    covered = catch.covered.each_statement()
    if catch.returns or not any(statement.kind in ("return", "break") for statement in covered):
        return False
    index = catch.opening
    while (following := statement_after(scope, index)) == NONE and statements[index].parent != NONE:
        index = statements[index].parent
    if following == NONE:
        return False
    rest = Region.run(scope, following, len(statements) - 1)
    return any(rest.calls()) or any(effects(program, rest, LEAVING, depth=0))
