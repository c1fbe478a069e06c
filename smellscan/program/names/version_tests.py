"""Decides tests of the Python version and the platform, as the environment would."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.truth import joint_truth
from smellscan.facts.values import NONE, Id
from smellscan.program.names.imports import Importable, imported_module, load
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

Version = tuple[int, int]
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}
_SUBJECTS = frozenset({"version_info", "major", "minor", "platform", "name"})


def is_live(
    program: Program,
    scope: Scope,
    item: v.Value | Statement,
    *,
    any_platform: bool = False,
    version: Version | None = None,
) -> bool:
    """Whether no test of the version or platform keeps this from running.

    With `any_platform`, tests of the platform stay open. `version` replaces the environment's.
    """
    if not item.context:
        return True
    environment = program.libraries.environment
    platform = None if any_platform else environment.platform
    return all(
        _truth(program, version or environment.version, platform, scope, test) in (None, holds)
        for test, holds in scope.tests(item)
    )


def truth(program: Program, scope: Scope, test: Id) -> bool | None:
    """What a test comes to, or None."""
    environment = program.libraries.environment
    return _truth(program, environment.version, environment.platform, scope, test)


def _truth(
    program: Program, version: Version, platform: str | None, scope: Scope, test: Id
) -> bool | None:
    value = scope.values[scope.origin(test)]
    if type(value) is v.Unary or type(value) is v.Logical:
        return joint_truth(value, partial(_truth, program, version, platform, scope))
    if type(value) is v.Imported and not scope.module.in_project:
        source = imported_module(program, scope.module, value)
        return _flag(program, version, platform, source, value.name) if source else None
    if type(value) is v.Compare and len(value.ops) == 1 and value.ops[0] in COMPARISONS:
        return _compare(scope, value, version, platform)
    if type(value) is v.Call and platform and len(value.args) == 1:
        prefix = _constant(scope, value.args[0])
        method = scope.get(value.func, v.Attr)
        is_prefix_test = method and method.name == "startswith" and isinstance(prefix, str)
        if method and is_prefix_test and _imported_path(scope, method.base) == "sys.platform":
            return platform.startswith(prefix)
    return None


@query(on_cycle=None)
def _flag(
    program: Program, version: Version, platform: str | None, source: Importable, name: str
) -> bool | None:
    """A library's `PY311 = sys.version_info >= (3, 11)`, which another of its modules imports."""
    module = None if source.is_stdlib or not name else load(program, source.source_path, source)
    if module is None or "global:" + name in module.facts.index:
        return None
    top = module.scope
    bindings = top.body.bindings.get(name, [])
    is_plain = len(bindings) == 1 and not top.values[bindings[0]].context
    return _truth(program, version, platform, top, bindings[0]) if is_plain else None


def _compare(scope: Scope, test: v.Compare, version: Version, platform: str | None) -> bool | None:
    subject = _subject(scope, test.operands[0], version, platform)
    other = _constant(scope, test.operands[1]) if subject is not None else None
    if subject is None or other is None:
        return None
    if isinstance(subject, tuple) and isinstance(other, tuple) and other[:2] == version:
        if len(other) > 2 and other[2:] != (0,):
            return None  # the patch level is not known
        other = (*other, 0) if len(subject) > 2 and test.ops[0] in ("==", "!=") else other
    try:
        return COMPARISONS[test.ops[0]](subject, other)
    except TypeError:
        return None


def _subject(scope: Scope, value_id: Id, version: Version, platform: str | None) -> object:
    value = scope.values[value_id]
    if type(value) is v.Subscript:
        if _imported_path(scope, value.base) != "sys.version_info":
            return None
        whole = _subject(scope, value.base, version, platform)
        part = scope.get(value.index, v.Slice)
        if whole and part and part.lower == NONE and scope.literal(part.upper) == 2:
            return version
        index = scope.literal(value.index)
        return version[index] if whole and type(index) is int and index in (0, 1) else None
    path = _imported_path(scope, value_id)
    if not path:
        return None
    known: dict[str, object] = {
        "sys.version_info": (*version, 0, "final"),
        "sys.version_info.major": version[0],
        "sys.version_info.minor": version[1],
        "sys.platform": platform,
        "os.name": platform and ("nt" if platform == "win32" else "posix"),
    }
    return known.get(path)


def _imported_path(scope: Scope, value_id: Id) -> str:
    """The dotted name, by the file's own imports, of what may be a version or a platform."""
    if getattr(scope.values[value_id], "name", "") not in _SUBJECTS:
        return ""
    root, *rest = scope.path(value_id).split(".")
    while root not in scope.body.bindings and scope.parent:
        scope = scope.parent
    for _, bound in scope.each(scope.body.bindings.get(root, ()), v.Bound):
        if imported := scope.get(bound.value, v.Imported):
            module = imported.module.partition(".")[0] if imported.binds_root else imported.module
            return ".".join(filter(None, (module, imported.name, *rest)))
    return ""


def _constant(scope: Scope, value_id: Id) -> Any:
    display = scope.get(value_id, v.Display)
    if display is None:
        return scope.literal(value_id)
    items = tuple(scope.literal(item) for item in display.items)
    return None if None in items else items
