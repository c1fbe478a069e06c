"""Broad handlers that leave no trace of a failure."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import first_word, has_word, says, words_of
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.dataflow.effects import (
    IO,
    LEAVING,
    OUTPUT,
    Effect,
    Effects,
    Kind,
    effects,
    first_effect,
)
from smellscan.dataflow.exceptions import Handler, handlers, swallows
from smellscan.dataflow.guards import parts_of_test
from smellscan.dataflow.reach import Region, steps_in
from smellscan.dataflow.slices import words_in
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Module
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.reliability._code import live_callers, shipped_scopes
from smellscan.rules.reliability._fallbacks import (
    answer_after,
    comment_on,
    is_documented,
    is_empty,
    statement_after,
)
from smellscan.rules.reliability._stakes import (
    LOOKING,
    UNSURE,
    acts,
    drops_items,
    is_left_to_inner_handler,
    is_one_look_up,
    only_announces_a_release,
    only_feeds_a_log,
    only_parses,
    only_styles,
    overwrites,
    reaches_out,
)
from smellscan.rules.wording import named

_AROUND_CLEANING = frozenset(
    {"remove", "flush", "drain", "join", "wait", "exists", "hasattr", "clear"}
)
_IDLE_CALLS = frozenset({"rollback", "sleep", "close", "list", "dict", "set", "copy"})
_TRACING = frozenset({"debug", "info"})
_ENDING_CALLS = frozenset({"terminate", "kill", "rmtree", "unlink"})


class SwallowedErrorOptions(RuleOptions, frozen=True):
    """How many statements a handler must cover."""

    min_statements: Annotated[int, Meta(ge=1)] = 3


class SwallowedError(ProgramRule):
    """Looks at what a handler and its callees do, and at the work that it covers."""

    name = "swallowed-error"
    family = "reliability"
    level = Level.WARNING
    tables = (Effects, Lexicon)
    options_type = SwallowedErrorOptions
    options: SwallowedErrorOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check each broad handler."""
        for scope in shipped_scopes(module):
            for catch in handlers(program, scope):
                if (
                    catch.is_broad
                    and len(catch.covered.statements) >= self.options.min_statements
                    and not catch.exception_uses()
                    and not (_is_cleanup(program, catch) or _is_probe(program, catch))
                    and not _says_failed(program, catch)
                    and swallows(program, catch)
                    and not is_documented(program, catch)
                    and not says(comment_on(catch), lexicon(program).failures.cause)
                    and not (_has_other_way(program, catch) or _is_made_up_for(program, catch))
                    and not (_does_no_work(program, catch) or _is_told_by_callers(program, catch))
                    and not (
                        is_left_to_inner_handler(program, catch) or _loses_little(program, catch)
                    )
                    and not self._is_error_as_empty(program, catch)
                    and not _is_cosmetic(program, catch)
                ):
                    yield self._finding(catch, _main_work(program, catch))

    def _is_error_as_empty(self, program: Program, catch: Handler) -> bool:
        other, answer = self.selected.get("error-as-empty"), answer_after(catch)
        if other is None or answer is None or len(catch.covered.statements) < other.min_statements:
            return False
        return is_empty(program, catch.scope, answer[1])

    def _finding(self, catch: Handler, work: Effect | None) -> Finding:
        scope = catch.scope
        size = counted(len(catch.covered.statements), "statement")
        opening = scope.body.statements[catch.opening]
        evidence = [Evidence(f"the handler covers {size}", scope.head(opening))]
        consequence = "a bug or an outage there goes unnoticed"
        if work:
            callee = scope.last_name(work.start)
            consequence = f"nobody learns when `{callee}` fails"
            evidence.append(Evidence(f"`{work.scope.quote(work.item)}` can fail", work.location))
        return self.finding(
            f"{named(scope)} discards any exception from {size} without a trace, so {consequence}",
            catch.location,
            evidence=evidence,
            help="catch only the errors that are expected, or log the exception",
            subject=scope.quote(scope.body.statements[catch.covered.statements[0]]),
        )


def _main_work(program: Program, catch: Handler) -> Effect | None:
    found = list(effects(program, catch.covered, IO, depth=1))
    return min(found, key=lambda one: one.action.access != "write", default=None)


