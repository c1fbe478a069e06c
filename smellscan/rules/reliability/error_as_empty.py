"""Broad handlers that answer "nothing found" when something failed."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.conventions.docstrings import docstring_of, summary_of
from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import says
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.dataflow.effects import IO, NETWORK, Effect, Effects, Kind, effects
from smellscan.dataflow.exceptions import Handler, handlers, handlers_around, leaves, swallows
from smellscan.dataflow.reach import Region
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.uses import consumers, mentions
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.reliability._code import (
    caller_evidence,
    live_callers,
    parameter_at,
)
from smellscan.rules.reliability._decorated import argument_for, decorated_by, wrapped_parameter
from smellscan.rules.reliability._fallbacks import (
    answer_after,
    is_documented,
    is_empty,
    promises_fallback,
)
from smellscan.rules.wording import named

_DATABASE = frozenset({Kind.DATABASE})
_ORDERINGS = frozenset({"<", "<=", ">", ">="})
_DEPTH = 3
_HELP = (
    "let the exception propagate, or catch only the errors that really mean there is nothing "
    "to return"
)


class Spared(Reason):
    """See the rule's page."""

    DOCUMENTED = "documented"
    RECORDS_FAILURE = "records-failure"
    NO_ANSWER = "no-answer"
    NO_DATA_LOST = "no-data-lost"


class ErrorAsEmptyOptions(RuleOptions, frozen=True):
    """How many statements a handler must cover."""

    min_statements: Annotated[int, Meta(ge=1)] = 5


