"""A model's configuration: its class keywords, `model_config` and `Config`."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.absence.library_search import package_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import Binding, reference_symbols, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    ancestor_names,
    bases,
    classes_at,
    is_typed_dict,
    known_ancestors,
    metaclass,
)
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.makers import IdleSetting
from smellscan.program.types.model import ClassValue

OWN_PACKAGES = ("pydantic", "pydantic_settings")
# What version 2 only warns of. Keys whose effect became the default are left out.
_REPLACEMENTS = {
    "allow_population_by_field_name": "populate_by_name",
    "anystr_lower": "str_to_lower",
    "anystr_strip_whitespace": "str_strip_whitespace",
    "anystr_upper": "str_to_upper",
    "keep_untouched": "ignored_types",
    "max_anystr_length": "str_max_length",
    "min_anystr_length": "str_min_length",
    "orm_mode": "from_attributes",
    "schema_extra": "json_schema_extra",
    "validate_all": "validate_default",
    "allow_mutation": "frozen",
    **dict.fromkeys(
        ("fields", "error_msg_templates", "getter_dict", "json_loads", "json_dumps"), ""
    ),
}
_MAX_ALIASES = 4


class Setting(NamedTuple):
    """One key of a configuration. An empty `name` stands for keys that cannot be read."""

    name: str
    scope: Scope
    place: Id
    value_id: Id

    @property
    def value(self) -> object:
        """A constant; `Extra.allow` gives "allow", and anything else True."""
        value = self.scope.get(self.scope.origin(self.value_id), v.Value)
        if type(value) is v.Attr:
            return value.name
        return value.value if type(value) is v.Const else True


Config = dict[str, Setting]


@query(on_cycle={})
def config_of(program: Program, cls: Scope) -> Config:
    """What a class and its bases set. In version 2 the last base wins, and in 1 the first."""
    if package_of(cls) in OWN_PACKAGES:
        return {}
    above = [base for base in bases(program, cls) if isinstance(base, Scope)]
    order = above if is_second_version(program, cls) else above[::-1]
    settings = [setting for base in order for setting in config_of(program, base).values()]
    for source in source_twins(program, cls) or (cls,):
        settings += _own_settings(program, source)
    config: Config = {}
    for setting in settings:
        config = (config if setting.name else {}) | {setting.name: setting}
    return config


def is_on(config: Config, *names: str) -> bool:
    """Whether one of some keys is set to what may be true."""
    return any(config[name].value for name in names if name in config)


def extra_of(program: Program, cls: Scope) -> object:
    """What becomes of undeclared fields: "allow", "ignore", "forbid", or another if unknown."""
    config = config_of(program, cls)
    if setting := config.get("extra") or config.get(""):
        return setting.value
    return "forbid" if is_settings(program, cls) else "ignore"


def is_settings(program: Program, cls: Scope) -> bool:
    """Whether a model is filled from the environment."""
    return any(f"{name}.BaseSettings" in ancestor_names(program, cls) for name in OWN_PACKAGES)


def is_second_version(program: Program, cls: Scope) -> bool:
    """Version 2 also holds the whole of version 1, as `pydantic.v1`."""
    return any(
        base.full_name == "pydantic.main.BaseModel" and "model_dump" in base.body.bindings
        for base in known_ancestors(program, cls)
    )


def idle_settings(program: Program, cls: Scope) -> Iterator[IdleSetting]:
    """The keys of version 1 that a model of version 2 sets, without those that replace them."""
    for setting in _own_settings(program, cls):
        name, replacement = setting.name, _REPLACEMENTS.get(setting.name)
        if replacement is None or setting.scope.module is not cls.module:
            continue
        is_default = setting.value is (name == "allow_mutation")
        stand_ins = {"", replacement, replacement.replace("populate", "validate")}
        is_replaced = not stand_ins.isdisjoint(config_of(program, cls))
        meta = metaclass(program, cls)  # another library's may read keys of its own
        is_plain = isinstance(meta, Scope) and package_of(meta) in OWN_PACKAGES
        if is_plain and not (is_default or is_replaced) and is_second_version(program, cls):
            yield IdleSetting("pydantic", name, setting.scope, setting.place, replacement)


def _own_settings(program: Program, cls: Scope) -> Iterator[Setting]:
    for place, bound in cls.each(cls.body.bindings.get("Config", ()), v.Bound):
        defined = cls.get(bound.value, v.Defined)
        named = [cls.children[defined.index]] if defined else classes_at(program, cls, bound.value)
        for holder in named:
            yield from _in_class(program, holder, Setting("", cls, place, NONE))
    for _, bound in cls.each(cls.body.bindings.get("model_config", ()), v.Bound):
        if bound.value != NONE:
            yield from _in_dict(program, cls, bound.value, _MAX_ALIASES)
    yield from _in_keywords(program, cls.outer, cls.header.keywords, _MAX_ALIASES)


def _in_class(program: Program, holder: object, unread: Setting) -> Iterator[Setting]:
    if not isinstance(holder, Scope):
        yield unread
    elif package_of(holder) not in (*OWN_PACKAGES, "builtins"):
        for base in bases(program, holder)[::-1]:
            yield from _in_class(program, base, unread) if base is not holder else ()
        for name, bindings in holder.body.bindings.items():
            yield Setting(name, holder, bindings[-1], bindings[-1])


def _in_keywords(
    program: Program, scope: Scope, keywords: list[Id], aliases: int
) -> Iterator[Setting]:
    for place, keyword in scope.each(keywords, v.Keyword):
        if keyword.name:
            yield Setting(keyword.name, scope, place, keyword.value)
        else:
            yield from _in_dict(program, scope, keyword.value, aliases)


def _in_dict(program: Program, scope: Scope, config: Id, aliases: int) -> Iterator[Setting]:
    value = scope.values[config]
    if type(value) is v.DictDisplay:
        for key, item in zip(value.keys, value.items, strict=True):
            if key == NONE:
                yield from _in_dict(program, scope, item, aliases)
            else:
                name = str(scope.literal(key) or "")
                yield Setting(name, scope, key, item if name else NONE)
    elif type(value) is v.Call and _makes_dict(program, scope, value):
        for argument in value.args:
            yield from _in_dict(program, scope, argument, aliases)
        yield from _in_keywords(program, scope, value.keywords, aliases)
    else:
        symbols = reference_symbols(program, scope, config) if aliases else ()
        only = symbols[0] if len(symbols) == 1 else None
        if type(only) is Binding and only.bound and only.bound.value != NONE:
            yield from _in_dict(program, only.scope, only.bound.value, aliases - 1)
        else:
            yield Setting("", scope, config, NONE)


def _makes_dict(program: Program, scope: Scope, call: v.Call) -> bool:
    return any(
        type(atom) is ClassValue
        and (atom.cls.full_name == "builtins.dict" or is_typed_dict(program, atom.cls))
        for atom in plain_type_of(program, scope, call.func)
    )