def _is_cleanup(program: Program, catch: Handler) -> bool:
    scope, known = catch.scope, lexicon(program).failures
    opening = scope.body.statements[catch.opening]
    words = words_of(scope.name) if scope.parent else ()
    meaning = words if len(words) == 1 else [one for one in words if one not in known.also_business]
    if not known.cleaning.isdisjoint(meaning) or {"release", "lock"} <= set(words):
        return True
    if any(one.kind in (Within.FINALLY, Within.HANDLER) for one in scope.contexts(opening)):
        return True
    names = [scope.last_name(call_id) for call_id, _ in catch.covered.calls()]
    if not (known.also_business.isdisjoint(words) or _ENDING_CALLS.isdisjoint(names)):
        return True
    cleaning = [name for name in names if has_word(name, known.cleaning)]
    helping = [name for name in names if name in _AROUND_CLEANING]
    return bool(cleaning or "remove" in helping) and 3 * len(cleaning + helping) >= 2 * len(names)


def _is_probe(program: Program, catch: Handler) -> bool:
    """An optional import, or a question to which a failure is an answer."""
    scope, covered = catch.scope, list(catch.covered.each_statement())
    simple = [one for one in covered if one.kind not in ("if", "with", "try", "except", "pass")]
    rest = [one for one in simple if one.kind != "import"]
    if len(simple) < 2 or (
        covered[0].kind == "import" and (len(rest) <= 3 or not acts(program, catch))
    ):
        return True
    words = words_of(scope.name) if scope.parent else ()
    called = [first_word(scope.last_name(call_id)) for call_id, _ in catch.covered.calls()]
    if called in (["detect"], ["guess"]):
        return True
    if "cache" in words_of(scope.qualname) and first_word(scope.name) in ("get", "load", "read"):
        return True  # an unreadable entry is a miss
    if words[-1:] == ("cache",) and words[0] in ("save", "write"):
        return True  # and so is an unwritten one
    asks = "and" not in words and not lexicon(program).failures.probing.isdisjoint(words)
    answer = answer_after(catch)
    is_approval = answer is not None and scope.literal(answer[1]) is True
    if is_approval and _is_expected(program, catch):
        is_approval = reaches_out(program, catch)
    return asks and any(one != NONE for one in scope.body.returns) and not is_approval


def _is_expected(program: Program, catch: Handler) -> bool:
    return says(comment_on(catch), lexicon(program).failures.expected)


def _does_no_work(program: Program, catch: Handler) -> bool:
    """Whether the covered code only inspects objects that it is unsure of, or only logs."""
    scope, covered = catch.scope, catch.covered
    names = {scope.last_name(call_id) for call_id, _ in covered.calls()}
    if names.isdisjoint(UNSURE | _TRACING):
        return False
    probed = {
        scope.literal(scope.argument(call, 1))
        for call_id, call in covered.calls()
        if scope.last_name(call_id) == "hasattr"
    }
    others = names - LOOKING - UNSURE - _TRACING
    return (
        (not others or (others <= probed and not acts(program, catch)))
        and not any(scope.each(covered.values, v.Await))
        and not any(steps_in(program, covered))
        and _main_work(program, catch) is None
    )


def _loses_little(program: Program, catch: Handler) -> bool:
    """Whether only a value from memory or a local file is lost, and the code can do without it."""
    is_minor = (
        _is_expected(program, catch)
        or (is_one_look_up(catch) and not _empties(program, catch))
        or _is_tested_next(catch)
        or _gives_a_usual_none(program, catch)
        or only_feeds_a_log(program, catch)
    )
    is_lossy = drops_items(catch) and not only_feeds_a_log(program, catch)
    return is_minor and not (is_lossy or reaches_out(program, catch) or overwrites(program, catch))


def _is_cosmetic(program: Program, catch: Handler) -> bool:
    is_styling = only_styles(program, catch) and _main_work(program, catch) is None
    return is_styling or only_announces_a_release(program, catch)


def _empties(program: Program, catch: Handler) -> bool:
    """Whether fetched data, or a field of a row, becomes an empty value, as if there were none."""
    answer = answer_after(catch)
    given = [one.operands[0] for one in catch.body.each_statement() if one.kind == "assign"]
    given += [answer[1]] if answer else []
    return any(is_empty(program, catch.scope, one) for one in given) and (
        not only_parses(catch)
        or any(one.kind is Within.LOOP for one in catch.scope.contexts(catch.clause))
        or _main_work(program, catch) is not None
    )


def _gives_a_usual_none(program: Program, catch: Handler) -> bool:
    """Whether a computation or a command that fails gives None, as other paths do."""
    scope, answer = catch.scope, answer_after(catch)
    if answer is None or answer[1] == NONE or scope.source(answer[1]) != "None":
        return False
    # After a handler that falls through, a guard before the `try` says nothing of the answer.
    among = range(len(scope.values)) if answer[1] in catch.body.values else catch.covered.values
    others = (one for one in scope.body.returns if one in among and one != answer[1])
    if not any(scope.source(one) == "None" for one in others):
        return False
    if any(one.target in catch.covered.values for one in scope.body.stores):
        return False
    kinds = {one.kind for one in effects(program, catch.covered, IO)}
    has_loop = any(one.kind in ("for", "while") for one in catch.covered.each_statement())
    return kinds == {Kind.PROCESS} or not (kinds or has_loop)


