"""The wording that the rules about string-built text share."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence, Finding
from smellscan.core.location import Location
from smellscan.core.repair import Repair
from smellscan.dataflow.trace.model import Event, Step
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.rules.base import Rule
from smellscan.rules.security._taint.injections import Injection
from smellscan.rules.security._taint.model import Origin
from smellscan.rules.security._taint.search import Flow
from smellscan.rules.security._taint.sinks import used_by
from smellscan.rules.security._traces import told

_SOURCES = {
    "request": "the request",
    "tool": "a tool call's arguments",
    "file": "a file",
    "environment": "the environment",
    "command-line": "the command line",
}


def injection_finding(
    rule: Rule, injection: Injection, text: str, help: str, repair: Repair | None = None
) -> Finding:
    """The finding for one defect. `text` names what it builds: "SQL", "a shell command"."""
    flows, repeats = injection
    flow = flows[0]
    piece, source = _piece(flow), _source(flow.origin)
    if flow.splice is None:
        message = f"Text from {source} is run as {text}"
    elif flow.origin.kind == "parameter" and piece == _parameter(flow.origin):
        function = _function(flow.origin)
        message = f"`{piece}`, a parameter of the public `{function}`, is spliced into {text}"
    else:
        message = f"`{piece}`, which comes from {source}, is spliced into {text}"
    evidence = [
        Evidence(f"so is `{_piece(other)}`, from {_source(other.origin)}", _location(other))
        for other in flows[1:]
    ]
    evidence += [Evidence("it is spliced here too", _location(other)) for other in repeats]
    return rule.finding(
        message + (f" in {len(repeats) + 1} places" if repeats else ""),
        _location(flow),
        level=flow.level,
        evidence=evidence,
        trace=_trace(flow, text),
        help=help,
        repair=repair,
        subject=piece,
    )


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
    piece, builder = (splice.scope.values[one] for one in (splice.piece, splice.builder))
    is_inside = builder.line <= piece.line == piece.end_line <= builder.end_line
    return splice.scope.location(piece) if is_inside else splice.scope.head(builder)


def _parameter(origin: Origin) -> str:
    parameter = origin.scope.get(origin.id, v.Param)
    return parameter.name if parameter else ""


def _function(origin: Origin) -> str:
    return origin.scope.qualname.removesuffix(".__init__")


def _source(origin: Origin) -> str:
    if origin.kind == "parameter":
        return f"the parameter `{_parameter(origin)}` of the public `{_function(origin)}`"
    return _SOURCES[origin.kind]


def _trace(flow: Flow, text: str) -> Iterator[Evidence]:
    origin, sink = flow.origin, flow.sink
    name = _parameter(origin) or origin.scope.quote(origin.id, 40)
    name += f".{origin.member}" if origin.member else ""
    if origin.kind == "parameter":
        yield Evidence(f"any caller chooses `{name}`", origin.scope.head(origin.id))
    else:
        yield Evidence(f"`{name}` holds text from {_source(origin)}", origin.scope.head(origin.id))
    steps = [
        one for one in flow.steps if one.event is not Event.SPLICED or _is_the_splice(flow, one)
    ]
    yield from told(steps, text)
    yield Evidence(
        f"`{sink.scope.last_name(sink.id)}` takes it as {text}", sink.scope.head(sink.id)
    )
    if (user := used_by(sink)) != NONE:
        yield Evidence(f"passed to `{sink.scope.last_name(user)}`", sink.scope.head(user))


def _is_the_splice(flow: Flow, step: Step) -> bool:
    return flow.splice is not None and (step.scope, step.id) == (
        flow.splice.scope,
        flow.splice.piece,
    )
