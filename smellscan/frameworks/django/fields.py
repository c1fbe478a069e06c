"""What a model's class body declares: its fields and the options of its `Meta`.

Everything here goes by resolved names, never by types, which are themselves built on it.
"""

from collections.abc import Iterable
from enum import Enum, auto

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import Unresolved, library_class, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    Ancestor,
    ancestor_names,
    ancestry,
    bases,
    classes_at,
    is_typed_mixin,
    known_ancestors,
    public_names,
)

MODEL = "django.Model"
_CONVERTING = (
    "from_db_value",
    "to_python",
    "contribute_to_class",
    "descriptor_class",
    "attr_class",
    "__get__",
)


class Link(Enum):
    """How a field leads to other rows."""

    FOREIGN_KEY = auto()
    ONE_TO_ONE = auto()
    MANY_TO_MANY = auto()
    GENERIC_KEY = auto()
    GENERIC_RELATION = auto()


_LINKS = {
    "django.OneToOneField": Link.ONE_TO_ONE,
    "django.GenericRelation": Link.GENERIC_RELATION,
    "django.ForeignObject": Link.FOREIGN_KEY,
    "django.ForeignKey": Link.FOREIGN_KEY,
    "django.ManyToManyField": Link.MANY_TO_MANY,
    "django.GenericForeignKey": Link.GENERIC_KEY,
}


class Field(Struct, frozen=True):
    """A field. Without `classes` it is something that may be one, such as a helper's result."""

    name: str
    scope: Scope  # the class body
    call: Id = NONE  # NONE for one that Django adds by itself
    classes: frozenset[str] = frozenset()  # the `ancestor_names` of its class
    link: Link | None = None
    is_custom: bool = False  # its class converts values, or adds to the model
    parent: Scope | None = None  # where an implicit `parent_ptr` leads

    @property
    def location(self) -> Location:
        """Where it is declared."""
        return self.scope.name_location if self.call == NONE else self.scope.head(self.call)

    @property
    def is_key(self) -> bool:
        """Whether it holds another row's key, under its name and `_id`."""
        return self.link in (Link.FOREIGN_KEY, Link.ONE_TO_ONE)

    def argument(self, name: str, position: int | None = None) -> Id:
        """One argument of its declaration, or NONE."""
        call = self.scope.get(self.call, v.Call)
        return self.scope.argument(call, position, name) if call else NONE

    def option(self, program: Program, name: str, default: object = None) -> object:
        """The constant given for a keyword; `...` where it cannot be read."""
        if (given := self.argument(name)) != NONE:
            return constant(program, self.scope, given)
        return ... if self.argument("") != NONE or not self.classes else default


def is_model(program: Program, cls: Scope) -> bool:
    """Whether a class lies below `models.Model`."""
    return MODEL in ancestor_names(program, cls) and MODEL not in public_names(cls)


def is_of_django(cls: Scope) -> bool:
    """Whether a class or function is Django's own."""
    return cls.module.name.startswith("django.") and not cls.module.in_project


def source_of(program: Program, cls: Scope) -> Scope:
    """The class whose body runs. A stub leaves out the arguments of fields."""
    return (cls, *source_twins(program, cls))[-1] if cls.module.is_stub else cls


def class_at(program: Program, scope: Scope, value_id: Id) -> Scope | None:
    """The one class that a reference names, as the project's imports would reach it."""
    found = classes_at(program, scope, value_id) if value_id != NONE else []
    if len(found) != 1 or not isinstance(found[0], Scope):
        return None
    cls = found[0]
    return cls if cls.module.in_project else library_class(program, cls.full_name) or cls


def assigned(program: Program, cls: Scope, name: str) -> Place | None:
    """What a class, or the nearest base that does, assigns to a name."""
    for base in known_ancestors(program, cls):
        body = source_of(program, base)
        for _, bound in body.each(body.body.bindings.get(name, [])[::-1], v.Bound):
            if bound.value != NONE:
                return body, bound.value
    return None


def own_meta(program: Program, cls: Scope) -> Scope | None:
    """The `class Meta` in a class's own body."""
    inner = source_of(program, cls).children
    return next((meta for meta in inner if meta.name == "Meta" and meta.kind == "class"), None)


@query(on_cycle=False)
def is_abstract(program: Program, model: Scope) -> bool:
    """This option alone is not inherited. A mixin that is only typed as a model counts too."""
    meta = own_meta(program, model)
    bindings = meta.body.bindings.get("abstract") if meta else None
    return bool(meta and bindings and meta.literal(bindings[-1]) is not False) or is_typed_mixin(
        program, model
    )


def meta_option(program: Program, model: Scope, name: str, default: object = None) -> object:
    """The constant that a model's `Meta`, or an abstract base's, gives; `...` if it is computed."""
    for cls in lineage(program, model):
        if (cls is model or is_abstract(program, cls)) and (meta := own_meta(program, cls)):
            place = assigned(program, meta, name)
            return constant(program, *place) if place else default
    return default


@query(on_cycle=())
def lineage(program: Program, model: Scope) -> tuple[Scope, ...]:
    """A model and the models above it."""
    return tuple(cls for cls in known_ancestors(program, model) if is_model(program, cls))


