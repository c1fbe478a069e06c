"""The types of the things that names resolve to."""

from collections.abc import Sequence

from smellscan.facts.values import NONE
from smellscan.program.names.resolution import Binding, Symbols, Unresolved, defined_scopes
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY, annotation_type
from smellscan.program.types.classes import special_form
from smellscan.program.types.decorators import combined_effect, is_made_instance
from smellscan.program.types.model import (
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Type,
    Why,
    join,
    substitute,
    unknown,
)
from smellscan.program.types.models import modelled_variable


def symbols_type(evaluator: Evaluator, symbols: Symbols) -> Type:
    """The type of a name that may have any of these bindings."""
    defined = defined_scopes(symbols)
    types: list[Type] = [definitions_type(evaluator, defined)] if defined else []
    variables = []
    for symbol in symbols:
        if type(symbol) is Unresolved:
            types.append(unknown(Why.NOT_INSTALLED, symbol.name))
        elif type(symbol) is not Binding:
            types.append((symbol,))
        elif not symbol.defined:
            variables.append(symbol)
    for variable in variables:
        bound = variable.bound
        if special_form(variable):
            types.append(ANY)
        elif proxied := modelled_variable(evaluator.program, variable):
            types.append(proxied)
        elif bound is None or bound.value != NONE:
            types.append(evaluator.root.type_of(variable.scope, variable.id))
        elif not (evaluator.doubts_annotations and len(variables) > 1):
            declared = annotation_type(evaluator.program, variable.scope, bound.annotation)
            types.append(substitute(declared, {}))
    return types[0] if len(types) == 1 else join(types)


def definitions_type(evaluator: Evaluator, defined: Sequence[Scope]) -> Type:
    """The type of a name bound by some `def` and `class` statements."""
    classes = tuple(
        Instance(one, exact=True) if is_made_instance(evaluator.program, one) else ClassValue(one)
        for one in defined
        if one.kind == "class"
    )
    return classes + functions(evaluator, [one for one in defined if one.kind != "class"])


def functions(evaluator: Evaluator, defined: Sequence[Scope]) -> tuple[Function, ...]:
    """Definitions of one name, with each run of overloads and its implementation as one."""
    groups: list[list[Scope]] = []
    for one in defined:
        if groups and "overload" in groups[-1][-1].decorator_names:
            groups[-1].append(one)
        else:
            groups.append([one])
    found = []
    for group in groups:
        effect = combined_effect(evaluator, group[-1])
        # Overloads are written to describe the function as its callers see it.
        keeps_result = effect.keeps_result or len(group) > 1
        found.append(Function(tuple(group), None, False, effect.keeps_signature, keeps_result))
    return tuple(found)
