"""Finds tests, their fixtures and their skips."""

import re
from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import defined_scopes
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, known_ancestors
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.members import declaring
from smellscan.program.types.model import Instance

_AROUND_A_TEST = regex(
    r"(?:async)?(?:set_?up|tear_?down)_?(?:class|method|function|module|test(?:data)?)?",
    re.IGNORECASE,
)
_HOLDS_TESTS = regex(r"^Test|Test(?:s|Case|Base|$)")
_SKIP_MARKS = ("skip", "xfail", "expectedFailure")
_SKIP_CALLS = ("pytest.skip", "pytest.xfail", "self.skipTest", "skip")
_WORD_BREAK = regex(r"(?<=[a-z])(?=[A-Z])|_")


def tests_in(module: Module) -> list[Scope]:
    """The functions that pytest or unittest would run."""
    stem = module.path.rpartition("/")[2].removesuffix(".py")
    is_named = stem.startswith("test") or stem.endswith(("_test", "_tests"))
    uses_runner = "import:pytest" in module.facts.index or "base:TestCase" in module.facts.index
    if not (is_named and module.is_test) and not (uses_runner and stem != "conftest"):
        return []
    return list(_tests_under(module.scope))


def fixture(program: Program, user: Scope, name: str) -> Scope | None:
    """The project's fixture that a parameter of a test, or of another fixture, asks for."""
    visible = [
        one for one in _fixtures_named(program, name) if one is not user and _is_visible(one, user)
    ]
    return max(visible, key=lambda one: _nearness(one, user), default=None)


def results(function: Scope) -> list[Id]:
    """What a fixture or helper returns or yields."""
    yielded = [one.value for _, one in function.each(function.body.yields, v.Yield)]
    return [one for one in (*function.body.returns, *yielded) if one != NONE]


def supplied(program: Program, scope: Scope, value_id: Id) -> list[tuple[Scope, Id]]:
    """For a parameter that a fixture fills, what the fixture gives; else the value itself."""
    parameter = scope.get(scope.origin(value_id), v.Param)
    maker = fixture(program, scope, parameter.name) if parameter else None
    return [(maker, one) for one in results(maker)] if maker else [(scope, value_id)]


def member(program: Program, scope: Scope, attribute: v.Attr) -> Scope | None:
    """The method or property of an object, which may come from a fixture."""
    for maker, made in supplied(program, scope, attribute.base):
        for atom in plain_type_of(program, maker, made):
            if type(atom) is Instance:
                symbols = declaring(program, ancestry(program, atom.cls), attribute.name)[1]
                return next(iter(defined_scopes(symbols)), None)
    return None


def preparations(program: Program, test: Scope) -> list[Scope]:
    """The fixtures, set-up and tear-down methods that run around a test."""
    users = [test, *_run_unasked(program, test.outer)]
    for user in users:
        for parameter in user.header.parameters[bool(user.receiver) :]:
            wanted = fixture(program, user, parameter.name)
            if wanted and wanted not in users:
                users.append(wanted)
    return users[1:]


def marks(test: Scope) -> Iterator[tuple[Scope, Id]]:
    """The decorators of a test and of its class, and the items of each `pytestmark`."""
    for marked in filter(None, (test, test.owner)):
        yield from ((marked.outer, one) for one in marked.header.decorators)
    for holder in filter(None, (test.owner, test.module.scope)):
        for _, bound in holder.each(holder.body.bindings.get("pytestmark", ()), v.Bound):
            display = holder.get(bound.value, v.Display)
            yield from ((holder, one) for one in (display.items if display else [bound.value]))


def skips(test: Scope) -> Iterator[tuple[Scope, Id]]:
    """Each mark or call that keeps a test from counting, whatever the environment."""
    yield from (mark for mark in marks(test) if _always_skips(*mark))
    for call_id, call in test.calls():
        if not call.context and test.path(call.func) in _SKIP_CALLS:
            yield test, call_id


def description(test: Scope) -> str:
    """What a test says of itself, as prose: its name, its class's, docstring, marks, comments."""
    header, lines = test.header, test.module.lines
    last, indent = header.end_line, " " * (test.outer.values[header.value].col + 1)
    while last < len(lines) and lines[last].startswith(indent):  # comments that end the body
        last += 1
    remarks = comments(test.module, header.line - 1, last)
    names = [scope.last_name(mark) for scope, mark in marks(test)]
    return prose(". ".join([test.qualname, header.docstring, *names, remarks]))


def comments(module: Module, first: int, last: int) -> str:
    """The comments on some lines."""
    lines = module.lines[max(first - 1, 0) : last]
    return " ".join(line.partition("# ")[2] for line in lines if "# " in line)


def prose(text: str) -> str:
    """Text in lower case, with the identifiers in it split into words."""
    return _WORD_BREAK.sub(" ", text).lower()


def _tests_under(holder: Scope) -> Iterator[Scope]:
    for child in holder.children:
        if child.kind == "class":
            bases = map(holder.last_name, child.header.bases)
            is_named = "Test" in child.name or any(map(_HOLDS_TESTS.search, bases))
            if is_named and not _is_own_harness(child):
                yield from _tests_under(child)
        elif child.name.startswith("test") and not any(map(_is_no_test, child.decorator_names)):
            yield child


def _is_own_harness(cls: Scope) -> bool:
    """No runner collects a plain class with a constructor: a script calls its methods."""
    return not cls.header.bases and "__init__" in cls.body.bindings


def _is_no_test(decorator: str) -> bool:
    return "fixture" in decorator or decorator in ("property", "route", "tool", "command")


@query(on_cycle=())
def _fixtures_named(program: Program, name: str) -> tuple[Scope, ...]:
    named = program.project.scopes_with("def:" + name)
    return tuple(scope for scope in named if "fixture" in scope.decorator_names)


@query(on_cycle=())
def _run_unasked(program: Program, holder: Scope) -> tuple[Scope, ...]:
    """What runs around every test of a class or module."""
    classes = known_ancestors(program, holder) if holder.kind == "class" else []
    holders = [holder.module.scope, *(one for one in classes if one.module.in_project)]
    return tuple(function for one in holders for function in _own_set_up(program, one))


@query(on_cycle=())
def _own_set_up(program: Program, holder: Scope) -> tuple[Scope, ...]:
    functions = holder.children
    return tuple(one for one in functions if _AROUND_A_TEST.fullmatch(one.name) or _is_autouse(one))


def _always_skips(scope: Scope, mark: Id) -> bool:
    name, call = scope.last_name(mark), scope.get(mark, v.Call)
    if call is None or not call.args:
        return name in _SKIP_MARKS
    first = scope.literal(call.args[0])
    return first is True if name.lower() == "skipif" else name in _SKIP_MARKS and type(first) is str


def _is_visible(candidate: Scope, user: Scope) -> bool:
    if candidate.module is user.module:
        return candidate.owner in (None, user.owner)
    folder, _, file = candidate.module.path.rpartition("/")
    return file == "conftest.py" and (not folder or user.module.path.startswith(folder + "/"))


def _nearness(candidate: Scope, user: Scope) -> tuple[bool, bool, int]:
    return candidate.owner is not None, candidate.module is user.module, len(candidate.module.path)


def _is_autouse(scope: Scope) -> bool:
    calls = scope.outer.each(scope.header.decorators, v.Call)
    return any(scope.outer.argument(call, None, "autouse") != NONE for _, call in calls)
