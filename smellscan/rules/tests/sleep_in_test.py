"""A test that sleeps for a fixed time while other work goes on, and then checks that work."""

from collections.abc import Iterable

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.dataflow.effects import ASSERTS, Effects, effects
from smellscan.dataflow.reach import Region
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.pytest.cases import comments, prose, tests_in
from smellscan.frameworks.pytest.checks import Check, Testing, checks_in
from smellscan.frameworks.pytest.fixtures import is_fixture
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.tests._waiting import fixed_sleeps, is_in_hand, may_sleep, started_work

_ABOUT_TIME = regex(
    r"expir|\bttl|\btime[sd]? ?out|stale|elapse|duration|timestamp|mtime|rate.?limit|uptime|"
    r"cool.?down|debounc|throttl|max age|refill|timing|latency|time (?:pass|diff)|"
    r"\b(?:idle|lease)\b"
)
_SAYS_IT_WAITS = regex(
    r"\b(?:wait\w*|give|let|allow|delay)\b.*"
    r"(?:process|finish|complet|\bstart|ready|done|regist|propagat|settle|catch up|flush)"
)
_LIMITS_IN_TIME = regex(r"ttl|expir|max_age|lifetime")
_WAITS = ("join", "result", "wait", "gather", "communicate", "wait_for")
_STOPS = ("stop", "cancel", "terminate", "kill", "set", "shutdown", "close")
_SIGNS_OF_HAPPENING = ("is_set", "done", "called", "assert_not_called")


class SleepInTest(ProgramRule):
    name = "sleep-in-test"
    family = "tests"
    level = Level.NOTE
    tables = (Testing, Effects)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        sleepers = may_sleep(program, module) if module.is_test else []
        tests = tests_in(module) if sleepers else []
        for scope in sleepers:
            if scope in tests or _is_set_up(program, scope):
                sleeps = fixed_sleeps(program, scope)
                findings = (self._judge(program, scope, *sleep) for sleep in sleeps)
                if finding := next(filter(None, findings), None):
                    yield finding

    def _judge(
        self, program: Program, test: Scope, wait: Id, sleeper: Scope, sleep: Id
    ) -> Finding | None:
        line = test.values[wait].line
        is_after_import = test.module.lines[line - 2].lstrip().startswith("import ")
        remark = prose(comments(test.module, line - 1 - is_after_import, line))
        if _is_about_time(test, remark) or not _is_relied_on(program, test, wait):
            return None
        if _lasts_a_given_time(test, wait):
            return None
        work = started_work(program, test, wait)
        if not work and not _SAYS_IT_WAITS.search(remark):
            return None
        evidence = []
        if work and is_in_hand(program, test, work[0]):
            evidence.append(Evidence("this starts work in the background", work[0].head(work[1])))
        if sleeper is not test:
            evidence.append(Evidence("the sleep is here", sleeper.head(sleep)))
        return self.finding(
            f"`{test.name}` waits for other work by sleeping, which wastes time and does not"
            " ensure that the work is done",
            test.head(wait),
            evidence=evidence,
            help="wait on the thread, task or an event, or poll with a deadline",
        )


def _is_set_up(program: Program, scope: Scope) -> bool:
    return is_fixture(program, scope) or "setup" in scope.name.lower().replace("_", "")


def _is_about_time(test: Scope, remark: str) -> bool:
    """The comment on the sleep decides; failing that, the test's name and what it sets."""
    if _ABOUT_TIME.search(remark) or _SAYS_IT_WAITS.search(remark):
        return bool(_ABOUT_TIME.search(remark))
    if any(type(one) is v.Attr and "mtime" in one.name for one in test.values):
        return True
    keywords = (one.name for one in test.values if type(one) is v.Keyword)
    words = prose(" ".join([test.qualname, test.header.docstring, *test.decorator_names]))
    return any(map(_LIMITS_IN_TIME.match, keywords)) or bool(_ABOUT_TIME.search(words))


def _lasts_a_given_time(test: Scope, wait: Id) -> bool:
    """Whether the sleep is as long as a timeout that the test hands to the code."""
    call = test.get(wait, v.Call)
    inside = range(call.func + 1, wait) if call else ()
    names = {one.name for _, one in test.each(inside, v.Local)}
    return any(
        type(one) is v.Keyword and "timeout" in one.name and test.path(one.value) in names
        for one in test.values
    )


def _is_relied_on(program: Program, test: Scope, wait: Id) -> bool:
    """Whether a check comes after a sleep, with no better wait between."""
    statements, after = test.body.statements, test.statement_of(wait) + 1
    if _is_set_up(program, test):
        return all(wait < one for one in test.body.yields)
    rest = Region(test, range(wait + 1, len(test.values)), range(after, len(statements)))
    checks = [
        test.statement_of(one.start) if one.chain else one.statement
        for one in effects(program, rest, ASSERTS, 2)
        if one.scope.module.is_test
    ]
    if not checks or _checks_that_nothing_happened(program, test, min(checks)):
        return False
    if any(_polls(test, statement) for statement in range(after, min(checks))):
        return False
    return not _waits_properly(test, range(wait + 1, statements[min(checks)].first_value))


def _polls(test: Scope, statement: int) -> bool:
    is_loop = test.body.statements[statement].kind in ("for", "while")
    return is_loop and any(test.last_name(one) == "sleep" for one in test.value_range(statement))


def _checks_that_nothing_happened(program: Program, test: Scope, statement: int) -> bool:
    checks = (check for check in checks_in(program, test) if check.statement == statement)
    return any(_denies_an_event(test, check) for check in checks)


def _denies_an_event(test: Scope, check: Check) -> bool:
    if _is_still_empty(test, check):
        return True
    name = test.last_name(test.origin(check.left))
    if check.relation == "is none":
        return name == "poll"  # the process has not ended
    if check.relation == "true":
        return name == "is_alive"
    return check.relation in ("false", "other") and name in _SIGNS_OF_HAPPENING


def _is_still_empty(test: Scope, check: Check) -> bool:
    """Whether a list that began empty, as one that records events does, is checked to be so."""
    call = test.get(check.left, v.Call)
    held = call.args[0] if call and call.args and test.path(call.func) == "len" else check.left
    made = test.origin(held)
    if not test.get(held, v.Local) or test.source(made) not in ("[]", "list()"):
        return False
    return check.relation == "false" or (
        check.relation == "==" and test.source(check.right) in ("0", "[]")
    )


def _waits_properly(test: Scope, between: range) -> bool:
    """Whether the work is joined or awaited. If it is stopped first, the sleep set its length."""
    for value_id in between:
        value = test.values[value_id]
        name = test.last_name(value_id) if type(value) is v.Call else ""
        if name in _STOPS:
            return False
        if name in _WAITS or (type(value) is v.Await and not test.get(value.value, v.Call)):
            return True
    return False
