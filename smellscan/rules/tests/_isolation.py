"""Whether a test reaches anything but its own mocks."""

from collections.abc import Iterator

from smellscan.dataflow.reach import functions_at, steps
from smellscan.dataflow.slices import sources
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.mock.mocks import Mocks
from smellscan.frameworks.pytest.checks import OF_A_MOCK, Testing, checks_in
from smellscan.frameworks.pytest.fixtures import fixture
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Atom, ClassValue, Function

_RECORDS = ("call_args", "call_count", "called", "await_", "mock_calls", "method_calls")
_HOUSEKEEPING = ("assert", "start", "stop", "configure_mock", "reset_mock", "addCleanup")
_MAX_DEPTH = 10


def checks_only_mocks(program: Program, test: Scope) -> bool:
    """Whether every check of a test is of a mock, and no real code has a say in it."""
    checks, mocks = checks_in(program, test), Mocks(program, test)
    compared = [check.operands for check in checks if check.relation != "raises"]
    if not checks or not all(any(mocks.is_mocked(test, at) for at in sides) for sides in compared):
        return False
    used = (
        call for _, call in test.calls() if not test.last_name(call.func).startswith(_HOUSEKEEPING)
    )
    # Unless the test calls a mock, that one's state may be the doing of code that ran earlier.
    if not any(mocks.is_mocked(test, call.func) for call in used) and (
        any(check.relation in (*OF_A_MOCK, "other", "raises") for check in checks)
        or any(_is_recorded(test, *sides) for sides in compared)
        or any(_runs_real_code(mocks, helper) for helper in mocks.helpers)
    ):
        return False
    return (
        all(_is_canned(mocks, test, side) for sides in compared for side in sides)
        and all(_is_canned(mocks, *behaviour) for behaviour in _behaviours(mocks))
        and not _runs_real_code(mocks, test)
        and not _uses_real_object(mocks)
    )


def _is_recorded(scope: Scope, *values: Id) -> bool:
    """Whether one of some values comes from a mock's record of how it was called."""
    reads = scope.each(sources(scope, *values), v.Attr)
    return any(read.name.startswith(_RECORDS) for _, read in reads)


def _behaviours(mocks: Mocks) -> Iterator[tuple[Scope, Id]]:
    """What the mocks and patches have been given to run."""
    used = {getattr(value, "name", "") for value in mocks.test.values}
    for patch in mocks.patches:
        if patch.replacement != NONE and patch.name in used:
            yield patch.scope, patch.replacement
    test = mocks.test
    factories = filter(None, (mocks.helper_called(test, *call) for call in test.calls()))
    places = [(scope, scope.body.calls) for scope in (test, *mocks.helpers, *factories)]
    for scope, calls in places + [(patch.scope, [patch.id]) for patch in mocks.patches]:
        for _, call in scope.each(calls, v.Call):
            given = (scope.argument(call, None, name) for name in ("wraps", "side_effect"))
            yield from ((scope, one) for one in given if one != NONE)
    for scope, _ in places:
        for store in scope.body.stores:
            is_answer = scope.last_name(store.target) == "return_value"
            if store.value != NONE and not is_answer and mocks.is_mocked(scope, store.target):
                yield scope, store.value


def _is_canned(mocks: Mocks, scope: Scope, value_id: Id, depth: int = 0) -> bool:
    """Whether a value is plain data, a mock, or a function that only gives those."""
    value_id = scope.origin(value_id)
    value = scope.values[value_id]
    if depth > _MAX_DEPTH:
        return False
    if mocks.is_mocked(scope, value_id):
        return True
    if type(value) is v.Call:
        return _is_harmless(mocks, scope, value_id, value)
    if isinstance(value, (v.Defined, v.Outer, v.Imported)):
        functions = functions_at(mocks.program, scope, value_id)
        return all(one.module.is_test and not one.body.calls for one in functions)
    if type(value) is v.Attr and not scope.get(scope.origin(value.base), v.Call):
        return False
    return all(_is_canned(mocks, scope, one, depth + 1) for one in operands(value))


def _runs_real_code(mocks: Mocks, scope: Scope) -> bool:
    holders = _holders(mocks) if scope is mocks.test else set()
    return not all(
        call_id in holders or _is_harmless(mocks, scope, call_id, call)
        for call_id, call in scope.calls()
    )


def _is_harmless(mocks: Mocks, scope: Scope, call_id: Id, call: v.Call) -> bool:
    name = scope.last_name(call.func)
    if name in ("approx", "raises") or (name.startswith("assert") and scope.get(call.func, v.Attr)):
        return True
    if mocks.is_mocked(scope, call_id):
        helper = mocks.helper_called(scope, call_id, call)
        inside = steps(mocks.program, helper) if helper else ()
        return not _is_recorded(scope, call.func) and all(
            step.is_callback or step.callee.module.is_test or mocks.is_mocked(step.scope, step.id)
            for step in inside
        )
    atoms = plain_type_of(mocks.program, scope, call.func)
    return all(_is_inert(mocks.program, atom) for atom in atoms)


def _is_inert(program: Program, atom: Atom) -> bool:
    """A record, or something of the standard library that does not go on to run the project."""
    if type(atom) is ClassValue and atom.cls.module.in_project:
        is_exception = atom.cls.name.endswith(("Error", "Exception"))
        return is_exception or not (atom.cls.children or atom.cls.header.bases)
    if not isinstance(atom, (Function, ClassValue)):
        return False
    module = atom.cls.module if type(atom) is ClassValue else atom.scopes[-1].module
    return module.name.partition(".")[0] in program.knowledge.load(Testing).inert_packages


def _holders(mocks: Mocks) -> set[Id]:
    """The real objects whose patched members are read. Making one does not test that member."""
    test = mocks.test
    reads = test.each(test.body.reads, v.Attr)
    return {test.origin(read.base) for number, read in reads if mocks.is_replaced(test, number)}


def _uses_real_object(mocks: Mocks) -> bool:
    """Whether a test reads a fixture or a field whose properties and operators may be real code."""
    test, holders = mocks.test, _holders(mocks)
    held_paths = {test.path(one) for one in holders}
    for number, value in enumerate(test.values):
        if not isinstance(value, (v.Local, v.Attr)) or test.path(number) in held_paths:
            continue
        if test.origin(number) in holders or mocks.is_mocked(test, number):
            continue
        if type(value) is v.Attr:
            if test.method_of_self(value.base) and not value.name.startswith(_HOUSEKEEPING):
                return True
        elif (parameter := test.get(test.origin(number), v.Param)) and _is_real(mocks, parameter):
            return True
    return False


def _is_real(mocks: Mocks, parameter: v.Param) -> bool:
    program, test = mocks.program, mocks.test
    if parameter.name in program.knowledge.load(Testing).plain_fixtures:
        return False
    if maker := fixture(program, test, parameter.name):
        needs_others = len(maker.header.parameters) > bool(maker.receiver)
        return needs_others or _runs_real_code(mocks, maker)
    return "parametrize" not in test.decorator_names
