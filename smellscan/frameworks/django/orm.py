"""Django's models, querysets, forms and requests, as the layers below ask about them."""

from collections.abc import Iterable

from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Call, Id
from smellscan.frameworks.django.declarations import check_declarations
from smellscan.frameworks.django.fields import MODEL as _MODEL
from smellscan.frameworks.django.fields import is_model
from smellscan.frameworks.django.forms import check_cleaned_data
from smellscan.frameworks.django.managers import (
    DYNAMIC,
    is_manager,
    is_queryset,
    made_manager_base,
    manager_may_have,
    manager_member,
    models_in,
    query_result,
    queryset_from,
    rows_of,
)
from smellscan.frameworks.django.members import model_may_have, model_member
from smellscan.frameworks.django.pagination import page_member, turned_page
from smellscan.frameworks.django.queries import check_queries, created_model
from smellscan.frameworks.django.relations import user_model
from smellscan.frameworks.django.requests import (
    default_cache,
    may_be_setting,
    request_may_have,
    request_user,
)
from smellscan.frameworks.django.tables import column_behind, tables, uses_time_zones
from smellscan.frameworks.django.unsaved import check_unsaved, taken_for_field
from smellscan.frameworks.django.views import form_row, view_member, view_parameter, view_result
from smellscan.frameworks.schema import Column, Orm, Table
from smellscan.frameworks.wiring import Verdict
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY, instance_of
from smellscan.program.types.classes import ancestor_names
from smellscan.program.types.fields import class_variables, optional_keywords
from smellscan.program.types.makers import Constructor
from smellscan.program.types.model import (
    NONE_TYPE,
    Arguments,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Type,
    Unknown,
    join,
    unknown,
)
from smellscan.program.types.results import COROUTINE

_ANY_POSITION = Parameter("values", ParameterKind.VAR_POSITIONAL, NONE, NONE)
_VIEWS = frozenset({"django.View", "django.BaseModelAdmin"})


