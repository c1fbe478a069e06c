"""Whether a use that would fail is one that the code expects to, or never reaches here."""

from collections.abc import Iterator

from smellscan.absence.notebooks import is_in_failing_cell
from smellscan.core.exemption import Reason
from smellscan.core.patterns import regex
from smellscan.dataflow import conditions
from smellscan.dataflow.conditions.environment import Use, concerned
from smellscan.dataflow.conditions.releases import is_for_absent_release
from smellscan.dataflow.exceptions import handlers_around, is_anticipated
from smellscan.dataflow.reach import Step, Walk
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.calls.graphs import imports_to
from smellscan.program.framework import models_in_use
from smellscan.program.names.imports import imported_module
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Function

_MAX_CALLER_DEPTH = 2
_LOADED_BY_RUNNER = regex(r"(?:conftest|test.*|.*_test)\.py")
_RUNNER_KEYS = ("module:pytest", "module:unittest", "module:conftest", "base:TestCase")


class Excuse(Reason):
    """Why a use that would fail is not reported."""

    EXPECTED_FAILURE = "expected-failure"
    NEVER_RUNS = "never-runs"
    OTHER_ENVIRONMENT = "other-environment"
    SKIPPED_TEST = "skipped-test"
    TEST_DATA = "test-data"


def excuse_for(
    program: Program,
    scope: Scope,
    value: v.Value,
    *exceptions: str,
    fails_anywhere: bool = False,
    is_no_probe: bool = False,
) -> Excuse | None:
    """Why it, or each call of its function, does not run here or is expected to fail.

    A library's exception goes by its full name. No environment excuses what `fails_anywhere`.
    What `is_no_probe` is not excused by a handler that also names other exceptions.
    """
    if _is_test_data(program, scope.module):
        return Excuse.TEST_DATA
    if _is_written_to_fail(program, scope, exceptions) or _is_provoked(program, scope, exceptions):
        return Excuse.EXPECTED_FAILURE
    if is_in_failing_cell(scope.module, value.line):
        return Excuse.EXPECTED_FAILURE
    use = None if fails_anywhere else (scope, value)
    if use and _is_for_other_release(program, use):
        return Excuse.OTHER_ENVIRONMENT

    def excuse_at(inner: Scope, place: v.Value) -> Excuse | None:
        is_aside = is_no_probe and _is_caught_in_passing(program, inner, place)
        return _excuse(program, inner, place, () if is_aside else exceptions, use)

    excuses = list(filter(None, [excuse_at(scope, value)]))

    def unexcused_calls(function: Scope) -> Iterator[Step]:
        for site in _calls_of(program, function):
            if excuse := excuse_at(site.scope, site.call):
                excuses.append(excuse)
            else:
                yield Step(site.scope, site.id, function)

    is_reached = not excuses and any(
        len(reached.path) == _MAX_CALLER_DEPTH or not _calls_of(program, reached.scope)
        for reached in Walk([scope], unexcused_calls, backwards=True)
    )
    return None if is_reached else next(iter(excuses), None)


def _is_caught_in_passing(program: Program, scope: Scope, value: v.Value) -> bool:
    """As by `except (TypeError, ValueError)`, which is there for bad data."""
    return not scope.module.is_test and all(
        len(handler.classes) > 1 or handler.is_broad
        for handler in handlers_around(program, scope, value)
    )


def _calls_of(program: Program, function: Scope) -> list[CallSite]:
    """What a test expects of a shipped function says nothing about its other callers."""
    sites = callers(program, function) if function.kind == "function" else ()
    return [site for site in sites if site.scope.module.is_test == function.module.is_test]


def _excuse(
    program: Program,
    scope: Scope,
    value: v.Value,
    exceptions: tuple[str, ...],
    use: Use | None,
) -> Excuse | None:
    """`value` would fail, or leads to what would. That is `use`, if the environment bears on it."""
    if is_anticipated(program, scope, value, *exceptions) or any(
        _is_own_expectation(program, scope, context.value, exceptions)
        for context in scope.contexts(value)
        if context.kind is Within.WITH and scope.module.is_test
    ):
        return Excuse.EXPECTED_FAILURE
    if conditions.is_for_type_checkers(scope, value) or conditions.is_dead(program, scope, value):
        return Excuse.NEVER_RUNS
    if conditions.is_skipped(program, scope, value):
        return Excuse.SKIPPED_TEST
    if use is None and is_for_absent_release(program, scope, value):
        return Excuse.OTHER_ENVIRONMENT
    is_foreign = use and (
        _is_foreign(program, scope, value, use)
        or any(
            _is_stand_in(program, function, use)
            for function, _ in scope.outwards(value, through_functions=True)
        )
    )
    return Excuse.OTHER_ENVIRONMENT if is_foreign else None


def _is_foreign(program: Program, scope: Scope, value: v.Value, use: Use) -> bool:
    is_guarded = conditions.is_for_other_environment(program, scope, value, use)
    return is_guarded or conditions.is_fallback(program, scope, value, use)


