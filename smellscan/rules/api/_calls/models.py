"""The keywords that the constructors of frameworks' models take."""

from collections.abc import Sequence
from functools import partial

from smellscan.absence.judging import Outcome, judge
from smellscan.absence.library_search import package_of
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import (
    Ancestor,
    known_ancestors,
    public_names,
)
from smellscan.program.types.makers import maker_with_root
from smellscan.program.types.model import ClassValue
from smellscan.rules.api._calls.binding import Leeway, Signature


def model_signature(program: Program, order: Sequence[Ancestor], owner: Scope) -> Signature | None:
    """The constructor of a model whose `__init__` is that of the framework's class `owner`."""
    classes = [one for one in order if isinstance(one, Scope)]
    above = {package_of(base) for base in known_ancestors(program, owner)}
    own = [one for one in classes if package_of(one) not in (*above, "builtins", "abc")]
    if len(classes) < len(order) or not own or any(one.header.decorators for one in own):
        return None
    if any(_has_metaclass(one) for one in own):
        return None
    may_add = partial(_may_have, program, classes[0])
    maker = maker_with_root(program, public_names(owner))
    made = maker.constructor(program, own, owner) if maker else None
    if made is None:
        return None
    leeway, taken = Leeway(made.own_keywords), may_add if made.takes_attributes else None
    return Signature(
        own[0], made.parameters, 0, leeway, None, made.maker, made.drops_unknown, taken, made.raises
    )


def is_model_base(program: Program, cls: Scope) -> bool:
    """Whether a class's `__init__` takes the fields of its subclasses."""
    maker = None if cls.module.in_project else maker_with_root(program, public_names(cls))
    return maker is not None and cls.full_name in maker.field_takers


def _may_have(program: Program, model: Scope, name: str) -> bool:
    """An ORM takes as a keyword what is an attribute of the class."""
    return (
        judge(program, model.module, (ClassValue(model, exact=True),), name) is not Outcome.ABSENT
    )


def _has_metaclass(cls: Scope) -> bool:
    return any(one.name == "metaclass" for _, one in cls.outer.each(cls.header.keywords, v.Keyword))