class DjangoOrm(Orm):
    """The models of `django.db`, and the objects around them."""

    roots = (
        _MODEL,
        "django.ModelBase",
        "django.BaseManager",
        "django.HttpRequest",
        "django.LazySettings",
        "django.LazyObject",
    )

    field_takers = ("django.db.models.base.Model",)
    carriers = ("django.QuerySet",)

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """As a relation or an annotation, by a middleware, or in a module of settings."""
        names = ancestor_names(program, cls)
        if "django.HttpRequest" in names:
            return request_may_have(program, cls, name)
        if "django.BaseManager" in names:
            return manager_may_have(program, cls, name)
        if "django.LazySettings" in names:
            return may_be_setting(program, name)
        return not is_model(program, cls) or model_may_have(program, cls, name, is_called=is_called)

    def constructor(self, program: Program, own: list[Scope], owner: Scope) -> Constructor | None:
        """The fields, by position or by keyword, and any property of the class."""
        if owner.full_name not in self.field_takers:
            return None
        variables = ((cls, each) for cls in own[::-1] for each in class_variables(program, cls))
        fields = [each.name for cls, each in variables if cls.get(each.value, Call)]
        parameters = [_ANY_POSITION, *optional_keywords(["id", "pk", *fields])]
        return Constructor("Django", parameters, frozenset(), False, takes_attributes=True)

    def forwarded_to(self, program: Program, scope: Scope, call: Call) -> Type | None:
        """A manager's `create` calls the model."""
        return created_model(program, scope, call)

    def is_meant_as_field(self, program: Program, cls: Scope, name: str | None) -> bool:
        """A computed name on a row is a field's, and so is one that is saved and used as one."""
        return is_model(program, cls) and bool(name is None or taken_for_field(program, cls, name))

    def made_bases(self, program: Program, scope: Scope, value_id: Id) -> tuple[Scope, ...]:
        """The manager behind `from_queryset`."""
        base = made_manager_base(program, scope, value_id)
        return (base,) if base else ()

    def element(self, program: Program, iterable: Instance) -> Type | None:
        """A queryset's rows."""
        return rows_of(program, iterable) if is_queryset(program, iterable) else None

    def member(self, types: Evaluator, owner: Instance | ClassValue, name: str) -> Type | None:
        """A field's value, a manager, a relation, a request's user, or a view's or form's row."""
        program = types.program
        if is_model(program, owner.cls):
            return model_member(program, owner, name)
        if type(owner) is not Instance:
            return None
        names = ancestor_names(program, owner.cls)
        if name == "model" and (is_manager(program, owner) or is_queryset(program, owner)):
            models = models_in(program, owner)
            return tuple(ClassValue(model.cls, exact=model.exact) for model in models) or DYNAMIC
        if is_manager(program, owner):
            return manager_member(types, owner, name)
        if name == "user" and not owner.cls.module.in_project:
            is_api = "rest_framework.Request" in names
            is_request = is_api or "django.HttpRequest" in names
            return request_user(program, is_api=is_api) if is_request else None
        if name == "instance" and "django.BaseModelForm" in names:
            return form_row(program, owner)
        if "django.Page" in names:
            return page_member(types, owner, name)
        return view_member(types, owner, name) if "django.View" in names else None

    def result(self, types: Evaluator, function: Function, arguments: Arguments) -> Type | None:
        """The rows and querysets that queries, shortcuts, views and forms give."""
        last = function.scopes[-1]
        is_awaited = last.header.is_async and last.name != "aiterator"
        name = last.name.removeprefix("a") if is_awaited else last.name
        found = _result(types, function, name, arguments)
        if found and is_awaited:
            return instance_of(types.program, COROUTINE, ANY, ANY, found, exact=True)
        return found

    def parameter(self, types: Evaluator, function: Scope, number: int) -> Type | None:
        """A view's request or form, and the row that a signal or the admin passes."""
        return view_parameter(types, function, number)

    def variable(self, program: Program, module: str, name: str) -> Type | None:
        """The default cache."""
        return default_cache(program) if (module, name) == ("django.core.cache", "cache") else None

    def tables(self, program: Program) -> Iterable[Table]:
        """Those of concrete models, and of their many-to-many fields."""
        return tables(program)

    def uses_time_zones(self, program: Program) -> bool | None:
        """`USE_TZ`."""
        return uses_time_zones(program)

    def column(self, program: Program, cls: Scope, name: str) -> Column | None:
        """The column of a field, given by its name, its `_id` name or `pk`."""
        return column_behind(program, cls, name) if is_model(program, cls) else None

    def check_fields(self, program: Program, module: Module) -> Iterable[Verdict]:
        """In queries, in the options of models, admin classes and forms, and in `cleaned_data`."""
        yield from check_queries(program, module)
        yield from check_declarations(program, module)
        yield from check_cleaned_data(program, module)
        yield from check_unsaved(program, module)


def _result(types: Evaluator, function: Function, name: str, arguments: Arguments) -> Type | None:
    program, receiver = types.program, function.receiver
    if receiver is None:
        return _shortcut(program, name, arguments)
    if type(receiver) is not Instance:
        return None
    if is_manager(program, receiver) or is_queryset(program, receiver):
        return query_result(program, receiver, name, arguments)
    names = ancestor_names(program, receiver.cls)
    if name == "save" and "django.BaseModelForm" in names:
        return form_row(program, receiver)
    if name in ("page", "get_page") and "django.Paginator" in names:
        return turned_page(types, receiver, arguments)
    if name == "get_object" and arguments.given(0, "queryset") not in (None, NONE_TYPE):
        return None
    return None if _VIEWS.isdisjoint(names) else view_result(types, receiver, name)


def _shortcut(program: Program, name: str, arguments: Arguments) -> Type | None:
    if name == "get_user_model":
        model = user_model(program)
        return (ClassValue(model),) if model else DYNAMIC
    if name not in ("get_object_or_404", "get_list_or_404"):
        return None
    rows: list[Type] = []
    for source in arguments.given(0, "klass") or DYNAMIC:
        queryset = queryset_from(program, source)[0]
        if type(source) is Unknown:  # a helper's parameter is known at each of its calls
            rows.append(unknown(source.why))
        elif type(source) is ClassValue and is_model(program, source.cls):
            rows.append((Instance(source.cls),))
        else:
            rows.append(rows_of(program, queryset) if type(queryset) is Instance else DYNAMIC)
    is_list = name == "get_list_or_404"
    return instance_of(program, "builtins.list", join(rows), exact=True) if is_list else join(rows)


MODEL = DjangoOrm()
