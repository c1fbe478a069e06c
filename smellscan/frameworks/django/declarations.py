"""Checks the fields and models that classes name: in `Meta`, relations, the admin and forms."""

from collections.abc import Iterable, Iterator

from smellscan.absence.library_search import package_of
from smellscan.core.finding import Evidence
from smellscan.dataflow.evaluate import overlap, texts_inside
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.apps import app_of
from smellscan.frameworks.django.fields import (
    assigned,
    class_at,
    declared_fields,
    is_abstract,
    is_model,
    is_of_django,
    overriding,
    own_meta,
    source_of,
)
from smellscan.frameworks.django.lookups import Use
from smellscan.frameworks.django.mentions import Mention, orderings, references, strings, verdicts
from smellscan.frameworks.django.relations import app_label, models_named, project_models
from smellscan.frameworks.django.settings import setting_texts
from smellscan.frameworks.django.views import administered, form_model
from smellscan.frameworks.wiring import Miswiring, Verdict
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names, ancestry, metaclass, subclasses
from smellscan.program.types.inference import evaluators
from smellscan.program.types.members import member_type
from smellscan.program.types.model import ClassValue, Instance

_ADMIN_LISTS = {
    **dict.fromkeys(("list_filter", "search_fields", "ordering", "date_hierarchy"), Use.PATH),
    **dict.fromkeys(("list_display", "readonly_fields", "fields", "fieldsets"), Use.ATTRIBUTE),
    **dict.fromkeys(("raw_id_fields", "autocomplete_fields"), Use.ANY_FIELD),
    **dict.fromkeys(("filter_horizontal", "filter_vertical", "list_editable"), Use.FIELD),
    "list_select_related": Use.SINGLE_RELATIONS,
}
_OWN_FORM = (
    "form",
    "get_form",
    "get_formset",
    "get_fields",
    "get_fieldsets",
    "get_readonly_fields",
)
# The hooks with which an admin class may give a list another meaning.
_READ_BY = {
    "fields": _OWN_FORM,
    "fieldsets": _OWN_FORM,
    "search_fields": ("get_search_results", "get_search_fields"),
}
_REGISTERING = ("django.contrib.admin.site.register", "django.AdminSite.register")
_OWN_PACKAGES = ("django", "rest_framework")
_OWN_FIELDS = ("get_fields", "get_field_names", "build_field", "build_unknown_field")


def check_declarations(program: Program, module: Module) -> Iterator[Verdict]:
    """Those of each class in a module."""
    for cls in module.scopes_with("base:*"):
        names = ancestor_names(program, cls)
        if is_model(program, cls):
            yield from _check_meta(program, cls)
            yield from _check_relations(program, cls)
        elif "django.BaseModelAdmin" in names:
            yield from _check_admin(program, cls)
        elif "django.BaseModelForm" in names:
            yield from _check_form(program, cls, Use.FIELD)
        elif "rest_framework.ModelSerializer" in names:
            yield from _check_form(program, cls, Use.ATTRIBUTE)
    for scope in module.scopes_with("call:register"):
        for call_id, call in scope.calls_named("register"):
            if len(call.args) == 1 and call.keywords:
                yield from _check_registered(program, scope, call_id, call)


def _check_registered(
    program: Program, scope: Scope, call_id: Id, call: v.Call
) -> Iterator[Verdict]:
    """`admin.site.register(Model, **options)` makes an admin class of its keywords."""
    options = {word.name: word.value for _, word in scope.each(call.keywords, v.Keyword)}
    model = class_at(program, scope, call.args[0])
    if not (model and is_model(program, model) and options.keys().isdisjoint(("", "admin_class"))):
        return
    if dotted_names(program, scope, call_id).isdisjoint(_REGISTERING):
        return
    for option, use in _ADMIN_LISTS.items():
        if options.keys().isdisjoint(_READ_BY.get(option, ())):
            listed = _admin_names(program, scope, [options.get(option, NONE)])
            if use is Use.ATTRIBUTE:
                listed = [it for it in listed if "__" not in it.path and it.path not in options]
            yield from verdicts(program, [Instance(model, exact=True)], listed, use)


def _admin_names(program: Program, scope: Scope, values: Iterable[Id]) -> list[Mention]:
    return [
        Mention(mention.path.lstrip("-^=@"), scope, mention.id)
        for value in values
        for mention in strings(program, scope, value)
        if mention.path != "?"
    ]


def _option(cls: Scope | None, name: str) -> Id:
    return cls.body.bindings.get(name, [NONE])[-1] if cls else NONE


def _check_meta(program: Program, model: Scope) -> Iterator[Verdict]:
    meta = own_meta(program, model)
    if meta is None:
        return
    own = [Instance(model, exact=not is_abstract(program, model))]
    for option in ("ordering", "get_latest_by"):
        ordered = orderings(program, meta, _option(meta, option))
        yield from verdicts(program, own, ordered, Use.PATH, annotated=None)
    for option in ("unique_together", "order_with_respect_to"):
        yield from verdicts(program, own, strings(program, meta, _option(meta, option)), Use.FIELD)
    for _, call in meta.calls():
        cls = class_at(program, meta, call.func)
        names = ancestor_names(program, cls) if cls and is_of_django(cls) else frozenset()
        if not names.isdisjoint(("django.Index", "django.BaseConstraint")):
            for option in ("fields", "include"):
                listed = orderings(program, meta, meta.argument(call, None, option))
                yield from verdicts(program, own, listed, Use.FIELD)
            parts = (*call.args, *(meta.argument(call, None, o) for o in ("condition", "check")))
            named = (mention for part in parts for mention in references(program, meta, part))
            yield from verdicts(program, own, named, Use.PATH)


