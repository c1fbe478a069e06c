"""Calls that hold up an event loop which has other work to do."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import ClassVar

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.knowledge import Table
from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.effects import Effect, Effects, Kind, own_effects
from smellscan.dataflow.evaluate import number, texts, texts_inside
from smellscan.dataflow.reach import Reached, Step, Walk
from smellscan.dataflow.trace.calls import may_pass, parameter_tests
from smellscan.dataflow.uses import consumers, mentions
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.entry_points import entry_points
from smellscan.frameworks.listed import EntryPoints
from smellscan.program.calls.callgraph import callees, dotted_names, shipped_callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.base import ProgramRule
from smellscan.rules.wording import named

_DOINGS = {
    Kind.SLEEP: ("sleeps", "use `await asyncio.sleep(...)`"),
    Kind.NETWORK: ("waits for the network", "use an asynchronous client, or `asyncio.to_thread`"),
    Kind.MAIL: ("waits for a mail server", "use an asynchronous client, or `asyncio.to_thread`"),
    Kind.PROCESS: (
        "waits for a process",
        "use `asyncio.create_subprocess_exec`, or `asyncio.to_thread`",
    ),
}
_KINDS = frozenset(_DOINGS)
_MAX_HELPERS = 3
_BRIEF_SECONDS = 0.1
_USUAL_TIMEOUT = 60  # seconds; quick commands are given as much, to be safe


class EventLoop(Table, frozen=True):
    """See `rules/knowledge/event-loop.toml`."""

    table_name: ClassVar[str] = "event-loop"

    blocking: tuple[str, ...]
    spawners: frozenset[str]
    plain_decorators: frozenset[str]
    loop_per_view: tuple[str, ...]
    probe_commands: tuple[str, ...]
    slow_commands: tuple[str, ...]


class Spared(Reason):
    """See the rule's page."""

    NO_OTHER_TASK = "no-other-task"
    BRIEF = "brief"
    ONE_OFF = "one-off"
    SAME_CALL = "same-call"


