"""A pydantic model has the fields that its classes declare, unless it is told to keep others."""

from collections.abc import Iterable, Iterator, Sequence

from smellscan.absence.library_search import package_of
from smellscan.absence.stores import keyword_names
from smellscan.dataflow.evaluate import overlap, texts_inside
from smellscan.dataflow.evaluate.names import only_binding
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pydantic import config, constructor, validation
from smellscan.program.framework import Evaluated, Keys
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.classes import (
    ancestor_names,
    ancestry,
    known_ancestors,
    metaclass,
    public_names,
    subclasses,
)
from smellscan.program.types.fields import class_variables, is_annotated_as
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.makers import ClassMaker, Constructor, IdleSetting
from smellscan.program.types.members import member_type
from smellscan.program.types.model import (
    Arguments,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Type,
    substitute,
    without_none,
)
from smellscan.program.types.stores import project_stores

_STRICT = ("forbid", "ignore")
_ADAPTING = {f"pydantic.TypeAdapter.validate_{form}" for form in ("python", "json", "strings")}
_PARSING = {f"pydantic.parse_{form}_as" for form in ("obj", "raw", "file")}
_SOURCE_HOOKS = frozenset({"__init__", "settings_customise_sources", "Config"})
_DUMPING = ("model_dump", "dict")
_DUMP_HOOKS = (*_DUMPING, "_iter", "root", "__root__")
_REBUILDING = ("model_rebuild", "update_forward_refs")
_SERIALIZERS = ("model_serializer", "field_serializer")


class Pydantic(ClassMaker):
    """Versions 1 and 2."""

    roots: tuple[str, ...] = (
        "pydantic.BaseModel", "pydantic.ModelMetaclass", "pydantic_settings.BaseSettings",
    )  # fmt: skip
    takes_any_attribute = False
    validates = True
    field_takers = ("pydantic.main.BaseModel", "pydantic_settings.main.BaseSettings")

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """Extra fields are data, so they give no method."""
        if is_called:
            return False
        if config.extra_of(program, cls) in _STRICT:
            return _is_copied_in(program, name)
        return not _is_beyond_environment(program, cls, name)

    def constructor(self, program: Program, own: list[Scope], owner: Scope) -> Constructor | None:
        """The fields, under their names or their aliases."""
        return constructor.constructor(program, own, owner)

    def validates_plainly(self, program: Program, cls: Scope) -> bool:
        """Only version 2 is read, since version 1 converts nearly anything."""
        return validation.is_plain(program, cls)

    def validated_type(self, program: Program, cls: Scope, name: str) -> Type:
        """That of the field's annotation."""
        return validation.field_type(program, cls, name)

    def idle_settings(self, program: Program, cls: Scope) -> Iterable[IdleSetting]:
        """What version 2 renamed or removed."""
        return config.idle_settings(program, cls)

    def evaluated(self, program: Program, definition: Scope) -> Iterator[Evaluated]:
        """Those of fields. Another metaclass, as SQLModel's, may take some for itself."""
        meta = metaclass(program, definition) if definition.kind == "class" else None
        if meta and "pydantic.ModelMetaclass" in public_names(meta):
            for field in class_variables(program, definition):
                is_field = field.annotation != NONE and not field.name.startswith("_")
                if is_field and not is_annotated_as(definition, field, "ClassVar"):
                    yield Evaluated("pydantic", definition, field.annotation, True, _REBUILDING)

    def unwraps_enums(self, program: Program, cls: Scope) -> bool:
        """`use_enum_values`, which keys that cannot be read may set too."""
        return config.is_on(config.config_of(program, cls), "use_enum_values", "")

    def refuses_store(self, program: Program, instance: Instance, name: str) -> bool:
        """Only a field, a property or a private attribute can be assigned."""
        family = () if name.startswith("_") else _closed_family(program, instance)
        if not family or any({name, "__setattr__"} & cls.body.bindings.keys() for cls in family):
            return False
        return not any(  # a property may be put on the class later
            type(atom) is ClassValue and atom.cls in family
            for store in project_stores(program, name)
            for atom in type_of(program, store.scope, store.base)
        )

    def result(self, types: Evaluator, function: Function, arguments: Arguments) -> Type | None:
        """A `TypeAdapter` and `parse_obj_as` give what they are told, also in `list[...]`."""
        name, written = public_names(function.scopes[-1])[1], arguments.written
        if written is None or name not in _ADAPTING | _PARSING:
            return None
        scope, call = written
        told = NONE
        if name in _PARSING:
            told = scope.argument(call, 0, "type_")
        elif method := scope.get(call.func, v.Attr):
            scope, told = _adapted(types.program, scope, method.base)
        return None if told == NONE else substitute(annotation_type(types.program, scope, told), {})

    def keys(
        self, program: Program, scope: Scope, call: v.Call, path: Sequence[object]
    ) -> Keys | None:
        """A dump has the fields, and a dump for each model in them."""
        method = scope.get(call.func, v.Attr)
        if method is None or method.name not in _DUMPING:
            return None
        held = _only(type_of(program, scope, method.base))
        options = (keyword.name for _, keyword in scope.each(call.keywords, v.Keyword))
        if any(option in ("by_alias", "") for option in options):
            return None
        for key in path:
            if held and _dumped_family(program, held):
                held = _only(member_type(evaluators(program)[0], held, str(key)) or ())
            elif held and held.cls.full_name in ("builtins.list", "builtins.dict") and held.args:
                held = _only(held.args[-1])
            else:
                return None
        family = _dumped_family(program, held) if held else []
        names = (name for cls in family for name in _dumped_names(cls))
        return Keys(f"a dump of `{held.cls.name}`", tuple(names)) if held and family else None


