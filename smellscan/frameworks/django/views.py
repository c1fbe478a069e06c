"""What Django hands to views, forms, admin classes and signal receivers."""

from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.arguments import calls_spelled
from smellscan.frameworks.django.fields import assigned, class_at, is_model, overriding, own_meta
from smellscan.frameworks.django.managers import DYNAMIC, is_queryset, queryset_from, rows_of
from smellscan.frameworks.django.relations import model_at
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.names.resolution import Binding, defined_scopes, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import annotation_type, instance_of
from smellscan.program.types.classes import ancestor_names, ancestry, known_ancestors, subclasses
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import (
    ClassValue,
    Evaluator,
    Instance,
    Type,
    is_known,
    join,
    without_none,
)
from smellscan.program.types.operations import element_type, method_result
from smellscan.program.types.stores import self_stores

REQUEST = "django.core.handlers.wsgi.WSGIRequest"
_API_REQUEST = "rest_framework.request.Request"
_HANDLERS = ("get", "post", "put", "patch", "delete", "head", "options")
_API_HANDLERS = (*_HANDLERS, "list", "create", "retrieve", "update", "partial_update", "destroy")
_VIEW_DECORATORS = (
    "django.contrib.auth.decorators",
    "django.contrib.admin.views.decorators",
    "django.views.decorators.",
)
_OF_A_REQUEST = ("GET", "POST", "META", "FILES", "COOKIES", "method", "build_absolute_uri")
_MODEL_SIGNALS = ("pre_save", "post_save", "pre_delete", "post_delete", "post_init")


def view_parameter(types: Evaluator, function: Scope, number: int) -> Type | None:
    """The request, form or row that Django passes to an unannotated parameter."""
    program, parameter, owner = types.program, function.header.parameters[number], function.owner
    if parameter.annotation != NONE or function.kind != "function" or parameter.kind in VARIADIC:
        return None
    if owner is None:
        if parameter.name == "instance":  # a signal passes it by this keyword
            return _sender(program, function) or (None if number else _uploader(program, function))
        if number != 0:
            return None
        return _request_of_function(program, function) or _uploader(program, function)
    names = ancestor_names(program, owner)
    if "django.BaseModelAdmin" in names:
        return _admin_parameter(program, owner, function, number)
    if number == 1 and "django.Feed" in names and function.name.startswith("item_"):
        return _feed_item(types, owner)
    if number != 1 or "django.View" not in names:
        return None
    if function.name in ("form_valid", "form_invalid"):
        return view_form(program, owner)
    if "rest_framework.APIView" in names:
        is_action = any(
            name.startswith("rest_framework.") for name in _decorators(program, function)
        )
        is_handler = is_action or function.name in _API_HANDLERS
        return instance_of(program, _API_REQUEST) if is_handler else None
    return _request_of_view(program, owner) if function.name in (*_HANDLERS, "dispatch") else None


def view_form(program: Program, view: Scope) -> Type | None:
    """The form that a view's `form_class` names."""
    is_chosen = overriding(program, ancestry(program, view), "get_form", "get_form_class")
    place = None if is_chosen else _fixed(program, view, "form_class")
    form = class_at(program, *place) if place else None
    return (Instance(form),) if form else None


def view_member(types: Evaluator, view: Instance, name: str) -> Type | None:
    """A class-based view's `request` and `object`."""
    program = types.program
    if name == "request":
        is_api = "rest_framework.APIView" in ancestor_names(program, view.cls)
        return instance_of(program, _API_REQUEST) if is_api else _request_of_view(program, view.cls)
    if name != "object" or "django.SingleObjectMixin" not in ancestor_names(program, view.cls):
        return None
    family = (*known_ancestors(program, view.cls), *subclasses(program, view.cls))
    own = [cls for cls in family if cls.module.in_project]
    if any(_says_more(program, cls, at) for cls in own for at in cls.body.bindings.get(name, ())):
        return None
    stores = (store for cls in own for store in self_stores(program, cls, name))
    stored = (types.type_of(store.scope, store.value) for store in stores if store.value != NONE)
    return join((method_result(types, (view,), "get_object"), *stored))


