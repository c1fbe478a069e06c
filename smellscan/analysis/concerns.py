"""The kinds of outside work that a class does with its own hands, and who depends on it."""

from collections.abc import Sequence

from smellscan.analysis.effects import CONCERNS, Effect, Kind, own_effects
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.scope import Scope

Concerns = dict[Kind, dict[Scope, Effect]]  # for each, the first call in each method


def concerns_of(program: Program, methods: Sequence[Scope], least: int) -> Concerns:
    """What methods do by calling libraries directly; empty if that is fewer than `least` kinds.

    Kinds that only ever meet in one method are one job, and half of them must be more than a guess.
    """
    if len(methods) < least:
        return {}
    found: Concerns = {}
    for method in methods:
        for scope in method.walk():
            for effect in own_effects(program, scope, CONCERNS):
                found.setdefault(effect.kind, {}).setdefault(method, effect)
    sure = sum(any(not one.action.is_guess for one in some.values()) for some in found.values())
    jobs = {frozenset(some) for some in found.values()}
    return found if len(found) >= least and len(jobs) >= least - 1 and 2 * sure >= least else {}


def users_of(program: Program, cls: Scope) -> list[str]:
    """The other modules, tests aside, that name a class or an instance that its module makes."""
    project, top = program.project, cls.module.scope
    names = [cls.name]
    if 0 in cls.module.facts.index.get("call:" + cls.name, ()):
        bounds = (
            bound for ids in top.body.bindings.values() for _, bound in top.each(ids, v.Bound)
        )
        names += [one.name for one in bounds if top.last_name(one.value) == cls.name]
    keys = ["call:" + cls.name, "use:" + cls.name, *("import:" + name for name in names)]
    paths = sorted({path for key in keys for path in project.paths_with(key)} - {cls.module.path})
    modules = (project.module(path) for path in paths)
    return [one.path for one in modules if one and not one.is_test]
