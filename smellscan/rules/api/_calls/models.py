"""The keywords that the constructors of frameworks' models take."""

from collections.abc import Callable, Sequence
from functools import partial

from smellscan.absence.doubts import Wanted
from smellscan.absence.hooks import maker_of
from smellscan.absence.judging import Outcome, judge
from smellscan.absence.library_search import package_of
from smellscan.absence.stores import store_doubt
from smellscan.dataflow.evaluate.names import only_binding
from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.sqlalchemy.model import MODEL as SQLALCHEMY
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import (
    Ancestor,
    ancestor_names,
    classes_at,
    known_ancestors,
    public_names,
)
from smellscan.program.types.fields import class_variables, optional_keywords, options_of
from smellscan.program.types.makers import maker_with_root
from smellscan.program.types.model import ClassValue
from smellscan.program.types.stores import self_stores
from smellscan.rules.api._calls.binding import Leeway, Signature

_ANY_POSITION = Parameter("values", ParameterKind.VAR_POSITIONAL, NONE, NONE)


def model_signature(program: Program, order: Sequence[Ancestor], owner: Scope) -> Signature | None:
    """The constructor of a model whose `__init__` is that of the framework's class `owner`."""
    classes = [one for one in order if isinstance(one, Scope)]
    package = package_of(owner)
    above = {package_of(base) for base in known_ancestors(program, owner)}
    own = [one for one in classes if package_of(one) not in (*above, "builtins", "abc")]
    if len(classes) < len(order) or not own or any(one.header.decorators for one in own):
        return None
    if any(_has_metaclass(one) for one in own):
        return None
    maker = maker_of(program, owner)
    if maker and owner.full_name in maker.field_takers:
        made = maker.constructor(program, own, owner)
        if made is None:
            return None
        leeway, drops = Leeway(made.own_keywords), made.drops_unknown
        return Signature(
            own[0], made.parameters, 0, leeway, None, made.maker, drops, raises=made.raises
        )
    may_add = partial(_may_have, program, classes[0])
    if package == "django":
        variables = ((cls, each) for cls in own[::-1] for each in class_variables(program, cls))
        fields = [
            "id",
            "pk",
            *(each.name for cls, each in variables if cls.get(each.value, v.Call)),
        ]
        parameters = [_ANY_POSITION, *optional_keywords(fields)]
        return Signature(classes[0], parameters, maker="Django", may_add=may_add)
    is_record = "sqlalchemy.MappedAsDataclass" in ancestor_names(program, classes[0])
    return None if is_record else _declarative_signature(own, may_add)


def unread_declarative_signature(program: Program, order: Sequence[Ancestor]) -> Signature | None:
    """The constructor below `declarative_base()`, without SQLAlchemy 2 to read."""
    own = [cls for cls in order if isinstance(cls, Scope) and cls.full_name != "builtins.object"]
    unread = [
        (cls.outer, base)
        for cls in own
        for base in cls.header.bases
        if not all(isinstance(found, Scope) for found in classes_at(program, cls.outer, base))
    ]
    if not unread or not all(_is_declarative_base(program, *base) for base in unread):
        return None
    if any(
        cls.header.decorators or cls.header.keywords or "__init__" in cls.body.bindings
        for cls in own
    ):
        return None
    return _declarative_signature(own, partial(_may_be_mapped, program, own))


def _is_declarative_base(program: Program, scope: Scope, base: Id) -> bool:
    made = only_binding(program, scope, base)
    call_id = made.bound.value if made and made.bound else NONE
    call = made.scope.get(call_id, v.Call) if made else None
    return bool(
        made
        and call
        and not call.args
        and options_of(made.scope, call_id).keys() <= {"metadata", "name"}
        and "sqlalchemy.declarative_base" in dotted_names(program, made.scope, call_id)
    )


def _may_be_mapped(program: Program, own: list[Scope], name: str) -> bool:
    model = own[0]
    wanted = Wanted(name, False, model.module.is_test, (), None)
    return (
        SQLALCHEMY.may_add(program, model, name, is_called=False)
        or any(self_stores(program, cls, name) for cls in own)
        or store_doubt(program, ClassValue(model, exact=True), wanted) is not None
    )


def _declarative_signature(own: list[Scope], may_add: Callable[[str], bool]) -> Signature | None:
    if not all(cls.module.in_project for cls in own):
        return None
    names = (name for cls in own[::-1] for name in cls.body.bindings if not name.startswith("__"))
    return Signature(own[0], optional_keywords(names), maker="SQLAlchemy", may_add=may_add)


def is_model_base(program: Program, cls: Scope) -> bool:
    """Whether a class's `__init__` takes the fields of its subclasses."""
    maker = None if cls.module.in_project else maker_with_root(program, public_names(cls))
    return not cls.module.in_project and cls.full_name in (
        *(maker.field_takers if maker else ()),
        "django.db.models.base.Model",
        "sqlalchemy.orm.decl_api.DeclarativeBase",
        "sqlalchemy.orm.decl_api.DeclarativeBaseNoMeta",
    )


def _may_have(program: Program, model: Scope, name: str) -> bool:
    """Django and SQLAlchemy take as a keyword what is an attribute of the class."""
    return (
        judge(program, model.module, (ClassValue(model, exact=True),), name) is not Outcome.ABSENT
    )


def _has_metaclass(cls: Scope) -> bool:
    return any(one.name == "metaclass" for _, one in cls.outer.each(cls.header.keywords, v.Keyword))
