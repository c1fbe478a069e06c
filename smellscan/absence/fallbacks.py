"""Reads a `__getattr__` to see whether it could supply one given name."""

from smellscan.dataflow.evaluate import WILDCARD, Constants, Evaluator, contents, overlap, patterns
from smellscan.dataflow.evaluate.names import is_namespace
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import sites_of_call
from smellscan.program.names.resolution import source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import evaluators

_MAX_DEPTH = 4
_USUAL_LOOK_UP = ("__getattr__", "__getattribute__")


def could_supply(program: Program, function: Scope, name: str) -> bool:
    """Whether a module's or class's `__getattr__` may return, not raise, when asked for a name."""
    if function.module.is_stub:
        twins = source_twins(program, function)
        return not twins or any(could_supply(program, twin, name) for twin in twins)
    parameter = 1 if function.owner else 0
    if len(function.header.parameters) <= parameter or function.is_placeholder:
        return True  # an empty one is left to subclasses
    return _Run(program, function, {parameter: (name,)}, name, 0).may_return()


class _Run(Evaluator):
    """One function, with what is known of its arguments."""

    def __init__(
        self, program: Program, scope: Scope, given: dict[Id, Constants], name: str, depth: int
    ) -> None:
        super().__init__(program, scope, given)
        self.name = name
        self.depth = depth

    def compute(self, value_id: Id) -> Constants:
        """A table that may lose entries is not exact, yet a name that it never had is not in it."""
        value = self.scope.values[value_id]
        if type(value) is v.Compare and value.ops in (["in"], ["not in"]):
            if self._misses(value.operands[1], value.operands[0]):
                return (value.ops == ["not in"],)
        elif type(value) is v.Call and value.args:
            method = self.scope.get(value.func, v.Attr)
            if method and method.name == "get" and self._misses(method.base, value.args[0]):
                return self.of(value.args[1]) if value.args[1:] else (None,)
        return super().compute(value_id)

    def may_return(self) -> bool:
        scope = self.scope
        if scope.body.falls_through or self.depth > _MAX_DEPTH:
            return True
        return any(
            statement.kind == "return"
            and self.may_reach(statement)
            and not self._fails(statement.operands[0], 0)
            for statement in scope.body.statements
        )

    def _misses(self, table: Id, key: Id) -> bool:
        if is_namespace(self.scope, table):  # under another key it may hold anything
            return self.of(key) == (self.name,) and not self._stores_name()
        subject = patterns(self.of(key))
        is_the_name = any(self.name in text for text in subject)
        return is_the_name and not overlap(subject, patterns(contents(self.of(table))))

    def _fails(self, value_id: Id, depth: int) -> bool:
        """Whether working out a value raises, or gives only what would be found anyway."""
        scope = self.scope
        value = scope.get(value_id, v.Value) if depth < 12 else None
        if type(value) is v.Local:
            bounds = [one for _, one in scope.each(scope.reaching(value.value), v.Bound)]
            reached = [one for one in bounds if self.may_reach(one)]
            return bool(bounds) and all(self._fails(one.value, depth + 1) for one in reached)
        if type(value) is v.Unpacked:
            return self._fails(value.value, depth + 1)
        if type(value) is v.Subscript:
            inner = value.index if is_namespace(scope, value.base) else value.base
            return self._misses(value.base, value.index) or self._fails(inner, depth + 1)
        return type(value) is v.Call and self._call_fails(value_id, value, depth)

    def _stores_name(self) -> bool:
        """Whether the function itself puts the name, written out, among the module's."""
        scope = self.scope
        entries = scope.each([store.target for store in scope.body.stores], v.Subscript)
        return any(
            is_namespace(scope, entry.base) and scope.literal(entry.index) == self.name
            for _, entry in entries
        )

    def _call_fails(self, call_id: Id, call: v.Call, depth: int) -> bool:
        scope = self.scope
        name = scope.last_name(call.func)
        if name in _USUAL_LOOK_UP:
            method = scope.get(call.func, v.Attr)
            is_usual = method is not None and scope.last_name(method.base) in ("super", "object")
            is_own = len(call.args) < 2 or scope.method_of_self(call.args[0]) is not None
            return (
                is_usual and is_own and scope.literal(call.args[-1] if call.args else NONE) is None
            )
        if any(self._fails(one, depth + 1) for one in call.args):
            return True
        if name == "import_module" and call.args:
            # A submodule, and those have been looked for.
            own = (".", WILDCARD + ".", scope.module.name + ".")
            return patterns(self.of(call.args[0])) <= {one + self.name for one in own}
        sites = sites_of_call(evaluators(self.program)[0], scope, call_id)
        for site in sites:
            given = {
                number: self.of(argument)
                for number, argument in site.match().passed
                if self.of(argument) in ((self.name,), (None,))
            }
            if not given or site.callee.module.is_stub:
                return False
            if _Run(self.program, site.callee, given, self.name, self.depth + 1).may_return():
                return False
        return bool(sites)
