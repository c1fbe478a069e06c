"""The wording that the rules about string-built text share."""

from collections.abc import Iterator

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding
from smellscan.core.location import Location
from smellscan.core.repair import Repair
from smellscan.dataflow.slices import sources
from smellscan.dataflow.trace.model import Event, Step, told
from smellscan.facts import values as v
from smellscan.rules.base import Rule
from smellscan.rules.security._taint.injections import Injection
from smellscan.rules.security._taint.model import Origin
from smellscan.rules.security._taint.search import Flow

_SOURCES = {
    "request": "the request",
    "tool": "a tool call's arguments",
    "file": "a file",
    "environment": "the environment",
    "command-line": "the command line",
}


def injection_finding(
    rule: Rule, injection: Injection, text: str, help: str, repair: Repair | None = None
) -> Finding | Exemption:
    """The finding for one defect. `text` names what it builds: "SQL", "a shell command"."""
    flows, repeats = injection
    flow = flows[0]
    piece, source = _piece(flow), _source(flow.origin)
    if flow.splice is None:
        message = f"Text from {source} is run as {text}"
    elif flow.origin.kind == "parameter" and piece == flow.origin.parameter:
        function = _function(flow.origin)
        message = f"`{piece}`, a parameter of the public `{function}`, is spliced into {text}"
    else:
        message = f"`{piece}`, which comes from {source}, is spliced into {text}"
    evidence = [
        Evidence(f"so is `{_piece(other)}`, from {_source(other.origin)}", _location(other))
        for other in flows[1:]
    ]
    evidence += [Evidence("it is spliced here too", _location(other)) for other in repeats]
    finding = rule.finding(
        message + (f" in {len(repeats) + 1} places" if repeats else ""),
        _location(flow),
        level=flow.level,
        evidence=evidence,
        trace=_trace(flow, text),
        help=help,
        repair=repair,
        subject=piece,
    )
    return rule.tentative(finding) if flow.is_weak else finding


def exemptions(rule: Rule, flows: list[Flow]) -> Iterator[Exemption]:
    """Those of the flows that are spared."""
    return (rule.exempt(flow.spared, _location(flow)) for flow in flows if flow.spared)


def _piece(flow: Flow) -> str:
    splice = flow.splice
    if splice is None:
        return flow.sink.scope.last_name(flow.sink.id)
    value = splice.scope.values[splice.piece]
    if isinstance(value, (v.Local, v.Param, v.Bound)):
        return value.name
    return splice.scope.quote(splice.piece, 40)


def _location(flow: Flow) -> Location:
    """The piece, or the start of the expression where the piece is on a later line."""
    splice = flow.splice
    if splice is None:
        return flow.sink.scope.head(flow.sink.id)
    piece, builder = (splice.scope.values[part] for part in (splice.piece, splice.builder))
    is_inside = builder.line <= piece.line == piece.end_line <= builder.end_line
    return splice.scope.location(piece) if is_inside else splice.scope.head(builder)


def _function(origin: Origin) -> str:
    return origin.scope.qualname.removesuffix(".__init__")


def _source(origin: Origin) -> str:
    if origin.kind == "parameter":
        return f"the parameter `{origin.parameter}` of the public `{_function(origin)}`"
    if origin.kind == "command":
        return f"whoever sends the command `{origin.scope.name}`"
    return _SOURCES[origin.kind]


def _trace(flow: Flow, text: str) -> Iterator[Evidence]:
    origin, sink = flow.origin, flow.sink
    name = origin.parameter or origin.scope.quote(origin.id, 40)
    name += f".{origin.member}" if origin.member else ""
    if origin.kind == "parameter":
        yield Evidence(f"any caller chooses `{name}`", origin.scope.head(origin.id))
    else:
        yield Evidence(f"`{name}` holds text from {_source(origin)}", origin.scope.head(origin.id))
    own = flow.splice and Step(Event.SPLICED, flow.splice.scope, flow.splice.piece)
    steps = [step for step in flow.steps if step.event is not Event.SPLICED or step == own]
    yield from told(steps, text)
    yield Evidence(
        f"`{sink.scope.last_name(sink.id)}` takes it as {text}", sink.scope.head(sink.id)
    )
    for call_id, call in sink.scope.calls() if sink.is_fragment else ():
        if call_id > sink.id and sink.id in sources(sink.scope, *call.args):
            yield Evidence(f"passed to `{sink.scope.last_name(call_id)}`", sink.scope.head(call_id))
            break
