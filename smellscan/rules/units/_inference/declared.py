"""Units that annotations, comments and the help of options declare."""

import sys
from collections.abc import Iterator, Mapping

from smellscan.conventions.comments import remarks_in
from smellscan.conventions.units.names import Vocabulary, vocabulary
from smellscan.conventions.units.prose import commented_unit, marked_unit, only_unit
from smellscan.conventions.units.scales import Unit
from smellscan.dataflow.evaluate import number
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.names.imports import imported_module
from smellscan.program.names.resolution import Binding, Symbols, follow_binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.units._inference.forms import name_of, text_at
from smellscan.rules.units._inference.measures import Link, Measure, checked_by_literal, stated

_DESCRIBING_KEYWORDS = ("unit", "units", "description", "help", "help_text", "doc")
_NUMBERS = ("int", "float", "INT", "FLOAT", "IntRange", "FloatRange")


@query(on_cycle=None)
def annotated_unit(program: Program, scope: Scope, annotation: Id) -> Unit | None:
    """The unit in `Annotated[float, "ms"]`, or of a `NewType` or an alias."""
    value = scope.values[annotation] if annotation != NONE else None
    names = vocabulary(program)
    if type(value) is v.Binary:
        return only_unit(annotated_unit(program, scope, side) for side in (value.left, value.right))
    if type(value) is v.Subscript:
        items = scope.get(value.index, v.Display)
        head = scope.last_name(value.base)
        if head == "Annotated" and items and items.items:
            marked = only_unit(marker_unit(names, scope, marker) for marker in items.items[1:])
            return marked or annotated_unit(program, scope, items.items[0])
        is_wrapper = head in ("Optional", "Final", "ClassVar", "Mapped", "list", "List", "Sequence")
        return annotated_unit(program, scope, value.index) if is_wrapper else None
    if type(value) is v.Attr and value.name[0].isupper():
        return _aliased(program, reference_symbols(program, scope, annotation))
    name = name_of(scope, annotation) if isinstance(value, (v.Outer, v.Local, v.Const)) else ""
    return aliased_unit(program, scope.module, name)


@query(on_cycle=None)
def aliased_unit(program: Program, module: Module, name: str) -> Unit | None:
    """The unit of a `NewType` or type alias of the project, by a module's name for it."""
    scope = module.scope
    bindings = scope.body.bindings.get(name, [])
    bound = scope.get(bindings[0], v.Bound) if bindings and name[0].isupper() else None
    if bound is None or program.project.paths_with("def:" + name):
        return None
    imported = scope.get(bound.value, v.Imported)
    if imported and not imported.level and imported.module.split(".")[0] in sys.stdlib_module_names:
        return None
    source = imported_module(program, module, imported) if imported else None
    if imported and not (source and source.in_project):
        return None
    return _aliased(program, follow_binding(program, scope, bindings[0]))


def marker_unit(names: Vocabulary, scope: Scope, marker: Id) -> Unit | None:
    """The unit in one piece of metadata: `"ms"`, `Unit("ms")`, `Field(description="in ms")`."""
    value = scope.values[marker]
    if type(value) is v.Const and isinstance(value.value, str):
        return marked_unit(names, value.value)
    if type(value) is v.Call:
        described = (scope.argument(value, None, keyword) for keyword in _DESCRIBING_KEYWORDS)
        is_unit = "unit" in scope.last_name(marker).lower()
        parts = [*(value.args[:1] if is_unit else ()), *described]
        return only_unit(marker_unit(names, scope, part) for part, _ in scope.each(parts, v.Const))
    return names.table.words.get(scope.last_name(marker).lower())


@query(on_cycle={})
def commented(program: Program, scope: Scope) -> Mapping[Id, Measure]:
    """What comments say of a scope's constants and settings, by target."""
    remarks = remarks_in(scope) if scope.module.in_project else ()
    measures = (_commented(program, scope, statement, text) for statement, text in remarks)
    return {said.steps[0].id: said for said in measures if said}


