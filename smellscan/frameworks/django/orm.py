"""The members of models.

A model has its fields, what each of them brings, and what queries and relations add.
"""

from collections.abc import Iterable, Iterator

from smellscan.absence.stores import keyword_names
from smellscan.dataflow.evaluate import WILDCARD, Patterns, overlap, texts, texts_inside
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.arguments import calls_spelled, texts_given
from smellscan.frameworks.django.tables import column_behind, tables, uses_time_zones
from smellscan.frameworks.schema import Column, Orm, Table
from smellscan.program.names.resolution import Unresolved
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, ancestry, known_ancestors, public_names
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import (
    Arguments,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Type,
    Unknown,
    Why,
)

_MODEL = "django.Model"
_GIVEN = frozenset(
    """id objects DoesNotExist MultipleObjectsReturned NotUpdated _meta _default_manager
    _base_manager _order _prefetched_objects_cache get_next_in_order get_previous_in_order
    """.split()  # noqa: SIM905
)
_OF_A_FIELD = ("{}_id", "get_{}_display", "get_next_by_{}", "get_previous_by_{}")
_OF_A_MODEL = ("{}", "{}_set", "{}_ptr", "{}_ptr_id", "get_{}_order", "set_{}_order")
_FETCHING = ("django.get_object_or_404",)


class DjangoOrm(Orm):
    """The models of `django.db`."""

    roots = (_MODEL, "django.ModelBase")

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """As any model's, a field's or a relation's member, or as an annotation of a query."""
        family = [one for one in known_ancestors(program, cls) if not one.module.is_stub]
        models = [one for one in family if _is_model(program, one)]
        if not cls.module.in_project and not models:
            return True
        # Installed apps, which need not be imported, may have relations to a library's model.
        if name in _GIVEN or (not is_called and not all(one.module.in_project for one in models)):
            return True
        if any(_field_may_add(program, one, name) for one in family):
            return True
        if overlap({name}, _related_names(program)) or any(
            _is_model(program, other) or Unresolved in map(type, ancestry(program, other))
            for other in _default_names(program).get(name, ())
        ):
            return True
        return not is_called and overlap({name}, _annotations(program))

    def tables(self, program: Program) -> Iterable[Table]:
        """Those of concrete models, and of their many-to-many fields."""
        return tables(program)

    def uses_time_zones(self, program: Program) -> bool | None:
        """`USE_TZ`."""
        return uses_time_zones(program)

    def column(self, program: Program, cls: Scope, name: str) -> Column | None:
        """The column of a field, given by its name, its `_id` name or `pk`."""
        return column_behind(program, cls, name) if _is_model(program, cls) else None

    def result(self, types: Evaluator, function: Function, arguments: Arguments) -> Type | None:
        """A row of the model that a shortcut is given."""
        program, name = types.program, public_names(function.scopes[-1])[1]
        given = arguments.given(0, "klass") if name in _FETCHING else None
        model = given[0] if given and len(given) == 1 else None
        is_model = type(model) is ClassValue and _is_model(program, model.cls)
        return (Instance(model.cls),) if type(model) is ClassValue and is_model else None


def _is_model(program: Program, cls: Scope) -> bool:
    return _MODEL in ancestor_names(program, cls) and _MODEL not in public_names(cls)


def _field_may_add(program: Program, cls: Scope, name: str) -> bool:
    for field, bindings in cls.body.bindings.items():
        for _, bound in cls.each(bindings, v.Bound):
            call = cls.get(bound.value, v.Call)
            if call is None:
                continue
            renamed = cls.literal(cls.argument(call, None, "name"))
            stems = (field, renamed) if isinstance(renamed, str) else (field,)
            if name == renamed or any(name == f.format(s) for f in _OF_A_FIELD for s in stems):
                return True
            if field in name and program.project.paths_with("import:modeltranslation"):
                return True
            kinds = plain_type_of(program, cls, call.func)
            if any(_contributes(program, kind, field, name) for kind in kinds):
                return True
    return False


def _contributes(program: Program, kind: object, field: str, name: str) -> bool:
    """Another package's field may add a name that is built on its own, or that the package has."""
    if type(kind) is not ClassValue:
        return type(kind) is Unknown and (field in name or kind.why is Why.NOT_INSTALLED)
    return any(
        field in name
        or (
            bool(program.project.paths_with("text:" + name))
            if cls.module.in_project
            else bool(program.libraries.modules_naming(cls.module.name.partition(".")[0], name))
        )
        for cls in known_ancestors(program, kind.cls)
        if "contribute_to_class" in cls.body.bindings and not cls.module.name.startswith("django.")
    )


@query(on_cycle=frozenset())
def _related_names(program: Program) -> Patterns:
    """The far ends of the project's relations, and what it adds to its models by a call."""
    names = {*texts_given(program, "add_to_class", 0, "name")}
    names |= texts_given(program, "contribute_to_class", 1, "name")
    for cls in program.project.scopes_with("base:*"):
        for _, keyword in cls.each(range(len(cls.values)), v.Keyword):
            if keyword.name == "related_name":
                names.update(_filled_in(texts(program, cls, keyword.value)))
        for meta in (child for child in cls.children if child.name == "Meta"):
            for _, bound in meta.each(meta.body.bindings.get("default_related_name", ()), v.Bound):
                names.update(_filled_in(texts(program, meta, bound.value)))
    return frozenset(names)


@query(on_cycle={})
def _default_names(program: Program) -> dict[str, list[Scope]]:
    """What each class would give to the far ends of its relations, if it is a model."""
    classes: dict[str, list[Scope]] = {}
    for cls in program.project.scopes_with("base:*"):
        for form in _OF_A_MODEL:
            classes.setdefault(form.format(cls.name.lower()), []).append(cls)
    return classes


def _filled_in(patterns: Patterns) -> Iterator[str]:
    for pattern in patterns:
        for placeholder in ("%(class)s", "%(app_label)s", "%(model_name)s"):
            pattern = pattern.replace(placeholder, WILDCARD)
        yield pattern


@query(on_cycle=frozenset())
def _annotations(program: Program) -> Patterns:
    """The attributes that the project's queries put on their rows."""
    names = {*texts_given(program, "Prefetch", 2, "to_attr")}
    for scope, call in calls_spelled(program, "annotate"):
        names.update([WILDCARD + "__" + WILDCARD] if call.args else [])  # `book__count`
        for _, keyword in scope.each(call.keywords, v.Keyword):
            names |= keyword_names(program, scope, keyword)
    for scope, call in calls_spelled(program, "extra"):
        if (columns := scope.argument(call, 0, "select")) != NONE:
            names |= texts_inside(program, scope, columns)
    for query_text in texts_given(program, "raw", 0, "raw_query"):
        names.update(query_text.replace(",", " ").split())
    return frozenset(names)


MODEL = DjangoOrm()
