"""The base classes that `declarative_base()` and Flask's `db.Model` make at run time."""

from smellscan.facts import values as v
from smellscan.facts.extract import extract
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.sqlalchemy.mapping import DECLARATIVE, own_ancestors
from smellscan.frameworks.sqlalchemy.names import (
    Site,
    assigned,
    extension_call,
    library_name,
    site_at,
)
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names, classes_at

FLASK_MODEL = "sqlalchemy.orm.decl_api.Model"
_PLAIN_OPTIONS = {"metadata", "name", "class_registry", "type_annotation_map", "bind", "cls"}
# No version has such classes to read, and SQLAlchemy need not be installed.
_PATH = "<sqlalchemy>"
_STAND_INS = """
class DeclarativeMeta(type): ...

class DeclarativeBase(metaclass=DeclarativeMeta):
    metadata = registry = __table__ = __mapper__ = __tablename__ = ...

    def __init__(self, **attributes):
        for name in attributes:
            setattr(self, name, attributes[name])

class Model(DeclarativeBase):
    query = query_class = ...
"""


def made_bases(program: Program, scope: Scope, value_id: Id) -> tuple[Scope, ...]:
    """The class that was given to derive it from, if any, and one that stands for the rest."""
    if attribute := scope.get(value_id, v.Attr):
        made = extension_call(program, scope, attribute.base) if attribute.name == "Model" else None
        return _derived(program, made, "model_class", "Model") if made else ()
    made = site_at(program, scope, value_id) or _generated(program, scope, value_id)
    if made is None or made.name not in ("declarative_base", "generate_base") or made.call.args:
        return ()
    options = {keyword.name for _, keyword in made.scope.each(made.call.keywords, v.Keyword)}
    return _derived(program, made, "cls", "DeclarativeBase") if options <= _PLAIN_OPTIONS else ()


def has_foreign_base(program: Program, cls: Scope) -> bool:
    """Whether a model shares its metadata with the models of a library."""
    for base in own_ancestors(program, cls):
        if not base.module.in_project and not ancestor_names(program, base).isdisjoint(DECLARATIVE):
            return True
        for _, held in base.outer.each(base.header.bases, v.Attr):
            made = extension_call(program, base.outer, held.base)
            if made and not made.scope.module.in_project:
                return True
    return False


def _generated(program: Program, scope: Scope, call_id: Id) -> Site | None:
    """`registry().generate_base()`."""
    call = scope.get(call_id, v.Call)
    method = scope.get(call.func, v.Attr) if call else None
    holder, made_id = assigned(program, scope, method.base if method else NONE)
    made = holder.get(made_id, v.Call)
    is_of_registry = made and library_name(program, holder, made.func) == "registry"
    return Site(scope, call_id, method.name) if method and is_of_registry else None


def _derived(program: Program, made: Site, keyword: str, stand_in: str) -> tuple[Scope, ...]:
    argument = made.argument(None, keyword)
    given = classes_at(program, made.scope, argument) if argument != NONE else []
    known = [cls for cls in given if isinstance(cls, Scope)]
    if len(known) < len(given) or made.is_spread:
        return ()
    classes = _stand_ins(program).scope.children
    return tuple(dict.fromkeys([*known, *(cls for cls in classes if cls.name == stand_in)]))


def _stand_ins(program: Program) -> Module:
    if _PATH not in program.library_modules:
        facts = extract(_STAND_INS.encode())[0]
        program.library_modules[_PATH] = Module(
            "sqlalchemy.orm.decl_api", _PATH, facts, _STAND_INS.splitlines, in_project=False
        )
    return program.library_modules[_PATH]
