"""Whether a path that agrees with its tests is one that the program is seen to take.

Tests can be tied to each other in ways that their text does not show. A path is a witness only if
nothing suggests that its own are.
"""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from smellscan.core.exemption import Reason
from smellscan.core.finding import Evidence
from smellscan.dataflow.conditions.environment import asked_about
from smellscan.dataflow.conditions.failures import may_not_return
from smellscan.dataflow.conditions.formulas import Facts, equality
from smellscan.dataflow.conditions.paths import Path, Search, Step, Turn
from smellscan.dataflow.evaluate import Constants, constants, is_scalar
from smellscan.dataflow.evaluate.evaluator import enum_members
from smellscan.dataflow.exceptions import hiding_handler
from smellscan.dataflow.terms import subterms
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Instance

_MAX_HOPS = 4
_MAX_SHOWN = 6


class Doubt(Reason):
    """Why a path may not be taken."""

    RELATED_TESTS = "related-tests"
    OPEN_CHAIN = "open-chain"
    LOOP_STATE = "loop-state"
    MAY_NOT_RETURN = "may-not-return"
    OTHER_ENVIRONMENT = "other-environment"


# The steps that make a path fail, and a reason that the caller sees to doubt it.
Turns = tuple[list[Step], Reason | None]


class Witness(Struct, frozen=True):
    """A path on which a use fails, unless there is a `doubt`."""

    search: Search
    path: Path
    pivots: list[Step]
    doubt: Reason | None

    def trace(self) -> list[Evidence]:
        """The pivots in words, with the tests after them that let the use run."""
        search, steps = self.search, self.path.steps
        start = min(map(steps.index, self.pivots), default=len(steps))
        shown = [
            step
            for step in steps[start:]
            if step in self.pivots
            or (step.turn is Turn.TESTS and step.is_free and search.holds_use(step.statement))
        ]
        return [
            line for step in shown[-_MAX_SHOWN:] for line in _described(search, self.path, step)
        ]


def skips(search: Search, path: Path) -> list[Step]:
    """The steps at which a path misses an assignment that other paths bring to the use."""
    scope = search.scope
    read = scope.get(search.use, v.Local)
    missed = set(map(scope.statement_of, scope.reaching(read.value) if read else ()))
    return [step for step in path.since_assigned if not missed.isdisjoint(_avoided(scope, step))]


def find_witness(search: Search, turns: Callable[[Path], Turns | None]) -> Witness | None:
    """The shortest path that is not in doubt, else the shortest, of those that `turns` accepts."""
    first = None
    for path in sorted(search.paths, key=lambda path: len(path.steps)):
        found = turns(path)
        if found and all(_left_over(search, path, step) != () for step in path.steps):
            pivots, doubt = found
            witness = Witness(search, path, pivots, _doubt(search, path, pivots) or doubt)
            if witness.doubt is None:
                return witness
            first = first or witness
    return first


def follows_handled_failure(search: Search, pivots: list[Step]) -> bool:
    """Whether one `try` has taken a failure, and the use is in a later one that takes any."""
    scope = search.scope
    failures = [pivot.statement for pivot in pivots if pivot.turn is Turn.FAILS]
    clause = hiding_handler(search.program, scope, scope.values[search.use]) if failures else None
    return clause is not None and clause.kind == "except" and max(failures) < clause.parent


def is_guarded_after(search: Search, path: Path, pivot: Step) -> bool:
    """Whether the use is under a later test. A value is often missing only where that fails."""
    later = path.steps[path.steps.index(pivot) + 1 :]
    return any(step.is_free and search.holds_use(step.statement) for step in later)


def has_fallback(program: Program, scope: Scope, use: Id) -> bool:
    """Whether a broad handler only gives another value to what the use's statement assigns."""
    statements, clause = scope.body.statements, hiding_handler(program, scope, scope.values[use])
    if clause is None or clause.kind != "except":
        return False
    block = [statements[index] for index in scope.block(statements.index(clause))]
    assigned = [
        {bound.name for _, bound in scope.each(each.operands[1:], v.Bound)}
        for each in (statements[scope.statement_of(use)], *block)
    ]
    return all(assigned) and any(assigned[0] & names for names in assigned[1:])