def _is_tested_next(catch: Handler) -> bool:
    """Whether the handler sets a variable that the `if` after it tests."""
    scope = catch.scope
    following = statement_after(scope, catch.opening)
    if following is None or following.kind != "if" or not catch.falls_through:
        return False
    assigned = {one.name for _, one in scope.each(catch.body.values, v.Bound)}
    return any(scope.path(one) in assigned for one in parts_of_test(scope, following.operands[0]))


def _is_told_by_callers(program: Program, catch: Handler) -> bool:
    """Whether a failure gives None, most callers then log or raise, and no outage is hidden."""
    scope, answer = catch.scope, answer_after(catch)
    if answer is None or (answer[1] != NONE and scope.source(answer[1]) != "None"):
        return False
    sites = live_callers(program, scope) if _main_work(program, catch) is None else []
    return 2 * sum(_reports_none(program, site) for site in sites) > len(sites)


def _reports_none(program: Program, site: CallSite) -> bool:
    scope = site.scope
    for index, statement in enumerate(scope.body.statements):
        if statement.kind == "if" and any(
            scope.origin(one) == site.id for one in parts_of_test(scope, statement.operands[0])
        ):
            text = scope.source(statement.operands[0])
            is_negative = text.startswith("not ") or text.endswith(" is None")
            block = scope.block(index, "body" if is_negative else "else")
            region = Region.run(scope, block[0], block[-1]) if block else None
            return bool(region and first_effect(program, region, LEAVING | OUTPUT, depth=0))
    return False


def _says_failed(program: Program, catch: Handler) -> bool:
    """Whether the handler records or returns the fact of the failure, if not its cause."""
    is_said = says(words_in(catch.scope, catch.body.values), lexicon(program).failures.failed)
    return is_said or _returns_whether_it_worked(catch)


def _returns_whether_it_worked(catch: Handler) -> bool:
    """Whether the covered code ends by setting a flag that is a field of the function's result."""
    scope = catch.scope
    last = scope.body.statements[catch.covered.statements[-1]]
    if last.kind != "assign" or last.parent != catch.opening:
        return False
    fields = (
        one
        for _, result in scope.each(scope.body.returns, v.DictDisplay)
        for _, one in scope.each(result.items, v.Local)
    )
    return scope.literal(last.operands[0]) is True and any(
        last.operands[-1] in scope.reaching(one.value) for one in fields
    )


def _has_other_way(program: Program, catch: Handler) -> bool:
    """Whether the handler does other work, or stands in for a result that was only computed."""
    scope = catch.scope
    tried = {scope.last_name(call_id) for call_id, _ in catch.covered.calls()}
    for call_id, _ in catch.body.calls():
        if scope.last_name(call_id) in _IDLE_CALLS:
            continue
        if scope.last_name(call_id) in tried:
            return True
        call = Region.call(scope, call_id)
        callees = [step.callee for step in steps_in(program, call)]
        is_dropped = scope.body.statements[scope.statement_of(call_id)].kind == "expr"
        if not (callees and is_dropped) or first_effect(program, call, IO):
            return True
    given = [
        one.operands[0] for one in catch.body.each_statement() if one.kind in ("return", "assign")
    ]
    substitutes = [
        one
        for one in given
        if one != NONE
        and scope.source(one) not in ("None", "True")
        and not is_empty(program, scope, one)
    ]
    return bool(substitutes) and _main_work(program, catch) is None and not acts(program, catch)


def _is_made_up_for(program: Program, catch: Handler) -> bool:
    """Whether only a failure gets past the `try`, and what follows tries again or reports it."""
    scope, statements = catch.scope, catch.scope.body.statements
    covered = catch.covered.each_statement()
    if catch.returns or not any(one.kind in ("return", "break") for one in covered):
        return False
    index = catch.opening
    while statement_after(scope, index) is None and statements[index].parent != NONE:
        index = statements[index].parent
    following = statement_after(scope, index)
    if following is None:
        return False
    above = comments_on(scope.module, following.line - 1, following.line - 1)
    if says(joined(above), lexicon(program).failures.fallback):
        return True
    rest = Region.run(scope, statements.index(following), len(statements) - 1)
    return any(rest.calls()) or any(effects(program, rest, LEAVING | OUTPUT, depth=0))
