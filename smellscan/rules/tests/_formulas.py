"""Compares a test's expected value with the formula of the function that it calls."""

from msgspec import Struct

from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.terms import Term, subterms, term_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.fixtures import member
from smellscan.program.calls.callgraph import callees
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.descriptors import descriptor_of
from smellscan.program.types.stores import self_stores

_OPERATIONS = ("Binary", "Comprehension", "FString", "Choice")
_READING = ("read", "read_text", "read_bytes")
_ONLY_OF_NUMBERS = ("*", "**", "//", "-")
_MAX_DEPTH = 4


class Use(Struct, frozen=True):
    """A call of a function, or a read of a property."""

    scope: Scope
    id: Id
    function: Scope
    receiver: Id = NONE
    site: CallSite | None = None

    def argument(self, parameter: int) -> Id:
        """What fills one of the function's parameters."""
        if parameter == 0 and self.receiver != NONE:
            return self.receiver
        return self.site.match().argument(parameter) if self.site else NONE


def produced_by(test: Scope, value_id: Id) -> Id:
    """The expression behind a value, through names and `await`."""
    value_id = test.origin(value_id)
    awaited = test.get(value_id, v.Await)
    return awaited.value if awaited else value_id


def subject_of(program: Program, test: Scope, value_id: Id) -> Use | None:
    """The use of a shipped function that a value is the result of."""
    use = _use(program, test, produced_by(test, value_id))
    module = use.function.module if use else None
    return use if module and module.in_project and not module.is_test else None


def mirrored_return(
    program: Program, test: Scope, actual: Id, expected: Id
) -> tuple[Scope, Id] | None:
    """The function behind `actual`, and its returned value, if `expected` spells that out again."""
    if not _may_mirror(program, test, produced_by(test, actual), test.origin(expected)):
        return None
    use = subject_of(program, test, actual)
    if use is None:
        return None
    wanted = term_of(test, expected, _Rewriter(program))
    function, in_function = use.function, _Rewriter(program, use)
    for returned in function.body.returns:
        if term_of(function, returned, in_function) == wanted and _is_formula(program, use, wanted):
            return function, returned
    return None


def _may_mirror(program: Program, test: Scope, actual: Id, expected: Id) -> bool:
    """A cheap test, by spelling: some function of that name ends in the same operation."""
    shape = _shape(test, expected)
    if not shape or not (name := _spelling(test, actual)):
        return False
    shapes = _returned_shapes(program, name, False)
    if not shapes or shape in shapes:
        return bool(shapes)
    return not shapes.isdisjoint(_returned_shapes(program, _spelling(test, expected), True))


def _spelling(scope: Scope, value_id: Id) -> str:
    value = scope.values[value_id]
    if type(value) is v.Call:
        return spelled_name(scope, value)
    return value.name if type(value) is v.Attr else ""


def _shape(scope: Scope, value_id: Id) -> str:
    value = scope.get(scope.origin(value_id), v.Value)
    if type(value) is v.Call:
        return scope.last_name(value.func)
    is_computed = type(value).__name__ in (*_OPERATIONS, "Compare", "Logical")
    return type(value).__name__ + getattr(value, "op", "") if is_computed else ""


@query(on_cycle=frozenset())
def _returned_shapes(program: Program, name: str, in_tests: bool) -> frozenset[str]:
    named = program.project.scopes_with("def:" + name)
    functions = (one for one in named if one.module.is_test == in_tests)
    return frozenset(_shape(one, value) for one in functions for value in one.body.returns) - {""}


def _use(program: Program, scope: Scope, value_id: Id) -> Use | None:
    value = scope.values[value_id]
    if type(value) is v.Attr:
        getter = member(program, scope, value)
        is_getter = getter is not None and descriptor_of(program, getter).is_getter
        return Use(scope, value_id, getter, value.base) if getter and is_getter else None
    if type(value) is not v.Call:
        return None
    method, sites = scope.get(value.func, v.Attr), callees(program, scope, value_id)
    if not sites and method and (function := member(program, scope, method)):
        sites = [CallSite(scope, value_id, function, int(bool(function.receiver)))]
    if len(sites) != 1 or sites[0].callee.name == "__init__":
        return None
    receiver = method.base if method and sites[0].implicit else NONE
    return Use(scope, value_id, sites[0].callee, receiver, sites[0])


def is_worked_example(test: Scope, expected: Id) -> bool:
    """Arithmetic on literals alone, such as `2 * 60 + 5`, is a literal that shows its working."""
    value = test.values[expected]
    if type(value) is v.Binary:
        return is_worked_example(test, value.left) and is_worked_example(test, value.right)
    if type(value) is v.Display:
        return all(is_worked_example(test, one) for one in value.items)
    return type(value) is v.Const


