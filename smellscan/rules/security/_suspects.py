"""Tells by spelling alone which expressions may show a secret, so that few need tracing."""

import re

from smellscan.dataflow.slices import inflows
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint.secrets import REVEALING, Secrets, kind_by_name

_HOLDER, _SECRET = 1, 2
_LONGEST_NAME = 50


class Suspects(dict[str, int]):
    """For each name that has been asked about, whether it suggests a secret or a holder of one."""

    def __init__(self, program: Program) -> None:
        table = program.knowledge.load(Secrets)
        self._program = program
        self._words = re.compile("|".join(table.words).lower())
        self._holders = re.compile(table.patterns["holders"])

    def __missing__(self, name: str) -> int:
        is_secret = self._words.search(name.lower()) and (
            kind_by_name(self._program, name)[0] or name in REVEALING or name.endswith("_KEY")
        )
        is_holder = self._holders.search(name)
        self[name] = _SECRET if is_secret else _HOLDER if is_holder else 0
        return self[name]

    def has_variable(self, scope: Scope) -> bool:
        """Whether one of a scope's own variables is named as a secret, or as headers."""
        names, search = scope.body.bindings, self._words.search
        if not search(" ".join(names).lower()):
            return False
        return "headers" in names or any(
            self[name] == _SECRET for name in names if search(name.lower())
        )

    def rank(self, value: v.Value) -> int:
        """That of a value's name, or of the key that it is."""
        name = value.value if type(value) is v.Const else getattr(value, "name", None)
        is_name = type(name) is str and len(name) <= _LONGEST_NAME and " " not in name
        return self[str(name)] if is_name else 0

    def among(self, scope: Scope, call: v.Call) -> bool:
        """Whether a call's arguments, or what they are made from, are suspect."""
        pending = [*call.args, *call.keywords]
        seen = set(pending)
        for value_id in pending:
            value = scope.values[value_id]
            rank = self.rank(value)
            if rank == _SECRET or (rank and self._may_hold(scope, value)):
                return True
            if type(value) is v.Const or type(value) is v.Attr:
                continue
            parts = inflows(value)
            if type(value) is v.Call and scope.last_name(value_id) == "len":
                continue
            if type(value) is v.Call and (method := scope.get(value.func, v.Attr)):
                parts.append(method.base)
            for part in parts:
                if part not in seen:
                    seen.add(part)
                    pending.append(part)
        return False

    def _may_hold(self, scope: Scope, value: v.Value) -> bool:
        """Whether something named like a holder is filled where a secret is named too."""
        if not isinstance(value, (v.Local, v.Outer, v.Attr)):
            return False
        if value.name.endswith("headers") or type(value) is v.Outer:
            return True
        fillers = [scope]
        if type(value) is v.Attr:
            fillers = scope.module.scopes_with("store:" + value.name)
            fillers += self._program.project.scopes_with("def:" + value.name)
        return any(_names_a_secret(self._program, filler) for filler in fillers)


@query(on_cycle=None)
def suspects(program: Program) -> Suspects:
    """The one table. It depends on the settings alone, so it may fill as it is used."""
    return Suspects(program)


@query(on_cycle=False)
def _names_a_secret(program: Program, scope: Scope) -> bool:
    return _SECRET in map(suspects(program).rank, scope.values)
