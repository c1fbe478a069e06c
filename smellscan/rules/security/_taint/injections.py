"""The flows to report: one for each defect."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from smellscan.dataflow.slices import sources
from smellscan.dataflow.trace.model import Event, Step
from smellscan.dataflow.writes.parts import Place
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint.model import Origin, Splice
from smellscan.rules.security._taint.search import Flow, flows_to
from smellscan.rules.security._taint.sinks import sinks_by_key, sinks_in
from smellscan.rules.security._taint.tables import Language

_WORST_FIRST = ("request", "tool", "file", "command-line", "environment", "parameter")


class Injection(NamedTuple):
    """One defect."""

    flows: list[Flow]  # of its first expression: one for each piece, the worst first
    repeats: list[Flow]  # one for each later expression of that function with the same parameters


def injections(program: Program, language: type[Language], module: Module) -> list[Injection]:
    """The defects that this module answers for.

    A function that trusts a parameter has one defect, however often it splices it. Outside text
    is reported at each expression, so that a new one is never hidden behind an old one.
    """
    found: list[Injection] = []
    firsts: dict[tuple[Scope, frozenset[Origin]], Injection] = {}
    places = _by_place(program, language, module)
    for place in sorted(places, key=lambda place: place[1]):
        if _answerable(program, language, place, module) is not module:
            continue
        flows = places[place]
        new = first = Injection(flows, [])
        if flows[0].origin.kind == "parameter":
            first = firsts.setdefault((place[0], frozenset(one.origin for one in flows)), new)
        if first is new:
            found.append(new)
        else:
            first.repeats.append(flows[0])
    return found


@query(on_cycle={})
def _by_place(
    program: Program, language: type[Language], module: Module
) -> dict[Place, list[Flow]]:
    if module.is_test:
        return {}
    sinks = sinks_in(program, language, module)
    flows = [flow for sink in sinks for flow in flows_to(program, language, sink)]
    flows = _without_later_splices(flows)
    found: dict[Place, dict[Id, Flow]] = {}
    for flow in sorted(flows, key=_mildness):
        splice = flow.splice
        place = (splice.scope, splice.builder) if splice else (flow.sink.scope, flow.sink.id)
        found.setdefault(place, {}).setdefault(splice.piece if splice else flow.sink.id, flow)
    return {place: list(pieces.values()) for place, pieces in found.items()}


def _mildness(flow: Flow) -> tuple[int, int]:
    return -flow.level.rank, _WORST_FIRST.index(flow.origin.kind)


def _without_later_splices(flows: list[Flow]) -> list[Flow]:
    by_place: dict[Place, list[Flow]] = {}
    for flow in flows:
        if flow.splice:
            by_place.setdefault((flow.splice.scope, flow.splice.builder), []).append(flow)

    def earlier(splice: Splice) -> Iterator[Flow]:
        for one in sources(splice.scope, splice.piece):
            yield from by_place.get((splice.scope, one), ()) if one < splice.builder else ()

    return [
        flow
        for flow in flows
        if not (flow.splice and any(_is_spliced_again(flow, one) for one in earlier(flow.splice)))
    ]


def _is_spliced_again(flow: Flow, first: Flow) -> bool:
    """Whether a flow passes through the splice of another that is as bad, and is mended there."""
    if flow.sink is not first.sink:
        return False
    if _mildness(first) > _mildness(flow):
        return False
    own, its = (_way_to_splice(one) for one in (flow, first))
    return bool(its) and its[-1] in own


def _way_to_splice(flow: Flow) -> list[Step]:
    return list(takewhile(lambda step: step.event is not Event.SPLICED, flow.steps))


def _answerable(program: Program, language: type[Language], place: Place, asker: Module) -> Module:
    """Text may be run in several modules. Its own answers for it, or else the first of them."""
    home = place[0].module
    if home is asker or place in _by_place(program, language, home):
        return home
    project = program.project
    paths = {path for key in sinks_by_key(program, language) for path in project.paths_with(key)}
    for path in sorted(paths):
        module = project.module(path) if path < asker.path and project.is_reported(path) else None
        if module and place in _by_place(program, language, module):
            return module
    return asker
