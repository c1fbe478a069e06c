"""Broad handlers that answer "nothing found" when something failed."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.conventions.docstrings import docstring_of
from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import says
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.dataflow.effects import IO, Effect, Effects, Kind, first_effect
from smellscan.dataflow.exceptions import Handler, handlers, leaves
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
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
from smellscan.rules.reliability._losses import (
    is_left_to_inner_handler,
    is_optional_file,
    is_tally,
    loses_only_a_notice,
)
from smellscan.rules.wording import named

_FAILURES = {
    Kind.NETWORK: "a network failure",
    Kind.DATABASE: "a database failure",
    Kind.FILES: "a file error",
    Kind.PROCESS: "a failed command",
}
_HELP = (
    "let the exception propagate, or catch only the errors that really mean there is nothing "
    "to return"
)


class Spared(Reason):
    """See the rule's page."""

    DOCUMENTED = "documented"
    RECORDS_FAILURE = "records-failure"
    ABSENT_FILE = "absent-file"
    NO_DATA_LOST = "no-data-lost"


class ErrorAsEmptyOptions(RuleOptions, frozen=True):
    """How many statements a handler must cover."""

    min_statements: Annotated[int, Meta(ge=1)] = 5


class ErrorAsEmpty(ProgramRule):
    """Follows a broad handler to the value that callers get."""

    name = "error-as-empty"
    family = "reliability"
    level = Level.WARNING
    checks_tests = False
    tables = (Effects, Lexicon)
    options_type = ErrorAsEmptyOptions
    options: ErrorAsEmptyOptions

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each broad handler."""
        for catch in handlers(program, scope):
            answer = answer_after(catch)
            if answer == NONE:
                continue
            if (wrapped := wrapped_parameter(catch.covered)) and catch.is_broad:
                yield from self._in_decorator(program, catch, answer, wrapped[0])
            elif (
                len(catch.covered.statements) >= self.options.min_statements
                and catch.is_broad
                and is_empty(program, scope, answer)
                and not all(is_empty(program, scope, result) for result in scope.body.returns)
                and not _passes_failure_on(program, catch)
                and not is_tally(program, scope, answer)
            ):
                if reason := _excuse(program, catch, answer):
                    yield self.exempt(reason, catch.location)
                else:
                    yield self._in_function(program, catch, answer)

    def _in_function(self, program: Program, catch: Handler, empty: Id) -> Finding:
        scope = catch.scope
        sites = live_callers(program, scope)
        cause = first_effect(program, catch.covered, IO, depth=1)
        count = len({site.scope for site in sites})
        audience = counted(count, "caller") if count else "its callers"
        shown = scope.origin(empty)
        size = len(catch.covered.statements)
        opening = scope.head(scope.body.statements[catch.opening])
        return self.finding(
            f"{named(scope)} returns `{scope.quote(shown, 40)}` on any exception, so "
            f"{_failure(cause)} here reads as {_meaning(scope, shown)} to {audience}",
            catch.location,
            level=_level(cause),
            evidence=[
                Evidence(f"the handler covers {counted(size, 'statement')}", opening),
                *_cause_evidence(cause),
                Evidence("this is what a failure gives", scope.head(shown)),
                *caller_evidence(sites, "cannot tell it from a real answer"),
            ],
            help=_HELP,
            subject=scope.quote(shown, 40),
        )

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
            is_probe = len(function.body.statements) < self.options.min_statements
            if not is_empty(program, holder, empty) or function.module.is_test:
                continue
            cause = first_effect(program, function, IO, depth=1)
            if is_probe and cause is None:
                continue
            if is_meant or promises_fallback(program, function):
                yield self.exempt(Spared.DOCUMENTED, function.outer.head(use))
                continue
            yield self.finding(
                f"`@{function.outer.last_name(use)}` makes {named(function)} return "
                f"`{holder.quote(empty, 40)}` on any exception, so {_failure(cause)} reads as "
                f"{_meaning(holder, empty)} to its callers",
                function.outer.head(use),
                level=_level(cause),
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


def _excuse(program: Program, catch: Handler, answer: Id) -> Spared | None:
    if is_documented(program, catch):
        return Spared.DOCUMENTED
    if _sets_failure_flag(catch):
        return Spared.RECORDS_FAILURE
    if is_optional_file(program, catch, answer):
        return Spared.ABSENT_FILE
    is_spare = catch.falls_through and is_left_to_inner_handler(program, catch)
    return Spared.NO_DATA_LOST if is_spare or loses_only_a_notice(program, catch) else None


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


def _level(cause: Effect | None) -> Level:
    """Requests fail in ordinary use, so there the wrong answer is sure to be given."""
    return Level.WARNING if _failure(cause) == _FAILURES[Kind.NETWORK] else Level.NOTE


def _failure(cause: Effect | None) -> str:
    # A `session` of unknown type that executes something other than SQL may be any client.
    if cause is None or (cause.action.is_guess and not cause.action.access):
        return "a failure"
    return _FAILURES.get(cause.kind, "a failure")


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
