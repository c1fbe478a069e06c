"""Follows a model through statements, queries and results to its rows.

The first type argument of each is what it gives, as version 2 declares. A query or a statement that
was seen being built has a second: the models in which `filter_by` looks.
"""

from msgspec.structs import replace

from smellscan.absence.doubts import is_mock
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.sqlalchemy.mapping import (
    DECLARATIVE,
    SQLMODEL,
    Role,
    attributes,
    is_mapped,
)
from smellscan.frameworks.sqlalchemy.names import EXTENSION, library_name
from smellscan.frameworks.sqlalchemy.relationships import backrefs, target_of
from smellscan.program.names.resolution import library_class
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY, instance_of
from smellscan.program.types.classes import ancestor_names, is_subclass, subclasses
from smellscan.program.types.members import attribute_type, member_type, shows_member
from smellscan.program.types.model import (
    NONE_TYPE,
    Arguments,
    Atom,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Type,
    Unknown,
    Why,
    is_known,
    join,
    unknown,
    without_none,
)
from smellscan.program.types.results import COROUTINE, is_coroutine_function

QUERY, SELECT = "sqlalchemy.Query", "sqlalchemy.Select"
_RESULT, _SCALARS = "sqlalchemy.Result", "sqlalchemy.ScalarResult"
_PAGE, _OF_SCALAR = "flask_sqlalchemy.Pagination", "sqlmodel.SelectOfScalar"
_SESSIONS = (
    "sqlalchemy.Session", "sqlalchemy.scoped_session", "sqlalchemy.AsyncSession",
    "sqlalchemy.async_scoped_session", EXTENSION,
)  # fmt: skip
_REFINING = {
    "filter", "filter_by", "where", "order_by", "group_by", "having", "limit", "offset", "slice",
    "distinct", "options", "with_for_update", "populate_existing", "execution_options", "params",
    "autoflush", "yield_per", "prefix_with", "with_hint", "enable_eagerloads", "unique",
}  # fmt: skip
_RESHAPING = {
    "add_columns", "add_entity", "with_entities", "with_only_columns", "join_from", "from_self",
    "outerjoin_from", "reset_joinpoint", "only_return_tuples", "select_entity_from",
}  # fmt: skip
_ROW = "sqlalchemy.engine.Row"
_ASYNC_SESSIONS = "module:sqlalchemy.ext.asyncio"
_FLASK_METHODS = ("get_or_404", "first_or_404", "one_or_404", "paginate")
# How each method hands over rows.
_OF_QUERY = {
    "list": ("all", "fetchall", "fetchmany"),
    "optional": ("first", "one_or_none", "get", "scalar"),
    "one": ("one", "get_or_404", "first_or_404", "one_or_404"),
    "iterator": ("__iter__",),
    "page": ("paginate",),
}
_OF_RESULT = {
    "scalars": ("scalars",),
    "optional": ("scalar", "scalar_one_or_none"),
    "one": ("scalar_one",),
}
_OF_SESSION = {
    "query": ("query",),
    "result": ("execute",),
    "scalars": ("scalars", "exec"),
    "optional": ("scalar", "get"),
    "one": ("get_one", "get_or_404", "first_or_404", "one_or_404"),
    "page": ("paginate",),
}
UNTRACED = ("select", *(name for names in _OF_SESSION.values() for name in names))


def query_of(program: Program, model: Type) -> Type:
    """A query for the rows of a class."""
    return instance_of(program, "sqlalchemy.orm.Query", _rows(model), model)


def result(types: Evaluator, function: Function, arguments: Arguments) -> Type | None:
    """What one of SQLAlchemy's functions gives, where the model is known."""
    last, receiver = function.scopes[-1], function.receiver
    if type(receiver) is not Instance:
        if last.qualname not in ("select", "Select._create") or not arguments.written:
            return None
        return _select(types, *arguments.written, last.module.name.startswith("sqlmodel"))
    if _is_a(types.program, receiver, *_SESSIONS):
        found = _of_session(types, last.name, *arguments.written) if arguments.written else None
    else:
        found = _of_rows(types, receiver, last.name, arguments) if receiver.args else None
    return _later(types.program, found) if found and is_coroutine_function(last) else found


