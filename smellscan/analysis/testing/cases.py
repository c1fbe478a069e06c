"""Finds tests, their fixtures and their skips."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.classes import known_ancestors
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope

_SET_UP = ("setUp", "asyncSetUp", "setUpClass", "setup_method", "setup_class", "setup")
_SKIP_MARKS = ("skip", "xfail", "expectedFailure")
_SKIP_CALLS = ("pytest.skip", "pytest.xfail", "self.skipTest", "skip")


def tests_in(module: Module) -> list[Scope]:
    """The functions that pytest or unittest would run."""
    stem = module.path.rpartition("/")[2].removesuffix(".py")
    is_named = stem.startswith("test") or stem.endswith(("_test", "_tests"))
    uses_runner = "import:pytest" in module.facts.index or "base:TestCase" in module.facts.index
    if not (is_named and module.is_test) and not (uses_runner and stem != "conftest"):
        return []
    return [scope for scope in module.scopes if _is_test(scope)]


def fixture(program: Program, user: Scope, name: str) -> Scope | None:
    """The project's fixture that a parameter of a test, or of another fixture, asks for."""
    candidates = [
        scope
        for scope in program.project.scopes_with("def:" + name)
        if "fixture" in scope.decorator_names and scope is not user and _is_visible(scope, user)
    ]
    return max(candidates, key=lambda one: _nearness(one, user), default=None)


def preparations(program: Program, test: Scope) -> list[Scope]:
    """The fixtures and set-up methods that run before a test."""
    classes = known_ancestors(program, test.owner) if test.owner else []
    holders = [test.module.scope, *(one for one in classes if one.module.in_project)]
    found = [
        one
        for holder in holders
        for one in holder.children
        if one.name in _SET_UP or ("fixture" in one.decorator_names and _is_autouse(one))
    ]
    users = [test, *found]
    for user in users:
        for parameter in user.header.parameters:
            wanted = fixture(program, user, parameter.name)
            if wanted and wanted not in users:
                users.append(wanted)
    return users[1:]


def skips(test: Scope) -> Iterator[tuple[Scope, Id]]:
    """Each mark or call that keeps a test from counting, whatever the environment."""
    for marked in (test, test.owner):
        if marked:
            yield from _skip_marks(marked.outer, marked.header.decorators)
    for holder in (test.owner, test.module.scope):
        bindings = holder.body.bindings.get("pytestmark", ()) if holder else ()
        for _, bound in holder.each(bindings, v.Bound) if holder else ():
            assert holder is not None
            display = holder.get(bound.value, v.Display)
            yield from _skip_marks(holder, display.items if display else [bound.value])
    for call_id, call in test.calls():
        if not call.context and test.path(call.func) in _SKIP_CALLS:
            yield test, call_id


def description(test: Scope) -> str:
    """What a test says of itself: its name, its class's, its docstring, marks and comments."""
    header = test.header
    lines = test.module.lines[max(header.line - 2, 0) : header.end_line]
    comments = [line.partition("#")[2] for line in lines]
    return " ".join([test.qualname, header.docstring, *test.decorator_names, *comments]).lower()


def _is_test(scope: Scope) -> bool:
    if scope.kind != "function" or not scope.name.startswith("test"):
        return False
    if any("fixture" in name or name in ("property", "route") for name in scope.decorator_names):
        return False
    owner = scope.owner
    if owner is None:
        return scope.outer.kind == "module"
    is_collected = owner.name.startswith("Test") or any(
        "Test" in owner.outer.source(base) for base in owner.header.bases
    )
    return is_collected and owner.outer.kind != "function"


def _skip_marks(scope: Scope, marks: list[Id]) -> Iterator[tuple[Scope, Id]]:
    for mark in marks:
        name, call = scope.last_name(mark), scope.get(mark, v.Call)
        first = call.args[0] if call and call.args else None
        is_conditional = first is not None and not isinstance(scope.literal(first), str)
        is_always = first is not None and scope.literal(first) is True
        if (name in _SKIP_MARKS and not is_conditional) or (name.lower() == "skipif" and is_always):
            yield scope, mark


def _is_visible(candidate: Scope, user: Scope) -> bool:
    if candidate.module is user.module:
        return candidate.owner in (None, user.owner)
    folder, _, file = candidate.module.path.rpartition("/")
    return file == "conftest.py" and (not folder or user.module.path.startswith(folder + "/"))


def _nearness(candidate: Scope, user: Scope) -> tuple[bool, bool, int]:
    return candidate.owner is not None, candidate.module is user.module, len(candidate.module.path)


def _is_autouse(scope: Scope) -> bool:
    calls = scope.outer.each(scope.header.decorators, v.Call)
    return any(scope.outer.argument(call, None, "autouse") >= 0 for _, call in calls)