def _says_more(program: Program, cls: Scope, binding: v.Id) -> bool:
    """Whether a binding is more than a mixin's `object: Model`."""
    bound = cls.get(binding, v.Bound)
    if bound is None or bound.value != NONE:
        return True
    declared = annotation_type(program, cls, bound.annotation)
    return any(type(atom) is Instance and atom.cls.module.in_project for atom in declared)


def view_result(types: Evaluator, view: Instance, name: str) -> Type | None:
    """What a generic view's or an admin class's own `get_queryset` and `get_object` give."""
    program = types.program
    if name == "get_object":
        return (
            join(
                rows_of(program, found)
                if type(found) is Instance and is_queryset(program, found)
                else DYNAMIC
                for found in without_none(method_result(types, (view,), "get_queryset"))
            )
            or DYNAMIC
        )
    if name != "get_queryset":
        return None
    if "django.BaseModelAdmin" in ancestor_names(program, view.cls):
        sources: Type = tuple(map(ClassValue, administered(program, view.cls)))
    else:
        places = (_fixed(program, view.cls, option) for option in ("queryset", "model"))
        given = (without_none(types.type_of(*place)) for place in places if place)
        sources = next(filter(None, given), ())
    return join(queryset_from(program, source) for source in sources) or DYNAMIC


def form_model(program: Program, form: Scope) -> Scope | None:
    """The `Meta.model` of a model form or serializer."""
    for cls in known_ancestors(program, form):
        if meta := own_meta(program, cls):
            place = assigned(program, meta, "model")
            return model_at(program, form, *place) if place else None
    return None


def form_row(program: Program, form: Instance) -> Type:
    """The row that a model form edits and saves."""
    family = (form.cls, *(() if form.exact else subclasses(program, form.cls)))
    models = (form_model(program, cls) for cls in family)
    return join((Instance(model),) if model else DYNAMIC for model in models)


@query(on_cycle=())
def administered(program: Program, admin: Scope) -> tuple[Scope, ...]:
    """The models for which an admin class, or one below it, is registered; none if in doubt."""
    models: list[Scope | None] = []
    for cls in (admin, *subclasses(program, admin)):
        if "django.InlineModelAdmin" in ancestor_names(program, cls):
            place = assigned(program, cls, "model")
            models += [model_at(program, cls, *place)] if place else []
        for decorator, call in cls.outer.each(cls.header.decorators, v.Call):
            if cls.outer.last_name(decorator) == "register":
                models += [model_at(program, cls, cls.outer, given) for given in call.args]
    for scope, call in calls_spelled(program, "register"):
        cls_given = class_at(program, scope, scope.argument(call, 1, "admin_class"))
        if cls_given and admin in ancestry(program, cls_given):
            models.append(model_at(program, admin, scope, scope.argument(call, 0)))
    return () if None in models else tuple(dict.fromkeys(filter(None, models)))


def _fixed(program: Program, cls: Scope, name: str) -> tuple[Scope, v.Id] | None:
    """A class's option, unless a subclass or a method gives it another value."""
    below = subclasses(program, cls)
    family = (base for base in (*known_ancestors(program, cls), *below) if base.module.in_project)
    if any(name in heir.body.bindings for heir in below):
        return None
    is_stored = any(self_stores(program, base, name) for base in family)
    return None if is_stored else assigned(program, cls, name)


def _request_of_view(program: Program, view: Scope) -> Type:
    """A base from another package, or one mixed in below, may wrap the request."""
    family = (cls for heir in (view, *subclasses(program, view)) for cls in ancestry(program, heir))
    is_plain = all(
        isinstance(cls, Scope)
        and (cls.module.in_project or cls.module.name.startswith(("django.", "builtins", "abc")))
        for cls in family
    )
    return instance_of(program, REQUEST) if is_plain else DYNAMIC


def _decorators(program: Program, function: Scope) -> list[str]:
    """The full name of each; empty for one that cannot be read."""
    outer, names = function.outer, []
    for decorator in function.header.decorators:
        call = outer.get(decorator, v.Call)
        symbols = reference_symbols(program, outer, call.func if call else decorator)
        first = symbols[0] if symbols else None
        names.append(f"{first.scope.full_name}.{first.name}" if type(first) is Binding else "")
    return names


