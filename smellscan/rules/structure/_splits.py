"""Where a long function could be split: runs of statements with few variables in and out."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from operator import or_
from typing import NamedTuple

from smellscan.core.advice import Part
from smellscan.core.location import Location
from smellscan.dataflow.liveness import ALL, NEXT, NOTHING, Liveness, Names, Summary
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE
from smellscan.program.store.scope import Scope

_SMALLEST_PART = 8
_LARGEST_PART = 70
_LARGEST_SHARE = 0.6  # moving more than this only moves the problem
_MOST_PARTS = 6
_MOST_VALUES = 6  # that a part takes, or gives; with more it is no easier to read by itself
_STATEMENTS_PER_VALUE, _MOST_IN_ALL = 4, 10  # but a large part that gives few may take more
_MOST_VALUES_BESIDE_AN_EXIT = 3  # that it gives, if it must also tell whether to return
_LONGEST_ROW = 3  # statements in one arm of a table
_BLOCKS = frozenset({"if", "for", "while", "try", "with", "match", "def"})

# A part's worth and its costs, in statements.
_FALLING_WORTH = 0.8  # the power of its size, so that two stages are worth more than their sum
_CALL_COST, _INPUT_COST, _OUTPUT_COST = 2.0, 0.4, 1.0
_EXTRA_INPUT_COST = 4.0  # for each over `_MOST_VALUES`: such a part is the last resort
_EXIT_COST = 2.0  # for ending the function only sometimes, and again for each output beside that
_PARAGRAPH_COST, _MID_STEP_COST = 1.0, 4.0  # for an end at a mere blank line, and at none
_UNMARKED_WEIGHT = 0.25  # of those, in a block whose author hardly marked any steps


class _Run(NamedTuple):
    """Statements of one block that could be moved."""

    gain: float
    first: int
    last: int
    inputs: Names
    outputs: Names
    goes_on: bool  # the statement after it may run
    is_plain: bool  # it takes few values, and need not tell whether it ended the function


def best_parts(function: Scope, weights: Sequence[int], *, only_plain: bool = False) -> list[Part]:
    """The parts that gain most together, in source order. `weights` gives each statement's size."""
    splitter, statements = _Splitter(function, weights), function.body.statements
    runs = (run for run in splitter.runs() if run.is_plain or not only_plain)
    ending: dict[int, list[_Run]] = {}
    for run in filter(splitter.keeps_closures_whole, runs):
        ending.setdefault(statements[run.last].end, []).append(run)
    # best[n] is the best choice among the first n statements. Each round allows one more part.
    best: list[tuple[float, tuple[_Run, ...]]] = [(0, ())] * (len(statements) + 1)
    for _ in range(_MOST_PARTS):
        fewer, best = best, best[:1]
        for end in range(1, len(fewer)):
            choices = (
                (fewer[run.first][0] + run.gain, (*fewer[run.first][1], run))
                for run in ending.get(end, ())
            )
            best.append(max([best[-1], *choices]))
    # Where no part pays for itself, the least bad is still a place to start.
    chosen = best[-1][1] or sorted(run for some in ending.values() for run in some)[-1:]
    return [splitter.part(run) for run in chosen]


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
        total = self._sums[-1]
        smallest = max(min(_SMALLEST_PART, total // 3), 1)
        largest = min(_LARGEST_PART, int(total * _LARGEST_SHARE))
        for (_, name), block in self._flow.blocks.items():
            if name != "clauses" and self._size(block[0], block[-1]) >= smallest:
                yield from self._runs_in(block, range(smallest, largest + 1))

    def _runs_in(self, block: list[int], sizes: range) -> Iterator[_Run]:
        statements, flow = self._statements, self._flow
        pairs = list(pairwise(statements[number] for number in block))
        gaps = [1, *(later.line - earlier.end_line for earlier, later in pairs), 1]
        weight = 1 if sum(gap > 1 for gap in gaps) > 1 else _UNMARKED_WEIGHT
        cuts = [0, *(self._cut_cost(*pair) * weight for pair in pairs), 0]
        stuck = {number for number in block if not self._can_move(number)}
        ends_a_round = self._ends_a_round(block[-1])
        for start, first in enumerate(block):
            summary = NOTHING
            for stop in range(start + 1, len(block) + 1) if self._can_start(first) else ():
                last = block[stop - 1]
                size = self._size(first, last)
                if size >= sizes.stop or last in stuck:
                    break
                summary = summary.then(flow.summaries[last])
                if size not in sizes or not gaps[stop]:
                    continue
                if "continue" in summary.ends and not (ends_a_round and stop == len(block)):
                    continue
                if run := self._run(first, last, _without_continue(summary)):
                    worth = _SMALLEST_PART * (size / sizes.start) ** _FALLING_WORTH
                    yield run._replace(gain=worth + run.gain - cuts[start] - cuts[stop])

    def _ends_a_round(self, number: int) -> bool:
        """Whether nothing runs between a statement's end and the next round of a loop."""
        statement = self._statements[number]
        parent, blocks = statement.parent, self._flow.blocks
        if parent == NONE:
            return False
        if statement.block != "clauses" and blocks[parent, statement.block][-1] != number:
            return False
        kind = self._statements[parent].kind
        if kind in ("for", "while") and statement.block == "body":
            return True
        goes_to_else = kind == "try" and statement.block == "body" and (parent, "else") in blocks
        return not goes_to_else and statement.block != "finally" and self._ends_a_round(parent)

    def _cut_cost(self, earlier: Statement, later: Statement) -> float:
        """Authors mark a step by a blank line, and a stage by a comment above it."""
        between = self._function.module.lines[earlier.end_line : later.line - 1]
        if any(line.lstrip().startswith("#") for line in between):
            return 0
        is_block = earlier.kind in _BLOCKS and earlier.end_line - earlier.line > _LONGEST_ROW
        return _PARAGRAPH_COST if between or is_block else _MID_STEP_COST

    def _can_move(self, number: int) -> bool:
        return (
            number in self._flow.points
            and self._flow.summaries[number].ends.keys() <= {NEXT, "return", "continue"}
            and self._pinned.isdisjoint(range(number, self._statements[number].end))
        )

    def _can_start(self, number: int) -> bool:
        """Whether a statement begins its line, and is no `elif`."""
        statement = self._statements[number]
        if is_elif(self._statements, statement):
            return False
        return not self._function.module.lines[statement.line - 1][: statement.col].strip()

    def _run(self, first: int, last: int, summary: Summary) -> _Run | None:
        """With only its costs for a gain. None if it passes too much, or what may be unset."""
        before, after = self._flow.points[first], self._flow.points[last]
        outputs = summary.assigned & after.live if NEXT in summary.ends else 0
        # What only some paths assign must come in, for the others to hand it back.
        inputs = summary.exposed | outputs & ~summary.ends.get(NEXT, 0)
        is_lost = summary.assigned & before.live_on_failure  # an exception hands nothing back
        is_unbound = inputs & ~before.bound or summary.deleted & inputs
        if is_lost or is_unbound or outputs & self._imported or not summary.ends:
            return None
        taken, given = (inputs & ~self._free).bit_count(), outputs.bit_count()
        size, goes_on = self._size(first, last), NEXT in summary.ends
        may_end = goes_on and "return" in summary.ends
        if taken > max(_MOST_VALUES, min(size // _STATEMENTS_PER_VALUE, _MOST_IN_ALL) - given):
            return None
        if given > (_MOST_VALUES_BESIDE_AN_EXIT if may_end else _MOST_VALUES):
            return None
        cost = _CALL_COST + _INPUT_COST * taken + _OUTPUT_COST * given
        cost += _EXTRA_INPUT_COST * max(taken - _MOST_VALUES, 0)
        cost += _EXIT_COST * may_end * (1 + given)
        return _Run(
            -cost, first, last, inputs, outputs, goes_on, taken <= _MOST_VALUES and not may_end
        )

    def _size(self, first: int, last: int) -> int:
        return self._sums[self._statements[last].end] - self._sums[first]

    def keeps_closures_whole(self, run: _Run) -> bool:
        """Whether no closure would be parted from an assignment that it can see today."""
        flow, count = self._flow, len(self._statements)
        if not flow.shared and not any(flow.captured):
            return True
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
        jumps = _jumps_out(self._statements, run.first, last.end)
        path = function.module.path
        return Part(
            location=Location(path, line, first.col + 1, last.end_line, last.end_col + 1),
            statements=self._size(run.first, run.last),
            inputs=names(run.inputs & ~self._imported),
            imports=names(run.inputs & self._imported),
            outputs=names(run.outputs),
            returns="always" if not run.goes_on else "sometimes" if exits else "never",
            exits=exits,
            continues=tuple(dict.fromkeys(jump.line for jump in jumps)),
            awaits=any(type(it) is v.Await or getattr(it, "is_async", False) for it in values),
            yields=any(type(value) is v.Yield for value in values),
        )


def _without_continue(summary: Summary) -> Summary:
    """For statements that end a round of a loop, to `continue` is to reach their end."""
    if "continue" not in summary.ends:
        return summary
    ends = summary.ends.copy()
    ends[NEXT] = ends.pop("continue") & ends.get(NEXT, ALL)
    return summary._replace(ends=ends)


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
    return any(_jumps_out(statements, first, end))


def _jumps_out(statements: Sequence[Statement], first: int, end: int) -> Iterator[Statement]:
    for number in range(first, end):
        is_jump = statements[number].kind in ("break", "continue")
        if is_jump and _loop_of(statements, number) < first:
            yield statements[number]


def _loop_of(statements: Sequence[Statement], jump: int) -> int:
    """The loop that a jump leaves. One in a loop's `else` leaves the loop around that."""
    while (parent := statements[jump].parent) != NONE:
        if statements[parent].kind in ("for", "while") and statements[jump].block == "body":
            break
        jump = parent
    return parent


def _loop_around(statements: Sequence[Statement], first: int, last: int) -> int:
    while first != NONE and not (
        statements[first].kind in ("for", "while") and statements[first].end > last
    ):
        first = statements[first].parent
    return first
