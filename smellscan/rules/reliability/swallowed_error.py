"""Broad handlers that lose work or data, and leave no trace of it."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import first_word, has_word, says, words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.dataflow.effects import IO, LEAVING, OUTPUT, Effects, effects, first_effect
from smellscan.dataflow.exceptions import Handler, handlers, swallows
from smellscan.dataflow.liveness import local_flows
from smellscan.dataflow.reach import Region, steps_in
from smellscan.dataflow.slices import sources, words_in
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import ClassValue
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.reliability._code import written_length
from smellscan.rules.reliability._fallbacks import (
    answer_after,
    comment_on,
    is_documented,
    is_empty,
    statement_after,
    substitutes,
)
from smellscan.rules.reliability._losses import (
    REMOTE,
    hides_outage,
    is_tally,
    lasting_writes,
    loses_data,
    loses_only_a_notice,
    loses_work,
    loses_write,
)
from smellscan.rules.wording import named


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
                and any(loss(program, catch) for loss in (loses_work, hides_outage, loses_data))
                and not self._is_error_as_empty(program, catch)
            ):
                reason = _excuse(program, catch)
                yield (
                    self.exempt(reason, catch.location) if reason else self._finding(program, catch)
                )

    def _covers_enough(self, program: Program, catch: Handler) -> bool:
        """A write to a database or a service counts for one statement more."""
        missing = self.options.min_statements - len(catch.covered.statements)
        is_close = missing == 1 and catch.is_broad
        remote = effects(program, catch.covered, REMOTE, depth=0) if is_close else ()
        return missing <= 0 or any(effect.action.access == "write" for effect in remote)

    def _is_error_as_empty(self, program: Program, catch: Handler) -> bool:
        other, answer = self.selected.get("error-as-empty"), answer_after(catch)
        if other is None or len(catch.covered.statements) < other.min_statements:
            return False
        return is_empty(program, catch.scope, answer) and not is_tally(program, catch.scope, answer)

    def _finding(self, program: Program, catch: Handler) -> Finding:
        scope = catch.scope
        size = counted(len(catch.covered.statements), "statement")
        opening = scope.body.statements[catch.opening]
        evidence = [Evidence(f"the handler covers {size}", scope.head(opening))]
        consequence = "a bug or an outage there goes unnoticed"
        found = effects(program, catch.covered, IO, depth=1)
        if work := min(found, key=lambda effect: effect.action.access != "write", default=None):
            consequence = f"nobody learns when `{scope.last_name(work.start)}` fails"
            evidence.append(Evidence(f"`{work.scope.quote(work.item)}` can fail", work.location))
        is_grave = scope.module.role is not Role.SCRIPT and loses_write(program, catch)
        return self.finding(
            f"{named(scope)} discards any exception from {size} without a trace, so {consequence}",
            catch.location,
            level=None if is_grave else Level.NOTE,
            evidence=evidence,
            help="catch only the errors that are expected, or log the exception",
            subject=scope.quote(scope.body.statements[catch.covered.statements[0]]),
        )


def _excuse(program: Program, catch: Handler) -> Spared | None:
    if _is_clean_up(program, catch):
        return Spared.CLEAN_UP
    if _is_probe(program, catch):
        return Spared.PROBE
    if _records_failure(program, catch):
        return Spared.RECORDS_FAILURE
    if _has_default(program, catch) or _does_other_work(program, catch) or _goes_on(program, catch):
        return Spared.FALLBACK
    if loses_only_a_notice(program, catch):
        return Spared.FALLBACK
    comment, words = comment_on(catch), lexicon(program).failures
    is_foreseen = says(comment, words.condition) and not loses_write(program, catch)
    is_explained = is_foreseen or says(comment, words.cause)
    return Spared.EXPLAINED if is_explained or is_documented(program, catch) else None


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
    """An optional import, a candidate, a cache, or a question that a failure answers with no."""
    scope, covered = catch.scope, list(catch.covered.each_statement())
    if covered[0].kind == "import":
        rest = [statement for statement in covered if statement.kind != "import"]
        if not (
            (loses_work(program, catch) and len(rest) > 3)
            or any(effects(program, catch.covered, REMOTE, 0))
        ):
            return True
    loop = scope.get(next(iter(scope.loops(catch.clause)), NONE), v.Element)
    if loop and written_length(program, scope, loop.iterable) and not loses_work(program, catch):
        return True
    probing = lexicon(program).failures.probing
    called = [scope.last_name(call_id) for call_id, _ in catch.covered.calls()]
    is_question = len(called) == 1 and first_word(called[0]) in probing
    is_unsure = not {"hasattr", "getattr"}.isdisjoint(called) and not substitutes(catch)
    is_collecting = any(write.method == "append" for write in lasting_writes(catch))
    is_unsure = is_unsure and not is_collecting and not hides_outage(program, catch)
    if (is_question or is_unsure) and not loses_work(program, catch):
        return True
    words = words_of(scope.name) if scope.parent else ()
    if "cache" in words_of(scope.qualname):
        return True
    asks = "and" not in words and not probing.isdisjoint(words)
    has_answer = any(result != NONE for result in scope.body.returns)
    return asks and has_answer and scope.literal(answer_after(catch)) is not True


def _records_failure(program: Program, catch: Handler) -> bool:
    """Whether the handler says that it failed, or the covered code ends by setting a flag."""
    scope = catch.scope
    last = scope.body.statements[scope.block(catch.opening)[-1]]
    flag = scope.get(last.operands[-1], v.Bound) if last.kind == "assign" else None
    if flag and scope.literal(flag.value) is True:
        return True
    failed = lexicon(program).failures.failed
    return _returns_a_complaint(catch) or says(words_in(scope, catch.body.values), failed)


def _returns_a_complaint(catch: Handler) -> bool:
    """Whether the handler returns no result and a sentence, as in `None, "Must be a number"`."""
    scope, answer = catch.scope, answer_after(catch)
    pair = scope.get(answer, v.Display) if answer in catch.body.values else None
    items = pair.items if pair else []
    return any(
        const.value is None or const.value is False for _, const in scope.each(items, v.Const)
    ) and any(
        isinstance(const.value, str) and " " in const.value.strip()
        for _, const in scope.each(sources(scope, *items), v.Const)
    )


def _has_default(program: Program, catch: Handler) -> bool:
    """Whether only a reading is lost, which has a real default or was only to be shown."""
    scope, covered = catch.scope, catch.covered
    if loses_work(program, catch):
        return False
    flows = [flow for flow in local_flows(scope) if flow[2] >= covered.values.stop]
    needed = {read for _, assignment, read in flows if assignment in covered.values}
    writes = lasting_writes(catch)
    # A result that is made from the unfinished or emptied collection does not stand in for it.
    unfinished = {scope.origin(write.holder) for write in writes if write.method}
    unfinished |= {at for at in substitutes(catch) if is_empty(program, scope, at)}
    defaults = [at for at in substitutes(catch) if unfinished.isdisjoint(sources(scope, at))]
    if not writes and not any(result in covered.values for result in scope.body.returns):
        if not needed and first_effect(program, covered, OUTPUT, depth=0):
            return True
        defaults += [
            bound for _, bound, read in flows if read in needed and bound < covered.values.start
        ]
    return any(_is_real(program, catch, default) for default in defaults)


def _is_real(program: Program, catch: Handler, value_id: Id) -> bool:
    """None and empty values stand for nothing, as does a record of them. True lets all pass."""
    scope = catch.scope
    if record := scope.get(value_id, v.DictDisplay):
        return any(_is_real(program, catch, item) for item in record.items)
    if fields := _fields_after(program, catch, value_id):
        return any(_is_real(program, catch, field) for field in fields)
    const = scope.get(scope.origin(value_id), v.Const)
    is_blank = const is not None and (const.value is None or const.value is True)
    return not (is_blank or is_empty(program, scope, value_id))


def _fields_after(program: Program, catch: Handler, value_id: Id) -> list[Id]:
    """What a new object of the project is given after a failure, but for the function's input."""
    scope = catch.scope
    call = scope.get(value_id, v.Call)
    if call is None or not any(
        type(atom) is ClassValue and atom.cls.module.in_project
        for atom in plain_type_of(program, scope, call.func)
    ):
        return []
    fields: list[Id] = []
    for given in scope.arguments(call):
        local = scope.get(given, v.Local)
        fields += scope.reaching(local.value) if local else [given]
    return [at for at in fields if at not in catch.covered.values and not scope.get(at, v.Param)]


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


def _goes_on(program: Program, catch: Handler) -> bool:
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
