"""Tells by spelling alone which expressions may show a secret, so that few need tracing."""

import re

from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint.secrets import Secrets, kind_by_name

_HOLDER, _SECRET = 1, 2
_MAX_ASSIGNMENTS = 4
_LONGEST_NAME = 50
_NAMED = frozenset({v.Const, v.Param, v.Bound, v.Local, v.Outer, v.Attr, v.Keyword, v.Imported})


class Suspects(dict[str, int]):
    """For each name that has been asked about, whether it suggests a secret or a holder of one."""

    def __init__(self, program: Program) -> None:
        table = program.knowledge.load(Secrets)
        self._program = program
        self._words = re.compile("|".join(table.words).lower())
        self._holders = re.compile(table.patterns["holders"])

    def __missing__(self, name: str) -> int:
        is_secret = self._words.search(name.lower()) and (
            kind_by_name(self._program, name)[0]
            or name in ("get_secret_value", "getpass")
            or name.endswith("_KEY")
        )
        is_holder = not is_secret and " " not in name and self._holders.search(name)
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

    def among(self, scope: Scope, ids: range, depth: int = _MAX_ASSIGNMENTS) -> bool:
        """Whether some values, or the assignments behind the locals among them, are suspect."""
        values = scope.values
        for value_id in ids:
            value = values[value_id]
            if type(value) not in _NAMED:
                continue
            name = value.value if type(value) is v.Const else getattr(value, "name", None)
            if type(name) is not str or len(name) > _LONGEST_NAME:
                continue
            rank = self[name]
            if rank == _SECRET:
                return True
            is_idle = type(value) is v.Const or not (rank or (depth and type(value) is v.Local))
            if is_idle or _is_only_looked_into(scope, value_id):
                continue
            if rank and self._may_hold(scope, value, name):
                return True
            if type(value) is v.Local and depth and self._behind(scope, value, depth):
                return True
        return False

    def _may_hold(self, scope: Scope, value: v.Value, name: str) -> bool:
        """Whether something named like a holder is filled where a secret is named too."""
        if name.endswith("headers") or type(value) is v.Outer:
            return True
        project = self._program.project
        fillers = (
            [scope]
            if type(value) is v.Local
            else [*scope.module.scopes_with("store:" + name), *project.scopes_with("def:" + name)]
        )
        return any(_names_a_secret(self._program, filler) for filler in fillers)

    def _behind(self, scope: Scope, read: v.Local, depth: int) -> bool:
        statements = scope.body.statements
        return any(
            self.among(
                scope, range(statements[scope.statement_of(one)].first_value, one), depth - 1
            )
            for one, _ in scope.each(scope.reaching(read.value)[:_MAX_ASSIGNMENTS], v.Bound)
        )


@query(on_cycle=None)
def suspects(program: Program) -> Suspects:
    """The one table. It depends on the settings alone, so it may fill as it is used."""
    return Suspects(program)


@query(on_cycle=False)
def _names_a_secret(program: Program, scope: Scope) -> bool:
    table = suspects(program)
    names = (
        one.value if type(one) is v.Const else getattr(one, "name", "") for one in scope.values
    )
    return any(
        type(name) is str and len(name) <= _LONGEST_NAME and table[name] == _SECRET
        for name in names
    )


def _is_only_looked_into(scope: Scope, value_id: Id) -> bool:
    """Whether a value is there for one of its attributes, or to be counted."""
    values = scope.values
    user = values[value_id + 1] if value_id + 1 < len(values) else None
    if type(user) is v.Attr and user.base == value_id:
        after = values[value_id + 2] if value_id + 2 < len(values) else None
        return type(after) is not v.Call and user.name != "format"
    return type(user) is v.Call and scope.last_name(user.func) == "len"
