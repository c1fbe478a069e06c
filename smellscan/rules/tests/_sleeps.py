"""The fixed sleeps in tests, and the other work that they may be waiting for."""

from collections.abc import Iterator
from functools import partial

from smellscan.conventions.words import says
from smellscan.dataflow.effects import SLEEPS, action_of
from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.reach import Step, Walk, calls_by_name, steps
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.checks import Testing
from smellscan.frameworks.pytest.fixtures import preparations
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.tests._wording import Wording

_HELPER_DEPTH = 2
_WORK_DEPTH = 3
_MAX_FUNCTIONS = 240


def may_sleep(program: Program, module: Module) -> list[Scope]:
    """The functions of a module that call something spelled like a sleep or a sleeping helper."""
    keys = ("call:" + name for name in _sleepers(program))
    found = {scope for key in keys for scope in module.scopes_with(key) if scope.kind == "function"}
    return sorted(found, key=lambda scope: scope.number)


def fixed_sleeps(program: Program, scope: Scope) -> Iterator[tuple[Id, Scope, Id]]:
    """Each call that waits for a fixed time, and the sleep that it is or leads to."""

    def helpers(caller: Scope) -> Iterator[Step]:
        waits = _waits(program, caller)
        return (step for step in steps(program, caller) if step.id in waits and _is_of_tests(step))

    for call_id in _waits(program, scope):
        if action_of(program, scope, call_id, SLEEPS):
            yield call_id, scope, call_id
            continue
        called = [step.callee for step in helpers(scope) if step.id == call_id]
        for reached in Walk(called, helpers, depth=_HELPER_DEPTH - 1):
            for wait in _waits(program, reached.scope):
                # One that a helper makes only for some arguments may not be made for this test.
                is_sure = not any(reached.scope.tests(reached.scope.values[wait]))
                if is_sure and action_of(program, reached.scope, wait, SLEEPS):
                    yield call_id, reached.scope, wait


def _waits(program: Program, scope: Scope) -> list[Id]:
    return [
        call_id
        for call_id, call in _waited_calls(scope)
        if spelled_name(scope, call) in _sleepers(program)
        if not (call.args and constant(program, scope, call.args[0]) == 0)
    ]


def _is_of_tests(step: Step) -> bool:
    return step.callee.module.is_test and not step.is_callback


def started_work(program: Program, test: Scope, before: Id) -> tuple[Scope, Id] | None:
    """A call that starts a thread, task or process: in the test, or in what it calls."""
    if (start := _start_in(program, test)) != NONE and start < before:
        return test, start
    near = [step.callee for step in steps(program, test) if step.id < before]
    return _start_below(program, test, near)


def prepared_work(program: Program, test: Scope) -> tuple[Scope, Id] | None:
    """The same in its fixtures and set-up, where the work is often unrelated to a sleep."""
    return _start_below(program, test, list(preparations(program, test)))


def _start_below(program: Program, test: Scope, near: list[Scope]) -> tuple[Scope, Id] | None:
    for reached in Walk(near, partial(steps, program), depth=_WORK_DEPTH, limit=_MAX_FUNCTIONS):
        if reached.scope is not test and (start := _start_in(program, reached.scope)) != NONE:
            return reached.scope, start
    return None


def is_in_hand(program: Program, test: Scope, starter: Scope) -> bool:
    """Whether a test can be waiting for this work. A distant function's thread may be an errand."""
    is_called = any(step.callee is starter for step in steps(program, test))
    return is_called or starter.module.is_test or starter.owner is not None


@query(on_cycle=())
def _sleepers(program: Program) -> tuple[str, ...]:
    """The names of `sleep`, and of the tests' helpers that may lead to it."""
    names = spellings(program, "sleep")

    def follow(helper: Scope) -> Iterator[Step]:
        return (step for step in calls_by_name(program, helper) if _is_helper(step.scope))

    callers = (scope for name in names for scope in program.project.scopes_with("call:" + name))
    helpers = Walk(filter(_is_helper, callers), follow, depth=_HELPER_DEPTH - 1, backwards=True)
    return tuple(dict.fromkeys([*names, *(reached.scope.name for reached in helpers)]))


def _is_helper(scope: Scope) -> bool:
    return scope.module.is_test and scope.kind == "function" and not scope.name.startswith("test")


def _waited_calls(scope: Scope) -> Iterator[tuple[Id, v.Call]]:
    """The calls that are statements, outside loops. Any other polls, or is handed on as work."""
    for statement in scope.body.statements:
        if statement.kind != "expr":
            continue
        awaited = scope.get(statement.operands[0], v.Await)
        call_id = awaited.value if awaited else statement.operands[0]
        call = scope.get(call_id, v.Call)
        if call and not scope.loops(call):
            yield call_id, call


def _start_in(program: Program, scope: Scope) -> Id:
    """The first call that starts work which outlives a function."""
    starters = program.knowledge.load(Testing).starts_work
    for call_id, call in scope.calls():
        name = scope.last_name(call.func)
        if name not in starters:
            continue
        # Patches and stopwatches are started too, and the result of `match.start()` is used.
        is_passive = name == "start" and (
            scope.body.statements[scope.statement_of(call_id)].kind != "expr"
            or says(scope.source(call.func), program.knowledge.load(Wording).passive)
        )
        awaited = (
            scope.origin(at.value)
            for at in scope.values
            if type(at) is v.Await and scope.path(at.value)
        )
        if not is_passive and (scope.module.is_test or call_id not in awaited):
            return call_id
    return NONE
