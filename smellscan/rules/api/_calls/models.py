"""The keywords that the constructors of frameworks' models take."""

from collections.abc import Iterable, Sequence
from functools import partial

from smellscan.absence.judging import Outcome, judge
from smellscan.absence.library_search import package_of
from smellscan.dataflow.uses import operands
from smellscan.dataflow.writes.plain import mentioning
from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.classes import Ancestor, ancestor_names, is_typed_dict, public_names
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.makers import maker_with_root
from smellscan.program.types.model import ClassValue, Instance, Unknown, is_known, without_none
from smellscan.rules.api._calls.binding import Leeway, Signature
from smellscan.rules.api._calls.records import (
    HAS_DEFAULT,
    class_variables,
    is_annotated_as,
    options_of,
)

_ANY_KEYWORD = Parameter("data", ParameterKind.VAR_KEYWORD, NONE, NONE)
_ANY_POSITION = Parameter("values", ParameterKind.VAR_POSITIONAL, NONE, NONE)
_REWRITING_HOOKS = frozenset(
    {"__get_pydantic_core_schema__", "__pydantic_init_subclass__", "__init_subclass__"}
)
_MAX_ALIASES = 3


def model_signature(program: Program, order: Sequence[Ancestor], owner: Scope) -> Signature | None:
    """The constructor of a model whose `__init__` is that of the framework's class `owner`."""
    classes = [one for one in order if isinstance(one, Scope)]
    package = package_of(owner)
    own = [
        one for one in classes if package_of(one) not in (package, "builtins", "pydantic", "abc")
    ]
    if len(classes) < len(order) or not own or any(one.header.decorators for one in own):
        return None
    if any(_has_metaclass(one) for one in own):
        return None
    if package in ("pydantic", "pydantic_settings"):
        return _pydantic_signature(program, own, owner)
    may_add = partial(_may_have, program, classes[0])
    if package == "django":
        variables = ((cls, each) for cls in own[::-1] for each in class_variables(program, cls))
        fields = [
            "id",
            "pk",
            *(each.name for cls, each in variables if cls.get(each.value, v.Call)),
        ]
        parameters = [_ANY_POSITION, *_optional(fields)]
        return Signature(classes[0], parameters, maker="Django", may_add=may_add)
    maker = maker_with_root(program, public_names(owner))
    made = maker.constructor(program, own, owner) if maker else None
    if made is None:
        return None
    leeway, taken = Leeway(made.own_keywords), may_add if made.takes_attributes else None
    return Signature(
        own[0], made.parameters, 0, leeway, None, made.maker, made.drops_unknown, taken
    )


def is_model_base(program: Program, cls: Scope) -> bool:
    """Whether a class's `__init__` takes the fields of its subclasses."""
    maker = None if cls.module.in_project else maker_with_root(program, public_names(cls))
    return not cls.module.in_project and cls.full_name in (
        *(maker.field_takers if maker else ()),
        "pydantic.main.BaseModel",
        "pydantic_settings.main.BaseSettings",
        "django.db.models.base.Model",
    )


def _may_have(program: Program, model: Scope, name: str) -> bool:
    """An ORM takes as a keyword what is an attribute of the class."""
    return (
        judge(program, model.module, (ClassValue(model, exact=True),), name) is not Outcome.ABSENT
    )


def _has_metaclass(cls: Scope) -> bool:
    return any(one.name == "metaclass" for _, one in cls.outer.each(cls.header.keywords, v.Keyword))


def _optional(names: Iterable[str]) -> list[Parameter]:
    kind = ParameterKind.KEYWORD_ONLY
    return [Parameter(name, kind, NONE, HAS_DEFAULT) for name in dict.fromkeys(names)]


def _pydantic_signature(program: Program, own: list[Scope], owner: Scope) -> Signature | None:
    config = _pydantic_config(program, own)
    if (
        config is None
        or config.get("alias_generator")
        or any(_rewrites_input(program, cls) for cls in own)
    ):
        return None
    is_settings = owner.name == "BaseSettings"
    by_name = is_settings or any(
        config.get(key)
        for key in ("populate_by_name", "validate_by_name", "allow_population_by_field_name")
    )
    fields: dict[str, list[Parameter]] = {}
    for cls in own[::-1]:
        for one in class_variables(program, cls):
            if one.name.startswith("_") or one.name == "model_config":
                continue
            found = _pydantic_field(program, cls, one, by_name)
            if found is None:
                return None
            fields[one.name] = found
    parameters = [one for found in fields.values() for one in found]
    if is_settings:
        parameters = [_ANY_POSITION, *_optional(one.name for one in parameters)]
    extra = config.get("extra", "forbid" if is_settings else "ignore")
    if extra not in ("ignore", "forbid"):
        parameters.append(_ANY_KEYWORD)
    initialiser = [child for child in owner.children if child.name == "__init__"][-1:]
    leeway = Leeway(
        frozenset(one.name for init in initialiser for one in init.header.parameters[1:-1])
    )
    return Signature(
        own[0], parameters, 0, leeway, maker="pydantic", drops_unknown=extra == "ignore"
    )


def _rewrites_input(program: Program, cls: Scope) -> bool:
    """Whether a hook or a validator may get the keywords before the fields do."""
    decorators = (decorator for child in cls.children for decorator in child.header.decorators)
    for applied in (*cls.body.calls, *decorators):
        names, mode = (
            dotted_names(program, cls, applied),
            options_of(cls, applied).get("mode", NONE),
        )
        if "pydantic.root_validator" in names or (
            "pydantic.model_validator" in names and cls.literal(mode) != "after"
        ):
            return True
    return not _REWRITING_HOOKS.isdisjoint(cls.body.bindings) or any(
        read.name == "model_fields"
        for method in mentioning(cls, "model_fields")
        for _, read in method.each(method.body.reads, v.Attr)
    )


def _pydantic_config(program: Program, own: list[Scope]) -> dict[str, object] | None:
    config: dict[str, object] = {}
    for cls in own[::-1]:
        for _, keyword in cls.outer.each(cls.header.keywords, v.Keyword):
            config[keyword.name] = _setting(cls.outer, keyword.value)
        for child in cls.children:
            if child.name == "Config":
                if child.header.bases or "fields" in child.body.bindings:
                    return None
                for name, bindings in child.body.bindings.items():
                    config[name] = _setting(child, bindings[-1])
        for binding in cls.body.bindings.get("model_config", ()):
            value = cls.origin(binding)
            display, call = cls.get(value, v.DictDisplay), cls.get(value, v.Call)
            entries = options_of(cls, value)
            if display:
                keys = (str(cls.literal(key) or "") for key in display.keys)
                entries = dict(zip(keys, display.items, strict=True))
            elif not call or call.args or not _makes_dict(program, cls, call):
                return None
            config |= {name: _setting(cls, one) for name, one in entries.items()}
    return None if "" in config else config


def _makes_dict(program: Program, scope: Scope, call: v.Call) -> bool:
    return any(
        type(atom) is ClassValue
        and (atom.cls.full_name == "builtins.dict" or is_typed_dict(program, atom.cls))
        for atom in plain_type_of(program, scope, call.func)
    )


def _setting(scope: Scope, value_id: Id) -> object:
    """A constant; `Extra.allow` gives "allow", and anything else a true value."""
    origin = scope.origin(value_id)
    const = scope.get(origin, v.Const)
    return const.value if const else scope.last_name(origin) if scope.get(origin, v.Attr) else True


def _pydantic_field(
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
        else _optional(names)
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
