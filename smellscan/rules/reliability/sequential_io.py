"""Independent network reads that wait for each other."""

import re
from collections.abc import Iterator

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.docstrings import (
    docstring_of,
)
from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import as_prose, has_word, says
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import (
    NETWORK,
    SLEEPS,
    Effect,
    Effects,
    effects,
    first_effect,
    own_effects,
)
from smellscan.dataflow.effects_table import spelled_name, spellings_of
from smellscan.dataflow.reach import Region, Step
from smellscan.dataflow.slices import filled_sources, sources, words_in
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import defining_value, shipped_scopes
from smellscan.rules.wording import named

_DEPTH = 2
_FEW = 3


class SequentialIo(ProgramRule):
    """Finds the reads that a loop makes, and whether one pass needs another."""

    name = "sequential-io"
    family = "reliability"
    level = Level.NOTE
    tables = (Effects, Lexicon)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check each `for` loop and comprehension."""
        for scope in shipped_scopes(module):
            done: set[Id] = set()
            for element, body in [] if scope.body.yields else _loops(scope):
                if element in done or _may_stop_early(body) or not _may_use_network(program, body):
                    continue
                read = _independent_read(program, element, body)
                if read and not (_is_ordered(program, element, body) or _is_timed(body)):
                    done.update(body.values)
                    yield self._finding(scope, element, read)

    def _finding(self, scope: Scope, element: Id, read: Effect) -> Finding:
        items = scope.quote(_iterable(scope, element), 40)
        is_async = scope.definition is not None and scope.header.is_async
        tool = "`asyncio.gather` under a semaphore" if is_async else "a `ThreadPoolExecutor`"
        evidence = [Evidence(f"it calls {named(one.callee)}", one.location) for one in read.chain]
        if read.chain:
            evidence.append(
                Evidence(f"`{read.scope.quote(read.item)}` is the request", read.location)
            )
        return self.finding(
            f"{named(scope)} makes its network reads for the items of `{items}` one at a time, so "
            "their delays add up although none needs another's reply",
            scope.head(read.start),
            evidence=[Evidence("the loop", scope.head(element)), *evidence],
            help=f"make the requests together, with {tool}, or use a batch endpoint",
            subject=items,
        )


def _iterable(scope: Scope, element: Id) -> Id:
    value = scope.values[element]
    assert type(value) is v.Element
    return value.iterable


def _loops(scope: Scope) -> Iterator[tuple[Id, Region]]:
    for context in scope.body.contexts:
        if context.kind is not Within.LOOP:
            continue
        element = scope.get(context.value, v.Element)
        if element is None or element.is_async:
            continue
        statement = scope.body.statements[context.statement] if context.statement >= 0 else None
        if statement and statement.kind == "for" and statement.operands[0] == context.value:
            block = scope.block(context.statement)
            yield context.value, Region.run(scope, block[0], block[-1])
            continue
        for at, whole in scope.each(range(context.value, len(scope.values)), v.Comprehension):
            if context.value in whole.loops:
                yield context.value, Region(scope, range(context.value, at))
                break


def _may_stop_early(body: Region) -> bool:
    return any(one.kind in ("break", "return", "while") for one in body.each_statement())


def _is_timed(body: Region) -> bool:
    """Whether each request is measured, which others at the same time would disturb."""
    return sum(body.scope.last_name(one).startswith("perf_counter") for one, _ in body.calls()) > 1


def _may_use_network(program: Program, body: Region) -> bool:
    """By spelling: most loops call nothing that could lead to a request."""
    scope = body.scope
    names = {spelled_name(scope, call) for _, call in body.calls()}
    known, prefixes = spellings_of(program, NETWORK)
    is_spelled = any(name in known or name.startswith(prefixes) for name in names)
    return (
        "to_thread" in names
        or (is_spelled and first_effect(program, body, NETWORK, depth=0) is not None)
        or any(_may_reach_network(program, name, _DEPTH - 1) for name in sorted(names))
    )


@query(on_cycle=False)
def _may_reach_network(program: Program, name: str, depth: int) -> bool:
    for function in program.project.scopes_with("def:" + name):
        if function.kind != "function":
            continue
        if own_effects(program, function, NETWORK):
            return True
        names = sorted(
            {spelled_name(function, call) for _, call in function.calls()} if depth else ()
        )
        if any(_may_reach_network(program, one, depth - 1) for one in names):
            return True
    return False


def _independent_read(program: Program, element: Id, body: Region) -> Effect | None:
    scope = body.scope
    requests = list(effects(program, body, NETWORK, _DEPTH))
    if any(one.action.access != "read" for one in requests):
        return None
    for read in requests:
        used = filled_sources(scope, read.start)
        if any(len(callees(program, step.scope, step.id)) > 1 for step in read.chain):
            continue  # only some implementations use the network
        callee = read.chain[0].callee.name if read.chain else ""
        if says(as_prose(callee), lexicon(program).requests.delivers):
            return None  # messages go out, and are handled, in order
        if any(map(_is_the_same_for_all, read.chain[1:])):
            continue  # a catalogue or a token, which is fetched once and kept
        if element in used and _waits(read) and not _is_fed_by_reply(body, read, used):
            return read
    return None


def _is_the_same_for_all(step: Step) -> bool:
    """Whether a method that is given the item calls another of its object's without it."""
    scope, call = step.scope, step.scope.get(step.id, v.Call)
    method = scope.get(call.func, v.Attr) if call and not (call.args or call.keywords) else None
    is_own = method is not None and scope.method_of_self(method.base) is scope
    return is_own and len(scope.header.parameters) > 1


