"""The project's object in a place that is also open to unknown ones, as in `store or Store()`."""

from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Instance, Type, Unknown, Why, without_none

# What is handed in. An unknown that is made on the spot may be a backend of another kind.
_HANDED_IN = (Why.PARAMETER, Why.ANY, Why.ELEMENT)


def known_part(program: Program, scope: Scope, value_id: Id) -> Type:
    """The one class that a value is seen to have, if all else that it may be is handed in."""
    whole = type_of(program, scope, value_id)
    if len(whole) < 2 or scope.module.is_test:
        return ()
    known = tuple(atom for atom in without_none(whole) if type(atom) is not Unknown)
    whys = {atom.why for atom in whole if type(atom) is Unknown}
    classes = {atom.cls if type(atom) is Instance else None for atom in known}
    if not whys or not whys.issubset(_HANDED_IN) or len(classes) != 1:
        return ()
    cls = classes.pop()
    if cls is None or not cls.module.in_project or cls.module.is_test:
        return ()
    # Which branch has bound a local is often known to a later test.
    source = scope.values[scope.origin(value_id)]
    is_branching = isinstance(source, (v.Choice, v.OneOf)) and any(
        scope.tests(scope.values[value_id])
    )
    return () if is_branching else known