def _is_for_other_release(program: Program, use: Use) -> bool:
    """Whether a library's use is in a module that is imported only for another version of it."""
    scope, value = use
    module = scope.module
    if type(value) is v.Imported:
        source = imported_module(program, module, value)
        if source is None or source.in_project:
            return False
    elif not concerned(program, scope, value):
        return False
    places = [
        (edge.scope, edge.scope.values[edge.id])
        for edge in imports_to(program, module)
        if edge.scope.module.is_test <= module.is_test
    ]
    running = [place for place in places if not conditions.is_for_type_checkers(*place)]
    return bool(running) and all(
        conditions.is_fallback(program, *place, use) or _is_one_of_two(program, *place)
        for place in running
    )


def _is_one_of_two(program: Program, scope: Scope, imported: v.Value) -> bool:
    """Whether a test of the environment chooses between this import and another."""
    opposites = {(test, not holds) for test, holds in scope.tests(imported)}
    return conditions.is_for_other_environment(program, scope, imported) and any(
        not opposites.isdisjoint(scope.tests(other))
        for _, other in scope.each(scope.body.imports, v.Imported)
    )


def _is_stand_in(program: Program, function: Scope, use: Use) -> bool:
    """Whether a function is named only where another environment would choose it."""
    mentions = list(_mentions(program, function))
    return bool(mentions) and all(
        conditions.is_default_of_probe(program, scope, value_id, use)
        or _is_foreign(program, scope, scope.values[value_id], use)
        for scope, value_id in mentions
    )


def _mentions(program: Program, function: Scope) -> Iterator[tuple[Scope, Id]]:
    """Each reference to a function that is handed on as a value, its calls included."""
    if function.kind == "lambda":
        scope, made = function.outer, function.header.value
        reads = [at for at, _ in scope.every(v.Local)]
        named = [at for at in reads if scope.origin(at) == made]
        yield from ((scope, at) for at in named or [made])
    if function.kind != "function" or function.header.decorators:
        return
    yield from _mentions_spelled(program, function.name, function.module.is_test).get(function, ())


@query(on_cycle={})
def _mentions_spelled(
    program: Program, name: str, in_tests: bool
) -> dict[Scope, list[tuple[Scope, Id]]]:
    """Sorted out once for each name, since thousands of functions can share one."""
    names, project = spellings(program, name), program.project
    users = [scope for alias in names for scope in project.scopes_with("use:" + alias)]
    calling = (scope for alias in names for scope in project.scopes_with("call:" + alias))
    found: dict[Scope, list[tuple[Scope, Id]]] = {}
    for scope in dict.fromkeys((*users, *calling)) if users else ():
        values = scope.body_for(*names).values if scope.module.is_test == in_tests else ()
        for at, value in enumerate(values):
            if isinstance(value, (v.Local, v.Outer, v.Attr)) and value.name in names:
                atoms = (
                    atom for atom in plain_type_of(program, scope, at) if type(atom) is Function
                )
                for function in {function for atom in atoms for function in atom.scopes}:
                    found.setdefault(function, []).append((scope, at))
    return found


def _is_own_expectation(
    program: Program, scope: Scope, manager: Id, exceptions: tuple[str, ...]
) -> bool:
    """Whether a context manager that the tests define takes the failure of its block."""
    for function in (site.callee for site in callees(program, scope, manager)):
        methods = function.outer.children if function.name == "__init__" else ()
        returned = function.each(function.body.returns, v.Call) if not methods else ()
        if function.module.is_test and (
            any(_may_swallow(method) for method in methods)
            or any(
                is_anticipated(program, function, function.values[at], *exceptions)
                for at in function.body.yields
            )
            or any(
                model.expects_failure(program, function, call)
                for _, call in returned
                for model in models_in_use(program)
            )
        ):
            return True
    return False


def _may_swallow(method: Scope) -> bool:
    return method.name in ("__exit__", "__aexit__") and any(
        result != NONE and not (method.get(result, v.Const) and not method.literal(result))
        for result in method.body.returns
    )


def _is_written_to_fail(program: Program, scope: Scope, exceptions: tuple[str, ...]) -> bool:
    """Whether it is defined within a test that expects this very exception, perhaps wrapped."""
    while scope.module.is_test and scope.parent:
        scope = scope.parent
        if scope.kind == "function" and any(
            handler.is_expectation and cls.full_name.endswith(exceptions)
            for statement in scope.body.statements
            for handler in handlers_around(program, scope, statement)
            for cls in handler.classes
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
        for passed in outer.arguments(call)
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
    return not any(_holds_tests(edge.scope.module) for edge in imports_to(program, module))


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
    """Whether a runner loads it, going by the file's name, or it uses a runner."""
    is_loaded = _LOADED_BY_RUNNER.fullmatch(module.path.rpartition("/")[2]) is not None
    return module.is_test and (is_loaded or any(key in module.facts.index for key in _RUNNER_KEYS))