def _is_copied_in(program: Program, name: str) -> bool:
    """`model_copy(update=...)` checks nothing, so it adds any name that it is given."""
    return any(
        name in texts_inside(program, scope, update)
        for scope in program.project.scopes_with("text:" + name)
        for _, call in scope.calls()
        if scope.last_name(call.func) in ("model_copy", "copy")
        if (update := scope.argument(call, None, "update")) != NONE
    )


def _is_beyond_environment(program: Program, cls: Scope, name: str) -> bool:
    """The extra fields of settings come from a dotenv file, in lower case, or from the caller."""
    if name == name.lower() or not config.is_settings(program, cls):
        return False
    heirs = (cls, *subclasses(program, cls))
    if any(
        config.is_on(config.config_of(program, heir), "", "case_sensitive")
        or not _SOURCE_HOOKS.isdisjoint(base.body.bindings)
        for heir in heirs
        for base in known_ancestors(program, heir)
        if package_of(base) not in (*config.OWN_PACKAGES, "builtins")
    ):
        return False
    calls = [
        (scope, call)
        for heir in heirs
        for scope in program.project.scopes_with("call:" + heir.name)
        for _, call in scope.calls_named(heir.name)
    ]
    return bool(calls) and not any(
        overlap({name, "_case_sensitive"}, keyword_names(program, scope, keyword))
        for scope, call in calls
        for _, keyword in scope.each(call.keywords, v.Keyword)
    )


def _only(type_: Type) -> Instance | None:
    atoms = without_none(type_)
    return atoms[0] if len(atoms) == 1 and type(atoms[0]) is Instance else None


def _adapted(program: Program, scope: Scope, adapter: Id) -> tuple[Scope, Id]:
    """The argument that a `TypeAdapter` is made with."""
    made = scope.origin(adapter)
    binding = None if scope.get(made, v.Call) else only_binding(program, scope, adapter)
    if binding and binding.bound:
        scope, made = binding.scope, binding.bound.value
    call = scope.get(made, v.Call) if scope.last_name(made) == "TypeAdapter" else None
    return scope, scope.argument(call, 0, "type") if call else NONE


def _closed_family(program: Program, instance: Instance) -> list[Scope]:
    """The classes whose bodies hold all the fields that a model may have; empty if unknown."""
    cls = instance.cls
    if not cls.module.in_project or "pydantic.BaseModel" not in ancestor_names(program, cls):
        return []
    heirs = [cls, *(() if instance.exact else subclasses(program, cls))]
    if any(
        config.extra_of(program, heir) not in _STRICT
        or len(ancestry(program, heir)) > len(known_ancestors(program, heir))
        for heir in heirs
    ):
        return []
    family = [
        base
        for base in dict.fromkeys(base for heir in heirs for base in known_ancestors(program, heir))
        if package_of(base) not in (*config.OWN_PACKAGES, "builtins", "abc")
    ]
    is_open = any(
        base.header.decorators
        or constructor.rewrites_fields(base)
        or any(
            word.name == "metaclass" for _, word in base.outer.each(base.header.keywords, v.Keyword)
        )
        for base in family
    )
    return [] if is_open else family


def _dumped_family(program: Program, instance: Instance) -> list[Scope]:
    """`_closed_family`, where the fields are dumped as they are, under their own names."""
    family = _closed_family(program, instance)
    is_rewritten = any(
        "pydantic.RootModel" in ancestor_names(program, cls)
        or config.is_on(config.config_of(program, cls), "", "serialize_by_alias")
        or any(hook in cls.body.bindings for hook in _DUMP_HOOKS)
        or any(name in _SERIALIZERS for child in cls.children for name in child.decorator_names)
        for cls in family
    )
    return [] if is_rewritten else family


def _dumped_names(cls: Scope) -> Iterable[str]:
    plain = {child.name for child in cls.children if "computed_field" not in child.decorator_names}
    return (name for name in cls.body.bindings if name not in plain and name != "model_config")


MODEL = Pydantic()