def _commented(program: Program, scope: Scope, statement: Statement, text: str) -> Measure | None:
    names, value, target = vocabulary(program), statement.operands[0], statement.operands[-1]
    start = _starting_value(names, scope, value)
    if start != NONE and type(scope.values[start]) not in (v.Const, v.Binary):
        return None
    name = scope.own_member(target) or getattr(scope.get(target, v.Bound), "name", "")
    if not name or names.unit(name) or not names.may_hold_unit(name):
        return None
    amount = _written_number(program, scope, start)
    if amount is None and start != NONE:
        return None
    unit = commented_unit(names, text, amount, is_product=scope.get(start, v.Binary) is not None)
    said = stated(unit, Link.COMMENT, scope, target, name) if unit else None
    return checked_by_literal(said, amount)


def _starting_value(names: Vocabulary, scope: Scope, value_id: Id) -> Id:
    """The default in `int(os.getenv("WAIT", 5))` or `Field(default=5)`; NONE if it has none."""
    while call := scope.get(value_id, v.Call):
        name = scope.last_name(value_id)
        is_lookup = name in names.table.calls.lookups
        if not (is_lookup or name in _NUMBERS or name in ("Field", "field")):
            break
        value_id = scope.argument(call, max(len(call.args) - 1, 1) if is_lookup else 0, "default")
    return value_id


def _written_number(program: Program, scope: Scope, value_id: Id) -> float | None:
    text = text_at(scope, value_id)
    if text.isdecimal() and len(text) < 20:
        return float(text)
    return number(program, scope, value_id) if value_id != NONE else None


@query(on_cycle={})
def parsed_options(program: Program, module: Module) -> Mapping[str, Measure]:
    """What `help=` says of a module's argparse options, by the attribute that each is parsed to."""
    said: dict[str, list[Measure | None]] = {}
    for method in ("add_argument", "add_option"):
        for scope in module.scopes_with("call:" + method):
            for name, measure in _options(
                program, scope, [at for at, _ in scope.calls_named(method)]
            ):
                said.setdefault(name, []).append(measure)
    return {
        name: first
        for name, (first, *others) in said.items()
        if first and all(other and other.unit is first.unit for other in others)
        if "store:" + name not in module.facts.index  # it may be converted where it is
    }


def described_parameters(program: Program, function: Scope) -> dict[str, Measure]:
    """What `@click.option(help=...)`, or a default such as `Query(description=...)`, says."""
    outer, header = function.outer, function.header
    options = [at for at in header.decorators if outer.last_name(at) == "option"]
    found = (
        {name: said for name, said in _options(program, outer, options) if said} if options else {}
    )
    for parameter in header.parameters:
        is_call = parameter.default != NONE and type(outer.values[parameter.default]) is v.Call
        if is_call and (said := _helped(program, outer, parameter.default, parameter.name)):
            found[parameter.name] = said
    return found


def _options(
    program: Program, scope: Scope, calls: list[Id]
) -> Iterator[tuple[str, Measure | None]]:
    for call_id, call in scope.each(calls, v.Call):
        flags = [text_at(scope, argument) for argument in call.args]
        # A name without dashes comes first, then the first long flag.
        flags.sort(key=lambda flag: (flag.startswith("-"), not flag.startswith("--")))
        name = text_at(scope, scope.argument(call, None, "dest"))
        if name := name or "".join(flags[:1]).lstrip("-").replace("-", "_"):
            yield name, _helped(program, scope, call_id, name)


def _helped(program: Program, scope: Scope, call_id: Id, name: str) -> Measure | None:
    """Help says what to type, and nothing of what a converter makes of that."""
    call, names = scope.get(call_id, v.Call), vocabulary(program)
    unit = marker_unit(names, scope, call_id) if call and call.keywords else None
    if call is None or unit is None:
        return None
    converters = (
        scope.argument(call, None, key) for key in ("type", "callback", "parser", "action")
    )
    if any(at != NONE and scope.last_name(at) not in _NUMBERS for at in converters):
        return None
    default = _written_number(program, scope, scope.argument(call, 0, "default"))
    return checked_by_literal(stated(unit, Link.HELP, scope, call_id, name), default)


def _aliased(program: Program, symbols: Symbols) -> Unit | None:
    alias = symbols[0] if len(symbols) == 1 else None
    if type(alias) is not Binding:
        return None
    bound, scope = alias.bound, alias.scope
    if bound is None or alias.defined or not scope.module.in_project:
        return None
    if scope.last_name(bound.value) in ("NewType", "float", "int", "Decimal"):
        return vocabulary(program).unit(alias.name)
    is_type = scope.get(bound.value, v.Subscript) is not None
    return annotated_unit(program, scope, bound.value) if is_type else None
