"""The models of a project and of its installed applications, and how they lead to each other."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.dataflow.conditions.reachability import is_for_type_checkers
from smellscan.dataflow.evaluate import WILDCARD, constant
from smellscan.dataflow.writes.parts import ITERATED
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.apps import App, app_of, installed_apps
from smellscan.frameworks.django.fields import (
    Field,
    Link,
    class_at,
    concrete_parents,
    is_abstract,
    is_model,
    is_proxy,
    lineage,
    local_fields,
    meta_option,
)
from smellscan.frameworks.django.settings import (
    setting,
    setting_strings,
    setting_texts,
    settings_scopes,
    site_of,
)
from smellscan.program.names.imports import files_of, submodule
from smellscan.program.names.resolution import (
    Binding,
    defined_scopes,
    library_class,
    own_symbols,
    reference_symbols,
    star_imports,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_DEFAULT_USER = "django.contrib.auth.models.User"
_MAX_ALIASES = 3


class Reverse(Struct, frozen=True):
    """The far end of a relation. Its names are patterns, and empty where it is hidden."""

    accessor: str
    query_name: str
    model: Scope  # the one that has the field
    field: Field
    target: Scope | None  # None if it may be any model


@query(on_cycle=())
def project_models(program: Program) -> tuple[Scope, ...]:
    """Every model that the project defines, abstract or not."""
    return tuple(
        cls
        for cls in program.project.scopes_with("base:*")
        if is_model(program, cls)
        and not is_for_type_checkers(cls.outer, cls.outer.values[cls.header.bases[0]])
    )


@query(on_cycle=())
def app_models(program: Program, app: App) -> tuple[Scope, ...]:
    """The models that a library's application loads."""
    home = submodule(program, app.package, "models")
    modules = list(files_of(program, home)) if home else []
    found: list[Scope] = []
    for module in modules:
        top = module.scope
        for name in top.body.bindings:
            if name[:1].isupper() and not module.is_stub:
                found += defined_scopes(own_symbols(program, top, name))
        starred = (source for _, source in star_imports(program, top) if source)
        modules += [
            file for source in starred for file in files_of(program, source) if file not in modules
        ]
    classes = (library_class(program, cls.full_name) or cls for cls in found if cls.kind == "class")
    return tuple(dict.fromkeys(cls for cls in classes if is_model(program, cls)))


@query(on_cycle="")
def app_label(program: Program, model: Scope) -> str:
    """As declared, else that of its application, else that of the package with its `models`."""
    label = meta_option(program, model, "app_label")
    if isinstance(label, str):
        return label
    if app := app_of(program, model.module):
        return app.label
    parts = model.module.name.split(".")
    end = parts.index("models") if "models" in parts else len(parts) - 1
    return parts[end - 1] if end else ""


@query(on_cycle=())
def models_named(program: Program, dotted: str) -> tuple[Scope, ...]:
    """The models that "app.Model" may stand for."""
    label, _, name = dotted.rpartition(".")
    libraries = (app for app in installed_apps(program).known if not app.package.in_project)
    candidates = (
        *project_models(program),
        *(cls for app in libraries if app.label == label for cls in app_models(program, app)),
    )
    return tuple(
        cls
        for cls in candidates
        if cls.name.lower() == name.lower() and not is_abstract(program, cls)
        if app_label(program, cls) == label
    )


@query(on_cycle=None)
def user_model(program: Program) -> Scope | None:
    """`AUTH_USER_MODEL`. A reusable application, which has no settings, cannot know it."""
    if places := setting(program, "AUTH_USER_MODEL").places:
        sites = {site_of(program, scope.module.path) for scope, _ in places}
        is_kept_elsewhere = "" not in sites and any(
            name == "django.contrib.auth" and site_of(program, holder.path) not in {"", *sites}
            for name, holder in setting_strings(program, "INSTALLED_APPS", (ITERATED,))
        )
        return None if is_kept_elsewhere else _set_to(program, "AUTH_USER_MODEL")
    is_configured = any(scope.kind == "module" for scope in settings_scopes(program))
    is_configured = is_configured or bool(setting(program, "INSTALLED_APPS").places)
    is_replaced = any(
        _DEFAULT_USER not in {base.full_name for base in lineage(program, cls)}
        and any(base.name == "AbstractBaseUser" for base in lineage(program, cls))
        for cls in project_models(program)
    )
    return library_class(program, _DEFAULT_USER) if is_configured and not is_replaced else None


def _set_to(program: Program, name: str) -> Scope | None:
    texts = setting_texts(program, name)
    found = models_named(program, *texts) if len(texts) == 1 else ()
    return found[0] if len(found) == 1 else None


