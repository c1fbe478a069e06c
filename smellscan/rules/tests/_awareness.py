"""Expressions by which shipped code finds out that it is under test."""

from collections.abc import Iterator
from enum import Enum

from smellscan.dataflow.terms import constant_of
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.pytest.checks import Testing
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query

_STACK = frozenset({"stack", "extract_stack", "f_code"})
_PROBING_KEYS = (
    *("use:" + name for name in ("modules", "argv", "environ", "f_code", "__class__")),
    *(
        "call:" + name
        for name in ("getenv", "type", "hasattr", "getattr", "stack", "extract_stack")
    ),
)
_LOOK_UPS = ("get", "getenv", "startswith", "endswith")
_CONVERSIONS = ("str", "repr", "basename", "Path", "join")
_MAX_TRAIL = 12


class Detected(Enum):
    """What the code finds out."""

    RUNNER = "the test runner"
    MOCK = "a mock"


def detections(program: Program, module: Module) -> Iterator[tuple[Scope, Id, Detected]]:
    """The first such expression in each scope of a module."""
    index = module.facts.index
    keys = list(_PROBING_KEYS) if any(key in index for key in _sign_keys(program)) else []
    if "import:mock" in index:
        keys.append("call:isinstance")
    for number in sorted({number for key in keys for number in index.get(key, ())}):
        scope = module.numbered(number)
        for value_id in range(len(scope.values)):
            detected = _detected(program, scope, value_id)
            if detected and not _only_refuses(scope, value_id):
                yield scope, value_id, detected
                break


def _only_refuses(scope: Scope, probe: Id) -> bool:
    """A guard that raises under test keeps tests from real resources, and makes none pass."""
    number = scope.statement_of(probe)
    guard, *branch = scope.body.statements[number : scope.body.statements[number].end]
    return guard.kind == "if" and [one.kind for one in branch] == ["raise"]


@query(on_cycle=())
def _sign_keys(program: Program) -> tuple[str, ...]:
    table = program.knowledge.load(Testing)
    signs = (*table.runners, *table.runner_variables, *table.mock_signs, *table.mock_makers)
    return tuple("text:" + text for text in (*signs, "mock", "test", "test_"))


def _detected(program: Program, scope: Scope, value_id: Id) -> Detected | None:
    match scope.values[value_id]:
        case v.Compare(operands=[left, right]):
            return _probed(program, scope, right, left) or _probed(program, scope, left, right)
        case v.Subscript(base=base, index=key):
            return _probed(program, scope, base, key)
        case v.Call(func=func, args=[first, *_]) if scope.last_name(func) in _LOOK_UPS:
            return _probed(program, scope, func, first)
        case v.Call(func=func, args=[_, second, *_]):
            return Detected.MOCK if _asks_for_mock(program, scope, func, second) else None
    return None


def _probed(program: Program, scope: Scope, place: Id, sought: Id) -> Detected | None:
    """What it tells to look for a text in some place."""
    table, trail = program.knowledge.load(Testing), _trail(scope, place)
    if "environ" in trail or "getenv" in trail:
        signs = table.runner_variables
    elif trail[-1] == "modules" or trail[-2:] == ["modules", "sys"]:
        signs = table.runners
    elif "argv" in trail and "[later]" not in trail:
        signs = table.runners + ["test"] * (trail[0] == "argv" and not _reads_commands(scope))
    elif not _STACK.isdisjoint(trail):
        signs = [*table.runners, "test", "test_"]
    elif trail[-1] == "type" or "__class__" in trail:
        mocks = [*table.mock_makers, "mock", "unittest.mock"]
        return Detected.MOCK if _is_among(program, scope, sought, mocks) else None
    else:
        return None
    return Detected.RUNNER if _is_among(program, scope, sought, signs) else None


def _reads_commands(scope: Scope) -> bool:
    """Whether `test` among the arguments is a command or a setting here."""
    return scope.kind == "module" or scope.name == "main" or "settings" in scope.module.path


def _trail(scope: Scope, value_id: Id) -> list[str]:
    """The names on the way back to where a value is read from: `["[0]", "argv", "sys"]`."""
    names = []
    for _ in range(_MAX_TRAIL):
        match scope.values[scope.origin(value_id)]:
            case v.Attr(base=value_id, name=name):
                names.append(name)
            case v.Subscript(base=value_id, index=index):
                names.append("[later]" if scope.literal(index) else "[0]")
            case v.Call(func=func, args=[first]) if scope.last_name(func) in _CONVERSIONS:
                value_id = first
            case v.Call(func=value_id) | v.Element(iterable=value_id):
                pass
            case v.Outer(name=name):
                return [*names, name]
            case v.Imported() as imported:
                return [*names, imported.name or imported.module]
            case _:
                break
    return [*names, ""]


def _is_among(program: Program, scope: Scope, value_id: Id, signs: list[str]) -> bool:
    element = scope.get(scope.origin(value_id), v.Element)
    display = scope.get(scope.origin(element.iterable if element else value_id), v.Display)
    items = display.items if display else [value_id]
    return any(constant_of(program, scope, one) in signs for one in items)


def _asks_for_mock(program: Program, scope: Scope, function: Id, argument: Id) -> bool:
    table = program.knowledge.load(Testing)
    if scope.path(function) in ("hasattr", "getattr"):
        name = scope.literal(argument)
        return name in table.mock_signs and not _is_own_attribute(program, str(name))
    if scope.path(function) != "isinstance" or "import:mock" not in scope.module.facts.index:
        return False
    display = scope.get(argument, v.Display)
    classes = display.items if display else [argument]
    names = {name for one in classes for name in dotted_names(program, scope, one)}
    return any(name.startswith(("unittest.mock.", "mock.")) for name in names)


def _is_own_attribute(program: Program, name: str) -> bool:
    scopes = (one for key in ("store:", "def:") for one in program.project.scopes_with(key + name))
    return any(not scope.module.is_test for scope in scopes)
