"""What a request and the settings object have, beyond what their classes show."""

from collections.abc import Iterable

from smellscan.absence.library_search import is_assigned_in
from smellscan.absence.stores import may_be
from smellscan.dataflow.writes.parts import item
from smellscan.facts import values as v
from smellscan.frameworks.django.additions import plugged_in
from smellscan.frameworks.django.fields import source_of
from smellscan.frameworks.django.managers import DYNAMIC
from smellscan.frameworks.django.relations import user_model
from smellscan.frameworks.django.settings import setting, setting_texts, settings_scopes
from smellscan.frameworks.django.views import REQUEST
from smellscan.program.calls.graphs import may_be_linked
from smellscan.program.names.imports import find_library
from smellscan.program.names.resolution import (
    library_class,
    module_symbols,
    own_symbols,
)
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import ancestor_names
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Instance, Type, join
from smellscan.program.types.stores import project_stores

_COMPUTING_SETTINGS = ("global:*", "store:*", "module:split_settings.tools", "import:dynaconf")
_IN_MEMORY = "django.core.cache.backends.locmem.LocMemCache"
_SERVED = (REQUEST, "django.core.handlers.asgi.ASGIRequest")
_KINDS = ("django.http.request.HttpRequest", "rest_framework.request.Request")


def request_user(program: Program, *, is_api: bool) -> Type:
    """The user model. An authenticator of REST framework may give any object instead."""
    model = user_model(program)
    return (Instance(model),) if model and not (is_api and _authenticates(program)) else DYNAMIC


@query(on_cycle=())
def default_cache(program: Program) -> Type:
    """Its backends, if they are all Django's own and no other is there to be chosen."""
    names = setting_texts(program, "CACHES", (item("default"), item("BACKEND"))) or {_IN_MEMORY}
    is_shipped = any(scope.module.role is Role.SHIPPED for scope in settings_scopes(program))
    if not (is_shipped and all(name.startswith("django.core.cache.") for name in names)):
        return ()
    others = (package for package in plugged_in(program) or () if package != "django")
    if any(program.libraries.modules_naming(package, "BaseCache") for package in others):
        return ()
    if plugged_in(program) is None or any(_is_computed(it) for it in settings_scopes(program)):
        return ()
    return join(instance_of(program, name, exact=True) for name in sorted(names))


@query(on_cycle=True)
def _authenticates(program: Program) -> bool:
    return any(
        method.owner
        and "rest_framework.BaseAuthentication" in ancestor_names(program, method.owner)
        for name in ("authenticate", "authenticate_credentials", "get_user")
        for method in program.project.scopes_with("def:" + name)
    )


@query(on_cycle=True)
def request_may_have(program: Program, cls: Scope, name: str) -> bool:
    """By the project, a middleware or the server. A declared request may also be a wrapper."""
    packages = plugged_in(program)
    if packages is None or _is_stored_on_request(program, cls, name):
        return True
    served = filter(None, (library_class(program, dotted) for dotted in _SERVED))
    if any(shows_member(program, Instance(source_of(program, own)), name) for own in served):
        return True
    return any(
        is_assigned_in(program, package, name)
        if package == "django" or (cls.full_name == REQUEST and package == "rest_framework")
        else program.libraries.modules_naming(package, name)
        for package in packages
    )


def _is_stored_on_request(program: Program, cls: Scope, name: str) -> bool:
    """On a request of any kind, since a wrapper shows what the one inside it has."""
    kinds = (cls, *filter(None, (library_class(program, dotted) for dotted in _KINDS)))
    return any(
        may_be(program, store.scope, store.base, Instance(kind)) is not False
        for store in project_stores(program, name)
        for kind in kinds
    )


@query(on_cycle=True)
def may_be_setting(program: Program, name: str) -> bool:
    """Whether any module of settings, Django's defaults, a test or a library may give it."""
    scopes, packages = settings_scopes(program), plugged_in(program)
    if packages is None or not name.isupper() or name == "SETTINGS_MODULE":
        return True
    if not any(scope.module.role in (Role.SHIPPED, Role.SCRIPT) for scope in scopes):
        return True  # a reusable application, whose host has the settings
    defaults = find_library(program, "django.conf.global_settings")
    if defaults is None or module_symbols(program, defaults, name):
        return True
    if any(_may_bind(program, scope, name) for scope in scopes) or setting(program, name).places:
        return True
    return (
        _is_quoted(program, scopes, name)
        or any(_is_keyword(scope, name) for scope in program.project.scopes_with("call:settings"))
        or bool(program.project.paths_with("base:AppConf"))
        or any(_may_give_default(program, package, name) for package in packages)
    )


def _is_quoted(program: Program, settings: Iterable[Scope], name: str) -> bool:
    """Whether a string spells it, in a file that imports link to the settings or to Django."""
    project = program.project
    users = {*project.paths_with("import:django"), *(scope.module.path for scope in settings)}
    return any(
        may_be_linked(program, module, lambda other: other.path in users)
        for module in filter(None, map(project.module, project.paths_with("text:" + name)))
    )


def _may_bind(program: Program, scope: Scope, name: str) -> bool:
    return _is_computed(scope) or bool(own_symbols(program, scope, name))


def _is_computed(settings: Scope) -> bool:
    index = settings.module.facts.index
    return settings.kind == "class" or any(key in index for key in _COMPUTING_SETTINGS)


def _is_keyword(scope: Scope, name: str) -> bool:
    return any(type(value) is v.Keyword and value.name == name for value in scope.values)


def _may_give_default(program: Program, package: str, name: str) -> bool:
    """django-appconf sets a library's defaults under a prefix."""
    naming = program.libraries.modules_naming
    if package == "django":
        return False
    has_defaults = set(naming(package, "AppConf")) & set(naming(package, name.partition("_")[2]))
    return bool(has_defaults) or is_assigned_in(program, package, name)
