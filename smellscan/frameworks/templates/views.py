"""What Django's generic views give to their templates."""

from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, classes_at, known_ancestors, subclasses

# The mixin, the variable that it always sets, what it adds to its model's name, and its getter.
_MIXINS = (
    ("django.MultipleObjectMixin", "object_list", "_list", "get_queryset"),
    ("django.SingleObjectMixin", "object", "", "get_object"),
)
_GENERIC = ("ListView", "DetailView", "CreateView", "UpdateView", "DeleteView")
_REPLACING = ("queryset", "get_queryset", "paginate_queryset", "get_context_object_name")


@query(on_cycle=None)
def view_variable(
    program: Program, view: Scope, name: str
) -> list[Place] | tuple[Scope, bool] | None:
    """The values of a variable; else its model, and whether it is a list of those; else None."""
    if subclasses(program, view):
        return None
    own = [cls for cls in known_ancestors(program, view) if cls.module.in_project]
    methods = [method for cls in own for method in cls.children]
    stored = [
        (method, store.value)
        for method in methods
        for store in method.body.stores
        if (target := method.get(store.target, v.Subscript))
        and method.literal(target.index) == name
    ]
    if sum(map(_count, methods, [name] * len(methods))) != len(stored):
        return None
    if stored:
        return stored if all(method.name == "get_context_data" for method, _ in stored) else None
    model, chosen = model_of(program, view), _option(program, view, "context_object_name")
    for mixin, usual, suffix, getter in _MIXINS:
        alias = constant(program, *chosen) if chosen else model and model.name.lower() + suffix
        if name in (usual, alias) and mixin in ancestor_names(program, view):
            if any(_count(method, usual) for method in methods):
                return None
            if method := next((each for each in methods if each.name == getter), None):
                return [(method, result) for result in method.body.returns]
            is_replaced = any(each in cls.body.bindings for cls in own for each in _REPLACING)
            return (model, bool(suffix)) if model and not is_replaced else None
    return None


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


def _count(method: Scope, name: str) -> int:
    """How often a method may give a variable a value: by a key, a keyword or an attribute."""
    stored = method.each([store.target for store in method.body.stores], v.Attr)
    return sum(target.name == name for _, target in stored) + sum(
        (type(value) is v.Const and value.value == name)
        or (type(value) is v.Keyword and value.name == name)
        for value in method.values
    )
