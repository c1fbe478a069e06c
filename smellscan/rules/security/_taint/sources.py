"""Recognises where text from outside enters the program."""

import re
from collections.abc import Iterator

from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.evaluate.names import only_binding
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.writes.parts import Path, first_attribute
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.entry_points import entry_point, routes_of
from smellscan.program.calls.callgraph import class_names, dotted_names, import_paths
from smellscan.program.names.resolution import defined_scopes, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Instance
from smellscan.rules.security._taint.patterns import is_strict
from smellscan.rules.security._taint.tables import Flow, SourceKind

_OPTIONS = ("option", "argument")
_TEXT_FIELDS = ("CharField", "EmailField", "URLField")
_WRITERS = ("open", "write_text", "write_bytes")
_SWITCH_ACTIONS = ("store_true", "store_false", "store_const", "count")


@query(on_cycle={})
def _sources_by_name(program: Program) -> dict[str, dict[str, SourceKind]]:
    found: dict[str, dict[str, SourceKind]] = {}
    for kind, names in program.knowledge.load(Flow).sources.items():
        for dotted in names:
            found.setdefault(dotted.rpartition(".")[2], {})[dotted] = kind
    return found


def source_kind(program: Program, scope: Scope, value_id: Id, path: Path) -> SourceKind | None:
    """The kind of source that a part of a reference or of a call's result is, if it is one."""
    member = first_attribute(path)
    if member and _is_request_member(program, scope, value_id, member):
        return "request"
    value = scope.values[value_id]
    if type(value) is v.Attr:
        if value.name == "cleaned_data" and _is_free_form_field(program, scope, value.base, path):
            return "request"
        if value.name == "input" and _is_tool_use(scope, value):
            return "tool"
    if type(value) is v.Local and not scope.get(scope.origin(value_id), v.Imported):
        return None
    known = _sources_by_name(program).get(scope.last_name(value_id), {})
    spelled = scope.path(value.func if type(value) is v.Call else value_id)
    for dotted, kind in known.items():
        if dotted.startswith("*."):
            own = spelled or _tail(scope, value_id)
            is_match = f".{own}".endswith(dotted[1:]) and "." in own
        else:
            is_match = dotted in dotted_names(program, scope, value_id)
        if is_match:
            return kind
    return None


def is_restricted(program: Program, scope: Scope, value_id: Id, kind: str, path: Path) -> bool:
    """Whether what a source gives is the project's own text, or is limited by its declaration."""
    if kind == "file":
        return _is_opened_to_write(scope, value_id) or _is_shipped(program, scope, value_id)
    if kind == "command-line" and scope.name == "handle" and path[:1] and path[0][0] == "item":
        return _is_closed_option(program, scope, str(path[0][1]))  # of Django's `**options`
    if kind == "command-line" and first_attribute(path):
        return _is_closed_option(program, scope, first_attribute(path))
    if kind == "request" and first_attribute(path) == "path":
        routes = [route for route in routes_of(program, scope) if route.decorator != NONE]
        paths = [route.path for route in routes if route.path]
        return bool(paths) and not any(re.search("[<{]", path) for path in paths)
    return False


