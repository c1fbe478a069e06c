"""Works out the text of a path from the constants that it is built of."""

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import assigned_values, live_callers

ANY = "*"
_MAX_DEPTH = 8
_MAX_CHOICES = 6
_JOINING = frozenset({"Path", "PurePath", "join", "joinpath"})
_KEEPING = frozenset({"str", "fspath", "abspath", "realpath", "normpath", "resolve", "absolute"})


class PathText(Struct, frozen=True):
    """One thing that a path may be, with `*` for each unknown part."""

    text: str
    start: Location | None = None  # the literal that it begins with


_UNKNOWN = [PathText(ANY)]


def path_texts(program: Program, scope: Scope, value_id: Id, depth: int = 0) -> list[PathText]:
    """What a path may be, through locals, constants, attributes, defaults and callers."""
    if value_id == NONE or depth > _MAX_DEPTH:
        return _UNKNOWN
    value_id = scope.origin(value_id)
    value = scope.values[value_id]
    if type(value) is v.Const and isinstance(value.value, str):
        return [PathText(value.value, scope.head(value_id))]
    if type(value) is v.Call and scope.last_name(value_id) in ("cwd", "getcwd"):
        return [PathText(".", scope.head(value_id))]
    parts, separator = _parts(scope, value)
    if parts:
        return _joined(program, scope, parts, separator, depth)
    if type(value) is v.Param:
        places = (
            _arguments(program, scope, value_id) if _may_be_fixed(scope, value_id, depth) else []
        )
    elif isinstance(value, (v.Outer, v.Attr)):
        places = assigned_values(program, scope, value_id)
    else:
        places = []
    found = [
        one for place in places[:_MAX_CHOICES] for one in path_texts(program, *place, depth + 2)
    ]
    return found[:_MAX_CHOICES] or _UNKNOWN


def _parts(scope: Scope, value: v.Value) -> tuple[list[Id], str]:
    if type(value) is v.FString:
        return value.parts, ""
    if type(value) is v.Formatted:
        return [value.value], ""
    if type(value) is v.Binary and value.op in ("/", "+"):
        return [value.left, value.right], "/" if value.op == "/" else ""
    if type(value) is not v.Call:
        return [], ""
    name, method = scope.last_name(value.func), scope.get(value.func, v.Attr)
    if method and name in ("joinpath", "resolve", "absolute"):
        return [method.base, *value.args], "/"
    return (value.args if name in _JOINING | _KEEPING else []), "/"


def _joined(
    program: Program, scope: Scope, parts: list[Id], separator: str, depth: int
) -> list[PathText]:
    found = [one for one in path_texts(program, scope, parts[0], depth + 1) if one.start]
    for part in parts[1:] if found else ():
        is_given = scope.get(scope.origin(part), v.Param) is not None
        tails = _UNKNOWN if is_given else path_texts(program, scope, part, depth + 1)
        found = [
            PathText(head.text + separator + tail.text, head.start)
            for head in found
            for tail in tails
        ][:_MAX_CHOICES]
    return found or _UNKNOWN


def _may_be_fixed(function: Scope, number: Id, depth: int) -> bool:
    """Callers are looked up only for a parameter that has a default or is the path itself."""
    return depth <= 1 or function.header.parameters[number].default != NONE


def _arguments(program: Program, function: Scope, number: Id) -> list[tuple[Scope, Id]]:
    """What shipped code passes for a parameter, and its default where that is relied on."""
    sites = live_callers(program, function)
    passed = [(site.scope, site.match().argument(number)) for site in sites]
    default = function.header.parameters[number].default
    found = [place for place in passed if place[1] != NONE and place[0].kind != "module"]
    if default != NONE and any(argument == NONE for _, argument in passed):
        found.append((function.outer, default))
    return found
