"""What a model may get from outside its class body: from other packages, calls and queries."""

from smellscan.absence.hooks import is_closed
from smellscan.absence.library_search import extensions_of, is_assigned_in, package_of
from smellscan.dataflow.evaluate import WILDCARD, overlap, texts
from smellscan.dataflow.writes.parts import ITERATED
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE
from smellscan.frameworks.arguments import calls_spelled
from smellscan.frameworks.django.fields import (
    MODEL,
    Field,
    class_at,
    fields_of,
    is_of_django,
    lineage,
    overriding,
    source_of,
)
from smellscan.frameworks.django.relations import user_model
from smellscan.frameworks.django.settings import setting
from smellscan.program.names.imports import follow
from smellscan.program.names.resolution import Unresolved
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, metaclass, public_names
from smellscan.program.types.decorators import combined_effect
from smellscan.program.types.inference import evaluators

_LISTS = ("INSTALLED_APPS", "MIDDLEWARE", "AUTHENTICATION_BACKENDS")
_ADDING = {"add_to_class": 0, "contribute_to_class": 1}  # the position of the name


@query(on_cycle=True)
def may_have_unread_fields(program: Program, model: Scope) -> bool:
    """By a base that cannot be read, a metaclass, a decorator or a computed class body."""
    meta = metaclass(program, model)
    if meta is not None and not (isinstance(meta, Scope) and is_closed(program, meta)):
        return True
    order = ancestry(program, model)
    if any(type(cls) is Unresolved and MODEL not in public_names(cls) for cls in order):
        return True
    return bool(overriding(program, order, "__init_subclass__")) or any(
        (cls.header.decorators and not combined_effect(evaluators(program)[0], cls).keeps_identity)
        or any(cls.path(call.func) in ("vars", "locals") for _, call in cls.calls())
        for cls in lineage(program, model)
    )


@query(on_cycle=True)
def may_be_added(program: Program, model: Scope, name: str) -> bool:
    """Whether a field of another package, or a call, may give a model a field or a member."""
    fields = fields_of(program, model).values()
    if any(field.is_custom and _may_contribute(program, field, name) for field in fields):
        return True
    is_translated = any(name.startswith(f"{field.name}_") for field in fields)
    if is_translated and program.project.paths_with("import:modeltranslation"):
        return True
    family = lineage(program, model)
    if any(_is_changed_when_prepared(program, cls) for cls in family if not is_of_django(cls)):
        return True
    # Any name on any class is no witness, unless the same module spells this one.
    return any(
        cls in family if cls else names != {WILDCARD} or f"text:{name}" in scope.module.facts.index
        for scope, cls, names in _added_by_calls(program)
        if overlap({name}, names)
    )


def _is_changed_when_prepared(program: Program, cls: Scope) -> bool:
    """A library's base may come with a receiver of `class_prepared`."""
    return not cls.module.in_project and cls.module.name in program.libraries.modules_naming(
        package_of(cls), "class_prepared"
    )


def _may_contribute(program: Program, field: Field, name: str) -> bool:
    """Such a name is built on the field's own, or is a keyword of it, or its package spells it."""
    call = field.scope.get(field.call, v.Call)
    made = class_at(program, field.scope, call.func) if call else None
    if not field.classes and field.option(program, "related_name") == name:
        return True
    if not field.classes and field.argument(name) != NONE:
        return True  # as in `TranslatedFields(title=CharField())`
    if made is None:
        return field.name in name
    return any(
        field.name in name
        or (
            f"text:{name}" in cls.module.facts.index or f"store:{name}" in cls.module.facts.index
            if cls.module.in_project
            else cls.module.name in program.libraries.modules_naming(package_of(cls), name)
        )
        for cls in overriding(program, ancestry(program, made), "contribute_to_class")
    )


@query(on_cycle=())
def _added_by_calls(program: Program) -> tuple[tuple[Scope, Scope | None, frozenset[str]], ...]:
    found = []
    for function, position in _ADDING.items():
        for scope, call in calls_spelled(program, function):
            method = scope.get(call.func, v.Attr)
            if method and scope.last_name(method.base) != "super":
                owner = scope.argument(call, 0, "cls") if position else method.base
                names = texts(program, scope, scope.argument(call, position, "name"))
                found.append((scope, class_at(program, scope, owner), names))
    return tuple(found)


@query(on_cycle=None)
def plugged_in(program: Program) -> tuple[str, ...] | None:
    """The libraries that the settings plug into Django. None if some of them cannot be read."""
    packages = dict.fromkeys(("django", *extensions_of(program, "django", ())))
    missing, optional = set(), set()
    for name in _LISTS:
        found = setting(program, name, (ITERATED,))
        if found.is_open or (name == "INSTALLED_APPS" and not found.places):
            return None
        for scope, value_id in found.places:
            around = {context.kind for context in scope.contexts(scope.values[value_id])}
            for package in (text.partition(".")[0] for text in texts(program, scope, value_id)):
                top = follow(program, scope.module, 0, package)[0]
                if top is None or top.is_forbidden:
                    missing.add(package)
                elif not top.in_project:
                    packages[top.name] = None
                if top is None and not around.isdisjoint((Within.TRY, Within.TRY_ELSE)):
                    optional.add(package)  # it is listed only where it can be imported
    return None if missing - optional else tuple(packages)


def is_shared(program: Program, model: Scope) -> bool:
    """Whether libraries know of a model, so that they may lead to it or add to it."""
    family = lineage(program, model)
    is_user = user_model(program) in family or any(
        source_of(program, cls).name == "AbstractBaseUser" for cls in family
    )
    return is_user or not model.module.in_project


def may_be_plugged_in(program: Program, name: str) -> bool:
    """Whether a library that the settings name sets an attribute on objects of others."""
    packages = plugged_in(program)
    return packages is None or any(is_assigned_in(program, package, name) for package in packages)