def _check_relations(program: Program, model: Scope) -> Iterator[Verdict]:
    """A model is missed only in an application of the project, whose label is certain."""
    for field in declared_fields(program, model):
        for given in (field.argument("to", 0), field.argument("through")) if field.link else ():
            text = model.literal(given) if model.get(given, v.Const) else None
            if (
                not isinstance(text, str)
                or text == "self"
                or "django.GenericForeignKey" in field.classes
            ):
                continue
            if "." not in text and is_abstract(program, model):
                continue  # each subclass looks in its own application
            label, _, name = text.rpartition(".")
            label = label or app_label(program, model)
            if not models_named(program, f"{label}.{name}"):
                yield from _missing_model(program, label, name, Mention(text, model, given))


def _missing_model(program: Program, label: str, name: str, mention: Mention) -> Iterator[Verdict]:
    models = project_models(program)
    beside = [cls for cls in models if app_label(program, cls) == label]
    namesakes = [cls for cls in program.project.scopes_with("def:" + name) if cls.kind == "class"]
    # Django and libraries name the models that they make after the one that they are for.
    is_derived = any(
        cls.name.lower() in name.lower()
        and any(f.is_custom or name.endswith(f"_{f.name}") for f in declared_fields(program, cls))
        for cls in beside
    )
    is_placed = all(app_of(program, cls.module) for cls in (*beside, *namesakes, mention.scope))
    if beside and is_placed and not is_derived and all(cls in models for cls in namesakes):
        yield Miswiring(
            message=f"the application `{label}` has no model `{name}`",
            location=mention.location,
            subject=f"{label}.{name}",
            use=(mention.scope, mention.scope.values[mention.id]),
            evidence=tuple(
                Evidence(f"`{app_label(program, cls)}` has one", cls.name_location)
                for cls in namesakes
            ),
            name=name,
            choices=tuple(cls.name for cls in beside),
        )


def _check_admin(program: Program, admin: Scope) -> Iterator[Verdict]:
    models = [Instance(model, exact=True) for model in administered(program, admin)]
    family = (admin, *subclasses(program, admin))
    for option, use in _ADMIN_LISTS.items():
        hooks = _READ_BY.get(option, ())
        if option not in admin.body.bindings or any(
            overriding(program, ancestry(program, cls), *hooks) for cls in family
        ):
            continue
        listed = _admin_names(program, admin, _listed(admin, option))
        if use is Use.ATTRIBUTE:
            listed = [m for m in listed if "__" not in m.path and not _has(program, family, m.path)]
        annotated = None if option in ("ordering", "search_fields") else frozenset[str]()
        yield from verdicts(program, models, listed, use, annotated=annotated)


def _listed(admin: Scope, option: str) -> list[Id]:
    """The `fields` of each fieldset, or the whole of any other option."""
    if option != "fieldsets":
        return [_option(admin, option)]
    statement = admin.statement_of(_option(admin, option))
    return [
        item
        for _, display in admin.each(admin.value_range(statement), v.DictDisplay)
        for key, item in zip(display.keys, display.items, strict=True)
        if admin.literal(key) == "fields"
    ]


def _has(program: Program, family: Iterable[Scope], name: str) -> bool:
    """Whether one of some classes has a member, or may be given it."""
    plain = evaluators(program)[0]
    return any(
        member_type(plain, Instance(cls, exact=True), name) is not None
        or member_type(plain, ClassValue(cls), name) is not None
        or cls.header.decorators[1:]
        or "store:*" in cls.module.facts.index
        or overriding(program, ancestry(program, cls), "__getattr__")
        for cls in family
    )


def _check_form(program: Program, form: Scope, use: Use) -> Iterator[Verdict]:
    meta, maker = own_meta(program, form), metaclass(program, form)
    if meta is None or not isinstance(maker, Scope) or package_of(maker) not in _OWN_PACKAGES:
        return
    # A serializer is only built when it is used, which may be through a subclass alone.
    is_serializer = use is Use.ATTRIBUTE
    family = (form, *(subclasses(program, form) if is_serializer else ()))
    models = [form_model(program, cls) for cls in family]
    hooks = (c for cls in family for c in overriding(program, ancestry(program, cls), *_OWN_FIELDS))
    if None in models or any(package_of(cls) not in _OWN_PACKAGES for cls in hooks):
        return
    given = {"__all__"}
    if is_serializer:  # `extra_kwargs` may give a name its `source`
        renamed = assigned(program, meta, "extra_kwargs")
        given |= {"url", *(texts_inside(program, *renamed) if renamed else ())}
        if program.project.paths_with("text:URL_FIELD_NAME"):
            given.update(setting_texts(program, "REST_FRAMEWORK", (("item", "URL_FIELD_NAME"),)))
    listed = (
        mention
        for mention in strings(program, meta, _option(meta, "fields"))
        if not (
            overlap({mention.path}, frozenset(given)) or _declares(program, family, mention.path)
        )
    )
    rows = [Instance(model, exact=True) for model in models if model]
    yield from verdicts(program, rows, listed, use)


def _declares(program: Program, family: Iterable[Scope], name: str) -> bool:
    return any(
        not isinstance(base, Scope) or name in source_of(program, base).body.bindings
        for cls in family
        for base in ancestry(program, cls)
    )
