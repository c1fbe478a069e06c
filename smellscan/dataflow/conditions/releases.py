"""Decides a comparison of a library's version with a literal, by what is installed."""

import re

from smellscan.dataflow.conditions.atoms import conditions_at, consulted
from smellscan.dataflow.conditions.environment import packages_of
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.names.version_tests import COMPARISONS
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_ORDERS = (["<"], ["<="], [">"], [">="])


def is_for_absent_release(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether a test lets it run only with another version of a library than the installed one."""
    return any(
        _outcome(program, condition.scope, compare) == (not condition.holds)
        for condition in conditions_at(program, scope, item)
        if (compare := condition.scope.get(condition.test, v.Compare)) and compare.ops in _ORDERS
    )


def _outcome(program: Program, scope: Scope, compare: v.Compare) -> bool | None:
    bound = _numbers(scope, compare.operands[1])
    installed = _installed(program, scope, compare.operands[0])[: len(bound)] if bound else ()
    # Where they begin alike, it depends on how much of the version the project has kept.
    is_clear = len(installed) == len(bound) and installed != bound
    return COMPARISONS[compare.ops[0]](installed, bound) if is_clear else None


def _numbers(scope: Scope, written: Id) -> tuple[int, ...]:
    """Those of `(3, 11)` or of `Version("3.11")`."""
    call, display = scope.get(written, v.Call), scope.get(written, v.Display)
    items = display.items if display else call.args if call else ()
    parts = ".".join(str(scope.literal(item)) for item in items).split(".")
    return tuple(map(int, parts)) if all(map(str.isdecimal, parts)) else ()


def _installed(program: Program, scope: Scope, subject: Id) -> tuple[int, ...]:
    """The version of the one library whose own a value is worked out from."""
    packages = {
        package
        for part in consulted(program, scope, subject)
        if (read := part.scope.get(part.id, v.Attr))
        if read.name.strip("_").lower() in ("version", "version_info")
        for package in packages_of(program, part.scope, read.base)
    }
    library = program.libraries.distribution(*packages) if len(packages) == 1 else None
    return tuple(map(int, re.findall(r"\d+", library.version))) if library else ()
