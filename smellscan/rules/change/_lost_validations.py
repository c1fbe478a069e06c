"""The validations that a change removes, and does not put anywhere else."""

from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.dataflow.exceptions import handlers
from smellscan.dataflow.guards import may_not_run_here
from smellscan.dataflow.reach import steps
from smellscan.dataflow.terms import term_of, words
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.change._lost_access import has_gained_guard
from smellscan.rules.change._matching import Pairing, Words, features, features_of
from smellscan.rules.change._validations import (
    VALIDATES,
    Validation,
    raised_classes,
    validations,
    validations_above,
    validations_below,
)

_RUN_BY_THE_CLASS = regex(r"__post_init__$|model_post_init$|clean(?:_|$)|validate(?:_|$)")
_CONSTRAINT = regex(r"\b(?:[gl][te]|m(?:in|ax)_\w+|pattern|choices)=|Literal|Positive|NonNeg")
_OPTIONAL = regex(r"Optional|None")


def lost_validations(pairing: Pairing, old: Scope) -> list[Validation]:
    """Those of an edited function that are gone, while the work that they guarded stays."""
    new = pairing.pairs[old]
    renames = _renamed_parameters(old, new)
    had, has = validations(pairing.before, old), validations(pairing.after, new)
    kept, texts = {one.words for one in has}, {one.text for one in has}
    earlier = {_renamed(one.words, renames) for one in had}
    gained = [one for one in has if one.words not in earlier]
    return [
        one
        for one in had
        if _renamed(one.words, renames) not in kept
        and one.text not in texts
        and (one.is_access or one.is_about_input)
        and not any(_replaces(other, one, renames) for other in gained)
        and _still_applies(pairing, one, new, renames)
        and not _has_moved(pairing, one, new)
    ]


def lost_validators(pairing: Pairing) -> Iterator[tuple[Scope, list[Validation]]]:
    """Classes that stay, with the checks of the validating methods that they have lost."""
    for old in pairing.removed:
        cls = pairing.holders.get(old.owner) if old.owner else None
        if cls is None or cls.module.is_test or not _is_run_by_its_class(old):
            continue
        fields = old.outer.body.bindings.keys() - {one.name for one in old.outer.children}
        about = features(old).union(old.name.split("_", 1)[1:])
        if (fields - cls.body.bindings.keys()) & about or _is_redeclared(pairing, about):
            continue
        if not any(validations(pairing.after, one) for one in pairing.added if one.owner is cls):
            found = validations(pairing.before, old)
            yield cls, [one for one in found if not _is_taken_over(pairing, one, cls)]


def _is_run_by_its_class(method: Scope) -> bool:
    is_marked = any("validat" in name for name in method.decorator_names)
    return is_marked or bool(_RUN_BY_THE_CLASS.match(method.name))


def _renamed_parameters(old: Scope, new: Scope) -> dict[object, str]:
    before, after = ([one.name for one in side.header.parameters] for side in (old, new))
    was, now = ([one.kind for one in side.header.parameters] for side in (old, new))
    if was != now:
        return {}
    return {a: b for a, b in zip(before, after, strict=True) if a not in after and b not in before}


def _renamed(found: Words, renames: dict[object, str]) -> Words:
    return frozenset(renames.get(one, one) for one in found)


def _replaces(new: Validation, old: Validation, renames: dict[object, str]) -> bool:
    """Whether a new check of the same function is an old one in other words."""
    if old.is_access or new.is_call or old.is_call:
        return new.is_access >= old.is_access or new.is_call
    is_about_the_same = not new.subjects.isdisjoint(_renamed(old.subjects, renames))
    return is_about_the_same or bool(new.message and new.message == old.message)


def _still_applies(
    pairing: Pairing, validation: Validation, new: Scope, renames: dict[object, str]
) -> bool:
    """Not if its parameter is gone, or its branch, or most of the work that followed."""
    old, place = validation.scope, validation.scope.values[validation.place]
    before, after = ({one.name for one in side.header.parameters} for side in (old, new))
    gone = (before - after - renames.keys()) | (_flags(old) - _flags(new))
    if not (validation.is_access or validation.is_call) and validation.subjects & gone:
        return False
    uses = features(new) | after | new.body.bindings.keys()
    statement = old.statement_of(validation.place)
    for branch in old.contexts(old.body.statements[statement]):
        needs = words(term_of(old, branch.value)) if branch.kind is Within.TEST else set()
        if not _renamed(frozenset(needs), renames) <= uses and _guards_work(old, branch.statement):
            return False
    following = features_of(old.values[old.value_range(statement).stop :])
    if len(following) > 3 and 3 * len(following & uses) < len(following):
        return False
    return not may_not_run_here(pairing.before, old, place) or validation.is_access