def _waits(read: Effect) -> bool:
    """Whether the loop waits for the reply on every pass, and does not just start the request."""
    if any(step.is_callback for step in read.chain[:1]):
        return _is_awaited(read.chain[0].scope, read.start)
    calls = [(step.scope, step.id, step.callee.header.is_async) for step in read.chain]
    if read.scope.definition and not read.chain:
        scope = read.scope
        statement = scope.body.statements[read.statement]
        is_lazy = (
            scope.header.is_async or "sync" in words_in(scope, sources(scope, read.id)).lower()
        )
        is_used = (
            _is_awaited(scope, read.id) or statement.kind == "with" or _is_read(scope, read.id)
        )
        return is_used or not (is_lazy or _is_gathered(scope))
    return all(_is_awaited(scope, call) for scope, call, is_async in calls if is_async) and not any(
        step.callee.body.yields for step in read.chain
    )


def _is_awaited(scope: Scope, call_id: Id) -> bool:
    following = scope.get(min(call_id + 1, len(scope.values) - 1), v.Await)
    return following is not None and following.value == call_id


def _is_read(scope: Scope, call_id: Id) -> bool:
    """Whether a member of the reply is used, which shows that it is no coroutine."""
    return any(scope.origin(one.base) == call_id for _, one in scope.each(scope.body.reads, v.Attr))


def _is_gathered(scope: Scope) -> bool:
    return any(scope.last_name(one) in ("gather", "as_completed") for one in scope.body.calls)


def _is_fed_by_reply(body: Region, read: Effect, used: list[Id]) -> bool:
    """Whether an earlier pass's reply shapes the request, or the list that is walked."""
    scope = body.scope
    later = [one for one in used if one > read.start and one in body.values]
    tests = [
        one.value
        for one in scope.contexts(scope.values[read.start])
        if one.kind in (Within.TEST, Within.PASSED)
    ]
    later += [one for one in sources(scope, *tests) if one > read.start and one in body.values]
    paths = {scope.path(one) for one in used} - {""}
    stored = [
        one.value
        for one in scope.body.stores
        if one.target in body.values and scope.path(one.target) in paths
    ]
    return read.start in sources(scope, *later, *stored)


def _is_ordered(program: Program, element: Id, body: Region) -> bool:
    """Paging, batches, retries, a pace set on purpose, or too few items to matter."""
    scope, iterable = body.scope, _iterable(body.scope, element)
    holder, written = defining_value(program, scope, iterable)
    display = holder.get(written, v.Display)
    if display and 0 < len(display.items) <= _FEW:
        return True
    targets = [
        one.name
        for _, one in scope.each(range(element, len(scope.values)), v.Bound)
        if one.value == element
    ]
    is_counted = scope.last_name(scope.origin(iterable)) in ("range", "count")
    counters = (
        " ".join([*targets, scope.source(iterable)])
        if is_counted
        else scope.last_name(scope.origin(iterable))
    )
    counter = scope.get(scope.origin(iterable), v.Call) if is_counted else None
    is_batched = counter is not None and (
        len(counter.args) > 2 or re.search("offset|skip", counters)
    )
    words = lexicon(program).requests
    if is_batched or has_word(counters, words.in_order):
        return True
    line = scope.values[element].line
    prose = [joined(comments_on(scope.module, line - 3, line + 3)), docstring_of(scope)]
    if says(" ".join([*prose, words_in(scope, body.values)]), words.paced):
        return True
    return first_effect(program, body, SLEEPS, depth=2) is not None
