"""Which values in a test are mocks, or come from them."""

from functools import cached_property

from smellscan.analysis.testing.cases import fixture, preparations
from smellscan.analysis.testing.checks import Testing
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.program.stores import stores_in

_PASSING_ON = ("run", "run_until_complete", "len", "list", "str", "sorted", "dict")


class Mocks:
    """The mocks and patches of one test."""

    def __init__(self, program: Program, test: Scope) -> None:
        self._program = program
        self._test = test
        self._table = program.knowledge.load(Testing)
        self._helpers = preparations(program, test)

    def is_mocked(self, scope: Scope, value_id: Id, depth: int = 0) -> bool:
        """Whether a value is a mock, or is read or returned from one."""
        value_id = scope.origin(value_id)
        value = scope.get(value_id, v.Value) if depth < 20 else None
        if isinstance(value, v.Call):
            name = scope.last_name(value.func)
            if name in self._table.mock_makers or _is_patch(scope, value):
                return scope.argument(value, None, "wraps") == NONE
            if name in _PASSING_ON and len(value.args) == 1:
                return self.is_mocked(scope, value.args[0], depth + 1)
            return self.is_patched(scope, value) or self.is_mocked(scope, value.func, depth + 1)
        if isinstance(value, v.Attr) and scope.method_of_self(value.base):
            stores = [one for helper in self._helpers for one in stores_in(helper, value.name)]
            return bool(stores) and all(
                self.is_mocked(one.scope, one.value, depth + 1) for one in stores
            )
        if isinstance(value, v.Param):
            return self._is_mock_parameter(scope, value, depth)
        inner = getattr(value, "base", getattr(value, "manager", NONE))
        inner = value.value if isinstance(value, (v.Await, v.Unpacked)) else inner
        return inner != NONE and self.is_mocked(scope, inner, depth + 1)

    def is_patched(self, scope: Scope, call: v.Call) -> bool:
        """Whether a call goes to something that the test has replaced."""
        method = scope.get(call.func, v.Attr)
        if method is None:
            return False  # a name imported before the patch keeps the real function
        if method.refined != NONE and self.is_mocked(scope, method.refined):
            return True
        names = dotted_names(self._program, scope, call.func) | {scope.path(call.func)}
        return any(("." + name).endswith(self._patched) for name in names)

    @cached_property
    def is_told_what_to_return(self) -> bool:
        """Whether the test or its fixtures set a `return_value` or an attribute of a mock."""
        scopes = (self._test, *self._helpers)
        texts = (
            one.module.lines[
                one.outer.values[one.header.value].line
                - 1
                - len(one.header.decorators) : one.header.end_line
            ]
            for one in scopes
        )
        return any(
            "return_value" in line or "side_effect" in line for text in texts for line in text
        ) or any(self.is_mocked(one, store.target) for one in scopes for store in one.body.stores)

    @cached_property
    def _patched(self) -> tuple[str, ...]:
        """The last two names of each patched target, as ".owner.name"."""
        test = self._test
        calls = [(one, call) for one in (test, *self._helpers) for _, call in one.calls()]
        calls += [(test.outer, call) for _, call in test.outer.each(test.header.decorators, v.Call)]
        targets = []
        for scope, call in calls:
            if (
                not _is_patch(scope, call)
                or not call.args
                or scope.argument(call, None, "wraps") != NONE
            ):
                continue
            dotted = scope.literal(call.args[0])
            name = scope.literal(call.args[1]) if len(call.args) > 1 else None
            if isinstance(dotted, str):
                targets.append("." + ".".join(dotted.split(".")[-2:]))
            elif isinstance(name, str):
                targets.append(f".{scope.last_name(call.args[0])}.{name}")
        return tuple(targets)

    def _is_mock_parameter(self, scope: Scope, param: v.Param, depth: int) -> bool:
        patches = sum(
            _is_patch(scope.outer, call)
            for _, call in scope.outer.each(scope.header.decorators, v.Call)
        )
        if 0 <= param.index - bool(scope.receiver) < patches:
            return True
        maker = fixture(self._program, scope, param.name)
        if maker is None:
            return False
        given = [
            *maker.body.returns,
            *(one.value for _, one in maker.each(maker.body.yields, v.Yield)),
        ]
        return bool(given) and all(self.is_mocked(maker, one, depth + 1) for one in given)


def _is_patch(scope: Scope, call: v.Call) -> bool:
    return ("." + scope.path(call.func)).endswith((".patch", ".patch.object")) and (
        scope.path(call.func).partition(".")[0] in ("patch", "mock", "mocker", "unittest")
    )
