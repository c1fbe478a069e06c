"""Declarations that FastAPI refuses when the module is imported, or for every request."""

from collections.abc import Iterator

from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.fastapi.parameters import DEPENDS, Declared, declared, dependency_of
from smellscan.frameworks.routes.invocations import Invocation
from smellscan.frameworks.routes.views import definition_at
from smellscan.frameworks.wiring import Miswiring
from smellscan.program.dependencies import might_provide
from smellscan.program.names.imports import find_library
from smellscan.program.names.resolution import defined_scopes, library_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names, ancestry, known_ancestors

_NO_BODY = (204, 205, 304)
_RESPONSE = "starlette.Response"
_PASSED = frozenset({"starlette.HTTPConnection", _RESPONSE, "starlette.BackgroundTasks"})
_NO_SCHEMA = ("abc", "sqlalchemy", "starlette")  # pydantic knows none of their classes
_SCHEMA_HOOKS = frozenset({"__get_pydantic_core_schema__", "__get_validators__"})
_UNIONS = ("Optional", "Union", "List", "list")


def refusal(function: Scope, at: Id, message: str, advice: str, name: str) -> Miswiring:
    """A fault at a value in the header of a function."""
    outer = function.outer
    return Miswiring(
        message=message,
        location=outer.head(at) if outer.get(at, v.Call) else outer.location(at),
        subject=f"{function.qualname}.{name}",
        use=(outer, outer.values[at]),
        raises=("AssertionError", "RuntimeError", "fastapi.exceptions.FastAPIError"),
        help=advice,
    )


def check_parameters(
    program: Program, function: Scope, in_path: frozenset[str], depth: int = 0
) -> Iterator[Miswiring]:
    """Those of a view, and of its dependencies."""
    for parameter in function.header.parameters:
        found = declared(program, function, parameter)
        if fault := _parameter_fault(program, found, parameter.name in in_path):
            at = parameter.default if found.default else parameter.annotation
            message = f"FastAPI refuses `{parameter.name}`: {fault[0]}"
            yield refusal(function, at, message, fault[1], parameter.name)
        elif found.marker and found.kind in DEPENDS and depth < 3:
            source = dependency_of(program, found.marker)
            is_own = source and source.module.in_project and source.kind == "function"
            if source and is_own and not source.header.decorators and not source.owner:
                yield from check_parameters(program, source, in_path, depth + 1)


def _parameter_fault(program: Program, found: Declared, in_path: bool) -> tuple[str, str] | None:
    annotated, kind = found.annotated, found.kind
    if annotated and found.default and (kind in DEPENDS or annotated.kind not in DEPENDS):
        both = f"it has `{annotated.kind}` in `Annotated` and `{kind}` as its default"
        return both, "keep one of them"
    if annotated and annotated.kind not in DEPENDS:
        scope = annotated.call.scope
        default = scope.argument(annotated.call.call, 0, "default")
        if scope.get(default, v.Const):
            return f"`{annotated.kind}` has a default inside `Annotated`", "give it with `=`"
        if in_path and found.parameter.default != NONE:
            return "it is in the path, and has a default", "remove the default"
    if in_path and kind not in ("", "Path", *DEPENDS):
        return f"it is in the path, and is declared with `{kind}`", "use `Path`, or rename it"
    if kind in ("Form", "File") and _lacks_multipart(program):
        return f"`{kind}` needs python-multipart", "add python-multipart to the dependencies"
    if found.is_plain and found.type and (cls := _without_schema(program, found.type, _PASSED)):
        return f"`{cls.name}` is not a pydantic type", "supply it with `Depends`, or use a model"
    return None


def _lacks_multipart(program: Program) -> bool:
    return find_library(program, "fastapi") is not None and not any(
        find_library(program, name) or might_provide(program, name)
        for name in ("python_multipart", "multipart")
    )


def check_response(program: Program, function: Scope, route: Invocation) -> Iterator[Miswiring]:
    """The response model, which is the return annotation unless one is given."""
    outer = function.outer
    is_given = route.scope.argument(route.call, None, "response_model") != NONE
    returns = (outer, function.header.returns) if function.header.returns != NONE else None
    model = route.argument(None, "response_model") if is_given else returns
    if model is None or model[0] is not outer or route.is_spread or function.body.yields:
        return
    if not is_given and not _utility(program, "get_typed_return_annotation"):
        return
    advice = "pass `response_model=None`"
    if cls := _without_schema(program, model, frozenset(() if is_given else [_RESPONSE])):
        message = f"FastAPI refuses this response model: `{cls.name}` is not a pydantic type"
        yield refusal(function, model[1], message, advice, "return")
    elif (status := _status(program, route)) in _NO_BODY and _is_body(program, model):
        message = (
            f"FastAPI takes `{outer.quote(model[1])}` for a body, which status {status} forbids"
        )
        yield refusal(function, route.id, message, advice, "return")


def _status(program: Program, route: Invocation) -> object:
    given = route.argument(None, "status_code")
    status = constant(program, *given) if given else None
    is_named = given and given[0].last_name(given[1]) in ("HTTP_204_NO_CONTENT", "NO_CONTENT")
    return 204 if is_named else status


def _is_body(program: Program, model: Place) -> bool:
    scope, value = model[0], model[0].values[model[1]]
    if type(value) is v.Const and value.value is None:
        # Postponed, it evaluates to `NoneType`, which older versions take for a model.
        index, reader = scope.module.facts.index, _utility(program, "get_typed_annotation")
        is_postponed = "module:__future__" in index and "import:annotations" in index
        return is_postponed and bool(reader) and "type(None)" not in reader
    cls = definition_at(program, model)
    if cls and cls.kind == "class":
        is_read = len(known_ancestors(program, cls)) == len(ancestry(program, cls))
        return is_read and _RESPONSE not in ancestor_names(program, cls)
    return type(value) is v.Subscript and scope.last_name(value.base).lower() in ("dict", "list")


def _utility(program: Program, name: str) -> str:
    """The source of a function of the installed FastAPI; empty if it has none such."""
    defined = defined_scopes(library_symbols(program, "fastapi.dependencies.utils." + name))
    return "".join(
        "\n".join(it.module.lines[it.header.line - 1 : it.header.end_line]) for it in defined
    )


def _without_schema(program: Program, type_: Place, special: frozenset[str]) -> Scope | None:
    """A class in an annotation that pydantic cannot validate. `special` ones may stand alone."""
    scope, value = type_[0], type_[0].values[type_[1]]
    parts = [value.left, value.right] if type(value) is v.Binary else []
    if type(value) is v.Subscript and scope.last_name(value.base) in _UNIONS:
        listed = scope.get(value.index, v.Display)
        parts = listed.items if listed else [value.index]
    if parts:
        inner = (_without_schema(program, (scope, part), frozenset()) for part in parts)
        return next(filter(None, inner), None)
    cls = definition_at(program, type_)
    if not cls or cls.kind != "class" or special & ancestor_names(program, cls):
        return None
    if _PASSED & ancestor_names(program, cls):
        return cls
    bases = known_ancestors(program, cls)
    is_refused = len(bases) == len(ancestry(program, cls)) and all(
        (base.module.in_project or base.module.name.partition(".")[0] in _NO_SCHEMA)
        and not (base.module.in_project and (base.header.decorators or base.header.keywords))
        and base.name not in ("UploadFile", "MappedAsDataclass")
        and _SCHEMA_HOOKS.isdisjoint(base.body.bindings)
        for base in bases[:-1]
    )
    return cls if is_refused and bases[:-1] else None