@query(on_cycle=())
def concrete_parents(program: Program, model: Scope) -> tuple[Scope, ...]:
    """The nearest models above it that have a table."""
    found: list[Scope] = []
    for base in bases(program, model):
        if isinstance(base, Scope) and is_model(program, base):
            has_table = not (is_abstract(program, base) or is_proxy(program, base))
            found += [base] if has_table else concrete_parents(program, base)
    return tuple(dict.fromkeys(found))


def is_proxy(program: Program, model: Scope) -> bool:
    """Whether it only gives another class to its parent's table."""
    return meta_option(program, model, "proxy") is True


@query(on_cycle={})
def local_fields(program: Program, model: Scope) -> dict[str, Field]:
    """The fields in a model's own table: its own, its abstract bases' and the implicit ones."""
    parents = concrete_parents(program, model)
    inherited = {cls for parent in parents for cls in lineage(program, parent)}
    found: dict[str, Field] = {}
    for cls in reversed(known_ancestors(program, model)):
        if cls in inherited or not is_model(program, cls):
            continue
        body = source_of(program, cls)
        for name, bindings in body.body.bindings.items():
            if all(bound.value != NONE for _, bound in body.each(bindings, v.Bound)):
                found.pop(name, None)  # `name = None` removes an abstract base's field
        found |= {field.name: field for field in declared_fields(program, body)}
    if is_proxy(program, model) or is_abstract(program, model):
        return found
    if meta_option(program, model, "order_with_respect_to"):
        found["_order"] = Field("_order", model, NONE, frozenset({"django.IntegerField"}))
    if not any(field.option(program, "parent_link") is True for field in found.values()):
        for parent in parents:
            name, classes = f"{parent.name.lower()}_ptr", frozenset({"django.OneToOneField"})
            found[name] = Field(name, model, NONE, classes, Link.ONE_TO_ONE, parent=parent)
    if parents or any(is_primary_key(program, field) for field in found.values()):
        return found
    return {"id": Field("id", model, NONE, frozenset({"django.AutoField"}))} | found


@query(on_cycle={})
def fields_of(program: Program, model: Scope) -> dict[str, Field]:
    """All of a model's forward fields, by name."""
    found: dict[str, Field] = {}
    for parent in concrete_parents(program, model):
        found |= fields_of(program, parent)
    return found | local_fields(program, model)


def is_primary_key(program: Program, field: Field) -> bool:
    """Whether a field is declared as its model's key."""
    is_composite = "django.CompositePrimaryKey" in field.classes
    return is_composite or field.option(program, "primary_key") is True


@query(on_cycle=())
def declared_fields(program: Program, body: Scope) -> tuple[Field, ...]:
    """What one class body assigns that is, or may be, a field."""
    return tuple(
        field
        for name, bindings in body.body.bindings.items()
        for _, bound in body.each(bindings, v.Bound)
        if bound.value != NONE and (field := _field(program, body, name, bound.value))
    )


def _field(program: Program, body: Scope, name: str, value_id: Id) -> Field | None:
    value = body.values[value_id]
    if type(value) is not v.Call:
        may_be_field = type(value) in (v.Choice, v.Outer, v.Unpacked) and not name.isupper()
        is_class = may_be_field and class_at(program, body, value_id)
        return Field(name, body, value_id) if may_be_field and not is_class else None
    made = classes_at(program, body, value.func)
    order = ancestry(program, made[0]) if len(made) == 1 and isinstance(made[0], Scope) else made
    names = frozenset(public for cls in order for public in public_names(cls))
    link = next((link for cls, link in _LINKS.items() if cls in names), None)
    unread = [cls.name for cls in order if type(cls) is Unresolved]
    is_field = link or "django.Field" in names or any(map(_is_unread_field, unread))
    is_custom = not all(map(_is_unread_field, unread)) or bool(
        overriding(program, order, *_CONVERTING)
    )
    if is_field:
        renamed = body.literal(body.argument(value, None, "name"))
        name = renamed if isinstance(renamed, str) else name
        return Field(name, body, value_id, names, link, is_custom)
    is_manager = "django.BaseManager" in names or body.last_name(value_id) == "as_manager"
    is_manager = is_manager or body.last_name(value.func) == "from_queryset"
    may_be_field = not is_manager and bool(
        unread or overriding(program, order, "contribute_to_class")
    )
    return Field(name, body, value_id, is_custom=True) if may_be_field else None


def _is_unread_field(dotted: str) -> bool:
    """One of Django's, where Django is not installed."""
    return dotted.startswith("django.db.models.") and dotted.endswith(("Field", "ForeignKey"))


def overriding(program: Program, order: Iterable[Ancestor], *names: str) -> list[Scope]:
    """Those of some classes, Django's own aside, that define one of some names."""
    foreign = (cls for cls in order if isinstance(cls, Scope) and not is_of_django(cls))
    return [
        cls
        for cls in foreign
        if cls.module.name not in ("builtins", "typing")
        and any(name in source_of(program, cls).body.bindings for name in names)
    ]
