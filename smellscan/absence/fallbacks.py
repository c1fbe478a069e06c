"""Reads a `__getattr__` to see whether it could supply one given name."""

from smellscan.dataflow.texts import WILDCARD, Patterns, Texts, is_namespace, overlap
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import sites_of_call
from smellscan.program.names.resolution import source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import evaluators

_MAX_DEPTH = 4
_NO_TEXT: Patterns = frozenset()  # None, as a failed `get` gives
_USUAL_LOOK_UP = ("__getattr__", "__getattribute__")


def could_supply(program: Program, function: Scope, name: str) -> bool:
    """Whether a module's or class's `__getattr__` may return, not raise, when asked for a name."""
    if function.module.is_stub:
        twins = source_twins(program, function)
        return not twins or any(could_supply(program, twin, name) for twin in twins)
    parameter = 1 if function.owner else 0
    if len(function.header.parameters) <= parameter:
        return True
    return _Run(program, function, {parameter: frozenset({name})}, name, 0).may_return()


class _Run:
    """One function, with what is known of its arguments."""

    def __init__(
        self, program: Program, scope: Scope, given: dict[Id, Patterns], name: str, depth: int
    ) -> None:
        self.program = program
        self.scope = scope
        self.given = given
        self.name = name
        self.depth = depth
        self.texts = Texts(program, {(scope, number): texts for number, texts in given.items()})

    def may_return(self) -> bool:
        scope = self.scope
        if scope.body.falls_through or self.depth > _MAX_DEPTH:
            return True
        return any(
            statement.kind == "return"
            and self._is_reached(statement)
            and not self._fails(statement.operands[0], 0)
            for statement in scope.body.statements
        )

    def _is_reached(self, item: Statement | v.Value) -> bool:
        return all(
            self._truth(context.value) in (None, context.holds)
            for context in self.scope.contexts(item)
            if context.kind in (Within.TEST, Within.PASSED)
        )

    def _truth(self, test: Id) -> bool | None:
        scope = self.scope
        if self._is_none(test):
            return False
        value = scope.values[scope.origin(test)]
        if type(value) is v.Unary and value.op == "not":
            inner = self._truth(value.operand)
            return None if inner is None else not inner
        if type(value) is v.Logical:
            results, decisive = [self._truth(one) for one in value.operands], value.op == "or"
            return decisive if decisive in results else None if None in results else not decisive
        if type(value) is v.Compare and len(value.ops) == 1:
            return self._compared(value.ops[0], *value.operands)
        method = scope.get(value.func, v.Attr) if type(value) is v.Call else None
        if type(value) is v.Call and method and method.name in ("startswith", "endswith"):
            affix = scope.literal(value.args[0]) if value.args else None
            if isinstance(affix, str) and self.texts.of(scope, method.base) == {self.name}:
                return bool(getattr(self.name, method.name)(affix))
        return None

    def _compared(self, operator: str, left: Id, right: Id) -> bool | None:
        scope = self.scope
        other = scope.get(right, v.Const)
        if other and other.value is None:
            return operator in ("is", "==") if self._is_none(left) else None
        subject = self.texts.of(scope, left)
        if not any(self.name in text for text in subject):
            return None
        if operator in ("in", "not in") and not overlap(subject, self.texts.inside(scope, right)):
            return operator == "not in"
        if operator in ("==", "!=") and not overlap(subject, self.texts.of(scope, right)):
            return operator == "!="
        return None

    def _is_none(self, value_id: Id) -> bool:
        """Whether a value is a `table.get(name)` that finds nothing."""
        origin = self.scope.origin(value_id)
        call = self.scope.get(origin, v.Call)
        method = self.scope.get(call.func, v.Attr) if call else None
        if call is None or method is None or method.name != "get" or not call.args:
            return self.given.get(origin) == _NO_TEXT
        has_default = any(self.scope.source(one) != "None" for one in call.args[1:])
        return not has_default and self._misses(method.base, call.args[0])

    def _misses(self, table: Id, key: Id) -> bool:
        subject = self.texts.of(self.scope, key)
        is_the_name = any(self.name in text for text in subject)
        return is_the_name and not overlap(subject, self.texts.inside(self.scope, table))

    def _fails(self, value_id: Id, depth: int) -> bool:
        """Whether working out a value raises, or gives only what would be found anyway."""
        scope = self.scope
        value = scope.get(value_id, v.Value) if depth < 12 else None
        if type(value) is v.Local:
            bounds = [one for _, one in scope.each(scope.reaching(value.value), v.Bound)]
            reached = [one for one in bounds if self._is_reached(one)]
            return bool(bounds) and all(self._fails(one.value, depth + 1) for one in reached)
        if type(value) is v.Unpacked:
            return self._fails(value.value, depth + 1)
        if type(value) is v.Subscript:
            if is_namespace(scope, value.base):  # under another key it may hold anything
                is_same = self.texts.of(scope, value.index) == {self.name}
                return is_same or self._fails(value.index, depth + 1)
            return self._misses(value.base, value.index) or self._fails(value.base, depth + 1)
        return type(value) is v.Call and self._call_fails(value_id, value, depth)

    def _call_fails(self, call_id: Id, call: v.Call, depth: int) -> bool:
        scope = self.scope
        name = scope.last_name(call.func)
        if name in _USUAL_LOOK_UP:
            method = scope.get(call.func, v.Attr)
            is_usual = method is not None and scope.last_name(method.base) in ("super", "object")
            return is_usual and scope.literal(call.args[-1] if call.args else NONE) is None
        if any(self._fails(one, depth + 1) for one in call.args):
            return True
        if name == "import_module" and call.args:
            # A submodule, and those have been looked for.
            own = (".", WILDCARD + ".", scope.module.name + ".")
            return self.texts.of(scope, call.args[0]) <= {one + self.name for one in own}
        sites = sites_of_call(evaluators(self.program)[0], scope, call_id)
        for site in sites:
            given = {
                number: _NO_TEXT if self._is_none(argument) else self.texts.of(scope, argument)
                for number, argument in site.match().passed
                if argument != NONE
            }
            given = {
                number: texts
                for number, texts in given.items()
                if texts == {self.name} or self._is_none(site.match().argument(number))
            }
            if not given or site.callee.module.is_stub:
                return False
            if _Run(self.program, site.callee, given, self.name, self.depth + 1).may_return():
                return False
        return bool(sites)