class BlockingInAsync(ProgramRule):
    """Goes up from each blocking call to a coroutine, and from there to what shares its loop."""

    name = "blocking-in-async"
    family = "reliability"
    level = Level.WARNING
    checks_tests = False
    tables = (Effects, EntryPoints, EventLoop)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Report the first blocking call of each kind in a function."""
        may_matter = scope.kind == "function" and program.project.paths_with("async:*")
        if not may_matter or not _may_be_on_loop(program, scope, _MAX_HELPERS):
            return
        reported = set()
        for effect in own_effects(program, scope, _KINDS):
            if effect.kind not in reported and _blocks(program, effect):
                verdict = self._judged(program, effect)
                yield from [verdict] if verdict else ()
                if isinstance(verdict, Finding):
                    reported.add(effect.kind)

    def _judged(self, program: Program, effect: Effect) -> Finding | Exemption | None:
        scope = effect.scope
        walk = Walk(
            [scope],
            partial(_synchronous_calls, program, effect),
            depth=_MAX_HELPERS,
            backwards=True,
        )
        coroutines = [reached for reached in walk if reached.scope.header.is_async]
        if not coroutines:
            return None
        level = _level(program, effect)
        if level is None:
            return self.exempt(Spared.BRIEF, effect.location)
        repeated = [
            reached
            for reached in coroutines
            if not _runs_once(scope, effect.id)
            and not any(_runs_once(step.scope, step.id) for step in reached.path)
        ]
        for coroutine in repeated:
            if sharing := _sharing(program, coroutine.scope):
                if coroutine.path and _follows_sibling(program, coroutine.path[-1], effect.kind):
                    return self.exempt(Spared.SAME_CALL, effect.location)
                return self._reported(effect, coroutine, sharing, level)
        return self.exempt(Spared.NO_OTHER_TASK if repeated else Spared.ONE_OFF, effect.location)

    def _reported(
        self, effect: Effect, coroutine: Reached, sharing: Evidence, level: Level
    ) -> Finding:
        scope, (doing, help) = effect.scope, _DOINGS[effect.kind]
        call = scope.quote(getattr(effect.item, "func", effect.id), 40)
        if coroutine.path:
            first = coroutine.path[0].callee
            help = f"run {named(first)} with `await asyncio.to_thread(...)`"
        return self.finding(
            f"`{call}` {doing} on the event loop of {named(coroutine.scope)}, "
            "and no other task runs meanwhile",
            effect.location,
            level=None if level is Level.WARNING else level,
            evidence=[sharing],
            trace=[
                Evidence(f"{named(step.scope)} calls {named(step.callee)}", step.location)
                for step in coroutine.path
            ],
            help=help,
            subject=call,
        )


def _may_be_on_loop(program: Program, function: Scope, depth: int) -> bool:
    """A filter that goes by the index alone."""
    if function.header.is_async:
        return True
    return depth > 0 and _is_name_called_on_loop(program, function.name, depth)


@query(on_cycle=False)
def _is_name_called_on_loop(program: Program, name: str, depth: int) -> bool:
    return any(
        scope.kind == "function" and _may_be_on_loop(program, scope, depth - 1)
        for scope in program.project.scopes_with("call:" + name, with_tests=False)
    )


def _blocks(program: Program, effect: Effect) -> bool:
    scope, starts = effect.scope, program.knowledge.load(EventLoop).blocking
    return (
        not effect.action.is_guess
        and any(name.startswith(starts) for name in dotted_names(program, scope, effect.id))
        and not _is_awaited(scope, effect.id)
        and not any(site.callee.header.is_async for site in callees(program, scope, effect.id))
        and can_run(program, scope, effect.id)
    )


def _follows_sibling(program: Program, step: Step, kind: Kind) -> bool:
    """Whether a call may also run an earlier method, which blocks likewise and is reported."""
    siblings = (site.callee for site in callees(program, step.scope, step.id))
    return any(
        effect.kind is kind and _blocks(program, effect) and _level(program, effect)
        for sibling in takewhile(lambda other: other is not step.callee, siblings)
        if sibling.module.in_project and not sibling.module.is_test
        for effect in own_effects(program, sibling, _KINDS)
    )


def _level(program: Program, effect: Effect) -> Level | None:
    """How bad a wait is; None if it is brief. That a process is slow is only a guess."""
    scope, call = effect.scope, effect.item
    if type(call) is v.Call and effect.kind is Kind.PROCESS:
        return Level.NOTE if _is_slow(program, scope, call) else None
    if type(call) is v.Call and effect.kind is Kind.SLEEP and not scope.loops(call):
        seconds = number(program, scope, scope.argument(call, 0))
        if seconds is not None and seconds <= _BRIEF_SECONDS:
            return None
    return Level.WARNING


def _is_slow(program: Program, scope: Scope, call: v.Call) -> bool:
    """Go by the words of the command, and else by the time that its author allows it."""
    table, command = program.knowledge.load(EventLoop), scope.argument(call, 0, "args")
    parts = texts(program, scope, command) | texts_inside(program, scope, command)
    words = {word.rpartition("/")[2] for part in parts for word in part.split()}
    for listed, is_slow in ((table.probe_commands, False), (table.slow_commands, True)):
        if any(words.issuperset(entry.split()) for entry in listed):
            return is_slow
    timeout = number(program, scope, scope.argument(call, None, "timeout"))
    return timeout is not None and timeout > _USUAL_TIMEOUT


def _runs_once(scope: Scope, call_id: Id) -> bool:
    """Whether a call is under a test that a global is unset, which its function goes on to set."""
    for test, outcome in scope.tests(scope.values[call_id]):
        for atom, holds in atoms_of(scope, test, outcome):
            subject, is_unset = atom, not holds
            compare = scope.get(atom, v.Compare)
            if compare and compare.ops in (["is"], ["is not"]):
                subject, is_unset = compare.operands[0], holds == (compare.ops == ["is"])
            writes = scope.each(scope.body.outer_writes.get(scope.path(subject), ()), v.Bound)
            values = [scope.get(bound.value, v.Const) for at, bound in writes if at > test]
            # A flag that is cleared again is a lock.
            if is_unset and values and all(value is None or value.value for value in values):
                return True
    return False


def _is_awaited(scope: Scope, call_id: Id) -> bool:
    return any(type(user) is v.Await for _, user, _ in consumers(scope, {call_id}))


def _synchronous_calls(program: Program, effect: Effect, function: Scope) -> Iterator[Step]:
    """The calls that run a plain function there and then."""
    decorators = set(function.decorator_names)
    is_lazy = function.body.yields and "contextmanager" not in decorators
    is_wrapped = not decorators <= program.knowledge.load(EventLoop).plain_decorators
    if function.header.is_async or is_lazy or is_wrapped:
        return
    tests = parameter_tests(function, effect.id) if function is effect.scope else ()
    for site in shipped_callers(program, function):
        caller = site.scope
        if (
            caller.kind == "function"
            and not _is_awaited(caller, site.id)
            and can_run(program, caller, site.id)
            and may_pass(program, site, tests)
        ):
            yield Step(caller, site.id, function)


@query(on_cycle=None)
def _sharing(program: Program, coroutine: Scope) -> Evidence | None:
    """What shows that other tasks wait for a coroutine: a server calls it, or it is spawned."""
    table = program.knowledge.load(EventLoop)

    def awaiting(function: Scope) -> Iterator[Step]:
        for site in shipped_callers(program, function):
            if site.scope.kind == "function" and site.scope.header.is_async:
                yield Step(site.scope, site.id, function)

    for reached in Walk([coroutine], awaiting, backwards=True):
        function = reached.scope
        index = function.module.facts.index
        if not any("import:" + package in index for package in table.loop_per_view):
            for entry in entry_points(program, function):
                if entry.kind in ("route", "tool"):
                    text = f"{named(function)} is a {entry.kind}, so the loop serves other requests"
                    return Evidence(text, function.name_location)
        for site in shipped_callers(program, function):
            if _is_spawned(site.scope, site.id, table):
                return Evidence(
                    f"{named(function)} is run beside other tasks", site.scope.head(site.id)
                )
    return None


def _is_spawned(scope: Scope, value_id: Id, table: EventLoop) -> bool:
    """Whether a coroutine is handed to a spawner, by itself or in a list."""
    for user_id, user, _ in consumers(scope, mentions(scope, value_id, surely=False)):
        if type(user) is v.Call and scope.last_name(user_id) in table.spawners:
            return not _is_only_timed(scope, user_id)
        if isinstance(user, (v.Comprehension, v.Display, v.Starred)) and _is_spawned(
            scope, user_id, table
        ):
            return True
    return False


def _is_only_timed(scope: Scope, task_id: Id) -> bool:
    """A task that is made so that the next statement can wait for it with a limit."""
    users = consumers(scope, mentions(scope, task_id, surely=True))
    soon = scope.statement_of(task_id) + 1
    return any(
        scope.last_name(at) == "wait_for" and scope.statement_of(at) <= soon for at, _, _ in users
    )
