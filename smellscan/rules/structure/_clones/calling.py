"""Whether one scope can call a function, and how it would spell the call."""

from posixpath import dirname
from typing import NamedTuple

from smellscan.core.repair import AddImport
from smellscan.dataflow.writes.sharing import project_classes
from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.names.imports import absolute_name
from smellscan.program.names.loading import loaded_with
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import is_protocol, is_subclass
from smellscan.rules.structure._clones.homes import import_name
from smellscan.rules.structure._clones.steps import is_async
from smellscan.rules.structure._clones.unify import spelling
from smellscan.rules.structure._clones.variants import PLAIN_DECORATORS, is_entry_point


class Callee(NamedTuple):
    """The call to write."""

    text: str
    needs: AddImport | None
    is_shadowed: bool  # its name already means something else there


def is_helper(function: Scope, site: Scope) -> bool:
    """The tests that need no comparison of the two."""
    is_visible = function.outer.kind == "module" or (
        function.outer.kind == "class" and function.outer.outer.kind == "module"
    )
    return (
        is_visible
        and PLAIN_DECORATORS.issuperset(function.decorator_names)
        and (is_async(site) or not is_async(function))
        and not any(parameter.kind in VARIADIC for parameter in function.header.parameters)
        and not (function.body.yields or function.body.outer_writes or site.body.outer_writes)
        and not is_entry_point(function)
    )


def callee(
    program: Program, function: Scope, site: Scope, arguments: dict[str, Id]
) -> Callee | None:
    """The call of a function with some expressions of a site, if it can be made from there."""
    parameters = function.header.parameters
    if not _takes(program, function, site, arguments):
        return None
    if function.receiver:
        receiver = _receiver(program, function, site, arguments)
        found = Callee(f"{receiver}.{function.name}", None, False) if receiver else None
        parameters = parameters[1:]
    else:
        found = _reference(program, function, site)
    written = _argument_list(function, site, parameters, arguments)
    if found is None or written is None:
        return None
    return found._replace(text=f"{'await ' * is_async(function)}{found.text}({written})")


def _takes(program: Program, function: Scope, site: Scope, arguments: dict[str, Id]) -> bool:
    """False if an argument is of one of the project's classes, and its parameter of another."""
    for at, parameter in function.every(v.Param):
        given = arguments.get(parameter.name, NONE)
        is_declared = function.header.parameters[parameter.index].annotation != NONE
        wanted = project_classes(program, function, at) if is_declared and given != NONE else []
        if wanted and not any(is_protocol(program, cls) for cls in wanted):
            found = project_classes(program, site, given)
            if found and not any(is_subclass(program, it, cls) for it in found for cls in wanted):
                return False
    return True


def _receiver(program: Program, method: Scope, site: Scope, arguments: dict[str, Id]) -> str:
    """The expression to call a method on; empty if the site has none of that class."""
    parameters = method.header.parameters
    given = arguments.get(parameters[0].name, NONE) if parameters else NONE
    own = _own_instance(site)
    if given != NONE and site.path(given) != own:
        return (
            spelling(site, given) if project_classes(program, site, given) == [method.outer] else ""
        )
    if not own or site.name == method.name:
        return ""
    if (site.receiver, method.receiver) == ("class", "instance"):
        return ""
    return own if is_subclass(program, site.outer, method.outer) else ""


def _own_instance(site: Scope) -> str:
    return site.header.parameters[0].name if site.receiver else ""


def _reference(program: Program, function: Scope, site: Scope) -> Callee | None:
    """A function or static method, by a name that the site has or can import."""
    top = function.owner or function
    if site.owner is top and (own := _own_instance(site)):
        return Callee(f"{own}.{function.name}", None, False)
    is_local = top.name in site.body.bindings and site.kind != "module"
    if function.module is site.module:
        is_too_early = site.kind == "module" and any(
            statement.line < top.header.line and statement.kind in ("for", "while", "with")
            for statement in site.body.statements
        )
        return None if is_too_early else Callee(function.qualname, None, is_local)
    if function.owner and function.name.startswith("_"):
        return None
    if imported := _imported_as(program, top, site.module):
        return Callee(imported + function.qualname.removeprefix(top.name), None, is_local)
    if not _can_import(program, site.module, function.module):
        return None
    is_shadowed = is_local or top.name in site.module.scope.body.bindings
    needs = AddImport(import_name(program, function.module), top.name)
    return Callee(function.qualname, needs, is_shadowed)


def _imported_as(program: Program, definition: Scope, module: Module) -> str:
    top, homes = module.scope, (definition.module.name, import_name(program, definition.module))
    for name, bindings in top.body.bindings.items():
        bound = top.get(bindings[-1], v.Bound)
        imported = top.get(bound.value, v.Imported) if bound else None
        if imported and top.body.statements[top.statement_of(bindings[-1])].parent == NONE:
            whole = ".".join(filter(None, [absolute_name(module, imported), imported.name]))
            if whole in (f"{home}.{definition.name}" for home in homes):
                return name
            if whole in homes:
                return f"{whole if imported.binds_root else name}.{definition.name}"
    return ""


def _can_import(program: Program, importer: Module, target: Module) -> bool:
    parts = import_name(program, target).split(".")
    if parts[-1] in ("__main__", "setup") or not all(part.isidentifier() for part in parts):
        return False
    layout = program.project.layout
    is_script = not layout.is_package(dirname(importer.path))
    # Another package of the project will do, but not a folder of scripts.
    is_library = layout.is_package(dirname(target.path)) or (
        len(parts) == 1 and "text:__main__" not in target.facts.index
    )
    is_near = (
        parts[0] == import_name(program, importer).partition(".")[0]
        or "import:" + parts[0] in importer.facts.index
        or (is_script and dirname(target.path) == dirname(importer.path))
        or (is_library and layout.import_root(target.path) in layout.search_path(importer.path))
    )
    return is_near and importer.path not in loaded_with(program, target.path)


def _argument_list(
    function: Scope, site: Scope, parameters: list[Parameter], arguments: dict[str, Id]
) -> str | None:
    """None if a parameter that needs an argument has none."""
    written = []
    by_keyword = False
    for parameter in parameters:
        given = arguments.get(parameter.name, NONE)
        text = _argument(site, given) if given != NONE else ""
        default = function.outer.get(parameter.default, v.Const)
        const = site.get(given, v.Const)
        is_default = default and const and repr(default.value) == repr(const.value)
        if not text and parameter.default == NONE:
            return None
        if not text or (is_default and parameter.kind is not ParameterKind.POSITIONAL_ONLY):
            by_keyword = True
        elif by_keyword or parameter.kind is ParameterKind.KEYWORD_ONLY:
            written.append(f"{parameter.name}={text}")
        else:
            written.append(text)
    return ", ".join(written)


def _argument(site: Scope, given: Id) -> str:
    """As it is written. Inside an f-string, only a plain path is sure to be placed right."""
    text, path = site.source(given), site.path(given)
    return path if path and path != text.replace('"', "'") else text
