"""The fields that are validated by their annotations alone."""

from smellscan.absence.library_search import package_of
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pydantic.config import config_of, is_on, is_second_version
from smellscan.frameworks.pydantic.constructor import rewrites_input
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.classes import ancestry, known_ancestors
from smellscan.program.types.fields import is_annotated_as, options_of
from smellscan.program.types.model import Type

_COERCING = "coerce_numbers_to_str"
_WIDENING = ("", "alias_generator", "from_attributes", _COERCING)
_FIELD_OPTIONS = frozenset({"", "alias", "validation_alias", _COERCING})
_PLAIN_BASES = ("BaseModel", "Generic", "ABC", "object")
_MAX_ALIASES = 3


@query(on_cycle=False)
def is_plain(program: Program, cls: Scope) -> bool:
    """Whether a model's input goes straight to its fields."""
    family = known_ancestors(program, cls)
    return (
        len(family) == len(ancestry(program, cls))
        and is_second_version(program, cls)
        and not is_on(config_of(program, cls), *_WIDENING)
        and all(
            not (base.header.decorators or "__init__" in base.body.bindings)
            and not rewrites_input(program, base)
            if base.module.in_project
            else base.name in _PLAIN_BASES
            for base in family
        )
    )


def field_type(program: Program, cls: Scope, name: str) -> Type:
    """The declared type of a field that goes by its name; empty if more than that counts."""
    homes = (base for base in known_ancestors(program, cls) if name in base.body.bindings)
    home = next(homes, None) if name[:1] != "_" and is_plain(program, cls) else None
    bindings = home.body.bindings[name] if home and home.module.in_project else ()
    field = home.get(bindings[0], v.Bound) if home and len(bindings) == 1 else None
    if home is None or field is None or field.annotation == NONE:
        return ()
    if home.get(field.value, v.Call) and (
        home.last_name(field.value) != "Field"
        or not _FIELD_OPTIONS.isdisjoint(options_of(home, field.value))
    ):
        return ()
    if is_annotated_as(home, field, "ClassVar") or _has_extras(program, home, field.annotation):
        return ()
    return annotation_type(program, home, field.annotation)


def _has_extras(program: Program, scope: Scope, part: Id, aliases: int = 0) -> bool:
    """Whether an annotation may bring a validator, as `Annotated` and pydantic's own types do."""
    value = scope.values[part]
    if type(value) is v.Const:
        return type(value.value) is str and not value.value.isidentifier()
    if type(value) is v.Call or scope.last_name(part) == "Annotated" or aliases > _MAX_ALIASES:
        return True
    return any(_has_extras(program, scope, inner, aliases) for inner in operands(value)) or any(
        package_of(symbol.scope) == "pydantic"
        or (
            symbol.bound is not None
            and symbol.bound.value != NONE
            and not symbol.scope.module.is_stub
            and _has_extras(program, symbol.scope, symbol.bound.value, aliases + 1)
        )
        for symbol in reference_symbols(program, scope, part)
        if type(symbol) is Binding
    )
