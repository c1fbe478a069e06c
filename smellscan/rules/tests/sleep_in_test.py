"""A test that sleeps for a fixed time while other work goes on, and then checks that work."""

import re
from collections.abc import Iterable

from smellscan.analysis.effects import SLEEPS, Effect, Effects, effects, steps
from smellscan.analysis.testing.cases import description, preparations, tests_in
from smellscan.analysis.testing.checks import Testing, checks_in
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.rules.base import ProgramRule

_ABOUT_TIME = re.compile(
    r"expir|ttl|time_?out|times?_?out|stale|elapsed|duration|timestamp|mtime|rate.?limit|uptime|"
    r"cool.?down|debounc|throttl|max_age|refill|timing|latency"
)


class SleepInTest(ProgramRule):
    name = "sleep-in-test"
    family = "tests"
    level = Level.NOTE
    tables = (Testing, Effects)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        if not program.project.paths_with("call:sleep"):
            return
        for test in tests_in(module):
            sleep = next(filter(_is_fixed_wait, effects(program, test, SLEEPS, 2)), None)
            if sleep is None or _ABOUT_TIME.search(description(test)):
                continue
            statement = test.statement_of(sleep.start)
            check = next(
                (one for one in checks_in(program, test) if one.statement > statement), None
            )
            work = _started_work(program, test, sleep.start) if check else None
            if check and work and not _waits_properly(test, statement, check.statement):
                evidence = [Evidence("the work is started here", work[0].head(work[1]))]
                evidence += [Evidence("the sleep is here", sleep.location)] * bool(sleep.chain)
                yield self.finding(
                    f"`{test.name}` sleeps for a fixed time and hopes that other work is done, so"
                    " it is slow at best and fails on a busy machine",
                    test.head(sleep.start),
                    evidence=[*evidence, Evidence("and checked here", check.location)],
                    help="wait on the thread, task or an event, or poll with a deadline",
                )


def _is_fixed_wait(sleep: Effect) -> bool:
    places = [(step.scope, step.id) for step in sleep.chain] + [(sleep.scope, sleep.id)]
    if any(step.is_callback or not step.callee.module.is_test for step in sleep.chain):
        return False
    if any(step.callee.outer.kind == "function" for step in sleep.chain):
        return False  # a slow stand-in that the test defines
    call = sleep.scope.get(sleep.id, v.Call)
    is_yield = call is None or not call.args or sleep.scope.literal(call.args[0]) == 0
    is_argument = not sleep.chain and sleep.scope.body.statements[sleep.statement].kind != "expr"
    return not (is_yield or is_argument) and not any(
        context.kind is Within.LOOP
        for scope, value_id in places
        for context in scope.contexts(scope.values[value_id])
    )


def _waits_properly(test: Scope, sleep: int, check: int) -> bool:
    """Whether the test goes on to join or stop the work, so that the sleep is not the wait."""
    waits = ("join", "result", "wait", "gather", "communicate", "wait_for", "stop", "cancel")
    return any(
        sleep < test.statement_of(call_id) < check and test.last_name(call.func) in waits
        for call_id, call in test.calls()
    )


def _started_work(program: Program, test: Scope, before: Id) -> tuple[Scope, Id] | None:
    """A call that starts a thread, task or process: in the test, its set-up or what they call."""
    starters = program.knowledge.load(Testing).starts_work
    reached = [step.callee for step in steps(program, test) if step.id < before]
    scopes = list(dict.fromkeys([test, *reached, *preparations(program, test)]))
    scopes += [step.callee for one in scopes[1:] for step in steps(program, one)]
    for scope in scopes:
        for call_id, call in scope.calls():
            if scope.last_name(call.func) in starters and (scope is not test or call_id < before):
                return scope, call_id
    return None
