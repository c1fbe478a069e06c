"""A key read from a function's result that none of its returns has."""

from collections.abc import Iterable

from smellscan.absence.excuses import is_excused
from smellscan.core.errors import nearest
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import Repair, Replace
from smellscan.dataflow.guards import parts_of_test, tests_around
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.mock.targets import patched_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.api._dict_keys import FixedKeys, keys_of
from smellscan.rules.api._evidence import handler_evidence
from smellscan.rules.base import ProgramRule

_RETURNS_SHOWN = 3


class UnknownKey(ProgramRule):
    name = "unknown-key"
    family = "api"
    level = Level.WARNING

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        for scope in module.scopes:
            results: dict[Id, FixedKeys | None] = {}
            for read in [one for one in scope.values if type(one) is v.Subscript]:
                key, source = scope.get(read.index, v.Const), scope.origin(read.base)
                if key is None or not isinstance(scope.values[source], (v.Call, v.Await)):
                    continue
                if scope.last_name(source) == "dict":
                    continue
                if source not in results:
                    results[source] = keys_of(program, scope, source)
                fixed = results[source]
                if (
                    fixed
                    and key.value not in fixed.keys
                    and not fixed.may_change()
                    and not _is_guarded(program, scope, read, key)
                ):
                    yield self._report(scope, read, key, fixed)

    def _report(self, scope: Scope, read: v.Subscript, key: v.Const, fixed: FixedKeys) -> Finding:
        producer = fixed.displays[0][0]
        evidence = [
            Evidence(f"`{inner.name}` returns {_listed(inner, display)}", inner.head(display))
            for inner, display in fixed.displays[:_RETURNS_SHOWN]
        ]
        match = nearest(str(key.value), (one for one in fixed.keys if isinstance(one, str)))
        quote = scope.source(key)[-1:]
        edit = Replace(scope.location(key), f"{quote}{match}{quote}")
        return self.finding(
            f"no dict that `{producer.name}` returns has the key {key.value!r}",
            scope.head(key),
            evidence=[*evidence, *handler_evidence(scope, read)],
            help=f"did you mean {match!r}?" if match else "read a key that it has, or add this one",
            repair=Repair(f"Use {match!r}", (edit,)) if match and match.isidentifier() else None,
        )


def _listed(scope: Scope, display: Id) -> str:
    value = scope.get(display, v.DictDisplay)
    keys = [repr(scope.literal(key)) for key in value.keys] if value else []
    if call := scope.get(display, v.Call):
        keys = [repr(one.name) for _, one in scope.each(call.keywords, v.Keyword)]
    return "the keys " + ", ".join(keys[:8]) + ", ..." * (len(keys) > 8) if keys else "`{}`"


def _is_guarded(program: Program, scope: Scope, read: v.Subscript, key: v.Const) -> bool:
    """By a patch of the callee, a handler, or a test that asks the dict about a key."""
    holder, source = scope.path(read.base), scope.origin(read.base)
    awaited = scope.get(source, v.Await)
    if scope.last_name(awaited.value if awaited else source) in patched_names(program, scope):
        return True
    for inner, test, _ in tests_around(scope, read):
        for part in parts_of_test(inner, test):
            value = inner.values[part]
            if type(value) is v.Compare and value.ops[0] in ("in", "not in"):
                asks = inner.path(value.operands[1]) == holder
            elif type(value) is v.Call and inner.last_name(value.func) == "get":
                asks = key.value in map(inner.literal, value.args)
            else:
                asks = False
            if asks:
                return True
    return is_excused(program, scope, read, "KeyError", "LookupError")
