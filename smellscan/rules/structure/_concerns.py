"""The kinds of outside work that a class does with its own hands, and who depends on it."""

import re
from collections.abc import Sequence
from functools import cache

from smellscan.dataflow.effects import CONCERNS, Effect, Effects, Kind, own_effects
from smellscan.dataflow.effects_table import KnownCalls, spelled_name
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

Concerns = dict[Kind, dict[Scope, Effect]]  # for each, the first call in each method


def concerns_of(program: Program, methods: Sequence[Scope], least: int) -> Concerns:
    """What methods do by calling libraries directly; empty if that is fewer than `least` kinds.

    Kinds that only ever meet in one method are one job, and half of them must be more than a guess.
    """
    if not may_mix_concerns(program, methods, least):
        return {}
    found: Concerns = {}
    for method in methods:
        for scope in method.walk():
            for effect in own_effects(program, scope, CONCERNS):
                found.setdefault(effect.kind, {}).setdefault(method, effect)
    sure = sum(any(not one.action.is_guess for one in some.values()) for some in found.values())
    jobs = {frozenset(some) for some in found.values()}
    return found if len(found) >= least and len(jobs) >= least - 1 and 2 * sure >= least else {}


def may_mix_concerns(program: Program, methods: Sequence[Scope], least: int) -> bool:
    """By the spelling of the calls. Few classes pass this, and so need their types."""
    if len(methods) < least:
        return False
    by_name, kinds = _entries(program), set()
    for scope in (scope for method in methods for scope in method.walk()):
        for _, call in scope.calls():
            method = scope.get(call.func, v.Attr)
            name = method.name if method else spelled_name(scope, call)
            for entry in (*by_name.get(name, ()), *by_name.get(name.partition("_")[0] + "_*", ())):
                if entry.kind not in kinds and _is_likely(scope, method, entry):
                    kinds.add(entry.kind)
    return len(kinds) >= least


def _is_likely(scope: Scope, method: v.Attr | None, entry: KnownCalls) -> bool:
    if method and entry.receivers is not None:
        receiver = scope.last_name(method.base)
        if re.search(entry.receivers, receiver.lstrip("_"), re.IGNORECASE):
            return True
    keys = _import_keys(entry.owners)
    return "import:builtins" in keys or bool(scope.module.keys_among(keys))


@cache
def _import_keys(owners: tuple[str, ...]) -> frozenset[str]:
    return frozenset("import:" + owner.partition(".")[0].rstrip("*") for owner in owners)


@query(on_cycle={})
def _entries(program: Program) -> dict[str, list[KnownCalls]]:
    by_name: dict[str, list[KnownCalls]] = {}
    for entry in program.knowledge.load(Effects).calls:
        for name in entry.names if entry.kind in CONCERNS else ():
            by_name.setdefault(name, []).append(entry)
    return by_name


def paths_naming(program: Program, cls: Scope) -> list[str]:
    """The other files that name a class, its module's instance or its getter."""
    project, top = program.project, cls.module.scope
    names = [cls.name]
    if 0 in cls.module.facts.index.get("call:" + cls.name, ()):
        bounds = (
            bound for ids in top.body.bindings.values() for _, bound in top.each(ids, v.Bound)
        )
        names += [one.name for one in bounds if top.last_name(one.value) == cls.name]
    names += [one.name for one in top.children if _hands_out(one, names)]
    keys = ["call:" + cls.name, "use:" + cls.name, *("import:" + name for name in names)]
    return sorted({path for key in keys for path in project.paths_with(key)} - {cls.module.path})


def _hands_out(function: Scope, names: list[str]) -> bool:
    """Whether a function is declared to return, or does return, something of one of the names."""
    if function.kind != "function":
        return False
    declared = function.header.returns
    if declared != NONE and function.outer.last_name(declared) in names:
        return True
    return any(function.last_name(function.origin(one)) in names for one in function.body.returns)
