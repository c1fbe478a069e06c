"""Where a long function could be split: runs of statements with few variables in and out."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.liveness import local_flows
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

_SMALLEST_PART = 8
_LARGEST_PART = 60
_LARGEST_SHARE = 0.6  # moving more than this only moves the problem
_MOST_PARTS = 4
_PARAGRAPH_BONUS = 1.25  # for each end at which the author left a blank line or a comment
_EARLY_RETURN_COST = 6


class Part(NamedTuple):
    """Statements that could become a function."""

    first: int  # the index of its first statement
    size: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    returns: bool  # it holds a `return` of the long function
    extent: Location


class _Flow(Struct, gc=False):
    """A variable's way between statements. A run that holds `earliest` to `latest` contains it."""

    name: str
    earliest: int
    latest: int


class _Piece(Struct):
    """What crosses the edge of some statements."""

    inputs: list[_Flow]
    outputs: list[_Flow]
    returns: bool = False
    is_stuck: bool = False  # it leaves a loop that is around it


def best_parts(function: Scope, weights: Sequence[int]) -> list[Part]:
    """Parts that do not overlap, in source order. `weights` gives each statement's size."""
    statements = function.body.statements
    flows, sums = _flows(function), [0, *accumulate(weights)]
    blocks: dict[tuple[int, str], list[int]] = {}
    for number, statement in enumerate(statements):
        if statement.block != "clauses":
            blocks.setdefault((statement.parent, statement.block), []).append(number)
    runs = [run for block in blocks.values() for run in _runs(function, block, flows, sums)]
    chosen: list[tuple[int, int]] = []
    for _, first, last in sorted(runs):
        end = statements[last].end
        if all(end <= start or first >= statements[stop].end for start, stop in chosen):
            chosen.append((first, last))
            if len(chosen) == _MOST_PARTS:
                break
    return [_part(function, first, last, flows, sums) for first, last in sorted(chosen)]


def _flows(function: Scope) -> list[_Piece]:
    """For each statement without those nested in it, what it reads and what it assigns."""
    pieces = [_Piece([], []) for _ in function.body.statements]
    for name, assignment, read in (*local_flows(function), *_closure_flows(function)):
        bound = function.get(assignment, v.Bound)
        is_import = bound and function.get(bound.value, v.Imported)
        if is_import or (assignment == 0 and name in ("self", "cls")):
            continue
        source, reader = function.statement_of(assignment), function.statement_of(read)
        # What is carried to a loop's next pass goes by way of the loop's head.
        earliest = _loop_around(function, reader, source) if assignment > read else source
        if earliest != reader or source != reader:
            flow = _Flow(name, earliest, max(source, reader))
            pieces[reader].inputs.append(flow)
            if bound:
                pieces[source].outputs.append(flow)
    return [_Piece(_merged(piece.inputs), _merged(piece.outputs)) for piece in pieces]


def _merged(flows: list[_Flow]) -> list[_Flow]:
    """One flow for each name, which crosses an edge if any of its own did."""
    if len(flows) < 2:
        return flows
    merged: dict[str, _Flow] = {}
    for flow in flows:
        known = merged.setdefault(flow.name, flow)
        if known is not flow:
            earliest, latest = min(known.earliest, flow.earliest), max(known.latest, flow.latest)
            merged[flow.name] = _Flow(flow.name, earliest, latest)
    return list(merged.values())


def _loop_around(function: Scope, first: int, last: int) -> int:
    statements = function.body.statements
    while first != NONE and not (
        statements[first].kind in ("for", "while") and statements[first].end > last
    ):
        first = statements[first].parent
    return first


def _closure_flows(function: Scope) -> Iterator[tuple[str, Id, Id]]:
    """What nested functions take from this one, as if they read it where they are defined."""
    bindings = function.body.bindings
    for child in function.children:
        values = (value for inner in child.walk() for value in inner.values)
        for name in dict.fromkeys(value.name for value in values if type(value) is v.Outer):
            earlier = [one for one in bindings.get(name, ()) if one < child.header.value]
            yield from ((name, one, child.header.value) for one in earlier[-1:])


def _runs(
    function: Scope, block: list[int], flows: list[_Piece], sums: list[int]
) -> Iterator[tuple[float, int, int]]:
    """Each run of a block that could be moved: its cost for what it gains, its first and last."""
    statements = function.body.statements
    smallest = max(min(_SMALLEST_PART, sums[-1] // 3), min(sums[-1] // 12, _LARGEST_PART // 3))
    largest = min(_LARGEST_PART, int(sums[-1] * _LARGEST_SHARE))
    if sums[statements[block[-1]].end] - sums[block[0]] < smallest:
        return
    pieces = [_piece(function, number, statements[number].end, flows) for number in block]
    gaps = (statements[two].line > statements[one].end_line + 1 for one, two in pairwise(block))
    bonuses = [_PARAGRAPH_BONUS if gap else 1.0 for gap in (True, *gaps, True)]
    for start, first in enumerate(block):
        inputs: set[str] = set()
        outputs: list[_Flow] = []
        returns = False
        for stop in range(start, len(block)):
            piece, last = pieces[stop], statements[block[stop]]
            size = sums[last.end] - sums[first]
            if size > largest or piece.is_stuck:
                break
            for flow in piece.inputs:
                if flow.earliest < first:
                    inputs.add(flow.name)
            outputs += piece.outputs
            returns = returns or piece.returns
            if size >= smallest:
                outputs = _leaving(outputs, first, last.end)
                cost = 2 + len(inputs) + 2 * len({flow.name for flow in outputs})
                cost += _EARLY_RETURN_COST * (returns and last.kind != "return")
                yield cost / (size * bonuses[start] * bonuses[stop + 1]), first, block[stop]


def _leaving(flows: list[_Flow], first: int, end: int) -> list[_Flow]:
    return [flow for flow in flows if flow.earliest < first or flow.latest >= end]


def _piece(function: Scope, first: int, end: int, flows: list[_Piece]) -> _Piece:
    returns = is_stuck = False
    loops_end = first
    for number, statement in enumerate(function.body.statements[first:end], first):
        if statement.kind in ("for", "while"):
            loops_end = max(loops_end, statement.end)
        returns = returns or statement.kind == "return"
        is_stuck = is_stuck or (statement.kind in ("break", "continue") and number >= loops_end)
    inputs = [flow for one in flows[first:end] for flow in one.inputs if flow.earliest < first]
    outputs = _leaving([flow for one in flows[first:end] for flow in one.outputs], first, end)
    return _Piece(_merged(inputs), _merged(outputs), returns, is_stuck)


def _part(function: Scope, first: int, last: int, flows: list[_Piece], sums: list[int]) -> Part:
    start, stop = function.body.statements[first], function.body.statements[last]
    piece = _piece(function, first, stop.end, flows)
    inputs, outputs = (
        tuple(dict.fromkeys(flow.name for flow in some)) for some in (piece.inputs, piece.outputs)
    )
    path = function.module.path
    extent = Location(path, start.line, start.col + 1, stop.end_line, stop.end_col + 1)
    return Part(first, sums[stop.end] - sums[first], inputs, outputs, piece.returns, extent)