def untraced_result(types: Evaluator, scope: Scope, call_id: Id) -> Type | None:
    """What is given a model, or a statement about one, as only a session is, is taken for one."""
    program, call = types.program, scope.get(call_id, v.Call)
    assert call is not None
    if scope.last_name(call.func) == "select":  # made at run time by version 1.4, or lent by `db`
        is_own = library_name(program, scope, call.func) == "select"
        return _select(types, scope, call, False) if is_own else None
    method = scope.get(call.func, v.Attr)
    if method is None or not call.args:
        return None
    if method.name == "get" and (len(call.args) != 2 or _is_default(scope, call.args[1])):
        return None
    found = _of_session(types, method.name, scope, call)
    if found is None or not all(
        _may_be_session(types, scope, atom)
        for atom in without_none(types.type_of(scope, method.base))
    ):
        return None
    awaited = [value.value for value in scope.values if type(value) is v.Await]
    if call_id in awaited:
        return _later(program, found)
    is_handed_on = call_id in scope.body.returns and program.project.paths_with(_ASYNC_SESSIONS)
    return None if is_handed_on or call_id in map(scope.origin, awaited) else found


def library_member(types: Evaluator, owner: Instance, name: str) -> Type | None:
    """The items of a page, and what Flask-SQLAlchemy adds to every query."""
    program = types.program
    if name == "items" and owner.args and _is_a(program, owner, _PAGE):
        return instance_of(program, "builtins.list", owner.args[0])
    if _is_a(program, owner, "sqlalchemy.scoped_session") and not shows_member(
        program, owner, name
    ):
        session = library_class(program, "sqlalchemy.orm.Session")  # version 1.4 copies its methods
        return member_type(types, Instance(session), name) if session else None
    if name in _FLASK_METHODS and _is_a(program, owner, QUERY):
        cls = _flask_class(program, "query.Query", "BaseQuery")
        if cls and not is_subclass(program, owner.cls, cls):
            return member_type(types, Instance(cls, owner.args), name)
    return None


def filtered_models(program: Program, statement: Type) -> Type:
    """The classes in which a `filter_by` may look."""
    return join(
        atom.args[1]
        if type(atom) is Instance and _was_built(atom) and _is_a(program, atom, QUERY, SELECT)
        else ANY
        for atom in without_none(statement)
    )


def models_in(program: Program, given: Type) -> Type:
    """The same type, if it is of declarative classes alone; else unknown."""
    are_models = all(
        type(atom) is ClassValue
        and atom.cls.module.in_project
        and _is_a(program, atom, *DECLARATIVE, SQLMODEL)
        for atom in given
    )
    return given if given and are_models else ANY


def _is_a(program: Program, atom: Atom, *names: str) -> bool:
    return isinstance(atom, (Instance, ClassValue)) and not ancestor_names(
        program, atom.cls
    ).isdisjoint(names)


def _was_built(statement: Instance) -> bool:
    return len(statement.args) == 2 and Instance not in map(type, statement.args[1])


def _flask_class(program: Program, *paths: str) -> Scope | None:
    """By its place in version 3, or in version 2."""
    found = (library_class(program, "flask_sqlalchemy." + path) for path in paths)
    return next(filter(None, found), None)


def _is_default(scope: Scope, argument: Id) -> bool:
    """Whether it is what a dict's `get` would be given, and no primary key."""
    value = scope.values[argument]
    is_none = type(value) is v.Const and not value.value
    return is_none or type(value) in (v.Display, v.DictDisplay, v.Defined)