def converts(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether the keywords of a call or declaration limit a value: `type=int`, `choices=...`."""
    harmless = program.knowledge.load(Flow).harmless_converters
    for _, keyword in scope.each(call.keywords, v.Keyword):
        known = scope.literal(keyword.value)
        if (
            keyword.name in ("choices", "enum", "is_flag", "count", "flag_value")
            or (keyword.name == "type" and scope.last_name(keyword.value) in harmless)
            or (keyword.name == "action" and known in _SWITCH_ACTIONS)
            or (keyword.name in ("pattern", "regex") and is_strict(str(known), "search"))
        ):
            return True
    return False


def entry_kind(program: Program, function: Scope) -> str | None:
    """What calls a function with outside values, if anything does."""
    table = program.knowledge.load(Flow)
    for decorator in function.header.decorators:
        name = function.outer.last_name(decorator)
        for kind, names in table.decorators.items():
            if name in names:
                is_remote = kind == "command-line" and not _is_for_a_terminal(program, function)
                return "command" if is_remote else kind
    cls = function.owner
    if cls and function.name == "handle" and (entry := entry_point(program, function)):
        return "command-line" if entry.kind == "command" else None  # Django's management command
    if cls and function.name in ("_run", "_arun"):
        is_tool = any(cls.outer.last_name(base).endswith("Tool") for base in cls.header.bases)
        return "tool" if is_tool else None
    return "request" if routes_of(program, function) else None


def is_sent_in_event(program: Program, function: Scope, number: int, path: Path) -> bool:
    """Whether a part of a parameter is what a client sent to an AWS Lambda handler."""
    kind, key = path[0] if path else ("", "")
    if number or kind != "item" or key not in program.knowledge.load(Flow).requests.event_keys:
        return False
    names = [parameter.name.lstrip("_") for parameter in function.header.parameters]
    return names == ["event", "context"] or function.qualname == "lambda_handler"


def _is_for_a_terminal(program: Program, function: Scope) -> bool:
    """A chat bot declares its commands just as a terminal program does, with another package."""
    outer, packages = function.outer, program.knowledge.load(Flow).command_line_packages
    decorators = [(outer, decorator) for decorator in function.header.decorators]
    for _, method in outer.each(sources(outer, *function.header.decorators), v.Attr):
        for group in defined_scopes(reference_symbols(program, outer, method.base)):
            decorators += [(group.outer, maker) for maker in group.header.decorators]
    names = (name for place in decorators for name in dotted_names(program, *place))
    return any(name.partition(".")[0] in packages for name in names)


def is_outside_parameter(program: Program, function: Scope, number: int) -> bool:
    """Whether the caller of an entry point can make this parameter any text."""
    parameter, outer = function.header.parameters[number], function.outer
    requests = program.knowledge.load(Flow).requests
    if parameter.name in requests.framework_parameters | requests.variables:
        # A request's body is often called `request` too.
        types = plain_type_of(program, function, number)
        is_model = any(type(atom) is Instance and atom.cls.module.in_project for atom in types)
        if not is_model or parameter.name not in requests.variables:
            return False
    for holder, call in declarations(program, outer, parameter.annotation, parameter.default):
        if holder.last_name(call.func) in requests.injectors or converts(program, holder, call):
            return False
    decorators = outer.each(function.header.decorators, v.Call)
    options = [call for _, call in decorators if outer.last_name(call.func) in _OPTIONS]
    if options:
        return any(
            parameter.name in [_destination(str(outer.literal(flag))) for flag in call.args]
            and not _is_closed(program, outer, call)
            for call in options
        )
    return not any(parameter.name in route.closed for route in routes_of(program, function))


def declarations(
    program: Program, scope: Scope, annotation: Id, default: Id
) -> Iterator[tuple[Scope, v.Call]]:
    """The calls that describe a parameter or field: its default, and those in `Annotated`."""
    yield from ((scope, call) for _, call in scope.each([default], v.Call))
    if annotation != NONE and (alias := only_binding(program, scope, annotation)):
        scope, annotation = alias.scope, alias.scope.origin(alias.id)
    subscript = scope.get(annotation, v.Subscript)
    extras = scope.get(subscript.index, v.Display) if subscript else None
    for _, call in scope.each([annotation, *(extras.items if extras else ())], v.Call):
        yield scope, call


def dependency(program: Program, function: Scope, number: int) -> tuple[Scope, Id] | None:
    """The reference to the function whose result fills a parameter."""
    parameter, outer = function.header.parameters[number], function.outer
    if not program.project.paths_with("call:Depends"):
        return None
    injectors = program.knowledge.load(Flow).requests.injectors
    for holder, call in declarations(program, outer, parameter.annotation, parameter.default):
        if holder.last_name(call.func) in injectors and call.args:
            return holder, call.args[0]
    return None


def _is_request_member(program: Program, scope: Scope, value_id: Id, member: str) -> bool:
    table = program.knowledge.load(Flow).requests
    value = scope.values[value_id]
    if member not in table.members or not isinstance(value, (v.Local, v.Outer, v.Attr)):
        return False
    if not table.classes.isdisjoint(dotted_names(program, scope, value_id)):
        return True
    classes = class_names(program, scope, value_id)
    if not table.classes.isdisjoint(classes):
        return True
    is_made_here = scope.get(scope.origin(value_id), v.Call) is not None
    return value.name in table.variables and not classes and not is_made_here


def _is_tool_use(scope: Scope, member: v.Attr) -> bool:
    """Whether an attribute is read from a local, where a reply's `tool_use` blocks are picked."""
    is_local = scope.get(member.base, v.Local) and not scope.method_of_self(member.base)
    return bool(is_local) and scope.number in scope.module.facts.index.get("text:tool_use", ())


def _is_free_form_field(program: Program, scope: Scope, form: Id, path: Path) -> bool:
    """Whether a key of a Django form's cleaned data is a text field that nothing checks."""
    name = str(path[0][1]) if path and path[0][0] == "item" else ""
    return any(
        cls.last_name(bound.value) in _TEXT_FIELDS
        and cls.argument(field, None, "validators") == NONE
        for atom in plain_type_of(program, scope, form)
        if type(atom) is Instance and (cls := atom.cls).module.in_project
        if cls.body.bindings.keys().isdisjoint(("clean", "clean_" + name))
        for _, bound in cls.each(cls.body.bindings.get(name, ()), v.Bound)
        for _, field in cls.each([bound.value], v.Call)
    )


def _tail(scope: Scope, value_id: Id) -> str:
    """The last two names of an attribute chain that has no plain spelling."""
    value = scope.values[value_id]
    member = scope.get(value.func if type(value) is v.Call else value_id, v.Attr)
    return f"{scope.last_name(member.base)}.{member.name}" if member else ""


def _destination(flag: str) -> str:
    return flag.lstrip("-").partition("/")[0].replace("-", "_").lower()


def _is_closed(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a command-line option cannot be free text."""
    default = scope.literal(scope.argument(call, None, "default"))
    is_typed_by_default = (
        isinstance(default, (int, float)) and scope.last_name(call.func) == "option"
    )
    return is_typed_by_default or converts(program, scope, call)


def _is_closed_option(program: Program, scope: Scope, name: str) -> bool:
    declared = [
        _is_closed(program, holder, call)
        for holder in scope.module.scopes_with("call:add_argument")
        or program.project.scopes_with("call:add_argument")
        for call_id, call in holder.calls()
        if holder.last_name(call_id) == "add_argument"
        for flag in (*call.args, holder.argument(call, None, "dest"))
        if _destination(str(holder.literal(flag))) == name
    ]
    return all(declared)


def _is_opened_to_write(scope: Scope, value_id: Id) -> bool:
    call = scope.get(value_id, v.Call)
    modes = [scope.argument(call, 1, "mode")] if call else []
    if call and len(call.args) == 1 and scope.get(call.func, v.Attr):  # as in `path.open("w")`
        modes += call.args
    return any(str(scope.literal(mode)).strip("bt") in ("w", "a", "x") for mode in modes)


@query(on_cycle=False)
def is_own_state(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a file has a fixed name, under which the same module also writes it."""
    name = _file_name(program, scope, value_id)
    return bool(name) and any(
        _file_name(program, writer, call_id) == name
        for function in _WRITERS
        for writer in scope.module.scopes_with("call:" + function)
        for call_id, _ in writer.calls_named(function)
        if function != "open" or _is_opened_to_write(writer, call_id)
    )


def _file_name(program: Program, scope: Scope, value_id: Id) -> str:
    """The last part of the path that a call opens, if that is fixed; else empty."""
    value_id = scope.origin(value_id)
    value, name = scope.values[value_id], scope.last_name(value_id)
    if isinstance(known := constant(program, scope, value_id), str):
        return known.rpartition("/")[2]
    if type(value) is v.Binary and value.op == "/":
        return _file_name(program, scope, value.right)
    if type(value) is not v.Call:
        binding = only_binding(program, scope, value_id) if type(value) is v.Outer else None
        return _file_name(program, binding.scope, binding.id) if binding else ""
    method = scope.get(value.func, v.Attr)
    if name in ("join", "joinpath", "Path"):
        parts = value.args[-1:]
    elif name.startswith(("open", "read_", "write_")):
        is_of_a_path = method and not any(import_paths(program, scope, method.base))
        parts = [method.base] if method and is_of_a_path else value.args[:1]
    else:
        return ""
    return _file_name(program, scope, parts[0]) if parts else ""


@query(on_cycle=False)
def _is_shipped(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a file's path shows that it is part of the project, such as a query's template."""
    parts = sources(scope, value_id)
    if re.search(program.knowledge.load(Flow).shipped_files, words_in(scope, parts)):
        return True
    bindings = (only_binding(program, scope, name) for name, _ in scope.each(parts, v.Outer))
    return any(_is_shipped(program, binding.scope, binding.id) for binding in bindings if binding)
