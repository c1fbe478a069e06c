"""Whether a use that would fail is one that the code expects to, or never reaches here."""

from enum import Enum

from smellscan.dataflow import conditions
from smellscan.dataflow.exceptions import handlers_around, is_anticipated
from smellscan.facts import values as v
from smellscan.program.calls.callgraph import callees, callers
from smellscan.program.calls.graphs import imports_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query

_MAX_CALLER_DEPTH = 2
_SIGNS_OF_TESTS = ("def:test", "def:pytest_", "module:pytest", "module:conftest", "base:TestCase")


class Excuse(Enum):
    """Why a use that would fail is not reported."""

    TEST_DATA = "test-data"
    EXPECTED_FAILURE = "expected-failure"
    TYPE_CHECKING = "type-checking-only"
    DEAD_CODE = "dead-code"
    SKIPPED_TEST = "skipped-test"
    OTHER_ENVIRONMENT = "other-environment"
    FALLBACK = "fallback"


def is_excused(program: Program, scope: Scope, value: v.Value, *exceptions: str) -> bool:
    """Whether there is an `excuse_for` it."""
    return excuse_for(program, scope, value, *exceptions) is not None


def excuse_for(program: Program, scope: Scope, value: v.Value, *exceptions: str) -> Excuse | None:
    """Why it, or each call of its function, does not run here or is expected to fail."""
    if _is_test_data(program, scope.module):
        return Excuse.TEST_DATA
    if _is_written_to_fail(program, scope, exceptions) or _is_provoked(program, scope, exceptions):
        return Excuse.EXPECTED_FAILURE
    return _excuse(program, scope, value, exceptions, (scope,), (scope, value))


def _excuse(
    program: Program,
    scope: Scope,
    value: v.Value,
    exceptions: tuple[str, ...],
    chain: tuple[Scope, ...],
    use: tuple[Scope, v.Value],
) -> Excuse | None:
    """`value` is the `use` that would fail, or a call that leads to it."""
    if is_anticipated(program, scope, value, *exceptions):
        return Excuse.EXPECTED_FAILURE
    if conditions.is_for_type_checkers(scope, value):
        return Excuse.TYPE_CHECKING
    if conditions.is_dead(program, scope, value):
        return Excuse.DEAD_CODE
    if conditions.is_skipped(program, scope, value):
        return Excuse.SKIPPED_TEST
    if conditions.is_for_other_environment(program, scope, value, use):
        return Excuse.OTHER_ENVIRONMENT
    if conditions.is_fallback(program, scope, value, use):
        return Excuse.FALLBACK
    if scope.kind != "function" or len(chain) > _MAX_CALLER_DEPTH:
        return None
    first = None
    for site in callers(program, scope):
        if site.scope not in chain and site.scope.module.is_test == scope.module.is_test:
            excuse = _excuse(program, site.scope, site.call, exceptions, (*chain, site.scope), use)
            if excuse is None:
                return None
            first = first or excuse
    return first


def _is_written_to_fail(program: Program, scope: Scope, exceptions: tuple[str, ...]) -> bool:
    """Whether it is defined within a test that expects this very exception, perhaps wrapped."""
    while scope.module.is_test and scope.parent:
        scope = scope.parent
        if scope.kind == "function" and any(
            handler.is_expectation and name.endswith(exceptions)
            for statement in scope.body.statements
            for handler in handlers_around(program, scope, statement)
            for name in handler.names
        ):
            return True
    return False


def _is_provoked(program: Program, scope: Scope, exceptions: tuple[str, ...]) -> bool:
    """Whether its function is handed to one that calls it and expects it to fail."""
    if scope.kind != "lambda" and (scope.kind != "function" or scope.outer.kind != "function"):
        return False
    outer = scope.outer
    return any(
        _expects_failure(program, site.callee, parameter, exceptions)
        for call_id, call in outer.calls()
        for passed in (*call.args, *(it.value for _, it in outer.each(call.keywords, v.Keyword)))
        if outer.origin(passed) == scope.header.value
        for site in callees(program, outer, call_id)
        if site.callee.module.in_project
        for parameter, argument in site.match().passed
        if argument == passed
    )


def _expects_failure(
    program: Program, function: Scope, parameter: int, exceptions: tuple[str, ...]
) -> bool:
    """By naming the exception; in a test also by a handler that only says that there was one."""
    statements = function.body.statements
    calls = [call for _, call in function.calls() if function.origin(call.func) == parameter]
    return bool(calls) and all(
        is_anticipated(program, function, call, *exceptions)
        or any(
            function.module.is_test and statements[first].kind in ("return", "pass")
            for handler in handlers_around(program, function, call)
            for first in function.block(handler.statement)[:1]
        )
        for call in calls
    )


@query(on_cycle=False)
def _is_test_data(program: Program, module: Module) -> bool:
    """A sample that tests feed to the code: it stands apart from them, and none imports it."""
    folder = module.path.rpartition("/")[0]
    if not module.is_test or _holds_tests(module) or "text:__main__" in module.facts.index:
        return False
    if not _is_apart_from_tests(program, folder):
        return False
    naming = program.project.paths_with("import:" + module.name.rpartition(".")[2])
    tests = filter(_holds_tests, filter(None, map(program.project.module, naming)))
    return not any(
        edge.target == module.path for test in tests for edge in imports_of(program, test)
    )


@query(on_cycle=False)
def _is_apart_from_tests(program: Program, folder: str) -> bool:
    """Whether a folder holds no tests, and is in one that holds nothing that is shipped."""
    parent = folder.rpartition("/")[0]
    paths = (path for path in program.project.files() if path.startswith(parent + "/"))
    modules = filter(None, map(program.project.module, paths))
    return bool(parent) and all(
        module.is_test and not (module.path.startswith(folder + "/") and _holds_tests(module))
        for module in modules
    )


def _holds_tests(module: Module) -> bool:
    """Whether it defines what test runners collect, or uses a runner's fixtures or classes."""
    return module.is_test and bool(module.keys_starting(*_SIGNS_OF_TESTS))