def _flags(function: Scope) -> set[str]:
    """The globals of a function's module that hold the outcome of a test."""
    top = function.module.scope
    bounds = top.each([ids[-1] for ids in top.body.bindings.values()], v.Bound)
    return {
        one.name
        for _, one in bounds
        if top.last_name(one.value) == "hasattr"
        or isinstance(top.get(one.value, v.Value), (v.Compare, v.Logical))
    }


def _guards_work(scope: Scope, branch: int) -> bool:
    """Whether the body of an `if` holds more than checks."""
    inside = (scope.body.statements[one] for one in scope.block(branch))
    return any(one.kind not in ("if", "raise") for one in inside)


def _has_moved(pairing: Pairing, validation: Validation, new: Scope) -> bool:
    """Into a callee, a decorator, a caller, a handler or a declaration."""
    (before, after), old = pairing.versions, validation.scope
    gained = features(new) - features(old)
    if validation.is_call and validation.words <= features(new):
        return True
    if any(isinstance(one, str) and one.isidentifier() and VALIDATES.search(one) for one in gained):
        return True
    if validation.error in _raised_by_handlers(after, new) - _raised_by_handlers(before, old):
        return True
    helpers = [step.callee for step in steps(after, new) if step.callee in pairing.added]
    if any(validation.error in raised_classes(one) for one in helpers):
        return True
    if validation.is_access and has_gained_guard(pairing, old):
        return True
    had = {one.words for one in (*validations_below(before, old), *validations_above(before, old))}
    below, above = validations_below(after, new), validations_above(after, new)
    return (
        any(one.words not in had and one.is_access >= validation.is_access for one in below + above)
        or any(_is_same(one, validation) for one in below)
        or _is_taken_over(pairing, validation, new.owner)
        or _is_redeclared(pairing, validation.subjects)
    )


def _is_same(first: Validation, second: Validation) -> bool:
    return first.words == second.words or bool(first.message and first.message == second.message)


def _raised_by_handlers(program: Program, scope: Scope) -> set[str]:
    inside = (one for catch in handlers(program, scope) for one in catch.body.each_statement())
    return {scope.last_name(one.operands[0]) for one in inside if one.kind == "raise"} - {""}


def _is_taken_over(pairing: Pairing, validation: Validation, cls: Scope | None) -> bool:
    """By a function that the call graph may not connect: a validator, a setter, a sibling."""
    earlier = {new: old for old, new in pairing.edited.items()}
    for function in (*pairing.added, *earlier):
        is_hook = function.name.startswith("__") or "setter" in function.decorator_names
        is_validator = _is_run_by_its_class(function) or VALIDATES.search(function.name)
        if function.module.is_test or not (
            is_hook or is_validator or (cls and function.owner is cls)
        ):
            continue
        old = earlier.get(function)
        had = {one.words for one in validations(pairing.before, old)} if old else set()
        about = features(function) if is_validator else frozenset()
        for one in validations(pairing.after, function):
            is_alike = _is_same(one, validation) or validation.subjects & (one.subjects | about)
            if (
                one.words not in had
                and is_alike
                and (function.name, cls) != (validation.scope.name, function.owner)
            ):
                return True
    return False


def _is_redeclared(pairing: Pairing, names: Words) -> bool:
    """Whether a field or parameter of one of some names has gained a constraint."""
    for old, new in (pairing.holders | pairing.edited).items():
        before, after = _declarations(old, names), _declarations(new, names)
        for name in before.keys() & after.keys():
            was, now = before[name], after[name]
            is_constrained = len(_CONSTRAINT.findall(now)) > len(_CONSTRAINT.findall(was))
            if is_constrained or (_OPTIONAL.search(was) and now and not _OPTIONAL.search(now)):
                return True
    return False


def _declarations(scope: Scope, names: Words) -> dict[str, str]:
    """The annotation and default of some of a class's fields or a function's parameters."""
    if scope.kind == "function":
        parts = {it.name: (it.annotation, it.default) for it in scope.header.parameters}
        holder = scope.outer
    else:
        bindings = [ids[-1] for ids in scope.body.bindings.values() if scope.kind == "class"]
        parts = {it.name: (it.annotation, it.value) for _, it in scope.each(bindings, v.Bound)}
        holder = scope
    return {
        name: " ".join(
            holder.source(one) for one in ids if one >= 0 and not holder.get(one, v.Defined)
        )
        for name, ids in parts.items()
        if name in names
    }
