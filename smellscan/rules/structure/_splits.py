"""Where a long function could be split: runs of statements with few variables in and out."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from operator import or_
from typing import NamedTuple

from smellscan.core.advice import Part
from smellscan.core.location import Location
from smellscan.dataflow.liveness import NEXT, NOTHING, Liveness, Names, Summary
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE
from smellscan.program.store.scope import Scope

_SMALLEST_PART = 8
_LARGEST_PART = 60
_LARGEST_SHARE = 0.6  # moving more than this only moves the problem
_MOST_PARTS = 4
_MOST_VALUES = 6  # that a part takes, or gives; with more it is no easier to read by itself
_PARAGRAPH_BONUS = 1.25  # for each end at which the author left a blank line or a comment
_EARLY_RETURN_COST = 6
_LONGEST_ROW = 3  # statements in one arm of a table


class _Run(NamedTuple):
    """Statements of one block that could be moved."""

    cost: float  # for each statement
    first: int
    last: int
    inputs: Names
    outputs: Names
    goes_on: bool  # the statement after it may run


def best_parts(function: Scope, weights: Sequence[int]) -> list[Part]:
    """Parts that do not overlap, in source order. `weights` gives each statement's size."""
    splitter, statements = _Splitter(function, weights), function.body.statements
    chosen: list[_Run] = []
    for run in sorted(splitter.runs()):
        end = statements[run.last].end
        is_free = all(end <= it.first or run.first >= statements[it.last].end for it in chosen)
        if is_free and splitter.keeps_closures_whole(run):
            chosen.append(run)
            if len(chosen) == _MOST_PARTS:
                break
    return [splitter.part(run) for run in sorted(chosen, key=lambda run: run.first)]