def _request_of_function(program: Program, function: Scope) -> Type | None:
    names = _decorators(program, function)
    if "rest_framework.decorators.api_view" in names:
        return instance_of(program, _API_REQUEST)
    is_view = any(name.startswith(_VIEW_DECORATORS) for name in names)
    if not (is_view or function in _routed(program)):
        return None
    if all(name.startswith("django.") for name in names):
        return instance_of(program, REQUEST)
    # Another decorator may hand on a wrapper, as `HttpRequest` allows for, or something else first.
    reads = function.each(function.body.reads, v.Attr)
    uses = [read.base for _, read in reads if read.name in _OF_A_REQUEST]
    calls = (call for _, call in function.calls() if function.last_name(call.func) == "render")
    uses += (call.args[0] for call in calls if call.args)
    is_request = any(function.origin(use) == 0 for use in uses)
    return instance_of(program, "django.http.HttpRequest") if is_request else None


@query(on_cycle=frozenset())
def _routed(program: Program) -> frozenset[Scope]:
    """The functions that a URL pattern names as they are."""
    return frozenset(
        function
        for name in ("path", "re_path")
        for scope, call in calls_spelled(program, name)
        if (view := scope.argument(call, 1, "view")) != NONE
        if any(
            type(symbol) is Binding and symbol.scope.name.startswith("django.urls")
            for symbol in reference_symbols(program, scope, call.func)
        )
        for function in defined_scopes(reference_symbols(program, scope, view))
    )


def _sender(program: Program, function: Scope) -> Type | None:
    outer, models = function.outer, []
    for decorator, call in outer.each(function.header.decorators, v.Call):
        if outer.last_name(decorator) == "receiver":
            is_of_model = call.args and outer.last_name(call.args[0]) in _MODEL_SIGNALS
            sender = outer.argument(call, None, "sender") if is_of_model else NONE
            models.append(model_at(program, function, outer, sender))
    is_known = models and all(models) and not program.project.paths_with("use:" + function.name)
    return tuple(Instance(model) for model in models if model) if is_known else None


def _uploader(program: Program, function: Scope) -> Type | None:
    """The models whose file fields name a function as `upload_to`, if that is all its use."""
    name, models = function.name, []
    if len(function.header.parameters) != 2 or not program.project.paths_with("use:" + name):
        return None
    if not all(caller.module.is_test for caller in program.project.scopes_with("call:" + name)):
        return None
    for scope in program.project.scopes_with("use:" + name):
        if scope.module.is_test or scope.module.role is Role.MIGRATION:
            continue
        given = (scope.argument(call, None, "upload_to") for _, call in scope.calls())
        if scope.kind != "class" or not is_model(program, scope):
            return None
        if any(
            function in defined_scopes(reference_symbols(program, scope, at))
            for at in given
            if at != NONE
        ):
            models.append(Instance(scope))
    return tuple(models) or None


def _feed_item(types: Evaluator, feed: Scope) -> Type | None:
    """One of the `items` of a feed, or of those below it."""
    family = (feed, *subclasses(types.program, feed))
    feeds = (Instance(cls, exact=True) for cls in family)
    having = tuple(each for each in feeds if shows_member(types.program, each, "items"))
    found = element_type(types, method_result(types, having, "items")) if having else DYNAMIC
    return found if is_known(found) else None


def _admin_parameter(program: Program, admin: Scope, method: Scope, number: int) -> Type | None:
    """The row that a column's method or `save_model` is given, and an action's queryset."""
    place = (number, len(method.header.parameters))
    if place == (2, 3) and _is_listed(admin, method, "actions"):
        models = map(ClassValue, administered(program, admin))
        return join(queryset_from(program, model) for model in models) or None
    is_column = place == (1, 2) and _is_listed(admin, method, "list_display", "readonly_fields")
    if is_column or (number == 2 and method.name in ("save_model", "delete_model")):
        return tuple(map(Instance, administered(program, admin))) or None
    return None


def _is_listed(admin: Scope, method: Scope, *options: str) -> bool:
    return any(
        admin.literal(item) == method.name
        for option in options
        for binding in admin.body.bindings.get(option, ())
        if (listed := admin.get(admin.origin(binding), v.Display))
        for item in listed.items
    )
