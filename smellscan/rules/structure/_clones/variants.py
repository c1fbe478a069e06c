"""Whether a function's place in the program explains why it looks like another."""

import re
from operator import ne

from smellscan.conventions.words import words_of
from smellscan.core.exemption import Reason
from smellscan.core.patterns import regex
from smellscan.dataflow.conditions import tests_around
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, is_protocol
from smellscan.rules.structure._class_parts import self_uses
from smellscan.rules.structure._clones.index import Place
from smellscan.rules.structure._clones.lines import lines_at
from smellscan.rules.structure._clones.steps import are_twins

# Decorators that leave a function an ordinary one to call.
PLAIN_DECORATORS = frozenset({"staticmethod", "classmethod", "cache", "lru_cache"})
_PARALLEL_METHODS = 3
_WORD = regex(r"\w+")
_ENTRY_POINTS = frozenset({"main", "cli", "lambda_handler", "setup", "upgrade", "downgrade"})


class Variant(Reason):
    """Why two functions that look alike are no copies. See diverged-copies' page."""

    ASYNC_TWINS = "async-twins"
    ENTRY_POINT = "entry-point"
    REGISTERED = "registered"
    INTERFACE = "interface"
    OTHER_PARAMETERS = "other-parameters"
    CONTRASTED_NAMES = "contrasted-names"
    PARALLEL_CLASSES = "parallel-classes"
    SIBLING_CLASSES = "sibling-classes"
    ADAPTED = "adapted"
    OTHER_RESULTS = "other-results"
    NO_FIX = "no-fix"
    REARRANGED = "rearranged"


def is_entry_point(function: Scope) -> bool:
    """Whether a function is where a program starts, rather than something that others call."""
    top = function.module.scope
    if function.parent is not top:
        return False
    if function.name.lstrip("_") in _ENTRY_POINTS or function.name.endswith("_main"):
        return True
    calls = top.calls() if "text:__main__" in function.module.facts.index else ()
    return any(
        holds and "__main__" in top.source(test)
        for call_id, call in calls
        if top.last_name(call_id) == function.name
        for _, test, holds in tests_around(top, call)
    )


@query(on_cycle=None)
def _tie(program: Program, function: Scope) -> Variant | None:
    """What binds a function to its place, so that it cannot give way to another."""
    decorators = set(function.decorator_names) - {"property", "cached_property", "contextmanager"}
    if not decorators <= PLAIN_DECORATORS:
        return Variant.REGISTERED
    if is_entry_point(function):
        return Variant.ENTRY_POINT
    if function.outer.kind == "function":
        return _tie(program, function.outer)
    return Variant.INTERFACE if _implements_interface(program, function) else None


def why_both_stay(program: Program, one: Scope, other: Scope) -> Variant | None:
    """None if both stand free, or one is a private override pasted from outside its own bases."""
    if are_twins(program, one, other):
        return Variant.ASYNC_TWINS
    own, its = _tie(program, one), _tie(program, other)
    override, free = (one, other) if own else (other, one)
    if (own and its) or not (own or its) or override.owner is None or override.decorator_names:
        return own or its
    is_helper = override.name.startswith("_") and not self_uses(program, override)
    is_pasted = override.name == free.name and free.owner not in ancestry(program, override.owner)
    return None if is_helper and is_pasted else own or its


def why_they_differ(program: Program, one: Scope, other: Scope) -> Variant | None:
    """A sign that two functions are meant to differ, in their names, input, output or setting."""
    if not _take_the_same(one, other):
        return Variant.OTHER_PARAMETERS
    if _are_contrasted(one, other):
        return Variant.CONTRASTED_NAMES
    if _give_other_results(one, other):
        return Variant.OTHER_RESULTS
    if _say_what_they_are_for(one, other) or _raise_other_errors(program, one, other):
        return Variant.ADAPTED
    if any(_captures(each) or each.module.role is Role.SCRIPT for each in (one, other)):
        return Variant.ADAPTED
    if one.owner is None or other.owner is None:
        return None
    if one.owner.name == other.owner.name and _are_parallel(one.owner, other.owner):
        return Variant.PARALLEL_CLASSES  # one class for each back end, down to its helpers
    has_state = bool(self_uses(program, one) or self_uses(program, other))
    if one.name.startswith("_") and other.name.startswith("_") and not has_state:
        return None  # plain helpers, wherever they stand
    own, its = (ancestry(program, cls)[1:] for cls in (one.owner, other.owner))
    if any(base in its and base.name not in ("object", "ABC", "") for base in own):
        return Variant.SIBLING_CLASSES
    return Variant.PARALLEL_CLASSES if has_state or one.owner.name == other.owner.name else None