class _Splitter:
    """Finds the runs of one function that do the same when they are called as a function."""

    def __init__(self, function: Scope, weights: Sequence[int]) -> None:
        self._function, self._statements = function, function.body.statements
        self._flow, self._sums = Liveness(function), [0, *accumulate(weights)]
        body = function.body
        self._imported = self._flow.mask(name for name in body.bindings if self._is_import(name))
        receiver = function.header.parameters[:1] if function.receiver else []
        self._free = self._imported | self._flow.mask(parameter.name for parameter in receiver)
        # A declaration holds for one function, and `yield from` is not for asynchronous ones.
        pinned = [at for writes in body.outer_writes.values() for at in writes]
        pinned += body.yields if function.header.is_async else []
        self._pinned = set(map(function.statement_of, pinned))
        self._pinned |= {at for at, it in enumerate(self._statements) if it.kind == "global"}

    def _is_import(self, name: str) -> bool:
        """Whether all that binds a name is one import, perhaps repeated."""
        function, sources = self._function, set()
        for at in function.body.bindings[name]:
            bound = function.get(at, v.Bound)
            if not (imported := bound and function.get(bound.value, v.Imported)):
                return False
            sources.add((imported.level, imported.module, imported.name))
        return len(sources) == 1

    def runs(self) -> Iterator[_Run]:
        """Those of every block, whatever they do to closures."""
        total, sums = self._sums[-1], self._sums
        smallest = max(min(_SMALLEST_PART, total // 3), min(total // 12, _LARGEST_PART // 3))
        largest = min(_LARGEST_PART, int(total * _LARGEST_SHARE))
        for (_, name), block in self._flow.blocks.items():
            size = sums[self._statements[block[-1]].end] - sums[block[0]]
            if name != "clauses" and size >= smallest:
                yield from self._runs_in(block, range(smallest, largest + 1))

    def _runs_in(self, block: list[int], sizes: range) -> Iterator[_Run]:
        statements, flow = self._statements, self._flow
        pairs = pairwise(statements[number] for number in block)
        gaps = [2, *(later.line - earlier.end_line for earlier, later in pairs), 2]
        bonuses = [_PARAGRAPH_BONUS if gap > 1 else 1.0 for gap in gaps]
        stuck = {number for number in block if not self._can_move(number)}
        for start, first in enumerate(block):
            summary = NOTHING
            for stop in range(start + 1, len(block) + 1) if self._can_start(first) else ():
                last = block[stop - 1]
                size = self._sums[statements[last].end] - self._sums[first]
                if size >= sizes.stop or last in stuck:
                    break
                summary = summary.then(flow.summaries[last])
                if size in sizes and gaps[stop] and (names := self._passed(first, last, summary)):
                    inputs, outputs = names
                    goes_on = NEXT in summary.ends
                    cost = 2 + (inputs & ~self._free).bit_count() + 2 * outputs.bit_count()
                    cost += _EARLY_RETURN_COST * (goes_on and "return" in summary.ends)
                    worth = size * bonuses[start] * bonuses[stop]
                    yield _Run(cost / worth, first, last, inputs, outputs, goes_on)

    def _can_move(self, number: int) -> bool:
        return (
            number in self._flow.points
            and self._flow.summaries[number].ends.keys() <= {NEXT, "return"}
            and self._pinned.isdisjoint(range(number, self._statements[number].end))
        )

    def _can_start(self, number: int) -> bool:
        """Whether a statement begins its line, and is no `elif`."""
        statement = self._statements[number]
        if is_elif(self._statements, statement):
            return False
        return not self._function.module.lines[statement.line - 1][: statement.col].strip()

    def _passed(self, first: int, last: int, summary: Summary) -> tuple[Names, Names] | None:
        """The inputs and outputs of a run; None if they are too many, or one may be unset."""
        before, after = self._flow.points[first], self._flow.points[last]
        outputs = summary.assigned & after.live if NEXT in summary.ends else 0
        # What only some paths assign must come in, for the others to hand it back.
        inputs = summary.exposed | outputs & ~summary.ends.get(NEXT, 0)
        is_lost = summary.assigned & before.live_on_failure  # an exception hands nothing back
        is_unbound = inputs & ~before.bound or summary.deleted & inputs
        if is_lost or is_unbound or outputs & self._imported or not summary.ends:
            return None
        widest = max((inputs & ~self._free).bit_count(), outputs.bit_count())
        return (inputs, outputs) if widest <= _MOST_VALUES else None

    def keeps_closures_whole(self, run: _Run) -> bool:
        """Whether no closure would be parted from an assignment that it can see today."""
        flow, count = self._flow, len(self._statements)
        start, stop = run.first, self._statements[run.last].end
        earliest, latest, loop = stop, start, self._statements[start].parent
        while (loop := _loop_around(self._statements, loop, start)) != NONE:
            earliest, latest = loop, self._statements[loop].end
            loop = self._statements[loop].parent
        assigned = [head.assigned for head in flow.heads]
        used = [head.assigned | head.exposed for head in flow.heads]
        return not (
            _union(assigned[start:stop]) & _union(flow.captured[:start], flow.captured[stop:latest])
            or _union(flow.captured[start:stop]) & _union(assigned[earliest:count])
            or _union(used[start:stop]) & flow.shared & _union(used[:latest], used[stop:])
        )

    def part(self, run: _Run) -> Part:
        """What to tell of a run."""
        function, names = self._function, self._flow.names
        first, last = self._statements[run.first], self._statements[run.last]
        span = range(first.first_value, function.value_range(run.last).stop)
        values = function.values[span.start : span.stop]
        line = first.line
        if first.kind in ("def", "class") and (made := function.get(first.operands[0], v.Defined)):
            decorators = function.children[made.index].header.decorators
            line = min([line, *(function.values[at].line for at in decorators)])
        inside = self._statements[run.first : last.end]
        exits = tuple(dict.fromkeys(it.line for it in inside if it.kind == "return"))
        path = function.module.path
        return Part(
            location=Location(path, line, first.col + 1, last.end_line, last.end_col + 1),
            statements=self._sums[last.end] - self._sums[run.first],
            inputs=names(run.inputs & ~self._imported),
            imports=names(run.inputs & self._imported),
            outputs=names(run.outputs),
            returns="always" if not run.goes_on else "sometimes" if exits else "never",
            exits=exits,
            awaits=any(type(it) is v.Await or getattr(it, "is_async", False) for it in values),
            yields=any(type(value) is v.Yield for value in values),
        )


def _union(*lists: list[Names]) -> Names:
    return reduce(or_, (names for some in lists for names in some), 0)


def is_elif(statements: Sequence[Statement], statement: Statement) -> bool:
    """Whether a statement is an `if` that goes on with the chain of its parent."""
    return statement.block == "else" and statement.col == statements[statement.parent].col


def table_row(scope: Scope, number: int) -> range:
    """A `case` or `elif` with its body, if that is a few plain statements. Otherwise empty."""
    statements = scope.body.statements
    if statements[number].kind != "case" and not is_elif(statements, statements[number]):
        return range(0)
    body = scope.block(number)
    is_row = len(body) <= _LONGEST_ROW and all(statements[at].end == at + 1 for at in body)
    return range(number, number + 1 + len(body)) if is_row else range(0)


def leaves_loop(statements: Sequence[Statement], first: int, end: int) -> bool:
    """Whether some statements hold a `break` or `continue` of a loop that is around them."""
    return any(
        statements[number].kind in ("break", "continue")
        and _loop_around(statements, number, number) < first
        for number in range(first, end)
    )


def _loop_around(statements: Sequence[Statement], first: int, last: int) -> int:
    while first != NONE and not (
        statements[first].kind in ("for", "while") and statements[first].end > last
    ):
        first = statements[first].parent
    return first
