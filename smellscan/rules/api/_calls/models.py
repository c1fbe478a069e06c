"""The keywords that the constructors of pydantic, SQLAlchemy and Django models take."""

import re
from collections.abc import Iterable, Sequence

from smellscan.absence.library_search import package_of
from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Binding, reference_symbols, without_aliases
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import Ancestor
from smellscan.rules.api._calls.binding import Leeway, Signature
from smellscan.rules.api._calls.records import (
    HAS_DEFAULT,
    class_variables,
    is_annotated_as,
    options_of,
)
from smellscan.rules.api._calls.runtime import text_of
from smellscan.rules.api._calls.uses import strings_in

_ANY_KEYWORD = Parameter("data", ParameterKind.VAR_KEYWORD, NONE, NONE)
_ANY_POSITION = Parameter("values", ParameterKind.VAR_POSITIONAL, NONE, NONE)
_REWRITES_INPUT = regex(
    r"""model_validator\(\s*mode\s*=\s*["'](?:before|wrap)|root_validator|alias_generator"""
    r"|__get_pydantic_core_schema__|__pydantic_init_subclass__|__init_subclass__|model_fields\b"
)
_REFLECTED = regex(r"__table__\s*[:=]|autoload|DeferredReflection|Dataclass|__mapper_cls__")
_ADDS_ATTRIBUTES = ("relationship", "backref", "setattr", "add_property", "add_to_class")
_RELATIONS = ("ForeignKey", "OneToOneField", "ManyToManyField", "GenericRelation")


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
    if package == "sqlalchemy":
        return None if "Dataclass" in str(classes) else declarative_signature(program, own)
    if package == "django":
        return _django_signature(program, classes)
    return _pydantic_signature(program, own, owner)


def is_model_base(program: Program, cls: Scope) -> bool:
    """Whether a class's `__init__` takes the fields of its subclasses."""
    return not cls.module.in_project and cls.full_name in (
        "pydantic.main.BaseModel",
        "pydantic_settings.main.BaseSettings",
        "django.db.models.base.Model",
        "sqlalchemy.orm.decl_api.DeclarativeBase",
        "sqlalchemy.orm.decl_api.DeclarativeBaseNoMeta",
    )


def is_made_declarative(program: Program, cls: Scope, base: Id) -> bool:
    """Whether a base is the result of a plain `declarative_base()`."""
    symbols = without_aliases(program, reference_symbols(program, cls.outer, base))
    made = symbols[0] if len(symbols) == 1 else None
    if type(made) is not Binding or made.bound is None:
        return False
    call = made.scope.get(made.bound.value, v.Call)
    return (
        call is not None
        and not call.args
        and options_of(made.scope, made.bound.value).keys() <= {"metadata", "name"}
        and "sqlalchemy.declarative_base" in dotted_names(program, made.scope, made.bound.value)
    )


def declarative_signature(program: Program, own: Sequence[Scope]) -> Signature | None:
    """SQLAlchemy takes any keyword that is an attribute of the class."""
    if any(_REFLECTED.search(text_of(one)) or not one.module.in_project for one in own):
        return None
    names = [name for one in own[::-1] for name in one.body.bindings if not name.startswith("__")]
    added = _added_elsewhere(program, _ADDS_ATTRIBUTES).union(
        *(strings_in(program, c) for c in own)
    )
    leeway = Leeway(added.difference(names) | {"metadata", "registry"})
    return Signature(own[0], _optional(names), leeway=leeway, maker="SQLAlchemy")


def _has_metaclass(cls: Scope) -> bool:
    return any(one.name == "metaclass" for _, one in cls.outer.each(cls.header.keywords, v.Keyword))


def _optional(names: Iterable[str]) -> list[Parameter]:
    kind = ParameterKind.KEYWORD_ONLY
    return [Parameter(name, kind, NONE, HAS_DEFAULT) for name in dict.fromkeys(names)]