def _give_other_results(one: Scope, other: Scope) -> bool:
    """Whether they are declared to return different things, or a renamed copy returns a tuple."""
    if not _are_declared_alike(*(_declared(each, each.header.returns) for each in (one, other))):
        return True
    own, its = _result_class(one), _result_class(other)
    is_renamed = one.name.strip("_") != other.name.strip("_")
    return is_renamed and bool(own and its) and (own == "tuple") != (its == "tuple")


def _result_class(function: Scope) -> str:
    generic = function.outer.get(function.header.returns, v.Subscript)
    return function.outer.last_name(generic.base if generic else function.header.returns).lower()


def _say_what_they_are_for(one: Scope, other: Scope) -> bool:
    """Whether they are neighbours that each name their module."""
    packages = {function.module.name.rpartition(".")[0] for function in (one, other)}
    return len(packages) == 1 and _names_its_module(one) and _names_its_module(other)


def _names_its_module(function: Scope) -> bool:
    name = re.escape(function.module.name.rpartition(".")[2])
    return not function.owner and bool(re.search(rf"(?i)\b{name}\b", function.header.docstring))


def _raise_other_errors(program: Program, *functions: Scope) -> bool:
    """Whether they differ only in what they raise, as the callers of each expect."""
    own, its = (lines_at(program, Place(each.module.path, each.number)) for each in functions)
    pairs = [pair for pair in zip(own, its, strict=False) if pair[0].text != pair[1].text]
    return bool(pairs and len(own) == len(its)) and all(
        line.step.kind == "raise" for pair in pairs for line in pair
    )


def _captures(function: Scope) -> bool:
    """Whether a function works on the variables of the one that defines it."""
    given = function.outer.body.bindings if function.outer.kind == "function" else {}
    names = (value.name for _, value in function.every(v.Outer))
    return any(name in given for name in (*names, *function.body.outer_writes))


def _are_parallel(one: Scope, other: Scope) -> bool:
    """Whether two classes stand in for each other, going by their public methods."""
    own, its = ({child.name for child in cls.children} for cls in (one, other))
    return sum(not name.startswith("_") for name in own & its) >= _PARALLEL_METHODS


def _are_contrasted(one: Scope, other: Scope) -> bool:
    """Whether two long names differ in one inner word, as `get_daily_totals` has a weekly form."""
    own, its = (words_of(function.name) for function in (one, other))
    is_alike = len(own) == len(its) > 2 and (own[0], own[-1]) == (its[0], its[-1])
    return is_alike and sum(map(ne, own, its)) == 1


def _take_the_same(one: Scope, other: Scope) -> bool:
    """Whether both need as many arguments, and declare none of them as different types."""
    own, its = (each.header.parameters[bool(each.receiver) :] for each in (one, other))
    if sum(it.default == NONE for it in own) != sum(it.default == NONE for it in its):
        return False
    return all(
        _are_declared_alike(_declared(one, mine.annotation), _declared(other, theirs.annotation))
        for mine, theirs in zip(own, its, strict=False)
    )


def _declared(function: Scope, annotation: Id) -> set[str]:
    text = function.outer.source(annotation) if annotation != NONE else ""
    return set(_WORD.findall(text.lower().replace("optional", "none"))) - {"union"}


def _are_declared_alike(own: set[str], its: set[str]) -> bool:
    """One may say more than the other, or nothing. To allow None is another contract."""
    return not (own and its) or ((own <= its or its <= own) and "none" not in own ^ its)


@query(on_cycle=False)
def _implements_interface(program: Program, function: Scope) -> bool:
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
