"""A key read from a function's result that none of its returns has."""

from collections.abc import Iterable

from smellscan.absence.excuses import excuse_for
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import Repair, Replace
from smellscan.core.spelling import suggest
from smellscan.dataflow.conditions import consulted_at
from smellscan.dataflow.conditions.atoms import atoms_of, own_tests
from smellscan.dataflow.records import Layout, Record, closed, record_of
from smellscan.dataflow.writes.changes import Containers
from smellscan.dataflow.writes.sharing import own_callees
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import library_class
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.types.classes import ancestry, classes_at, is_subclass, is_typed_dict
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Instance, without_none
from smellscan.rules.api._calls.excuses import CallExcuse, is_replaced
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence
from smellscan.rules.wording import asked

_RETURNS_SHOWN = 3


class Spared(Reason):
    """Why a read of a key that is not there is left alone."""

    KEY_TESTED = "key-tested"


class UnknownKey(ProgramRule):
    name = "unknown-key"
    family = "api"
    level = Level.WARNING
    tables = (Containers,)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for scope in module.scopes:
            for read in [value for value in scope.values if type(value) is v.Subscript]:
                key = scope.get(read.index, v.Const)
                record = key and _lacking(program, scope, read, key)
                if key and record:
                    reason = _exemption(program, scope, read, key, record)
                    yield (
                        self.exempt(reason, scope.head(key))
                        if reason
                        else self._report(program, scope, read, key, record)
                    )

    def _report(
        self, program: Program, scope: Scope, read: v.Subscript, key: v.Const, record: Record
    ) -> Finding:
        producer = record.layouts[0].scope
        evidence = [
            Evidence(
                f"`{layout.scope.name}` returns {_listed(layout)}", layout.scope.head(layout.id)
            )
            for layout in record.layouts[:_RETURNS_SHOWN]
        ]
        names = (name for name in record.keys if isinstance(name, str))
        candidates, match = suggest(str(key.value), names)
        quote = scope.source(key)[-1:]
        edit = Replace(scope.location(key), f"{quote}{match}{quote}")
        return self.finding(
            f"no dict that `{producer.name}` returns has the key {key.value!r}",
            scope.head(key),
            evidence=[*evidence, *handler_evidence(program, scope, read)],
            help=asked(map(repr, candidates)) or "read a key that it has, or add this one",
            repair=Repair(f"Use {match!r}", (edit,)) if match.isidentifier() else None,
        )


def _call(scope: Scope, read: v.Subscript) -> Id:
    """The call whose result is read; else NONE."""
    source = scope.origin(read.base)
    awaited = scope.get(source, v.Await)
    source = awaited.value if awaited else source
    return source if scope.get(source, v.Call) else NONE


def _lacking(program: Program, scope: Scope, read: v.Subscript, key: v.Const) -> Record | None:
    """The function's result that is read, if it is a dict that can never have the key."""
    call_id = _call(scope, read)
    if call_id == NONE or not own_callees(program, scope, call_id):
        return None
    record = record_of(program, scope, scope.origin(read.base))
    if record is None or key.value in record.keys:
        return None
    is_dict = all(layout.kind == "dict" for layout in record.layouts)
    is_read = is_dict and not _is_ruled_out(program, scope, read)
    content = closed(program, record) if is_read else None
    return record if content and key.value not in content.values else None


def _is_ruled_out(program: Program, scope: Scope, read: v.Subscript) -> bool:
    """Whether the tests on the way, as `isinstance(result, tuple)`, let no plain dict through."""
    plain, result = library_class(program, "builtins.dict"), scope.origin(read.base)
    if plain is None:
        return False
    for test, holds in (atom for each in own_tests(scope, read) for atom in atoms_of(scope, *each)):
        call = scope.get(test, v.Call)
        is_about = call and len(call.args) == 2 and scope.origin(call.args[0]) == result
        if call and is_about and "builtins.isinstance" in dotted_names(program, scope, test):
            several = scope.get(call.args[1], v.Display)
            if not holds and any(
                cls in ancestry(program, plain)
                for named in (several.items if several else call.args[1:])
                for cls in classes_at(program, scope, named)
            ):
                return True
    narrowed = type_of(program, scope, read.base)
    return narrowed != type_of(program, scope, result) and all(
        type(atom) is Instance
        and not (is_subclass(program, plain, atom.cls) or is_typed_dict(program, atom.cls))
        for atom in without_none(narrowed)
    )


def _listed(layout: Layout) -> str:
    keys = [repr(key) for key in layout.entries]
    return "the keys " + ", ".join(keys[:8]) + ", ..." * (len(keys) > 8) if keys else "`{}`"


def _exemption(
    program: Program, scope: Scope, read: v.Subscript, key: v.Const, record: Record
) -> Reason | None:
    for _, call in scope.each([_call(scope, read)], v.Call):
        if is_replaced(program, scope, type_of(program, scope, call.func)):
            return CallExcuse.REPLACED
    for part in consulted_at(program, scope, read):
        inner, test = part.scope, part.scope.values[part.id]
        if type(test) is v.Compare and test.ops[0] in ("in", "not in"):
            is_listed = inner.literal(test.operands[0]) in record.keys
            if inner.path(test.operands[1]) == scope.path(read.base) and not is_listed:
                return Spared.KEY_TESTED
        elif type(test) is v.Call and key.value in map(inner.literal, test.args):
            return Spared.KEY_TESTED
    return excuse_for(program, scope, read, "KeyError", "LookupError")