def _may_be_session(types: Evaluator, scope: Scope, atom: Atom) -> bool:
    if type(atom) is Instance and atom.cls.full_name == "builtins.object":
        return not atom.exact
    if type(atom) is not Unknown:
        return _is_a(types.program, atom, *_SESSIONS)
    # A fixture may turn out to be a mock, which only the evaluator that looks at callers sees.
    is_early = scope.module.is_test and types.plain is None and atom.why is Why.PARAMETER
    return not (is_early or is_mock(types.program, atom))


def _later(program: Program, found: Type) -> Type:
    return instance_of(program, COROUTINE, ANY, ANY, found, exact=True)


def _rows(models: Type) -> Type:
    return tuple(Instance(atom.cls) if type(atom) is ClassValue else atom for atom in models)


def _entity(types: Evaluator, scope: Scope, argument: Id) -> tuple[Type, Type]:
    """What selecting something gives, and the model that it belongs to."""
    program = types.program
    model = models_in(program, types.type_of(scope, argument))
    column = scope.get(argument, v.Attr)
    if is_known(model) or column is None:
        return _rows(model), model
    model = models_in(program, types.type_of(scope, column.base))
    is_column = all(
        type(atom) is ClassValue
        and (attribute := attributes(program, atom.cls).get(column.name))
        and attribute.role is Role.COLUMN
        for atom in model
    )
    return (attribute_type(types, _rows(model), column.name), model) if is_column else (ANY, ANY)


def _select(types: Evaluator, scope: Scope, call: v.Call, is_sqlmodel: bool) -> Type | None:
    program, entities = types.program, [_entity(types, scope, given) for given in call.args]
    if not entities or any(scope.each(call.args, v.Starred)):
        return None
    filtered = join(model for _, model in entities)
    if is_sqlmodel and len(entities) == 1:
        return instance_of(program, "sqlmodel.sql.expression.SelectOfScalar", *entities[0])
    row = _fixed(program, "builtins.tuple", *(value for value, _ in entities))
    return instance_of(program, "sqlalchemy.sql.Select", row, filtered)


def _fixed(program: Program, name: str, *items: Type) -> Type:
    """A tuple or a Row whose items are known."""
    cls = library_class(program, name)
    return (Instance(cls, items, fixed=True),) if cls else ANY


def _first(row: Type) -> Type:
    """The first item of each row."""
    return join(
        atom.args[0] if type(atom) is Instance and atom.fixed and atom.args else (atom,)
        for atom in row
    )


def _of_session(types: Evaluator, name: str, scope: Scope, call: v.Call) -> Type | None:
    program, shape = types.program, _shape(_OF_SESSION, name)
    argument = scope.argument(call, 0)
    if not shape or argument == NONE:
        return None
    if any(_is_mixin(program, atom) for atom in types.type_of(scope, argument)):
        return unknown(Why.PARAMETER)  # each call of the class method shows the model
    if shape == "query":
        entities = [_entity(types, scope, given) for given in call.args]
        value, model = entities[0]
        if any(scope.each(call.args, v.Starred)):
            value = ANY
        elif len(entities) > 1 or value != _rows(model):
            value = _fixed(program, _ROW, *(value for value, _ in entities))
        built = instance_of(program, "sqlalchemy.orm.Query", value, model)
        return built if is_known(model) else None
    given = types.type_of(scope, argument)
    if name.startswith("get"):
        return _handed(program, shape, _rows(models_in(program, given)))
    kind = _OF_SCALAR if name == "exec" else SELECT
    row = join(
        atom.args[0] if type(atom) is Instance and atom.args and _is_a(program, atom, kind) else ANY
        for atom in without_none(given)
    )
    if shape == "result":
        is_seen = any(type(atom) is Instance and any(map(is_known, atom.args)) for atom in row)
        return instance_of(program, "sqlalchemy.engine.Result", row) if is_seen else None
    return _handed(program, shape, _first(row))


