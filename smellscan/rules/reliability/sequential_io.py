"""Independent network reads that wait for each other."""

from collections.abc import Iterator

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.docstrings import docstring_of
from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import says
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
)
from smellscan.dataflow.reach import Region
from smellscan.dataflow.slices import filled_sources, sources, words_in
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import written_length
from smellscan.rules.wording import named

_SHARED = IO - {Kind.NETWORK, Kind.FILES}
_DEPTH = 2
_VIEWS = ("items", "keys", "values")
_LOOP_STATEMENTS = 12  # in a longer loop the request is one step of the work


class Spared(Reason):
    """See the rule's page."""

    FEW_ITEMS = "few-items"
    PACED = "paced"


class SequentialIo(ProgramRule):
    """Finds the reads that a loop makes, and whether one pass needs another."""

    name = "sequential-io"
    family = "reliability"
    level = Level.NOTE
    checks_tests = False
    tables = (Effects, Lexicon)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each `for` loop and comprehension."""
        done: set[Id] = set()
        for element, body in [] if scope.body.yields else _loops(scope):
            if element in done or len(body.statements) > _LOOP_STATEMENTS:
                continue
            if _may_stop_early(body) or not first_effect(program, body, NETWORK, depth=0):
                continue
            is_shipped = scope.module.role is Role.SHIPPED
            read = _independent_read(program, element, body) if is_shipped else None
            if read and (reason := _excuse(program, element, body)):
                yield self.exempt(reason, scope.head(read.start))
            elif read:
                done.update(body.values)
                yield self._finding(scope, element, read)

    def _finding(self, scope: Scope, element: Id, read: Effect) -> Finding:
        items = scope.quote(_iterable(scope, element), 40)
        is_async = scope.definition is not None and scope.header.is_async
        tool = "`asyncio.gather` under a semaphore" if is_async else "a `ThreadPoolExecutor`"
        return self.finding(
            f"{named(scope)} makes its network reads for the items of `{items}` one at a time, so "
            "their delays add up although none needs another's reply",
            scope.head(read.start),
            evidence=[Evidence("the loop", scope.head(element))],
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


def _independent_read(program: Program, element: Id, body: Region) -> Effect | None:
    scope = body.scope
    requests = list(effects(program, body, NETWORK, _DEPTH))
    if any(request.action.access != "read" for request in requests):
        return None
    for read in requests:
        if read.chain or not _is_worth_it(scope, element, read):
            continue
        used = filled_sources(scope, read.start)
        if element in used and not _is_fed_by_reply(body, read, used):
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


def _is_worth_it(scope: Scope, element: Id, read: Effect) -> bool:
    """Whether each read is a whole file, or `gather` would do for a list of the caller's size."""
    if scope.definition is None or not scope.header.is_async:
        return scope.last_name(read.id).startswith("download")
    is_given = scope.get(scope.origin(_iterable(scope, element)), v.Param) is not None
    is_entered = scope.body.statements[read.statement].kind == "with"
    return is_given and (is_entered or _is_awaited(scope, read.id))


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


def _excuse(program: Program, element: Id, body: Region) -> Spared | None:
    scope, words = body.scope, lexicon(program).requests
    iterable = scope.origin(_iterable(scope, element))
    view = scope.get(iterable, v.Call) if scope.last_name(iterable) in _VIEWS else None
    method = scope.get(view.func, v.Attr) if view else None
    # A pool of threads is worth its cost only for a list that can grow.
    if written_length(program, scope, method.base if method else iterable):
        return Spared.FEW_ITEMS
    line = scope.values[element].line
    prose = [joined(comments_on(scope.module, line - 3, line + 3)), docstring_of(scope)]
    is_said = says(" ".join([*prose, words_in(scope, body.values)]), words.paced)
    return Spared.PACED if is_said or first_effect(program, body, SLEEPS, _DEPTH) else None
