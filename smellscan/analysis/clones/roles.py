"""Whether a function's place in the program explains why it looks like another."""

from smellscan.facts import values as v
from smellscan.program.classes import ancestry, is_protocol
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.program.tracking import query

# Decorators that leave a function an ordinary one to call.
PLAIN_DECORATORS = frozenset({"staticmethod", "classmethod", "cache", "lru_cache"})
_ENTRY_POINTS = frozenset({"main", "cli", "lambda_handler", "setup", "upgrade", "downgrade"})


def is_entry_point(function: Scope) -> bool:
    """Whether a function is where a program starts, rather than something that others call."""
    top = function.module.scope
    if function.parent is not top:
        return False
    if function.name.lstrip("_") in _ENTRY_POINTS or function.name.endswith("_main"):
        return True
    if "text:__main__" not in function.module.facts.index:
        return False
    return any(
        top.last_name(call.func) == function.name and _is_under_main_guard(top, call)
        for _, call in top.each(top.body.calls, v.Call)
    )


def _is_under_main_guard(top: Scope, call: v.Call) -> bool:
    tests = (top.get(context.value, v.Compare) for context in top.contexts(call))
    return any(top.literal(one) == "__main__" for test in tests if test for one in test.operands)


@query(on_cycle=False)
def is_free_standing(program: Program, function: Scope) -> bool:
    """False for entry points, registered handlers and implementations of an interface."""
    decorators = set(function.decorator_names) - {"property", "cached_property", "contextmanager"}
    if not decorators <= PLAIN_DECORATORS or is_entry_point(function):
        return False
    return not implements_interface(program, function)


@query(on_cycle=False)
def implements_interface(program: Program, function: Scope) -> bool:
    """Whether a method is, or may be, declared by a base class or by a Protocol."""
    if function.owner is None:
        return False
    for base in ancestry(program, function.owner)[1:]:
        if isinstance(base, Scope) and function.name in base.body.bindings:
            return True
        if not isinstance(base, Scope) and not function.name.startswith("_"):
            return True
    return any(
        function.name in cls.body.bindings and is_protocol(program, cls)
        for cls in program.project.scopes_with("base:Protocol")
    )