def _is_mixin(program: Program, atom: Atom) -> bool:
    """Whether it is the `cls` of a class that is not mapped, and has models below it."""
    if type(atom) is not ClassValue or not atom.is_self or is_mapped(program, atom.cls):
        return False
    return any(is_mapped(program, heir) for heir in subclasses(program, atom.cls))


def _of_rows(types: Evaluator, receiver: Instance, name: str, arguments: Arguments) -> Type | None:
    program, row = types.program, receiver.args[0]
    if not _is_a(program, receiver, QUERY, SELECT, _RESULT, _SCALARS, _PAGE):
        return None
    if name in _REFINING:
        return (receiver,)
    if name in _RESHAPING:
        return (replace(receiver, args=()),)
    if name in ("join", "outerjoin", "select_from") and arguments.written:
        return (_joined(types, receiver, *arguments.written),)
    if _is_a(program, receiver, _RESULT):
        if (shape := _shape(_OF_RESULT, name)) and arguments.given(0, "index") is None:
            return _handed(program, shape, _first(row))
        whole = row[0] if len(row) == 1 and not shape else None
        if type(whole) is not Instance or not whole.fixed:
            return None
        return _handed(program, _shape(_OF_QUERY, name), _fixed(program, _ROW, *whole.args))
    if _is_a(program, receiver, SELECT) or any(_is_a(program, at, "builtins.tuple") for at in row):
        return None
    row = _first(row) if name == "scalar" else row
    is_of_rows = _is_a(program, receiver, "sqlalchemy.RowReturningQuery")
    return None if is_of_rows else _handed(program, _shape(_OF_QUERY, name), row)


def _joined(types: Evaluator, statement: Instance, scope: Scope, call: v.Call) -> Instance:
    """`filter_by` looks in what was joined last; in a `select` of version 2.1, in all."""
    program = types.program
    if not _was_built(statement):
        return statement
    target = join(_join_target(types, scope, given) for given in call.args[:1]) or ANY
    installed = program.libraries.distribution("sqlalchemy")
    is_last_only = installed is not None and installed.version.startswith(("1.", "2.0."))
    if not (is_last_only or _is_a(program, statement, QUERY)):
        target = join((statement.args[1], target))
    if installed and installed.version.startswith("1.") and len(call.args) > 1:
        # It still takes several targets at once.
        others = (given for given in call.args[1:] if not scope.get(given, v.Compare))
        target = join((target, *(_join_target(types, scope, given) for given in others)))
    return replace(statement, args=(statement.args[0], target))


def _join_target(types: Evaluator, scope: Scope, argument: Id) -> Type:
    program, path = types.program, scope.get(argument, v.Attr)
    model = models_in(program, types.type_of(scope, argument))
    source = models_in(program, types.type_of(scope, path.base))[0] if path else None
    if is_known(model) or path is None or type(source) is not ClassValue:
        return model
    attribute = attributes(program, source.cls).get(path.name)
    if attribute and attribute.role is Role.RELATIONSHIP:
        target = target_of(program, attribute)
    else:
        ends = (end for end in backrefs(program).get(path.name, ()) if end.target is source.cls)
        target = next((end.origin.holder for end in ends), None)
    return models_in(program, (ClassValue(target),)) if target else ANY


def _shape(methods: dict[str, tuple[str, ...]], name: str) -> str:
    return next((shape for shape, names in methods.items() if name in names), "")


def _handed(program: Program, shape: str, row: Type) -> Type | None:
    """Rows, in one of the shapes that the tables of methods name."""
    if not (shape and row and is_known(row)):
        return None
    if shape in ("one", "optional"):
        return join((row, NONE_TYPE)) if shape == "optional" else row
    if shape == "page":
        page = _flask_class(program, "pagination.Pagination", "Pagination")
        return (Instance(page, (row,)),) if page else None
    containers = {
        "list": "builtins.list",
        "iterator": "typing.Iterator",
        "scalars": "sqlalchemy.engine.ScalarResult",
    }
    return instance_of(program, containers[shape], row)