def _is_formula(program: Program, use: Use, term: Term) -> bool:
    """Whether a term does enough to its inputs to be wrong: two operations, or one on numbers."""
    arguments = map(use.argument, range(len(use.function.header.parameters)))
    given = (term_of(use.scope, one, _Rewriter(program)) for one in arguments)
    inputs = {part for one in given for part in subterms(one)}
    if any(kind == "Attr" and label in _READING for kind, label, _ in subterms(term)):
        return False  # the test reads back what the function has stored
    operations = [one for one in subterms(term) if one not in inputs and _computes(program, one)]
    calls = (one for one in subterms(term) if one[0] == "Call" and one not in inputs)
    if all(one[0] != "Binary" for one in operations) and not all(
        _computes(program, one) for one in calls
    ):
        return False  # it only gathers what other functions give, and the test pins which
    if len(operations) != 1:
        return bool(operations)
    kind, operator, sides = operations[0]
    constants = [label for side, label, _ in sides if side == "Const"]
    if kind != "Binary" or any(isinstance(one, (str, bytes)) for one in constants):
        return False
    return operator in _ONLY_OF_NUMBERS or bool(constants)


def _computes(program: Program, term: Term) -> bool:
    """Handing over to another of the project's functions is no computation of one's own."""
    kind, operator, parts = term
    if kind == "Call":
        return not program.project.paths_with(f"def:{parts[0][1]}")
    if (kind, operator) == ("Binary", "/") and type(parts[1][1]) is str and parts[1][0] == "Const":
        return False  # this is how a literal path is written
    return kind in _OPERATIONS


class _Rewriter:
    """Writes out constants, fields, the tests' helpers and, inside a function, its arguments."""

    def __init__(self, program: Program, use: Use | None = None, depth: int = 0) -> None:
        self._program = program
        self._use = use
        self._depth = depth

    def __call__(self, scope: Scope, value_id: Id) -> Term | None:
        match scope.values[value_id] if self._depth < _MAX_DEPTH else None:
            case v.Param(index=index) if self._use:
                return self._parameter(self._use, index)
            case v.Outer():
                return self._constant(scope, value_id)
            case v.Attr() as attribute:
                return self._constant(scope, value_id) or self._field(scope, attribute)
            case v.Call() if scope.module.is_test and not self._use:
                return self._helper(scope, value_id)
        return None

    def _inside(self, use: Use | None) -> "_Rewriter":
        return _Rewriter(self._program, use, self._depth + bool(use))

    def _parameter(self, use: Use, index: int) -> Term | None:
        if (argument := use.argument(index)) != NONE:
            return term_of(use.scope, argument, self._inside(None))
        default = use.function.header.parameters[index].default
        return term_of(use.function.outer, default, self._inside(None)) if default != NONE else None

    def _constant(self, scope: Scope, value_id: Id) -> Term | None:
        if (known := constant(self._program, scope, value_id)) is not ...:
            return "Const", known, ()
        symbols = reference_symbols(self._program, scope, value_id)
        symbol = symbols[0] if len(symbols) == 1 else None
        return ("name", symbol.name, ()) if type(symbol) is Binding else None

    def _helper(self, scope: Scope, call_id: Id) -> Term | None:
        if not _returned_shapes(self._program, _spelling(scope, call_id), True):
            return None
        use = _use(self._program, scope, call_id)
        if use and use.function.module.is_test and len(use.function.body.returns) == 1:
            return term_of(use.function, use.function.body.returns[0], self._inside(use))
        return None

    def _field(self, scope: Scope, field: v.Attr) -> Term | None:
        """What an object's constructor was given for a field."""
        owner = scope.origin(field.base)
        if self._use and (parameter := scope.get(owner, v.Param)):
            scope = self._use.scope
            owner = scope.origin(self._use.argument(parameter.index))
        call = scope.get(owner, v.Call)
        if call is None:
            return None
        for site in callees(self._program, scope, owner):
            cls = site.callee.owner
            stores = self_stores(self._program, cls, field.name) if cls else ()
            if len(stores) == 1 and stores[0].scope is site.callee:
                making = Use(scope, owner, site.callee, site=site)
                return term_of(site.callee, stores[0].value, self._inside(making))
        argument = scope.argument(call, None, field.name)
        return term_of(scope, argument, self._inside(None)) if argument != NONE else None
