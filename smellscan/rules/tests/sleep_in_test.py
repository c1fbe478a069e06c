"""A test that sleeps for a fixed time while other work goes on, and then checks that work."""

from collections.abc import Iterable, Iterator

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.words import as_prose, says
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import ASSERTS, Effects, effects
from smellscan.dataflow.evaluate import number
from smellscan.dataflow.reach import Region
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.cases import tests_in
from smellscan.frameworks.pytest.checks import Check, Testing, checks_in
from smellscan.frameworks.pytest.fixtures import is_fixture
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.tests._sleeps import (
    fixed_sleeps,
    is_in_hand,
    may_sleep,
    prepared_work,
    started_work,
)
from smellscan.rules.tests._wording import Wording

_BRIEF_SECONDS = 0.2


class Spared(Reason):
    """See the rule's page."""

    ABOUT_TIME = "about-time"
    WAITS_PROPERLY = "waits-properly"
    NOTHING_HAPPENS = "nothing-happens"
    BRIEF = "brief"


class SleepInTest(ProgramRule):
    name = "sleep-in-test"
    family = "tests"
    level = Level.NOTE
    preview = True
    tables = (Testing, Effects, Wording)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for scope in may_sleep(program, module) if module.is_test else []:
            is_set_up = is_fixture(program, scope) or "setup" in scope.name.lower().replace("_", "")
            if is_set_up or scope in tests_in(program, module):
                yield from self._first_sleep(program, scope, is_set_up=is_set_up)

    def _first_sleep(
        self, program: Program, test: Scope, *, is_set_up: bool
    ) -> Iterator[Finding | Exemption]:
        weak: list[Finding] = []
        for wait, sleeper, sleep in fixed_sleeps(program, test):
            check = NONE if is_set_up else _next_check(program, test, wait)
            if any(pause < wait for pause in test.body.yields) if is_set_up else check == NONE:
                continue  # nothing relies on it
            line = test.values[wait].line
            is_after_import = test.module.lines[line - 2].lstrip().startswith("import ")
            remark = as_prose(joined(comments_on(test.module, line - 1 - is_after_import, line)))
            own_work = started_work(program, test, wait)
            work = own_work or prepared_work(program, test)
            if work is None:
                continue
            if reason := _why_spared(program, test, wait, check, remark):
                yield self.exempt(reason, test.head(wait))
                continue
            if check != NONE and _acts_first(program.knowledge.load(Testing), test, wait, check):
                continue
            if _is_brief(program, sleeper, sleep):
                yield self.exempt(Spared.BRIEF, test.head(wait))
                continue
            evidence = []
            if is_in_hand(program, test, work[0]):
                start = work[0].head(work[1])
                evidence.append(Evidence("this starts work in the background", start))
            if sleeper is not test:
                evidence.append(Evidence("the sleep is here", sleeper.head(sleep)))
            finding = self.finding(
                f"`{test.name}` waits for other work by sleeping, which wastes time and does not"
                " ensure that the work is done",
                test.head(wait),
                evidence=evidence,
                help="wait on the thread, task or an event, or poll with a deadline",
            )
            if own_work:
                yield finding
                return
            weak.append(finding)
        yield from weak[:1]  # a sleep on work that the test starts itself comes first


def _next_check(program: Program, test: Scope, wait: Id) -> int:
    """The first statement after a sleep that asserts, itself or in a helper; else NONE."""
    later = range(test.statement_of(wait) + 1, len(test.body.statements))
    found = effects(program, Region(test, range(wait + 1, len(test.values)), later), ASSERTS, 2)
    own = (effect for effect in found if effect.scope.module.is_test)
    return min(
        (test.statement_of(at.start) if at.chain else at.statement for at in own), default=NONE
    )


def _acts_first(table: Testing, test: Scope, wait: Id, check: int) -> bool:
    """Whether the test does more before it checks, so that the sleep only spaces out its steps."""
    for statement in test.body.statements[test.statement_of(wait) + 1 : check]:
        if statement.kind == "expr":
            awaited = test.get(statement.operands[0], v.Await)
            name = test.last_name(awaited.value if awaited else statement.operands[0])
            if name not in (*table.stops_work, *table.awaits_work, "print"):
                return True
    return False


def _is_brief(program: Program, sleeper: Scope, sleep: Id) -> bool:
    call = sleeper.get(sleep, v.Call)
    seconds = number(program, sleeper, sleeper.argument(call, 0)) if call else None
    return seconds is not None and seconds < _BRIEF_SECONDS


def _why_spared(program: Program, test: Scope, wait: Id, check: int, remark: str) -> Spared | None:
    if _is_about_time(program.knowledge.load(Wording), test, wait, remark):
        return Spared.ABOUT_TIME
    if check == NONE:
        return None
    table = program.knowledge.load(Testing)
    checks = [found for found in checks_in(program, test) if found.statement == check]
    if any(_compares_moments(found, wait) for found in checks):
        return Spared.ABOUT_TIME
    if any(
        found.relation in table.no_event.get(test.last_name(test.origin(found.left)), ())
        or _is_still_empty(found)
        for found in checks
    ):
        return Spared.NOTHING_HAPPENS
    between = range(wait + 1, test.body.statements[check].first_value)
    return Spared.WAITS_PROPERLY if _waits_properly(table, test, between) else None


def _is_about_time(wording: Wording, test: Scope, wait: Id, remark: str) -> bool:
    """The comment on the sleep decides; else the name and what the test sets or reads."""
    if says(remark, wording.time + wording.waiting):
        return says(remark, wording.time)
    if any(says(read.name, wording.stamp) for _, read in test.each(test.body.reads, v.Attr)):
        return True
    given = test.each(test.value_range(test.statement_of(wait)), v.Local)
    length = {local.name for _, local in given}
    keywords = [value for value in test.values if type(value) is v.Keyword]
    title = as_prose(" ".join([test.qualname, test.header.docstring, *test.decorator_names]))
    return says(title, wording.time) or any(
        says(keyword.name, wording.lifetime)
        or (test.path(keyword.value) in length and says(as_prose(keyword.name), wording.time))
        for keyword in keywords
    )


def _compares_moments(check: Check, wait: Id) -> bool:
    """Whether the test acts after the sleep, and orders a reading from then and one from before."""
    test = check.scope
    readings = [test.origin(side) for side in check.operands]
    if check.relation not in ("<", ">") or any(test.each(readings, v.Const)):
        return False
    between = test.body.statements[test.statement_of(wait) + 1 : check.statement]
    return min(readings) < wait < max(readings) and any(step.kind == "expr" for step in between)


def _is_still_empty(check: Check) -> bool:
    """Whether a list that began empty, as one that records events does, is checked to be so."""
    test = check.scope
    call = test.get(check.left, v.Call)
    held = call.args[0] if call and call.args and test.path(call.func) == "len" else check.left
    is_empty = check.relation == "false" or (
        check.relation == "==" and test.source(check.right) in ("0", "[]")
    )
    return is_empty and test.source(test.origin(held)) in ("[]", "list()")


def _waits_properly(table: Testing, test: Scope, between: range) -> bool:
    """Whether work is joined, awaited or polled. If stopped first, the sleep set its length."""
    for value_id, value in test.each(between, v.Value):
        name = test.last_name(value_id) if type(value) is v.Call else ""
        if name in table.stops_work:
            return False
        polls = name == "sleep" and bool(test.loops(value))
        is_awaited = type(value) is v.Await and not test.get(value.value, v.Call)
        if polls or is_awaited or name in table.awaits_work:
            return True
    return False
