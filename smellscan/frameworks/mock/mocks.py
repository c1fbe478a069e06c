"""Which values in a test are mocks, or come from them."""

from functools import cached_property

from smellscan.dataflow.effects_table import spelled_name
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.mock.patches import (
    Patch,
    is_patching,
    passed_mocks,
    patches_in,
    patches_on,
)
from smellscan.frameworks.pytest.checks import Testing
from smellscan.frameworks.pytest.fixtures import (
    member,
    preparations,
    results,
    supplied,
)
from smellscan.program.calls.callgraph import callees, class_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.stores import stores_in

_PASSING_ON = ("run", "run_until_complete", "len", "list", "str", "sorted", "dict", "next")
_MAX_DEPTH = 20


class Mocks:
    """The mocks and patches of one test."""

    def __init__(self, program: Program, test: Scope) -> None:
        self.program = program
        self.test = test
        self._makers = program.knowledge.load(Testing).mock_makers

    @cached_property
    def helpers(self) -> list[Scope]:
        """The test's fixtures and set-up."""
        return preparations(self.program, self.test)

    @cached_property
    def patches(self) -> list[Patch]:
        """Every patch that may be in force."""
        inside = (patches_in(self.program, scope) for scope in (self.test, *self.helpers))
        found = [*patches_on(self.program, self.test), *(one for some in inside for one in some)]
        return [patch for patch in found if patch.replaces]

    def is_mocked(self, scope: Scope, value_id: Id, depth: int = 0) -> bool:
        """Whether a value is a mock, or is read or returned from one."""
        value_id = scope.origin(value_id)
        match scope.get(value_id, v.Value) if depth < _MAX_DEPTH else None:
            case v.Call() as call:
                return self._gives_mock(scope, value_id, call, depth + 1)
            case v.Param() as parameter:
                return self._is_mock_parameter(scope, parameter, depth + 1)
            case v.Attr() as attribute:
                return self._is_mock_attribute(scope, value_id, attribute, depth + 1)
            case v.Outer() | v.Imported():
                return self.is_replaced(scope, value_id)
            case v.Subscript(base=inner) | v.Entered(manager=inner) | v.Element(iterable=inner):
                return self.is_mocked(scope, inner, depth + 1)
            case v.Await(value=inner) | v.Unpacked(value=inner):
                return self.is_mocked(scope, inner, depth + 1)
        return False

    def makes_mock(self, scope: Scope, call: v.Call) -> bool:
        """Whether a call is to a class of mocks, or patches."""
        return spelled_name(scope, call) in self._makers or is_patching(self.program, scope, call)

    def is_replaced(self, scope: Scope, value_id: Id) -> bool:
        """Whether a reference is to something real that the test has put a stand-in for."""
        value = scope.values[value_id]
        if scope is not self.test or not isinstance(value, (v.Attr, v.Outer, v.Imported)):
            return False
        if type(value) is v.Attr and self._is_assigned_a_mock(value):
            return True
        return any(
            patch.name == value.name
            and patch.covers(scope, value_id)
            and patch.owner in self._owners(value)
            for patch in self.patches
        )

    def helper_called(self, scope: Scope, call_id: Id, call: v.Call) -> Scope | None:
        """The one function, in a file that makes mocks, that a call runs."""
        if not _names_a_factory(self.program, spelled_name(scope, call)):
            return None
        functions = [site.callee for site in callees(self.program, scope, call_id)]
        return functions[0] if len(functions) == 1 and functions[0].module.is_test else None

    def _gives_mock(self, scope: Scope, call_id: Id, call: v.Call, depth: int) -> bool:
        if self.makes_mock(scope, call) or self.is_mocked(scope, call.func, depth):
            return True
        if scope.last_name(call.func) in _PASSING_ON and len(call.args) == 1:
            return self.is_mocked(scope, call.args[0], depth)
        helper = self.helper_called(scope, call_id, call)
        given = [(helper, one) for one in results(helper)] if helper else []
        return self._are_mocks(given, depth)

    def _is_mock_attribute(self, scope: Scope, value_id: Id, value: v.Attr, depth: int) -> bool:
        if self.is_replaced(scope, value_id):
            return True
        if not scope.method_of_self(value.base):
            return self.is_mocked(scope, value.base, depth)
        stores = (one for maker in (scope, *self.helpers) for one in stores_in(maker, value.name))
        return self._are_mocks([(one.scope, one.value) for one in stores], depth)

    def _is_mock_parameter(self, scope: Scope, parameter: v.Param, depth: int) -> bool:
        passed = passed_mocks(self.program, scope)
        if 0 <= parameter.index - bool(scope.receiver) < passed:
            return True
        given = supplied(self.program, scope, parameter.index)
        return given != [(scope, parameter.index)] and self._are_mocks(given, depth)

    def _are_mocks(self, values: list[tuple[Scope, Id]], depth: int) -> bool:
        return bool(values) and all(self.is_mocked(scope, one, depth + 2) for scope, one in values)

    def _is_assigned_a_mock(self, read: v.Attr) -> bool:
        test = self.test
        call = test.get(test.origin(read.refined), v.Call)
        return call is not None and self.makes_mock(test, call)

    def _owners(self, reference: v.Attr | v.Outer | v.Imported) -> set[str]:
        """The last names of the module, classes or object that a reference is looked up in."""
        test = self.test
        if type(reference) is v.Attr:
            names = {
                *class_names(self.program, test, reference.base),
                test.last_name(reference.base),
            }
            method = member(self.program, test, reference)
            if method and method.owner:  # a patch on a base does not reach an override
                known = known_ancestors(self.program, method.owner)
                bases = {one.name for one in known}
                # As spelled too, for those of a package that is not installed.
                bases.update(one.outer.last_name(it) for one in known for it in one.header.bases)
                bases.discard(method.owner.name)
                names = {name for name in names if name.rpartition(".")[2] not in bases}
        else:
            names = {reference.module if type(reference) is v.Imported else test.module.name}
        return {name.rpartition(".")[2] for name in names}


@query(on_cycle=False)
def _names_a_factory(program: Program, name: str) -> bool:
    """Whether a function of this name, among the tests, makes a mock."""
    makers = program.knowledge.load(Testing).mock_makers
    functions = (one for one in program.project.scopes_with("def:" + name) if one.module.is_test)
    return any(one.last_name(call) in makers for one in functions for call in one.body.calls)
