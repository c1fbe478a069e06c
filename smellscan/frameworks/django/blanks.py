"""The cleaned values of a form that a client can leave None."""

from smellscan.absence.stores import may_be
from smellscan.core.finding import Evidence
from smellscan.dataflow.writes.plain import entry_of
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.framework import Model
from smellscan.program.names.resolution import library_class
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names, classes_at, known_ancestors, subclasses
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Instance
from smellscan.program.types.stores import project_stores

_FORM = "django.BaseForm"
# The other fields clean a blank to an empty string, list or queryset, or to False.
_NONE_IF_BLANK = frozenset(
    {
        "django.forms.fields.IntegerField",
        "django.forms.fields.BaseTemporalField",
        "django.forms.fields.DurationField",
        "django.forms.fields.FileField",
        "django.forms.fields.UUIDField",
        "django.forms.fields.JSONField",
        "django.forms.models.ModelChoiceField",
    }
)
_MULTIPLE_CHOICES = frozenset(
    {"django.forms.fields.MultipleChoiceField", "django.forms.models.ModelMultipleChoiceField"}
)
_ASKING_FOR_ERRORS = frozenset({"errors", "_errors", "has_error", "is_valid"})


class Blanks(Model):
    """Optional fields, and fields that have failed by the time that `clean` runs."""

    def left_empty(self, program: Program, scope: Scope, value_id: Id) -> Evidence | None:
        """For `form.cleaned_data["name"]`, or its `get` without a default."""
        entry, call = entry_of(scope, value_id), scope.get(value_id, v.Call)
        if entry is None or (call and len(scope.arguments(call)) > 1):
            return None
        data, name = scope.origin(entry[0]), scope.literal(entry[1])
        if not isinstance(name, str) or scope.last_name(data) not in ("cleaned_data", "clean"):
            return None
        if call and scope.owner and _may_have_failed(program, scope):
            if _optional_field(program, scope.owner, name, _MULTIPLE_CHOICES):
                return None  # it is empty if left out, and its widget offers nothing that fails
            return Evidence("`clean` also runs after a field has failed", scope.name_location)
        read = scope.get(data, v.Attr)
        forms = type_of(program, scope, read.base) if read else ()
        if len(forms) != 1 or type(forms[0]) is not Instance:
            return None
        cls = forms[0].cls
        if _FORM not in ancestor_names(program, cls):
            return None
        if _optional_field(program, cls, name, _MULTIPLE_CHOICES):
            return None
        field = _optional_field(program, cls, name, _NONE_IF_BLANK)
        return field if field and not _may_be_filled(program, scope, cls, name) else None


def _may_have_failed(program: Program, scope: Scope) -> bool:
    return (
        scope.name == "clean"
        and scope.owner is not None
        and _FORM in ancestor_names(program, scope.owner)
        and _ASKING_FOR_ERRORS.isdisjoint(map(scope.last_name, scope.body.reads))
    )


def _optional_field(
    program: Program, form: Scope, name: str, kinds: frozenset[str]
) -> Evidence | None:
    holder = next(
        (cls for cls in known_ancestors(program, form) if name in cls.body.bindings), None
    )
    binding = holder.body.bindings[name][-1] if holder else v.NONE
    call = holder.get(holder.origin(binding), v.Call) if holder else None
    if (
        not holder
        or not call
        or holder.literal(holder.argument(call, None, "required")) is not False
    ):
        return None
    for cls in classes_at(program, holder, call.func):
        if isinstance(cls, Scope) and cls.module.name.startswith("django."):
            lineage = {base.full_name for base in known_ancestors(program, cls)}
            if lineage & kinds:
                return Evidence(f"the field `{name}` is not required", holder.head(binding))
    return None


def _may_be_filled(program: Program, user: Scope, form: Scope, name: str) -> bool:
    """Whether other code cleans the field, or may make it required or replace it."""
    family = (*known_ancestors(program, form), *subclasses(program, form))
    methods = {method for cls in family if cls.module.in_project for method in cls.children}
    naming = set(program.project.scopes_with("text:" + name)) - {user}
    field = library_class(program, "django.forms.fields.Field")
    return any(
        method.name == "clean_" + name
        or (method in naming and (method.name != "__init__" or _stores_entry(method, name)))
        for method in methods - {user}
    ) or any(
        field is None or may_be(program, store.scope, store.base, Instance(field)) is not False
        for option in ("required", "disabled")
        for store in project_stores(program, option)
        if store.scope in methods or store.scope in naming or store.scope is user
    )


def _stores_entry(method: Scope, name: str) -> bool:
    entries = (entry_of(method, store.target) for store in method.body.stores)
    return any(entry and method.literal(entry[1]) == name for entry in entries)


MODEL = Blanks()
