"""The fields of forms, which are the keys of their `cleaned_data`."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.dataflow.conditions import tests_around
from smellscan.dataflow.evaluate import Items, constants, only
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.additions import may_have_unread_fields
from smellscan.frameworks.django.fields import assigned, fields_of, own_meta, source_of
from smellscan.frameworks.django.lookups import Refusal
from smellscan.frameworks.django.mentions import Mention, miswiring
from smellscan.frameworks.django.views import form_model
from smellscan.frameworks.wiring import Verdict
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, ancestry, known_ancestors, subclasses
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Instance, without_none

_CORE = ("django.forms.forms", "django.forms.models", "django.forms.utils", "builtins")
_HOLDERS = ("fields", "base_fields", "cleaned_data")
_READING = ("get", "items", "keys", "values", "pop", "copy", "move_to_end")


def check_cleaned_data(program: Program, module: Module) -> Iterator[Verdict]:
    """Each `form.cleaned_data["name"]` that no field of the form can fill."""
    for scope in module.scopes_with("use:cleaned_data"):
        stored = {store.target for store in scope.body.stores}
        for number, read in scope.each(range(len(scope.values)), v.Subscript):
            data, key = scope.get(scope.origin(read.base), v.Attr), scope.get(read.index, v.Const)
            if data and data.name == "cleaned_data" and key and number not in stored:
                mention = Mention(str(key.value), scope, read.index)
                yield from _check_key(program, data.base, read, mention)


def _check_key(program: Program, form_id: Id, read: v.Subscript, key: Mention) -> Iterator[Verdict]:
    scope, atoms = key.scope, without_none(type_of(program, key.scope, form_id))
    forms = [atom for atom in atoms if type(atom) is Instance]
    family = [c for f in forms for c in (f.cls, *(() if f.exact else subclasses(program, f.cls)))]
    known = [form_fields(program, cls) for cls in family]
    if not forms or len(forms) < len(atoms) or any(n is None or key.path in n for n in known):
        return
    is_tested = any(
        inner.literal(part) == key.path
        for inner, test, _ in tests_around(scope, read)
        for part in sources(inner, test)
    )
    if not (is_tested or _may_add_keys(scope) or _is_given_by_others(program, key.path)):
        cls = forms[0].cls
        refusal = Refusal(cls, key.path, f"`{cls.name}` has no field `{key.path}`", known[0] or ())
        yield replace(miswiring(refusal, key, read), raises=("KeyError",))


@query(on_cycle=None)
def form_fields(program: Program, form: Scope) -> tuple[str, ...] | None:
    """The names that may be a form's fields. None if its code adds others, or it is no form."""
    names, order = ancestor_names(program, form), ancestry(program, form)
    if "django.BaseForm" not in names or not all(isinstance(cls, Scope) for cls in order):
        return None
    bodies = [source_of(program, cls) for cls in known_ancestors(program, form)]
    if any(_may_add_keys(s) for cls in bodies if cls.module.name not in _CORE for s in cls.walk()):
        return None
    found = [
        name
        for cls in bodies
        for name, bindings in cls.body.bindings.items()
        if cls.module.name not in _CORE and not cls.get(cls.origin(bindings[-1]), v.Defined)
    ]
    if "django.BaseModelForm" not in names:
        return tuple(found)
    model = form_model(program, form)
    meta = next(filter(None, (own_meta(program, cls) for cls in bodies)), None)
    if model is None or meta is None or may_have_unread_fields(program, model):
        return None
    place = assigned(program, meta, "fields")
    listed = only(constants(program, *place)) if place else None
    chosen = listed.scalars if type(listed) is Items else None
    return (*found, *map(str, fields_of(program, model) if chosen is None else chosen))


def _may_add_keys(scope: Scope) -> bool:
    """Whether code may add to a form's fields or to its cleaned data, or put others in place."""
    is_cleaning = scope.name == "clean"
    for store in scope.body.stores:
        item = scope.get(store.target, v.Subscript)
        written = scope.origin(item.base) if item else store.target
        if scope.last_name(written) in _HOLDERS or (is_cleaning and item):
            return True
    for _, call in scope.calls():
        method = scope.get(call.func, v.Attr)
        holder = scope.last_name(scope.origin(method.base)) if method else ""
        if method and holder in (*_HOLDERS, "clean") and method.name not in _READING:
            return True
        is_building = scope.name == "__init__" and scope.last_name(call.func) != "super"
        for given in call.args:
            if scope.last_name(given) == "fields" or (is_building and scope.method_of_self(given)):
                return True
    returned = (scope.origin(value) for value in scope.body.returns if value != NONE)
    return is_cleaning and any(
        scope.last_name(r) not in ("clean", "cleaned_data") for r in returned
    )


def _is_given_by_others(program: Program, name: str) -> bool:
    """Whether code outside the form, such as a view's `get_form`, stores under the name."""
    return any(_may_add_keys(scope) for scope in program.project.scopes_with("text:" + name))
