"""The values that `parametrize` and a fixture's `params` give to a function."""

import re
from collections.abc import Iterator

from smellscan.dataflow.evaluate import (
    ANY_VALUE,
    Constants,
    Evaluator,
    constants,
    contents,
    union,
)
from smellscan.dataflow.evaluate.operations import item_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_FIXTURES = frozenset({"pytest.fixture", "pytest_asyncio.fixture"})


class Cases(Evaluator):
    """Also knows a test's parametrized arguments, and a fixture's `request.param`."""

    def compute(self, value_id: Id) -> Constants:
        program, function = self.program, self.scope
        value, outer = function.values[value_id], function.outer
        decorators = list(outer.each(function.header.decorators, v.Call))
        if type(value) is v.Param:
            direct = [mark for at, mark in decorators if _is_mark(outer, at, False)]
            found = [_values(program, outer, mark, value.name) for mark in direct]
            return union(found) or ANY_VALUE
        if function.path(value_id) == "request.param" and any(
            _FIXTURES & dotted_names(program, outer, decorator)
            for decorator in function.header.decorators
        ):
            return union(self._fixture_cases([call for _, call in decorators])) or ANY_VALUE
        return super().compute(value_id)

    def _fixture_cases(self, decorators: list[v.Call]) -> Iterator[Constants]:
        program, outer = self.program, self.scope.outer
        for decorator in decorators:
            if outer.argument(decorator, None, "name") != NONE:
                yield ANY_VALUE
            if (listed := outer.argument(decorator, None, "params")) != NONE:
                yield contents(constants(program, outer, listed))
        for user in program.project.scopes_with("call:parametrize"):
            for call_id, mark in user.calls():
                if _is_mark(user, call_id, True):
                    yield _values(program, user, mark, self.scope.name)


def _is_mark(scope: Scope, call_id: Id, is_indirect: bool) -> bool:
    """`metafunc.parametrize` has no known type, so it goes by the method's name."""
    call = scope.get(call_id, v.Call)
    if call is None or scope.last_name(call_id) != "parametrize":
        return False
    return (scope.argument(call, 2, "indirect") != NONE) == is_indirect


def _values(program: Program, scope: Scope, mark: v.Call, name: str) -> Constants:
    """What a `parametrize` gives to one name; empty if it does not list that."""
    listed = constants(program, scope, scope.argument(mark, 0, "argnames"))
    if len(listed) != 1 or type(listed[0]) is not str:
        return ANY_VALUE
    names = re.findall(r"\w+", listed[0])
    if name not in names:
        return ()
    cases = contents(constants(program, scope, scope.argument(mark, 1, "argvalues")))
    return (
        cases if "," not in listed[0] else union(item_of(case, names.index(name)) for case in cases)
    )
