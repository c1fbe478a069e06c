"""Where a long function could be split: runs of statements with few variables in and out."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from smellscan.dataflow.liveness import local_flows
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

_SMALLEST_PART = 8
_LARGEST_PART = 60
_LARGEST_SHARE = 0.6  # moving more than this only moves the problem
_MOST_PARTS = 4
_PARAGRAPH_BONUS = 1.25  # for each end at which the author left a blank line or a comment
_EARLY_RETURN_COST = 6

# For each variable, the first and last statement that a run must hold for it to stay inside.
_Ranges = dict[str, tuple[int, int]]


class _Crossing(NamedTuple):
    """What passes in and out of some statements. A name is listed for each that has it."""

    reads: list[tuple[str, int]]  # with the first statement that a run must hold to keep it inside
    writes: list[tuple[str, int, int]]  # with the first and the last
    returns: bool


class Part(NamedTuple):
    """Statements that could become a function."""

    first: int
    last: int  # in the same block as `first`
    size: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    returns: bool  # it holds a `return` of the long function


def best_parts(function: Scope, weights: Sequence[int]) -> list[Part]:
    """Parts that do not overlap, in source order. `weights` gives each statement's size."""
    statements = function.body.statements
    ranges, sums = _live_ranges(function), [0, *accumulate(weights)]
    blocks: dict[tuple[int, str], list[int]] = {}
    for number, statement in enumerate(statements):
        if statement.block != "clauses":
            blocks.setdefault((statement.parent, statement.block), []).append(number)
    chosen: list[Part] = []
    for _, first, last in sorted(
        run for block in blocks.values() for run in _runs(statements, block, ranges, sums)
    ):
        end = statements[last].end
        if all(end <= other.first or first >= statements[other.last].end for other in chosen):
            reads, writes, returns = _crossing(statements, ranges, first, end)
            inputs, outputs = tuple(dict(reads)), tuple(dict.fromkeys(name for name, *_ in writes))
            chosen.append(Part(first, last, sums[end] - sums[first], inputs, outputs, returns))
            if len(chosen) == _MOST_PARTS:
                break
    return sorted(chosen, key=lambda part: part.first)


def leaves_loop(statements: Sequence[Statement], first: int, end: int) -> bool:
    """Whether some statements hold a `break` or `continue` of a loop that is around them."""
    return any(
        statements[number].kind in ("break", "continue")
        and _loop_around(statements, number, number) < first
        for number in range(first, end)
    )


def _live_ranges(function: Scope) -> list[tuple[_Ranges, _Ranges]]:
    """For each statement, the variables that it reads and those that it assigns."""
    statements = function.body.statements
    ranges: list[tuple[_Ranges, _Ranges]] = [({}, {}) for _ in statements]
    values, imports = function.values, set(function.body.imports)
    for name, assignment, read in (*local_flows(function), *_closure_flows(function)):
        bound = values[assignment]
        is_import = type(bound) is v.Bound and bound.value in imports
        if is_import or (assignment == 0 and function.receiver):
            continue
        source, reader = function.statement_of(assignment), function.statement_of(read)
        # What is carried to a loop's next pass goes by way of the loop's head.
        first = _loop_around(statements, reader, source) if assignment > read else source
        for known in (ranges[reader][0], ranges[source][1] if type(bound) is v.Bound else {}):
            earliest, latest = known.get(name, (first, source))
            known[name] = min(earliest, first), max(latest, source, reader)
    return ranges


def _loop_around(statements: Sequence[Statement], first: int, last: int) -> int:
    while first != NONE and not (
        statements[first].kind in ("for", "while") and statements[first].end > last
    ):
        first = statements[first].parent
    return first


def _closure_flows(function: Scope) -> Iterator[tuple[str, Id, Id]]:
    """What nested functions take from this one, as if they read it where they are defined."""
    for child in function.children:
        values = (value for inner in child.walk() for value in inner.values)
        for name in dict.fromkeys(value.name for value in values if type(value) is v.Outer):
            earlier = [at for at in function.body.bindings.get(name, ()) if at < child.header.value]
            yield from ((name, binding, child.header.value) for binding in earlier[-1:])


def _crossing(
    statements: list[Statement], ranges: list[tuple[_Ranges, _Ranges]], first: int, end: int
) -> _Crossing:
    reads, writes, returns = [], [], False
    for number in range(first, end):
        for name, (earliest, _) in ranges[number][0].items():
            if earliest < first:
                reads.append((name, earliest))
        for name, (earliest, latest) in ranges[number][1].items():
            if earliest < first or latest >= end:
                writes.append((name, earliest, latest))
        returns = returns or statements[number].kind == "return"
    return _Crossing(reads, writes, returns)


def _runs(
    statements: list[Statement],
    block: list[int],
    ranges: list[tuple[_Ranges, _Ranges]],
    sums: list[int],
) -> Iterator[tuple[float, int, int]]:
    """Each run of a block that could be moved: its cost for each statement, its first and last."""
    smallest = max(min(_SMALLEST_PART, sums[-1] // 3), min(sums[-1] // 12, _LARGEST_PART // 3))
    largest = min(_LARGEST_PART, int(sums[-1] * _LARGEST_SHARE))
    if sums[statements[block[-1]].end] - sums[block[0]] < smallest:
        return
    gaps = (statements[two].line > statements[one].end_line + 1 for one, two in pairwise(block))
    bonuses = [_PARAGRAPH_BONUS if gap else 1.0 for gap in (True, *gaps, True)]
    stuck = {number for number in block if leaves_loop(statements, number, statements[number].end)}
    crossings = [_crossing(statements, ranges, number, statements[number].end) for number in block]
    for start, first in enumerate(block):
        inputs: set[str] = set()
        needed_until: dict[str, int] = {}  # for what the run assigns, the last statement to read it
        returns = False
        for stop, last in enumerate(block[start : start + largest], start + 1):
            end = statements[last].end
            size = sums[end] - sums[first]
            if size > largest or last in stuck:
                break
            reads, writes, has_return = crossings[stop - 1]
            returns = returns or has_return
            for name, earliest in reads:
                if earliest < first:
                    inputs.add(name)
            for name, earliest, latest in writes:
                until = len(statements) if earliest < first else latest
                if until > needed_until.get(name, NONE):
                    needed_until[name] = until
            if size >= smallest:
                cost = 2 + len(inputs)
                for until in needed_until.values():
                    if until >= end:
                        cost += 2
                cost += _EARLY_RETURN_COST * (returns and statements[last].kind != "return")
                yield cost / (size * bonuses[start] * bonuses[stop]), first, last
