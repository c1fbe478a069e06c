"""Whether anything in a test, its helpers or its fixtures can make it fail."""

from collections.abc import Container, Iterator
from functools import partial

from smellscan.conventions.words import as_prose, says
from smellscan.dataflow.effects import ASSERTS, Kind, own_effects
from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.reach import Step, Walk, defining_step
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.checks import catching_handler, checks_in, only_skips
from smellscan.frameworks.pytest.fixtures import preparations
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import ClassValue, Function
from smellscan.rules.tests._tautologies import Vacuity, look_alikes, vacuity
from smellscan.rules.tests._wording import Wording, supports_tests

_FAILING = ASSERTS | {Kind.RAISE}
_MAX_HELPERS = 40


def vacuous_checks(program: Program, test: Scope) -> dict[int, Vacuity] | None:
    """The statements that stand in for checks in a test that has no real one; None if it has."""
    found: dict[int, Vacuity] = {}
    for statement, why in _failure_points(program, test):
        if why is None and not catching_handler(program, test, statement):
            return None
        found.setdefault(statement, why or Vacuity.CAUGHT)
    return dict(sorted((found | dict(look_alikes(program, test))).items()))


def may_be_checked_elsewhere(program: Program, test: Scope, vacuous: Container[int]) -> bool:
    """Whether a decorator, closure, fixture, tear-down or unread call may do the checking."""
    checking = program.knowledge.load(Wording).checking
    # A set-up that serves every test of many files says nothing of this one.
    around = (
        inner
        for outer in (test, *preparations(program, test))
        for inner in outer.walk()
        if inner is not test and (inner.module is test.module or not inner.owner)
    )
    return (
        any(says(as_prose(name), checking) for name in test.decorator_names)
        or any(own_effects(program, scope, ASSERTS) for scope in around)
        or any(
            _may_check(program, test, call_id, call)
            and not catching_handler(program, test, test.statement_of(call_id))
            for call_id, call in test.calls()
            if test.statement_of(call_id) not in vacuous
        )
    )


def _gives_an_answer(function: Scope) -> bool:
    """Whether a function is shipped code that returns something other than its own object."""
    answers = (returned for returned in function.body.returns if returned != NONE)
    is_shipped = function.module.in_project and not function.module.is_test
    return is_shipped and not all(map(function.method_of_self, answers))


def _failure_points(program: Program, test: Scope) -> Iterator[tuple[int, Vacuity | None]]:
    """Each statement that asserts or raises, itself or in a helper, and why it cannot fail."""
    yield from _own_failure_points(program, test)
    for call_id, call in test.calls():
        called = _helpers_at(program, test, call)
        helpers = Walk(called, partial(_helper_steps, program), limit=_MAX_HELPERS)
        for helper in helpers:
            for _, why in _own_failure_points(program, helper.scope):
                yield test.statement_of(call_id), why
        if helpers.is_cut_off():  # one that is left unread may hold a check
            yield test.statement_of(call_id), None


def _own_failure_points(program: Program, scope: Scope) -> Iterator[tuple[int, Vacuity | None]]:
    checks = checks_in(program, scope)
    yield from ((check.statement, vacuity(program, check)) for check in checks)
    known = {check.statement for check in checks}
    for effect in own_effects(program, scope, _FAILING):
        if effect.statement not in known and not only_skips(program, effect):
            yield effect.statement, None


def _helper_steps(program: Program, helper: Scope) -> Iterator[Step]:
    yield from map(defining_step, helper.children)
    for call_id, call in helper.calls():
        yield from (Step(helper, call_id, called) for called in _helpers_at(program, helper, call))


def _helpers_at(program: Program, scope: Scope, call: v.Call) -> list[Scope]:
    """The functions and classes among the tests that a call runs or is handed."""
    names = {
        argument: scope.last_name(argument)
        for argument in scope.arguments(call)
        if scope.path(argument)
    }
    names[call.func] = spelled_name(scope, call)
    found: list[Scope] = []
    for value_id, name in names.items():
        if namesakes := _helpers_named(program, name):
            atoms = plain_type_of(program, scope, value_id)
            known = [atom.scopes[-1] for atom in atoms if type(atom) is Function]
            known += [atom.cls for atom in atoms if type(atom) is ClassValue]
            # The method of an object whose type is not known goes by name.
            found += known or (namesakes if value_id == call.func else ())
    return [helper for helper in found if supports_tests(program, helper.module)]


@query(on_cycle=())
def _helpers_named(program: Program, name: str) -> tuple[Scope, ...]:
    modules = map(program.project.module, program.project.paths_with("def:" + name))
    of_tests = (module for module in modules if module and supports_tests(program, module))
    return tuple(helper for module in of_tests for helper in module.scopes_with("def:" + name))


def _may_check(program: Program, test: Scope, call_id: Id, call: v.Call) -> bool:
    """Whether a call may be a check that following the call graph did not show."""
    name = test.last_name(call_id)
    if test.literal(test.argument(call, None, "check")) is True:
        return True
    is_named_so = says(as_prose(name), program.knowledge.load(Wording).checking)
    if "skip" in name.lower() or not (is_named_so or test.own_member(call.func)):
        return False
    functions = [site.callee for site in callees(program, test, call_id)]
    is_read = all(function.module.is_test or _gives_an_answer(function) for function in functions)
    return not functions or (is_named_so and not is_read)
