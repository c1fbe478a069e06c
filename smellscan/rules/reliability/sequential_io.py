"""Independent network reads that wait for each other."""

from collections.abc import Iterator

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.docstrings import docstring_of
from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import as_prose, has_word, says
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import (
    IO,
    NETWORK,
    SLEEPS,
    Effect,
    Effects,
    Kind,
    effects,
    first_effect,
    own_effects,
)
from smellscan.dataflow.reach import Region
from smellscan.dataflow.slices import filled_sources, sources, words_in
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import written_length
from smellscan.rules.reliability._decorated import is_put_off
from smellscan.rules.wording import named

_SHARED = IO - {Kind.NETWORK, Kind.FILES}
_DEPTH = 2
_FEW = 3
_VIEWS = ("items", "keys", "values")
_HELPER_STATEMENTS = 5
_LOOP_STATEMENTS = 12  # in a longer loop the request is one step of the work


class Spared(Reason):
    """See the rule's page."""

    FEW_ITEMS = "few-items"
    IN_ORDER = "in-order"
    PACED = "paced"


class SequentialIo(ProgramRule):
    """Finds the reads that a loop makes, and whether one pass needs another."""

    name = "sequential-io"
    family = "reliability"
    level = Level.NOTE
    preview = True
    checks_tests = False
    tables = (Effects, Lexicon)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each `for` loop and comprehension."""
        done: set[Id] = set()
        for element, body in [] if scope.body.yields else _loops(scope):
            if element in done or len(body.statements) > _LOOP_STATEMENTS:
                continue
            if _may_stop_early(body) or not _may_read(program, body):
                continue
            is_shipped = scope.module.role is Role.SHIPPED
            read = _independent_read(program, element, body) if is_shipped else None
            if read and (reason := _excuse(program, element, body, read)):
                yield self.exempt(reason, scope.head(read.start))
            elif read:
                done.update(body.values)
                yield self._finding(scope, element, read)

    def _finding(self, scope: Scope, element: Id, read: Effect) -> Finding:
        items = scope.quote(_iterable(scope, element), 40)
        is_async = scope.definition is not None and scope.header.is_async
        tool = "`asyncio.gather` under a semaphore" if is_async else "a `ThreadPoolExecutor`"
        evidence = [
            Evidence(f"it calls {named(step.callee)}", step.location) for step in read.chain
        ]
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
    return any(
        statement.kind in ("break", "return", "while") for statement in body.each_statement()
    )


def _may_read(program: Program, body: Region) -> bool:
    """Whether the loop makes a request itself, or by a short helper in its file.

    Other functions also cache, store and pace, so it may be unsafe to run them together.
    """
    scope = body.scope
    return first_effect(program, body, NETWORK, depth=0) is not None or any(
        _is_request_helper(program, scope.module, scope.last_name(call_id))
        for call_id, _ in body.calls()
    )


def _is_request_helper(program: Program, module: Module, name: str) -> bool:
    return any(
        len(helper.body.statements) <= _HELPER_STATEMENTS and own_effects(program, helper, NETWORK)
        for helper in module.scopes_with("def:" + name)
    )


def _independent_read(program: Program, element: Id, body: Region) -> Effect | None:
    scope = body.scope
    requests = list(effects(program, body, NETWORK, _DEPTH))
    if any(request.action.access != "read" for request in requests):
        return None
    for read in requests:
        used = filled_sources(scope, read.start)
        if len(read.chain) > 1 or (read.chain and len(callees(program, scope, read.start)) > 1):
            continue  # it may be fetched once and kept, or only by some implementations
        if element in used and _waits(program, read) and not _is_fed_by_reply(body, read, used):
            return None if _does_more(program, body, read) else read
    return None


def _does_more(program: Program, body: Region, read: Effect) -> bool:
    """Whether a pass also uses a database, a queue or the like, or awaits more than the reply."""
    scope = body.scope
    for _, waited in scope.each(body.values, v.Await):
        call = scope.get(waited.value, v.Call)
        is_reply = call is not None and read.start in sources(scope, call.func)
        if waited.value != read.start and not is_reply:
            return True
    return first_effect(program, body, _SHARED, _DEPTH) is not None


def _waits(program: Program, read: Effect) -> bool:
    """Whether the loop waits for the reply on every pass, and does not just start the request."""
    scope, chain = read.scope, read.chain
    if chain and chain[0].is_callback:
        return _is_awaited(chain[0].scope, read.start)
    if chain:
        return not any(
            step.callee.body.yields
            or is_put_off(program, step.callee)
            or (step.callee.header.is_async and not _is_awaited(step.scope, step.id))
            for step in chain
        )
    # The reply of an asynchronous client is a coroutine, whose members nobody reads.
    is_read = any(
        scope.origin(member.base) == read.id for _, member in scope.each(scope.body.reads, v.Attr)
    )
    is_used = (
        is_read
        or _is_awaited(scope, read.id)
        or scope.body.statements[read.statement].kind == "with"
    )
    is_async = scope.definition is not None and scope.header.is_async
    return is_used or not (is_async or "gather" in map(scope.last_name, scope.body.calls))


def _is_awaited(scope: Scope, call_id: Id) -> bool:
    following = scope.get(min(call_id + 1, len(scope.values) - 1), v.Await)
    return following is not None and following.value == call_id


def _is_fed_by_reply(body: Region, read: Effect, used: list[Id]) -> bool:
    """Whether an earlier pass's reply shapes the request, or the list that is walked."""
    scope = body.scope
    later = [at for at in used if at > read.start and at in body.values]
    tests = [test for test, _ in scope.tests(scope.values[read.start])]
    later += [at for at in sources(scope, *tests) if at > read.start and at in body.values]
    paths = {scope.path(source) for source in used} - {""}
    stored = [
        store.value
        for store in scope.body.stores
        if store.target in body.values and scope.path(store.target) in paths
    ]
    return read.start in sources(scope, *later, *stored)


def _excuse(program: Program, element: Id, body: Region, read: Effect) -> Spared | None:
    scope, words = body.scope, lexicon(program).requests
    iterable = scope.origin(_iterable(scope, element))
    view = scope.get(iterable, v.Call) if scope.last_name(iterable) in _VIEWS else None
    method = scope.get(view.func, v.Attr) if view else None
    written = written_length(program, scope, method.base if method else iterable)
    is_async = scope.definition is not None and scope.header.is_async
    # A pool of threads is worth its cost only for a list that can grow.
    if written and (written <= _FEW or not is_async):
        return Spared.FEW_ITEMS
    counted, is_batched = scope.last_name(iterable), False
    if counted in ("range", "count") and (counter := scope.get(iterable, v.Call)):
        counted = f"{words_in(scope, [element + 1])} {scope.source(iterable)}"
        is_batched = len(counter.args) > 2
    is_message = read.chain and says(as_prose(read.chain[0].callee.name), words.delivering)
    if is_batched or is_message or has_word(counted, words.in_order):
        return Spared.IN_ORDER
    line = scope.values[element].line
    prose = [joined(comments_on(scope.module, line - 3, line + 3)), docstring_of(scope)]
    is_said = says(" ".join([*prose, words_in(scope, body.values)]), words.paced)
    return Spared.PACED if is_said or first_effect(program, body, SLEEPS, _DEPTH) else None
