"""The constructors that dataclasses, attrs and NamedTuple generate."""

from collections.abc import Sequence

from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import Ancestor, base_forms
from smellscan.program.types.fields import (
    HAS_DEFAULT,
    class_variables,
    field_call,
    options_of,
    own_fields,
    record_decorator,
)
from smellscan.rules.api._calls.binding import Signature


def generates_init(program: Program, cls: Scope) -> bool:
    """Whether a record's decorator writes its `__init__`."""
    found = record_decorator(program, cls)
    if found and found[0] == "dataclass" and "__init__" in cls.body.bindings:
        return False
    init = options_of(cls.outer, found[1]).get("init", NONE) if found else NONE
    return found is not None and (init == NONE or cls.outer.literal(init) is not False)


def is_named_tuple(program: Program, cls: Scope) -> bool:
    """Whether a class is written directly on NamedTuple."""
    return bool(cls.header.bases) and "NamedTuple" in base_forms(program, cls)


def named_tuple_signature(program: Program, cls: Scope) -> Signature:
    """The constructor of a NamedTuple."""
    parameters = [
        Parameter(
            one.name, ParameterKind.ORDINARY, NONE, NONE if one.value == NONE else HAS_DEFAULT
        )
        for one in class_variables(program, cls)
        if one.annotation != NONE
    ]
    return Signature(cls, parameters, maker="NamedTuple")


def record_signature(program: Program, order: Sequence[Ancestor]) -> Signature | None:
    """The generated `__init__` of the first class in a resolution order, if it can be read."""
    classes = [one for one in order if isinstance(one, Scope)]
    makers = [record_decorator(program, one) for one in classes]
    if len(classes) < len(order) or makers[0] is None or "__init__" in classes[0].body.bindings:
        return None
    fields: dict[str, Parameter | None] = {}
    for cls, found in zip(classes[::-1], makers[::-1], strict=True):
        if found:
            own = own_fields(program, cls, *found) if found[0] == makers[0][0] else None
            if own is None:
                return None
            fields |= own
    parameters = sorted(filter(None, fields.values()), key=lambda one: one.kind)
    for one in parameters:
        # A bare annotation takes as its default whatever a base class assigns to the name.
        if one.default == NONE and any(_assigns(program, cls, one.name) for cls in classes[1:]):
            one.default = HAS_DEFAULT
    return Signature(classes[0], parameters, maker=makers[0][0])


def _assigns(program: Program, cls: Scope, name: str) -> bool:
    bounds = cls.each(cls.body.bindings.get(name, ()), v.Bound)
    return any(bound.value != NONE and not field_call(program, cls, bound) for _, bound in bounds)
