"""The flows to report: one for each defect."""

from typing import NamedTuple

from smellscan.core.finding import Level
from smellscan.dataflow.sinks import Language, sinks_by_key
from smellscan.dataflow.slices import sources
from smellscan.dataflow.writes.parts import Place
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.masks import OUT_OF_STEPS
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint.callers import is_exported
from smellscan.rules.security._taint.control import Spared, before_splice, calls_before_splice
from smellscan.rules.security._taint.model import Origin, Splice
from smellscan.rules.security._taint.search import Flow, flows_to
from smellscan.rules.security._taint.sinks import sinks_in

_WORST_FIRST = ("request", "tool", "file", "command", "command-line", "environment", "parameter")


class Injection(NamedTuple):
    """One defect."""

    flows: list[Flow]  # of its first expression: one for each piece, the worst first
    repeats: list[Flow]  # one for each later expression of that function with no other origin


def injections(program: Program, language: type[Language], module: Module) -> list[Injection]:
    """The defects that this module answers for.

    A function that trusts a parameter, a file or its user has one defect, however often it splices.
    Others' text is reported at each expression, so that an old one never hides a new one.
    """
    found: list[Injection] = []
    firsts: dict[tuple[Scope, tuple[int, bool]], list[Injection]] = {}
    places = _by_place(program, language, module)
    for place in sorted(places, key=lambda place: place[1]):
        if _answerable(program, language, place, module) is not module:
            continue
        flows = places[place]
        is_trusted = flows[0].origin.kind in ("parameter", "file") or flows[0].level is Level.NOTE
        earlier = firsts.setdefault((place[0], _weight(flows[0])), []) if is_trusted else []
        first = next((one for one in earlier if _origins(flows) <= _origins(one.flows)), None)
        if first:
            first.repeats.append(flows[0])
        else:
            found.append(Injection(flows, []))
            earlier.append(found[-1])
    return found


def _origins(flows: list[Flow]) -> set[Origin]:
    return {flow.origin for flow in flows}


def spared_flows(program: Program, language: type[Language], module: Module) -> list[Flow]:
    """One flow for each expression that would be reported, but for an exemption."""
    reported = _by_place(program, language, module)
    flows = sorted(
        _flows(program, language, module), key=lambda flow: flow.origin.kind == "unknown"
    )
    firsts = {_place(flow): flow for flow in reversed(flows)}
    return [flow for place, flow in firsts.items() if flow.spared and place not in reported]


@query(on_cycle=[])
def _flows(program: Program, language: type[Language], module: Module) -> list[Flow]:
    sinks = () if module.is_test else sinks_in(program, language, module)
    flows = [flow for sink in sinks for flow in flows_to(program, language, sink)]
    explained = {flow.splice for flow in flows if flow.spared is not Spared.TOO_DEEP}
    if any(flow.splice and flow.splice.quote and flow.splice not in explained for flow in flows):
        program.tracker.mask |= OUT_OF_STEPS  # a value is quoted by hand, and may be anyone's
    # What the project hands down from its own command line is the user's, in any parameter.
    handed_down = {
        flow.splice
        for flow in flows
        if flow.origin.kind == "command-line" and calls_before_splice(flow.steps)
    }
    return [
        flow
        for flow in flows
        if not (flow.is_called and flow.splice in handed_down)
        or is_exported(program, flow.origin.scope)
    ]


@query(on_cycle={})
def _by_place(
    program: Program, language: type[Language], module: Module
) -> dict[Place, list[Flow]]:
    flows = [flow for flow in _flows(program, language, module) if not flow.spared]
    found: dict[Place, dict[Id, Flow]] = {}
    for flow in sorted(_without_later_splices(flows), key=_mildness):
        piece = flow.splice.piece if flow.splice else flow.sink.id
        pieces = found.setdefault(_place(flow), {})
        if not flow.is_weak or all(other.is_weak for other in pieces.values()):
            pieces.setdefault(piece, flow)
    return {place: list(pieces.values()) for place, pieces in found.items()}


def _place(flow: Flow) -> Place:
    splice = flow.splice
    return (splice.scope, splice.builder) if splice else (flow.sink.scope, flow.sink.id)


def _weight(flow: Flow) -> tuple[int, bool]:
    return -flow.level.rank, flow.is_weak


def _mildness(flow: Flow) -> tuple[int, bool, int]:
    return *_weight(flow), _WORST_FIRST.index(flow.origin.kind)


def _without_later_splices(flows: list[Flow]) -> list[Flow]:
    """A flow that passes through the splice of another that is as bad is mended there."""
    by_place: dict[Place, list[Flow]] = {}
    for flow in flows:
        by_place.setdefault(_place(flow), []).append(flow)

    def is_spliced_again(flow: Flow, splice: Splice) -> bool:
        return any(
            step in before_splice(flow.steps)
            for builder in sources(splice.scope, splice.piece)
            for first in by_place.get((splice.scope, builder), ())
            if builder < splice.builder and first.splice and first.sink is flow.sink
            if _mildness(first) <= _mildness(flow)
            for step in before_splice(first.steps)[-1:]
        )

    return [flow for flow in flows if not (flow.splice and is_spliced_again(flow, flow.splice))]


def _answerable(program: Program, language: type[Language], place: Place, asker: Module) -> Module:
    """Text may be run in several modules. Its own answers for it, or else the first of them."""
    home, own = place[0].module, _weight(_by_place(program, language, asker)[place][0])

    def reports_as_much(module: Module) -> bool:
        flows = _by_place(program, language, module).get(place)
        return flows is not None and _weight(flows[0]) <= own

    if reports_as_much(home):
        return home
    project = program.project
    paths = {path for key in sinks_by_key(program, language) for path in project.paths_with(key)}
    for path in sorted(paths):
        module = project.module(path) if path < asker.path and project.is_reported(path) else None
        if module and reports_as_much(module):
            return module
    return asker
