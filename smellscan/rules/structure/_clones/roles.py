"""Whether a function's place in the program explains why it looks like another."""

import re
from operator import ne

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, is_protocol
from smellscan.rules.structure._class_parts import self_uses

# Decorators that leave a function an ordinary one to call.
PLAIN_DECORATORS = frozenset({"staticmethod", "classmethod", "cache", "lru_cache"})
_PARALLEL_METHODS = 3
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
def _is_free_standing(program: Program, function: Scope) -> bool:
    """False for entry points, registered handlers and implementations of an interface."""
    decorators = set(function.decorator_names) - {"property", "cached_property", "contextmanager"}
    if not decorators <= PLAIN_DECORATORS or is_entry_point(function):
        return False
    if function.outer.kind == "function":
        return _is_free_standing(program, function.outer)
    return not implements_interface(program, function)


def are_free_to_merge(program: Program, one: Scope, other: Scope) -> bool:
    """Whether both stand free, or one is a private override pasted from outside its own bases."""
    bound = [each for each in (one, other) if not _is_free_standing(program, each)]
    if len(bound) != 1:
        return not bound
    override, free = (one, other) if bound[0] is one else (other, one)
    if override.owner is None or override.name != free.name or override.decorator_names:
        return False
    is_helper = override.name.startswith("_") and not self_uses(program, override)
    return is_helper and free.owner not in ancestry(program, override.owner)


def are_variants(program: Program, one: Scope, other: Scope) -> bool:
    """Whether two functions are meant to differ, going by their names, input and classes."""
    if _required_parameters(one) != _required_parameters(other) or _are_contrasted(one, other):
        return True
    if _are_other_commands(one, other) or _give_other_results(one, other):
        return True
    if one.outer.kind == other.outer.kind == "function":
        return _are_variant_closures(program, one, other)
    if one.owner is None or other.owner is None:
        return _are_for_own_modules(one, other)
    state, its_state = ({use.name for use in self_uses(program, each)} for each in (one, other))
    if one.owner.name == other.owner.name:
        return True
    is_private = one.name.startswith("_") and other.name.startswith("_")
    if is_private and not state and not its_state:
        return False  # plain helpers, wherever they stand
    if not is_private and (state != its_state or (state and _are_parallel(one.owner, other.owner))):
        return True  # each class's own answer to one request
    own, its = (ancestry(program, cls)[1:] for cls in (one.owner, other.owner))
    return any(base in its and base.name not in ("object", "ABC", "") for base in own)


def _are_other_commands(one: Scope, other: Scope) -> bool:
    """Whether two functions declare the options of commands that they describe differently."""
    own, its = _described_command(one), _described_command(other)
    return bool(own and its) and own != its


def _described_command(function: Scope) -> object:
    if not any(function.last_name(call) == "add_argument" for call in function.body.calls):
        return None
    given = (function.argument(call, None, "description") for _, call in function.calls())
    return next(filter(None, map(function.literal, given)), None)


def _give_other_results(one: Scope, other: Scope) -> bool:
    """Whether the names differ, and only one is declared to return several things."""
    own, its = (each.outer.last_name(_result_class(each)).lower() for each in (one, other))
    is_renamed = one.name.strip("_") != other.name.strip("_")
    return is_renamed and bool(own and its) and (own == "tuple") != (its == "tuple")


def _result_class(function: Scope) -> Id:
    generic = function.outer.get(function.header.returns, v.Subscript)
    return generic.base if generic else function.header.returns


def _are_parallel(one: Scope, other: Scope) -> bool:
    """Whether two classes stand in for each other, going by their public methods."""
    own, its = ({child.name for child in cls.children} for cls in (one, other))
    return sum(not name.startswith("_") for name in own & its) >= _PARALLEL_METHODS


def _are_variant_closures(program: Program, one: Scope, other: Scope) -> bool:
    """Closures serve the functions around them, and may keep those functions' counts."""
    makers = one.outer, other.outer
    only_one_counts = bool(one.body.outer_writes) != bool(other.body.outer_writes)
    if only_one_counts or makers[0].name == makers[1].name:
        return True
    are_bound = all(each.outer.owner and _captures(each) for each in (one, other))
    return are_bound and are_variants(program, *makers)


def _captures(closure: Scope) -> bool:
    given = closure.outer.body.bindings
    return any(type(value) is v.Outer and value.name in given for value in closure.values)


def _are_for_own_modules(one: Scope, other: Scope) -> bool:
    """Whether each of two neighbours says that it is for what its module is named after."""
    (package, _, own), (its_package, _, its) = (
        function.module.name.rpartition(".") for function in (one, other)
    )
    return package == its_package and all(
        re.search(rf"\b{re.escape(name)}\b", function.header.docstring, re.IGNORECASE)
        for name, function in ((own, one), (its, other))
    )


def _are_contrasted(one: Scope, other: Scope) -> bool:
    """Whether two long names differ in one inner word, as `get_daily_totals` has a weekly form."""
    own, its = (function.name.strip("_").split("_") for function in (one, other))
    is_alike = len(own) == len(its) > 2 and (own[0], own[-1]) == (its[0], its[-1])
    return is_alike and sum(map(ne, own, its)) == 1


def _required_parameters(function: Scope) -> int:
    parameters = function.header.parameters[bool(function.receiver) :]
    return sum(parameter.default == NONE for parameter in parameters)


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
    return any(is_protocol(program, cls) for cls in _protocols(program).get(function.name, ()))


@query(on_cycle={})
def _protocols(program: Program) -> dict[str, list[Scope]]:
    """The project's classes that may be protocols, by the names of their members."""
    found: dict[str, list[Scope]] = {}
    for cls in program.project.scopes_with("base:Protocol"):
        for name in cls.body.bindings:
            found.setdefault(name, []).append(cls)
    return found
