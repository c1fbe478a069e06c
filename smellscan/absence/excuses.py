"""Whether a use that would fail is one that the code expects to, or never reaches here."""

from smellscan.core.patterns import regex
from smellscan.dataflow.catching import handlers_around, is_anticipated
from smellscan.dataflow.guards import may_not_run_here
from smellscan.facts import values as v
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.graphs import imports_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query

_MAX_CALLER_DEPTH = 2
_BELOW_TESTS = regex(r"(?:^|/)tests?/")
_TEST_FILE = regex(r"(?:^|/)(?:tests?(?:_\w*)?|\w+_tests?|conftest)\.py$")


def is_excused(program: Program, scope: Scope, value: v.Value, *exceptions: str) -> bool:
    """Whether it, or each call of its function, is for another environment or expects to fail."""
    is_sample = _is_test_data(program, scope.module)
    return (
        is_sample
        or _is_written_to_fail(scope, exceptions)
        or _is_excused(program, scope, value, exceptions, (scope,))
    )


def _is_written_to_fail(scope: Scope, exceptions: tuple[str, ...]) -> bool:
    """Whether it is defined within a test that expects this very exception, perhaps wrapped."""
    while scope.module.is_test and scope.parent:
        scope = scope.parent
        if scope.kind == "function" and any(
            handler.is_expectation and name.endswith(exceptions)
            for statement in scope.body.statements
            for handler in handlers_around(scope, statement)
            for name in handler.names
        ):
            return True
    return False


@query(on_cycle=False)
def _is_test_data(program: Program, module: Module) -> bool:
    """A sample that tests feed to the code: it stands apart from them, and none imports it."""
    folder = module.path.rpartition("/")[0]
    if not module.is_test or not _BELOW_TESTS.search(folder):
        return False
    files = program.project.files()
    if any(path.startswith(folder + "/") and _TEST_FILE.search(path) for path in files):
        return False
    naming = program.project.paths_with("import:" + module.name.rpartition(".")[2])
    tests = filter(None, map(program.project.module, filter(_TEST_FILE.search, naming)))
    is_script = "text:__main__" in module.facts.index
    return not is_script and not any(
        edge.target == module.path for test in tests for edge in imports_of(program, test)
    )


def _is_excused(
    program: Program,
    scope: Scope,
    value: v.Value,
    exceptions: tuple[str, ...],
    chain: tuple[Scope, ...],
) -> bool:
    if is_anticipated(scope, value, *exceptions) or may_not_run_here(program, scope, value):
        return True
    if scope.kind != "function" or len(chain) > _MAX_CALLER_DEPTH:
        return False
    sites = [
        site
        for site in callers(program, scope)
        if site.scope not in chain and site.scope.module.is_test == scope.module.is_test
    ]
    return bool(sites) and all(
        _is_excused(program, site.scope, site.call, exceptions, (*chain, site.scope))
        for site in sites
    )