def _doubt(search: Search, path: Path, pivots: list[Step]) -> Doubt | None:
    scope = search.scope
    if _rests_on_loop(search, path, pivots):
        return Doubt.LOOP_STATE
    spans = [range(pivot.statement, scope.body.statements[pivot.statement].end) for pivot in pivots]
    within = (step for step in path.steps if any(step.statement in span for span in spans))
    if any(_ends_chain(scope, step) and not _left_over(search, path, step) for step in within):
        return Doubt.OPEN_CHAIN
    for pivot in pivots:
        if pivot.turn is Turn.TESTS and asked_about(search.program, scope, pivot.value):
            return Doubt.OTHER_ENVIRONMENT
        about = {search.name, *_touched(scope, pivot)}
        tested = subjects(scope, pivot.value) if pivot.turn is Turn.TESTS else set()
        for step in path.steps[path.steps.index(pivot) + 1 :]:
            if step.is_free and not _left_over(search, path, step):
                is_settled = _is_settled(path, pivot, step)
                read = subjects(scope, step.value)
                if step.turn is Turn.ENTERS:
                    read = _fed_by(scope, read, step.statement)
                if overlap(read, about if is_settled else about | tested):
                    return Doubt.RELATED_TESTS
            elif step.turn is Turn.TESTS and scope.path(step.value) in _filled(search, pivot):
                return Doubt.RELATED_TESTS  # it was found empty, but has grown since
        if any(_is_last_turn(search, at) for at in _expressions(search, pivot)):
            return Doubt.MAY_NOT_RETURN
    return None


def _fed_by(scope: Scope, names: set[str], end: int) -> set[str]:
    """Some containers, with all that earlier loops went through to fill them, at any remove."""
    found = set(names)
    for statement in reversed(scope.body.statements[:end]):
        targets = statement.operands[1:] if statement.kind == "assign" else []
        for _, call in scope.each(statement.operands[:1] * (statement.kind == "expr"), v.Call):
            targets = [call.func]
        for _, loop in scope.each(scope.loops(statement), v.Element):
            if any(_container(scope, target) in found for target in targets):
                found |= subjects(scope, loop.iterable)
    return found


def _container(scope: Scope, at: Id) -> str:
    """The variable that a chain such as `groups[key].append` starts from."""
    value = scope.values[at]
    while isinstance(value, (v.Attr, v.Subscript, v.Call)):
        value = scope.values[value.func if isinstance(value, v.Call) else value.base]
    return value.name if type(value) is v.Local else ""


def _is_settled(path: Path, pivot: Step, step: Step) -> bool:
    """Whether the constant that a pivot's subject equals explains its outcome and a later one."""
    parts = set(subterms(pivot.term))
    facts = Facts({term: known for term, known in path.facts.equal.items() if term in parts})
    return facts.truth(pivot.term) is not None and facts.truth(step.term) is not None


def subjects(scope: Scope, value_id: Id, hops: int = _MAX_HOPS) -> set[str]:
    """The paths that an expression is computed from. A method stands for its whole receiver."""
    value = scope.values[value_id]
    if type(value) is v.Call:
        method = scope.get(value.func, v.Attr)
        parts = [*scope.arguments(value), *([method.base] if method else ())]
        key = scope.get(value.args[0], v.Const) if value.args else None
        if method and method.name == "get" and key and (table := scope.path(method.base)):
            return {f"{table}[{key.value!r}]"}
        own = set() if scope.arguments(value) else {scope.path(value.func)} - {""}
        return own.union(*(subjects(scope, part, hops) for part in parts))
    if type(value) is v.Compare and value.ops[0] in ("in", "not in"):
        key, table = scope.get(value.operands[0], v.Const), scope.path(value.operands[-1])
        if key and table:
            return {table, f"{table}[{key.value!r}]"}
    if not (path := scope.path(value_id)):
        parts = value.loops + operands(value) if type(value) is v.Comprehension else operands(value)
        return set().union(*(subjects(scope, part, hops) for part in parts))
    found = {path}
    if type(value) is v.Local and hops:
        for _, bound in scope.each(scope.reaching(value.value), v.Bound):
            found |= subjects(scope, bound.value, hops - 1)
    return found