@query(on_cycle=None)
def target_of(program: Program, model: Scope, field: Field) -> Scope | None:
    """The model that one of a model's fields leads to, if that is known."""
    if field.link in (None, Link.GENERIC_KEY) or field.parent:
        return field.parent
    owner = next((cls for cls in lineage(program, model)[::-1] if _has(program, cls, field)), model)
    return model_at(program, owner, field.scope, field.argument("to", 0))


def _has(program: Program, model: Scope, field: Field) -> bool:
    return not is_abstract(program, model) and local_fields(program, model).get(field.name) == field


def model_at(
    program: Program, owner: Scope, scope: Scope, value_id: Id, aliases: int = 0
) -> Scope | None:
    """The model that a relation of `owner` names: by its class, a string or a setting."""
    if value_id == NONE or aliases > _MAX_ALIASES:
        return None
    value = scope.values[value_id]
    if type(value) is v.Const:
        if value.value == "self":
            return owner
        text = str(value.value)
        found = models_named(
            program, text if "." in text else f"{app_label(program, owner)}.{text}"
        )
        return found[0] if len(found) == 1 else None
    if type(value) is v.Call:
        callees = defined_scopes(reference_symbols(program, scope, value.func))
        is_user = any(f.full_name == "django.contrib.auth.get_user_model" for f in callees)
        return user_model(program) if is_user else None
    if type(value) is v.Attr and _is_settings(program, scope, value.base):
        is_user = value.name == "AUTH_USER_MODEL"
        return user_model(program) if is_user else _set_to(program, value.name)
    if cls := class_at(program, scope, value_id):
        return cls if is_model(program, cls) else None
    symbols = reference_symbols(program, scope, value_id)
    alias = symbols[0] if len(symbols) == 1 else None
    if type(alias) is Binding and alias.bound:
        return model_at(program, owner, alias.scope, alias.bound.value, aliases + 1)
    return None


def _is_settings(program: Program, scope: Scope, value_id: Id) -> bool:
    symbols = reference_symbols(program, scope, value_id)
    return any(type(symbol) is Binding and symbol.scope.name == "django.conf" for symbol in symbols)


def reverse_relations(program: Program, model: Scope, *, with_libraries: bool) -> Iterator[Reverse]:
    """What leads, or may lead, to a model. Those of libraries, which take reading, come last."""
    family = lineage(program, model)
    keys: list[Scope | str] = [*family, *(cls.name.lower() for cls in family), ""]
    for app in (None, *(installed_apps(program).known if with_libraries else ())):
        if app is None or not app.package.in_project:
            by_target = _by_target(program, app)
            for target in keys:
                yield from by_target.get(target, ())


@query(on_cycle={})
def _by_target(program: Program, app: App | None) -> dict[Scope | str, list[Reverse]]:
    """A target that is not found goes by the name in its string, or by "" if it has none."""
    found: dict[Scope | str, list[Reverse]] = {}
    for model in app_models(program, app) if app else project_models(program):
        fields = () if is_abstract(program, model) else local_fields(program, model).values()
        for field in fields:
            if _may_lead_back(field):
                target = target_of(program, model, field)
                if target and is_proxy(program, target):
                    target = next(iter(concrete_parents(program, target)), target)
                names = _reverse_names(program, model, field)
                text = field.scope.literal(field.argument("to", 0)) if field.link else None
                key = target or str(text or "").rpartition(".")[2].lower()
                found.setdefault(key, []).append(Reverse(*names, model, field, target))
    return found


def _may_lead_back(field: Field) -> bool:
    is_unread = not field.classes and field.scope.get(field.call, v.Call) is not None
    is_of_own_kind = "django.RelatedField" in field.classes
    return is_unread or is_of_own_kind or field.link not in (None, Link.GENERIC_KEY)


def _reverse_names(program: Program, model: Scope, field: Field) -> tuple[str, str]:
    own = model.name.lower()

    def given(keyword: str, default: object) -> str:
        argument = field.argument(keyword)
        text = default if argument == NONE else constant(program, field.scope, argument)
        if not isinstance(text, str):
            return WILDCARD if text is ... else ""
        label = app_label(program, model).lower() if "%(app_label)s" in text else ""
        for placeholder, part in (("class", own), ("model_name", own), ("app_label", label)):
            text = text.replace(f"%({placeholder})s", part)
        return text

    if field.link is Link.GENERIC_RELATION:
        return (given("related_query_name", None),) * 2
    name = given("related_name", meta_option(program, model, "default_related_name"))
    query_name = given("related_query_name", None) or name or own
    default = own if field.link is Link.ONE_TO_ONE else f"{own}_set"
    return "" if name.endswith("+") else name or default, query_name
