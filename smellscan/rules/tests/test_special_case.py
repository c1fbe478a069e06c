"""Shipped code that knows when it is being tested."""

from collections.abc import Iterable, Iterator

from smellscan.analysis.terms import Term, is_literal, subterms, term_of
from smellscan.analysis.testing.checks import Testing
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.callgraph import callers
from smellscan.program.callsites import CallSite
from smellscan.program.guards import parts_of_test
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.rules.base import ProgramRule

# Inputs that ordinary code treats apart.
_BASE_CASES = frozenset(
    {None, -1, 0, 1, 2, "", "*", "-", ".", "/", "all", "any", "auto", "default", "none", "null"}
)


class TestSpecialCase(ProgramRule):
    name = "test-special-case"
    family = "tests"
    level = Level.WARNING
    tables = (Testing,)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        if module.is_test or "import:pytest" in module.facts.index or "pytest" in module.path:
            return
        table = program.knowledge.load(Testing)
        texts = (*table.runner_signs, *table.mock_signs, *table.mock_makers, "mock")
        keys = ["text:" + one for one in texts] + ["use:" + one for one in table.mock_makers]
        for scope in dict.fromkeys(one for key in keys for one in module.scopes_with(key)):
            detections = ((one, _detects(table, scope, one)) for one in range(len(scope.values)))
            if found := next((pair for pair in detections if pair[1]), None):
                yield self.finding(
                    f"`{scope.quote(found[0])}` detects {found[1]}, so the tests run different code"
                    " from what users run",
                    scope.head(found[0]),
                    help="remove the branch; let the test pass a setting or a faithful stand-in",
                )
        for scope in module.scopes:
            for test, returned in _shortcuts(scope) if scope.kind == "function" else ():
                yield from self._check_shortcut(program, scope, test, returned)

    def _check_shortcut(
        self, program: Program, function: Scope, test: Id, returned: Id
    ) -> Iterator[Finding]:
        inputs = _literal_inputs(function, test)
        if not inputs or not _is_peculiar(program, function, inputs):
            return
        answer = term_of(function, returned)
        sites = [site for site in callers(program, function) if _passes(site, inputs)]
        if sites and all(one.scope.module.is_test for one in sites) and _expects(sites[0], answer):
            yield self.finding(
                f"`{function.name}` skips its computation for an input that only a test uses",
                function.head(test),
                evidence=[
                    Evidence(f"it returns `{function.quote(returned)}`", function.head(returned)),
                    Evidence("the test passes that input", sites[0].scope.head(sites[0].id)),
                ],
                help="make the general computation give this answer, and remove the branch",
            )


def _detects(table: Testing, scope: Scope, value_id: Id) -> str:
    value = scope.values[value_id]
    if isinstance(value, v.Compare):
        text = scope.literal(value.operands[0]) or scope.literal(value.operands[-1])
        names = {scope.last_name(one) for one in parts_of_test(scope, value_id)}
        if text in table.runner_signs and not names.isdisjoint(("modules", "argv", "environ")):
            return "the test runner"
        is_of_class = "type" in names or "__class__" in names
        return "a mock" if is_of_class and (text in table.mock_makers or text == "mock") else ""
    if not isinstance(value, v.Call) or not value.args:
        return ""
    name, first, last = scope.path(value.func), scope.literal(value.args[0]), value.args[-1]
    if name.endswith(("getenv", "environ.get", "modules.get")) and first in table.runner_signs:
        return "the test runner"
    classes = scope.get(last, v.Display)
    named = map(scope.last_name, classes.items if classes else [last])
    is_class_test = name == "isinstance" and any(one in table.mock_makers for one in named)
    is_probe = name == "hasattr" and scope.literal(last) in table.mock_signs
    return "a mock" if is_class_test or is_probe else ""


def _shortcuts(function: Scope) -> Iterator[tuple[Id, Id]]:
    """Each `if test: return literal`, in a function that otherwise computes its result."""
    statements = function.body.statements
    for index, statement in enumerate(statements):
        if statement.kind != "return" or not index or statement.parent != index - 1:
            continue
        parent, returned = statements[index - 1], statement.operands[0]
        test = function.get(parent.operands[0], v.Value) if parent.kind == "if" else None
        is_equality = isinstance(test, v.Logical) or getattr(test, "ops", None) == ["=="]
        if is_equality and returned != NONE and is_literal(term_of(function, returned)):
            others = (one for one in function.body.returns if one > returned)
            if any(not is_literal(term_of(function, one)) for one in others):
                yield parent.operands[0], returned


def _literal_inputs(function: Scope, test: Id) -> dict[int, Term]:
    """The literal that a test requires of each parameter; empty if it asks anything else."""
    logical = function.get(test, v.Logical)
    inputs = {}
    for part in logical.operands if logical and logical.op == "and" else [test]:
        compare = function.get(part, v.Compare)
        if compare is None or compare.ops != ["=="] or function.get(compare.operands[1], v.Outer):
            return {}
        param = function.get(function.origin(compare.operands[0]), v.Param)
        literal = term_of(function, compare.operands[1])
        if param is None or not is_literal(literal):
            return {}
        inputs[param.index] = literal
    return inputs


def _is_peculiar(program: Program, function: Scope, inputs: dict[int, Term]) -> bool:
    constants = [
        label for term in inputs.values() for kind, label, _ in subterms(term) if kind == "Const"
    ]
    if all(one in _BASE_CASES for one in constants) and len(constants) < 3:
        return False
    lines = function.module.lines
    for text in (one for one in constants if isinstance(one, str)):
        paths = program.project.paths_with("text:" + text)
        modules = filter(None, map(program.project.module, paths))
        is_elsewhere = any(not one.is_test and one is not function.module for one in modules)
        if (
            is_elsewhere
            or text in function.header.docstring
            or sum(text in line for line in lines) > 2
        ):
            return False
    return True


def _passes(site: CallSite, inputs: dict[int, Term]) -> bool:
    match, scope = site.match(), site.scope
    given = [term_of(scope, match.argument(number)) for number in inputs]
    if given == list(inputs.values()):
        return True
    return all(kind == "name" for kind, _, _ in given) and set(inputs.values()) <= _in_marks(scope)


def _expects(site: CallSite, answer: Term) -> bool:
    scope = site.scope
    is_flag = answer[0] == "Const" and (answer[1] is None or isinstance(answer[1], bool))
    written = (term_of(scope, one) for one in range(len(scope.values)))
    return is_flag or answer in _in_marks(scope) or answer in written


def _in_marks(test: Scope) -> set[Term]:
    """The terms in a test's decorators, where `parametrize` keeps its cases."""
    decorators = test.definition.decorators if test.definition else []
    return {part for one in decorators for part in subterms(term_of(test.outer, one))}