def overlap(first: Iterable[str], second: set[str]) -> bool:
    """Whether a path of one set is a path of the other, or a part of it."""
    return any(
        f"{long}.".startswith((short + ".", short + "["))
        for path in first
        for other in second
        for short, long in ((path, other), (other, path))
    )


def _described(search: Search, path: Path, step: Step) -> Iterator[Evidence]:
    scope, statements = search.scope, search.scope.body.statements
    statement = statements[step.statement]
    if step.turn is Turn.TESTS:
        left = _left_over(search, path, step) if _ends_chain(scope, step) else None
        outcomes = ("not matched", "matched") if statement.kind == "case" else ("false", "true")
        example = f", as for {_shown(left[0])}" if left else ""
        text = f"`{scope.quote(step.value)}` is {outcomes[step.holds]}{example}"
        yield Evidence(text, scope.head(step.value))
    elif step.turn is Turn.PASSES:
        yield Evidence("this loop does not run", scope.head(statement))
    elif step.turn is Turn.FAILS:
        yield Evidence(f"`{scope.quote(statement)}` raises", scope.head(statement))
        if statements[step.handler].kind != "try":
            yield Evidence("that is caught here", scope.head(statements[step.handler]))
    else:
        yield Evidence(f"`{scope.quote(statement)}` runs", scope.head(statement))


def _shown(constant: object) -> str:
    return repr(constant) if is_scalar(constant) else f"`{getattr(constant, 'name', '')}`"


def _avoided(scope: Scope, step: Step) -> range:
    """The statements that a step goes around."""
    statements = scope.body.statements
    statement = statements[step.statement]
    if step.turn in (Turn.FAILS, Turn.LEAVES):
        return range(step.statement, statements[_opening(scope, step)].end)
    if step.turn is Turn.PASSES or (statement.kind == "case" and not step.holds):
        return range(step.statement, statement.end)
    if step.turn is not Turn.TESTS or statement.kind not in ("if", "case"):
        return range(0)
    if statement.kind == "case":
        return range(statement.parent, statements[statement.parent].end)
    other = scope.block(step.statement, "else" if step.holds else "body")
    return range(other[0], statements[other[-1]].end) if other else range(0)


def _opening(scope: Scope, step: Step) -> int:
    """The whole statement in which a step is made."""
    index = step.statement if step.handler == NONE else step.handler
    statement = scope.body.statements[index]
    return statement.parent if statement.block == "clauses" else index


def _touched(scope: Scope, pivot: Step) -> Iterator[str]:
    """What the statement of a step may change, and so record which way was taken."""
    statements, opening = scope.body.statements, _opening(scope, pivot)
    if statements[opening].end == opening + 1:
        return
    yield from (bound.name for _, bound in scope.each(scope.value_range(opening), v.Bound))
    for statement in statements[opening : statements[opening].end]:
        for _, call in scope.each(statement.operands[:1] * (statement.kind == "expr"), v.Call):
            method = scope.get(call.func, v.Attr)
            yield from filter(None, [scope.path(method.base)] if method else ())
        for _, target in scope.each(statement.operands[1:], v.Subscript):
            yield from filter(None, [scope.path(target.base)])


def _filled(search: Search, pivot: Step) -> Iterator[str]:
    """The receivers of the calls among the `_expressions`."""
    scope = search.scope
    for _, call in scope.each(list(_expressions(search, pivot)), v.Call):
        yield from filter(None, (scope.path(at.base) for _, at in scope.each([call.func], v.Attr)))


