"""The keywords that a model is made with."""

from smellscan.dataflow.uses import operands
from smellscan.dataflow.writes.plain import mentioning, plain_writes
from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pydantic.config import config_of, extra_of, is_on
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.classes import ancestor_names
from smellscan.program.types.fields import (
    class_variables,
    is_annotated_as,
    optional_keywords,
    options_of,
)
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.makers import Constructor
from smellscan.program.types.model import Instance, Unknown, is_known, without_none

_ANY_KEYWORD = Parameter("data", ParameterKind.VAR_KEYWORD, NONE, NONE)
_ANY_POSITION = Parameter("values", ParameterKind.VAR_POSITIONAL, NONE, NONE)
_BY_NAME = ("populate_by_name", "validate_by_name", "allow_population_by_field_name")
_REWRITING_HOOKS = frozenset(
    {"__get_pydantic_core_schema__", "__pydantic_init_subclass__", "__init_subclass__"}
)
_ERRORS = (
    "ValueError",
    "pydantic_core._pydantic_core.ValidationError",
    "pydantic.error_wrappers.ValidationError",
)
_MAX_ALIASES = 3


def constructor(program: Program, own: list[Scope], owner: Scope) -> Constructor | None:
    """What the `__init__` of `owner` accepts for the classes below it, nearest first."""
    config = config_of(program, own[0])
    if is_on(config, "", "alias_generator", "fields") or any(
        rewrites_input(program, cls) for cls in own
    ):
        return None
    is_settings = owner.name == "BaseSettings"
    by_name = is_settings or is_on(config, *_BY_NAME)
    fields: dict[str, list[Parameter]] = {}
    for cls in own[::-1]:
        for variable in class_variables(program, cls):
            is_private = variable.name.startswith("_") and variable.name != "__root__"
            if is_private or variable.name == "model_config":
                continue
            found = _parameters(program, cls, variable, by_name)
            if found is None:
                return None
            fields[variable.name] = found
    parameters = [parameter for found in fields.values() for parameter in found]
    if is_settings:
        parameters = [_ANY_POSITION, *optional_keywords(each.name for each in parameters)]
    extra = extra_of(program, own[0])
    if extra not in ("ignore", "forbid"):
        parameters.append(_ANY_KEYWORD)
    initialiser = [child for child in owner.children if child.name == "__init__"][-1:]
    keywords = frozenset(each.name for init in initialiser for each in init.header.parameters[1:-1])
    return Constructor("pydantic", parameters, keywords, extra == "ignore", _ERRORS)


def rewrites_fields(cls: Scope) -> bool:
    """Whether a class has hooks that may give it, or those below it, other fields."""
    return not _REWRITING_HOOKS.isdisjoint(cls.body.bindings) or any(
        "model_fields" in method.source(write.holder)
        for method in mentioning(cls, "model_fields")
        for write in plain_writes(method)
    )


def rewrites_input(program: Program, cls: Scope) -> bool:
    """Whether a hook or a validator may get the keywords before the fields do."""
    decorators = (decorator for child in cls.children for decorator in child.header.decorators)
    for applied in (*cls.body.calls, *decorators):
        names = dotted_names(program, cls, applied)
        mode = cls.literal(options_of(cls, applied).get("mode", NONE))
        if "pydantic.root_validator" in names or (
            "pydantic.model_validator" in names and mode != "after"
        ):
            return True
    return rewrites_fields(cls) or any(  # it may change a field's default or alias
        read.name == "model_fields"
        for method in mentioning(cls, "model_fields")
        for _, read in method.each(method.body.reads, v.Attr)
    )


def _parameters(
    program: Program, cls: Scope, field: v.Bound, by_name: bool
) -> list[Parameter] | None:
    if is_annotated_as(cls, field, "ClassVar"):
        return []
    declared = _declared_options(program, cls, field.annotation)
    call = cls.get(field.value, v.Call)
    is_field = call is not None and cls.last_name(field.value) == "Field"
    if not declared.isdisjoint(("alias", "validation_alias", "")) or (
        call and not is_field and _may_make_field(program, cls, field.value)
    ):
        return None
    options = options_of(cls, field.value) if is_field else {}
    alias = options.get("validation_alias", options.get("alias", NONE))
    choices = cls.get(alias, v.Call) if cls.last_name(alias) == "AliasChoices" else None
    aliases = [cls.literal(one) for one in (choices.args if choices else [alias]) if one != NONE]
    if "" in options or not all(isinstance(one, str) for one in aliases):
        return None
    names = list(dict.fromkeys([*map(str, aliases), *[field.name] * (by_name or not aliases)]))
    default = cls.argument(call, 0, "default") if call and is_field else field.value
    is_required = (
        (default == NONE or cls.get(default, v.Opaque) is not None)
        and "default_factory" not in options
        and len(names) == len(cls.body.bindings[field.name]) == 1
        and not field.context
        and declared.isdisjoint(("default", "default_factory"))
        and not _is_implicitly_optional(program, cls, field)
    )
    return (
        [Parameter(names[0], ParameterKind.KEYWORD_ONLY, NONE, NONE)]
        if is_required
        else optional_keywords(names)
    )


def _is_implicitly_optional(program: Program, cls: Scope, field: v.Bound) -> bool:
    """In version 1, a field that may be None has that for its default."""
    distribution = program.libraries.distribution("pydantic")
    if distribution and not distribution.version.startswith("1."):
        return False
    declared = annotation_type(program, cls, field.annotation)
    return not is_known(declared) or without_none(declared) != declared


def _may_make_field(program: Program, scope: Scope, call_id: Id) -> bool:
    return any(
        type(atom) is Unknown
        or (type(atom) is Instance and "pydantic.FieldInfo" in ancestor_names(program, atom.cls))
        for atom in plain_type_of(program, scope, call_id)
    )


def _declared_options(program: Program, scope: Scope, part: Id, aliases: int = 0) -> set[str]:
    """The keywords of each `Field(...)` in an annotation or its aliases; "" for any at all."""
    value = scope.get(part, v.Value)
    if type(value) is v.Const:
        return {""} if "(" in str(value.value) else set()  # a call in quotes
    if type(value) is v.Call:
        if scope.last_name(part) != "Field":
            return {""} if _may_make_field(program, scope, part) else set()
        has_default = value.args and not scope.get(value.args[0], v.Opaque)
        return {*options_of(scope, part), *["default"] * bool(has_default)}
    if value is None or aliases > _MAX_ALIASES:
        return set()
    found = [_declared_options(program, scope, inner, aliases) for inner in operands(value)]
    found += (
        _declared_options(program, symbol.scope, symbol.bound.value, aliases + 1)
        for symbol in reference_symbols(program, scope, part)
        if type(symbol) is Binding and symbol.bound and not symbol.scope.module.is_stub
    )
    return set().union(*found)