class ErrorAsEmpty(ProgramRule):
    """Follows a broad handler to the value that callers get."""

    name = "error-as-empty"
    family = "reliability"
    level = Level.NOTE
    checks_tests = False
    tables = (Effects, Lexicon)
    options_type = ErrorAsEmptyOptions
    options: ErrorAsEmptyOptions

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each broad handler."""
        for catch in handlers(program, scope) if scope.module.role is Role.SHIPPED else ():
            answer = answer_after(catch)
            if answer == NONE:
                continue
            if (wrapped := wrapped_parameter(catch.covered)) and catch.is_broad:
                yield from self._in_decorator(program, catch, answer, wrapped[0])
            elif (
                len(catch.covered.statements) >= self.options.min_statements
                and catch.is_broad
                and is_empty(program, scope, answer)
                and _looks_real(program, scope, answer)
                and not _passes_failure_on(program, catch)
            ):
                yield from self._in_function(program, catch, answer)

    def _in_function(
        self, program: Program, catch: Handler, empty: Id
    ) -> Iterator[Finding | Exemption]:
        scope, cause = catch.scope, _cause(program, catch.covered)
        is_request = cause is not None and cause.kind is Kind.NETWORK
        is_sure = is_request and _is_only_way_to_nothing(program, catch)
        is_sure = is_sure or _is_weighed(program, scope, empty)
        if not is_sure and (cause is None or (is_request and swallows(program, catch))):
            return
        if reason := _excuse(program, catch):
            yield self.exempt(reason, catch.location)
            return
        sites = live_callers(program, scope)
        count = len({site.scope for site in sites})
        audience = counted(count, "caller") if count else "its callers"
        shown = scope.origin(empty)
        size = len(catch.covered.statements)
        opening = scope.head(scope.body.statements[catch.opening])
        finding = self.finding(
            f"{named(scope)} returns `{scope.quote(shown, 40)}` on any exception, so "
            f"{_failure(cause)} here reads as {_meaning(scope, shown)} to {audience}",
            catch.location,
            evidence=[
                Evidence(f"the handler covers {counted(size, 'statement')}", opening),
                *_cause_evidence(cause),
                Evidence("this is what a failure gives", scope.head(shown)),
                *caller_evidence(sites, "cannot tell it from a real answer"),
            ],
            help=_HELP,
            subject=scope.quote(shown, 40),
        )
        yield finding if is_sure else self.tentative(finding)

    def _in_decorator(
        self, program: Program, catch: Handler, answer: Id, decorator: Scope
    ) -> Iterator[Finding | Exemption]:
        scope = catch.scope
        setting = parameter_at(scope, answer)
        if not (setting or is_empty(program, scope, answer)) or _passes_failure_on(program, catch):
            return
        prose = " ".join(map(docstring_of, (decorator, decorator.outer)))
        is_meant = says(prose, lexicon(program).failures.deliberate) or is_documented(
            program, catch
        )
        for function, use in decorated_by(program, decorator):
            holder, empty = (
                argument_for(function.outer, use, setting) if setting else (scope, answer)
            )
            if not is_empty(program, holder, empty) or function.module.is_test:
                continue
            cause = _cause(program, Region.whole(function))
            if cause is None:
                continue
            if is_meant or promises_fallback(program, function):
                yield self.exempt(Spared.DOCUMENTED, function.outer.head(use))
                continue
            finding = self.finding(
                f"`@{function.outer.last_name(use)}` makes {named(function)} return "
                f"`{holder.quote(empty, 40)}` on any exception, so {_failure(cause)} reads as "
                f"{_meaning(holder, empty)} to its callers",
                function.outer.head(use),
                evidence=[
                    Evidence("the decorator catches everything here", catch.location),
                    *_cause_evidence(cause),
                    *caller_evidence(
                        live_callers(program, function), "cannot tell it from a real answer"
                    ),
                ],
                help=_HELP,
                subject=function.qualname,
            )
            yield finding if cause.kind is Kind.NETWORK else self.tentative(finding)


def _cause(program: Program, region: Region) -> Effect | None:
    """A request, or else a query, whose failure gets here: not one that a helper catches."""
    for kinds in (NETWORK, _DATABASE):
        for effect in effects(program, region, kinds, depth=1):
            around = handlers_around(program, effect.scope, effect.item) if effect.chain else ()
            if all(leaves(program, handler) for handler in around):
                return effect
    return None


def _is_only_way_to_nothing(program: Program, catch: Handler) -> bool:
    """Code that also answers a bad status or a timeout with nothing has chosen that answer."""
    scope = catch.scope
    return not any(
        each.kind == "return" and is_empty(program, scope, each.operands[0])
        for each in scope.body.statements[catch.opening : catch.statement]
    )


def _looks_real(program: Program, function: Scope, empty: Id) -> bool:
    """A record always has its keys, and a zero from a function that writes counts the work done."""
    real = [
        function.values[function.origin(result)]
        for result in function.body.returns
        if result != NONE and not is_empty(program, function, result)
    ]
    blank = function.get(function.origin(empty), v.DictDisplay)
    if blank and not blank.keys:
        return any(type(value) is not v.DictDisplay or not value.keys for value in real)
    return bool(real) and not (
        function.literal(empty) == 0
        and any(each.action.access == "write" for each in effects(program, function, IO, _DEPTH))
    )


def _is_weighed(program: Program, function: Scope, empty: Id) -> bool:
    """Whether the answer is a zero that a caller holds against a threshold other than zero."""
    return function.literal(empty) == 0 and any(
        type(user) is v.Compare
        and _ORDERINGS.issuperset(user.ops)
        and 0 not in map(site.scope.literal, user.operands)
        for site in live_callers(program, function)
        for _, user, _ in consumers(site.scope, mentions(site.scope, site.id, surely=False))
    )


def _excuse(program: Program, catch: Handler) -> Spared | None:
    if is_documented(program, catch):
        return Spared.DOCUMENTED
    if _sets_failure_flag(catch):
        return Spared.RECORDS_FAILURE
    if _is_for_lack_of_an_answer(catch):
        return Spared.NO_ANSWER
    text = f"{summary_of(catch.scope)} {words_in(catch.scope, catch.covered.values)}"
    return Spared.NO_DATA_LOST if says(text, lexicon(program).failures.notice) else None


def _is_for_lack_of_an_answer(catch: Handler) -> bool:
    """Whether the covered code returns only under a test, and else goes the way of a failure."""
    scope = catch.scope
    last = scope.body.statements[catch.covered.statements[-1]]
    inside = (each for each in scope.contexts(last) if each.statement > catch.opening)
    is_tested = any(each.kind is Within.TEST for each in inside) and last.block != "else"
    return catch.falls_through and last.kind == "return" and is_tested


def _sets_failure_flag(catch: Handler) -> bool:
    """Whether the handler sets a flag of its own object as no other path does."""
    scope = catch.scope
    in_handler: set[tuple[str, bool]] = set()
    elsewhere: set[tuple[str, bool]] = set()
    for store in scope.body.stores:
        field, setting = scope.get(store.target, v.Attr), scope.literal(store.value)
        if field and isinstance(setting, bool) and scope.method_of_self(field.base):
            flags = in_handler if store.target in catch.body.values else elsewhere
            flags.add((field.name, setting))
    return bool(in_handler - elsewhere)


def _passes_failure_on(program: Program, catch: Handler) -> bool:
    """Whether the handler may raise or exit, or keeps the exception where callers can see it."""
    scope, uses = catch.scope, set(catch.exception_uses())
    kept = [store.value for store in scope.body.stores if store.target in catch.body.values]
    for _, call in catch.body.calls():
        if scope.last_name(call.func) in ("append", "set_exception", "add_error"):
            kept += call.args
    return not uses.isdisjoint(sources(scope, *kept)) or leaves(program, catch) is not None


def _failure(cause: Effect | None) -> str:
    # A `session` of unknown type that does not say how it is used may be any client.
    if cause is None or (cause.action.is_guess and not cause.action.access):
        return "a failure"
    return "a network failure" if cause.kind is Kind.NETWORK else "a database failure"


def _cause_evidence(cause: Effect | None) -> list[Evidence]:
    if cause is None:
        return []
    return [Evidence(f"`{cause.scope.quote(cause.item)}` can fail", cause.location)]


def _meaning(scope: Scope, empty: Id) -> str:
    const = scope.get(scope.origin(empty), v.Const)
    if const is None:
        return "'no results'"
    if isinstance(const.value, (str, bytes)):
        return "empty text"
    return "success" if scope.name == "main" else "a true zero"
