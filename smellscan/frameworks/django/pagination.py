"""A paginator's pages, as instances whose type argument is their rows."""

from smellscan.facts import values as v
from smellscan.frameworks.django.managers import DYNAMIC
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.members import member_type
from smellscan.program.types.model import Arguments, Evaluator, Instance, Type, is_known
from smellscan.program.types.operations import element_type

_PAGE = "django.core.paginator.Page"


def page_of(types: Evaluator, listed: Type) -> Type:
    """A page of a queryset or a list."""
    rows = element_type(types, listed)
    return instance_of(types.program, _PAGE, rows) if is_known(rows) else DYNAMIC


def replaces_rows(scope: Scope) -> bool:
    """Whether a scope gives a page or a view other rows than it was made with."""
    return any(scope.last_name(store.target) == "object_list" for store in scope.body.stores)


def turned_page(types: Evaluator, paginator: Instance, arguments: Arguments) -> Type | None:
    """What `page` and `get_page` give, where the scope makes Django's own paginator."""
    if paginator.cls.module.in_project or not paginator.exact or arguments.written is None:
        return None
    scope, call = arguments.written
    method = scope.get(call.func, v.Attr)
    made = scope.get(scope.origin(method.base), v.Call) if method else None
    if made is None or scope.last_name(made.func) != paginator.cls.name or replaces_rows(scope):
        return None
    listed = scope.argument(made, 0, "object_list")
    page = page_of(types, types.type_of(scope, listed)) if listed != v.NONE else DYNAMIC
    return page if is_known(page) else None


def page_member(types: Evaluator, page: Instance, name: str) -> Type | None:
    """A page is read as a list of its rows is."""
    if not page.args or name not in ("object_list", "__iter__", "__getitem__"):
        return None
    rows = instance_of(types.program, "typing.Sequence", page.args[0])
    return rows if name == "object_list" else member_type(types, rows[0], name)
