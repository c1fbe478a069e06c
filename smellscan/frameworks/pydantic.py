"""A pydantic model has the fields that its classes declare, unless it is told to keep others."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Binding, reference_symbols, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.makers import ClassMaker

_CONFIG_MAKERS = {
    "builtins.dict", "pydantic.ConfigDict", "pydantic_settings.SettingsConfigDict",
}  # fmt: skip
_STRICT = ("forbid", "ignore")
_MAX_ALIASES = 4


class Pydantic(ClassMaker):
    """Versions 1 and 2."""

    roots = ("pydantic.BaseModel", "pydantic.ModelMetaclass")
    takes_any_attribute = False

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """Extra fields are data, so they give no method."""
        for ancestor in () if is_called else known_ancestors(program, cls):
            for source in source_twins(program, ancestor) or (ancestor,):
                if settings := list(_extra_settings(program, source)):
                    return not all(setting in _STRICT for setting in settings)
        return False


def _extra_settings(program: Program, cls: Scope) -> Iterator[object]:
    """What one class says of extra fields; None for what cannot be read."""
    for _, keyword in cls.outer.each(cls.header.keywords, v.Keyword):
        if keyword.name in ("extra", ""):
            yield _setting(cls.outer, keyword.value)
    for _, bound in cls.each(cls.body.bindings.get("model_config", ()), v.Bound):
        if bound.value != NONE:
            yield from _in_config(program, cls, bound.value, _MAX_ALIASES)
    for _, bound in cls.each(cls.body.bindings.get("Config", ()), v.Bound):
        defined = cls.get(bound.value, v.Defined)
        if defined is None:
            yield None
        for config in known_ancestors(program, cls.children[defined.index]) if defined else ():
            for _, extra in config.each(config.body.bindings.get("extra", ()), v.Bound):
                yield _setting(config, extra.value)


def _in_config(program: Program, scope: Scope, config: Id, aliases: int) -> Iterator[object]:
    value = scope.get(config, v.Value)
    if type(value) is v.DictDisplay:
        for key, item in zip(value.keys, value.items, strict=True):
            if key == NONE:
                yield from _in_config(program, scope, item, aliases)
            elif scope.literal(key) == "extra":
                yield _setting(scope, item)
    elif type(value) is v.Call and dotted_names(program, scope, config) & _CONFIG_MAKERS:
        for argument in value.args:
            yield from _in_config(program, scope, argument, aliases)
        for _, keyword in scope.each(value.keywords, v.Keyword):
            if not keyword.name:
                yield from _in_config(program, scope, keyword.value, aliases)
            elif keyword.name == "extra":
                yield _setting(scope, keyword.value)
    else:
        symbols = reference_symbols(program, scope, config) if value and aliases else ()
        only = symbols[0] if len(symbols) == 1 else None
        if type(only) is Binding and only.bound:
            yield from _in_config(program, only.scope, only.bound.value, aliases - 1)
        else:
            yield None


def _setting(scope: Scope, value_id: Id) -> object:
    member = scope.get(value_id, v.Attr)  # `Extra.forbid`
    return member.name if member else scope.literal(value_id)


MODEL = Pydantic()
