"""What Django's generic views give to their templates."""

from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.frameworks.django.managers import DYNAMIC, models_in
from smellscan.frameworks.django.pagination import page_of, replaces_rows
from smellscan.frameworks.django.views import view_form
from smellscan.frameworks.templates.values import Value, entries, keyed
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, classes_at, known_ancestors, subclasses
from smellscan.program.types.inference import evaluators
from smellscan.program.types.members import attribute_type
from smellscan.program.types.model import Instance, Type, is_known
from smellscan.program.types.operations import method_result

_GENERIC = ("ListView", "DetailView", "CreateView", "UpdateView", "DeleteView")
_CONTEXT = "get_context_data"


@query(on_cycle=())
def view_variable(program: Program, view: Scope, name: str) -> tuple[Value, ...]:
    """What a view is seen to give a variable."""
    own = [cls for cls in known_ancestors(program, view) if cls.module.in_project]
    methods = [method for cls in own for method in cls.children]
    if any(_changes(method, name) for method in methods):
        return DYNAMIC
    found: list[Value] = []
    for method in (each for each in methods if each.name == _CONTEXT):
        for result in method.body.returns:
            found += entries(program, (method, result), name) if result != v.NONE else ()
        for _, call in method.calls_named(method.name):
            given = method.argument(call, None, name)
            found += [(method, given)] * (given != v.NONE)
        if found or not method.calls_named(method.name):
            return tuple(found) or DYNAMIC
    if (extra := _option(program, view, "extra_context")) and (
        listed := entries(program, extra, name)
    ):
        return tuple(listed)
    made = _made(program, view, name, methods)
    # Another method may hand the context a value of its own.
    others = (it for it in methods if it.name != _CONTEXT and it.calls_named(_CONTEXT))
    return DYNAMIC if made and any(any(keyed(each, name)) for each in others) else made


def _changes(method: Scope, name: str) -> bool:
    """Whether a method stores into a context's entry, or replaces it once the context is made."""
    for store in method.body.stores:
        at = store.target
        while isinstance(part := method.values[at], (v.Attr, v.Subscript)):
            is_entry = type(part) is v.Subscript and method.literal(part.index) == name
            if is_entry and (at != store.target or method.name != _CONTEXT):
                return True
            at = method.origin(part.base)
    return False


def _made(program: Program, view: Scope, name: str, methods: list[Scope]) -> Type:
    """What Django's own mixins give."""
    types, names = evaluators(program)[1], ancestor_names(program, view)
    instance: Type = (Instance(view, exact=True),)
    own = {method.name for method in methods}
    if name == "view" and "django.ContextMixin" in names:
        return instance
    if name == "form" and "django.FormMixin" in names:
        return view_form(program, view) or DYNAMIC
    is_list = "django.MultipleObjectMixin" in names
    if is_list == ("django.SingleObjectMixin" in names):
        return DYNAMIC if is_list else ()
    if is_list:
        is_replaced = any(map(replaces_rows, methods)) or "paginate_queryset" in own
        given = DYNAMIC if is_replaced else method_result(types, instance, "get_queryset")
        if name == "page_obj":
            return page_of(types, given)
        models = [model for queryset in given for model in models_in(program, queryset)]
    else:
        given = attribute_type(types, instance, "object")
        models = [row for row in given if type(row) is Instance]
    suffix = "_list" * is_list
    if name == "object" + suffix:
        return given
    if "get_context_object_name" in own:
        return ()
    if chosen := _option(program, view, "context_object_name"):
        return given if constant(program, *chosen) == name else ()
    if name in (model.cls.name.lower() + suffix for model in models):
        return given
    return () if is_list or is_known(given) or name == "request" else DYNAMIC


def model_of(program: Program, view: Scope) -> Scope | None:
    """The class that a view's `model` names."""
    place = _option(program, view, "model")
    found = classes_at(program, *place) if place else []
    return found[0] if len(found) == 1 and isinstance(found[0], Scope) else None


def may_be_default(program: Program, name: str) -> bool:
    """Whether a generic view that names no template may load this one by its model's name."""
    bases = (cls for base in _GENERIC for cls in program.project.scopes_with("base:" + base))
    views = (view for base in bases for view in (base, *subclasses(program, base)))
    models = (model_of(program, it) for it in views if not _option(program, it, "template_name"))
    return any(model is None or f"/{model.name.lower()}_" in name for model in models)


def _option(program: Program, view: Scope, name: str) -> Place | None:
    for cls in known_ancestors(program, view):
        bindings = cls.body.bindings.get(name, ()) if cls.module.in_project else ()
        for _, bound in cls.each(bindings[-1:], v.Bound):
            return (cls, bound.value) if bound.value != v.NONE else None
    return None