def _added_elsewhere(program: Program, functions: Iterable[str]) -> frozenset[str]:
    """The names that other code gives to a model, such as the far end of a relationship."""
    names: set[str] = set()
    for function in functions:
        for scope in program.project.scopes_with("call:" + function):
            names.add(scope.name.lower())
            names.update(scope.last_name(store.target) for store in scope.body.stores)
            for call_id, call in scope.calls():
                if scope.last_name(call_id) == function:
                    given = (*call.args, *options_of(scope, call_id).values())
                    names.update(str(scope.literal(one)) for one in given)
    return frozenset(names)


def _django_signature(program: Program, classes: list[Scope]) -> Signature | None:
    fields, others = ["id", "pk"], set(_added_elsewhere(program, (*_RELATIONS, *_ADDS_ATTRIBUTES)))
    if program.project.paths_with("def:contribute_to_class"):
        return None
    for cls in classes[::-1]:
        others.update(cls.body.bindings, (f"{cls.name.lower()}_ptr{end}" for end in ("", "_id")))
        for one in class_variables(program, cls):
            if cls.get(one.value, v.Call) and cls.name != "Model":
                names = dotted_names(program, cls, one.value)
                if not cls.module.in_project or any(name.startswith("django.") for name in names):
                    fields.append(one.name)
                elif not _is_project_class(program, cls.last_name(one.value)):
                    return None  # another package's field may add fields of its own
                others.update(
                    (
                        f"{one.name}_id",
                        str(cls.literal(options_of(cls, one.value).get("name", NONE))),
                    )
                )
    leeway = Leeway(frozenset(others.difference(fields) | {"_order"}))
    return Signature(classes[0], [_ANY_POSITION, *_optional(fields)], leeway=leeway, maker="Django")


def _is_project_class(program: Program, name: str) -> bool:
    return bool(program.project.paths_with("def:" + name))


def _pydantic_signature(program: Program, own: list[Scope], owner: Scope) -> Signature | None:
    config = _pydantic_config(own)
    if config is None or any(_REWRITES_INPUT.search(text_of(one)) for one in own):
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


def _pydantic_config(own: list[Scope]) -> dict[str, object] | None:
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
            elif not call or call.args or not cls.last_name(value).lower().endswith("dict"):
                return None
            config |= {name: _setting(cls, one) for name, one in entries.items()}
    return None if "" in config else config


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
    declaration = _declaration(program, cls, field.annotation, 0)
    call = cls.get(field.value, v.Call)
    is_field = call is not None and cls.last_name(field.value) == "Field"
    if "alias" in declaration or (call and not is_field and _may_make_field(program, cls, field)):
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
        and not re.search(r"default|Field\(\s*[^\s\w.]|Field\(\s*\w+\s*[,)]", declaration)
        and not (_is_pydantic_one(program) and re.search(r"Optional|None|Any", declaration))
    )
    return (
        [Parameter(names[0], ParameterKind.KEYWORD_ONLY, NONE, NONE)]
        if is_required
        else _optional(names)
    )


def _is_pydantic_one(program: Program) -> bool:
    distribution = program.libraries.distribution("pydantic")
    return distribution is None or distribution.version.startswith("1.")


def _may_make_field(program: Program, cls: Scope, field: v.Bound) -> bool:
    names = dotted_names(program, cls, field.value)
    return "alias" in options_of(cls, field.value) or any("field" in one.lower() for one in names)


def _declaration(program: Program, scope: Scope, annotation: Id, depth: int) -> str:
    """The text of an annotation and of the aliases in it, where a `Field(...)` may hide."""
    value = scope.get(annotation, v.Value)
    if value is None or depth > 3:
        return ""
    texts = [scope.source(value)]
    parts = [value.base, value.index] if type(value) is v.Subscript else [annotation]
    for part in parts:
        display = scope.get(part, v.Display)
        for item in display.items if display else [part]:
            for symbol in reference_symbols(program, scope, item):
                if type(symbol) is not Binding or symbol.scope.module.is_stub:
                    continue
                if symbol.bound and not symbol.defined:
                    texts.append(_declaration(program, symbol.scope, symbol.bound.value, depth + 1))
    return " ".join(texts)