def _is_last_turn(search: Search, at: Id) -> bool:
    """Whether a call may not return. After a `yield` of nothing, a coroutine may be dropped."""
    value = search.scope.values[at]
    if type(value) is v.Yield:
        return value.value == NONE
    return type(value) is v.Call and may_not_return(search.program, search.scope, at)


def _expressions(search: Search, pivot: Step) -> Iterator[Id]:
    """The expressions that are statements of the block that a step leads into, without `await`."""
    scope = search.scope
    block = scope.block(pivot.handler) if pivot.turn is Turn.FAILS else []
    if pivot.turn is Turn.TESTS:
        block = scope.block(pivot.statement, "body" if pivot.holds else "else")
    elif scope.body.statements[pivot.handler].kind != "except":
        block = []
    for index in block:
        statement = scope.body.statements[index]
        if statement.kind == "expr" and statement.operands[0] < search.use:
            waiting = scope.get(statement.operands[0], v.Await)
            yield waiting.value if waiting else statement.operands[0]


def _ends_chain(scope: Scope, step: Step) -> bool:
    """Whether a step falls off the end of `if` and `elif`, or of `match`."""
    statements = scope.body.statements
    statement = statements[step.statement]
    if step.turn is not Turn.TESTS or step.holds or statement.parent == NONE:
        return False
    if statement.kind == "case":
        return statement.end == statements[statement.parent].end
    return (
        statement.kind == statements[statement.parent].kind == "if"
        and scope.block(statement.parent, "else") == [step.statement]
        and not scope.block(step.statement, "else")
    )


def _rests_on_loop(search: Search, path: Path, pivots: list[Step]) -> bool:
    """Whether a test within a loop that assigns the name may come out otherwise in its rounds."""
    scope = search.scope
    read = scope.get(search.use, v.Local)
    bindings = scope.reaching(read.value) if read else ()
    loops = {loop for binding in bindings for loop in scope.loops(scope.values[binding])}
    if {pivot.turn for pivot in pivots} - {Turn.ASSIGNS} == {Turn.FAILS}:
        loops -= set(scope.loops(scope.values[search.use]))  # it can fail in every round
    left = loops - set(scope.loops(scope.values[search.use]))
    for step in filter(search.is_guard, path.steps):
        if step.turn is Turn.TESTS and not left.isdisjoint(scope.loops(scope.values[step.value])):
            return True  # the last round may always take the way out
    for step in path.since_assigned[:1]:
        if step.turn is Turn.ASSIGNS:
            loops -= set(scope.loops(scope.values[step.value]))
    return any(
        step.turn is Turn.TESTS and not loops.isdisjoint(scope.loops(scope.values[step.value]))
        for step in path.since_assigned
    )


def _left_over(search: Search, path: Path, step: Step) -> Constants | None:
    """For a failed comparison with constants, those that its subject may still be, if known."""
    scope = search.scope
    test = scope.values[step.value] if step.turn is Turn.TESTS and not step.holds else None
    if type(test) is v.Matches and test.constants:
        subject = test.subject
    elif type(test) is v.Compare and test.ops in (["=="], ["is"], ["in"]):
        subject = test.operands[0]
    else:
        return None
    term, domain = search.term(path, subject), _domain(search.program, scope, subject)
    is_compared = any(path.facts.truth(equality(term, each)) is False for each in domain)
    left = tuple(each for each in domain if path.facts.truth(equality(term, each)) is not False)
    return left if is_compared else None


def _domain(program: Program, scope: Scope, value_id: Id) -> Constants:
    """All that a value can be, by its assignments or as a `Literal` or an enum; else empty."""
    known = constants(program, scope, value_id)
    if all(map(is_scalar, known)):
        return known
    read = scope.get(value_id, v.Local)
    found: list[object] = []
    for source in scope.reaching(read.value) if read else [value_id]:
        for atom in plain_type_of(program, scope, source):
            if type(atom) is not Instance:
                return ()
            members = enum_members(program, atom.cls) if atom.literal is None else (atom.literal,)
            if not members:
                return ()
            found += members
    return tuple(found)
