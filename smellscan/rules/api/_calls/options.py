"""Decides whether a string argument is outside the closed set that its callee accepts."""

import re

from msgspec.structs import replace

from smellscan.absence.library_search import package_of
from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import ANY, annotation_type, literal_type
from smellscan.program.types.classes import ancestor_names, ancestry, known_ancestors
from smellscan.program.types.fields import class_variables
from smellscan.program.types.matching import accepts
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Type
from smellscan.rules.api._calls.binding import Fault, Place, Problem, Shape, Signature, bind
from smellscan.rules.api._calls.knowledge import OptionsTable
from smellscan.rules.api._calls.listed_options import (
    is_listed,
    parameter_name,
    table_entry,
)
from smellscan.rules.api._calls.runtime import declared_signatures
from smellscan.rules.api._calls.targets import other_targets, target_of
from smellscan.rules.api._calls.tracing import refusal
from smellscan.rules.api._calls.uses import strings_in
from smellscan.rules.api._calls.walking import Probe

_NO_MEMBER = regex(r"__.*|_.*_")  # of an enumeration
_LITERAL = regex(r"Literal\[[^\]]*\]")
_KEEPS_MEANING = ("lower", "upper", "casefold", "strip")


@query(on_cycle=False)
def may_be_option(program: Program, atom: Atom, place: Place) -> bool:
    """A cheap test that spares nearly every string argument a look at its callee's body."""
    if not isinstance(atom, (Function, ClassValue)):
        return type(atom) is Instance and table_entry(program, atom, place) is not None
    signatures = declared_signatures(program, atom)
    holder = atom.cls if type(atom) is ClassValue else atom.scopes[-1]
    if holder.module.in_project:
        return type(atom) is ClassValue or _is_examined(program, signatures[-1], place)
    if is_listed(program, atom, place):
        return True
    if holder.module.name == "builtins":
        return any(_literals(_annotation(program, one, place)) for one in signatures)
    choosing = program.knowledge.load(OptionsTable).choosing_parameters
    return bool(re.search(choosing, parameter_name(program, atom, place))) or any(
        _looks_like_choice(program, signature, place) for signature in signatures
    )


@query(on_cycle=None)
def option_problem(program: Program, atom: Atom, probe: Probe) -> Problem | None:
    """Why a callee refuses a value, if that is proven."""
    value, place = str(probe.value), probe.place
    signatures = [
        one for one in declared_signatures(program, atom) if bind(one, probe.shape) is None
    ]
    declared = [_annotation(program, one, place) for one in signatures]
    literals = tuple(dict.fromkeys(text for one in declared for text in _literals(one)))
    if value in literals:
        return None
    problem = refusal(program, [atom], probe)
    if problem is not None:
        return replace(problem, accepted=literals) if problem.check and literals else problem
    if type(atom) is ClassValue and not literals:
        return _enum_problem(program, atom, probe) or _field_problem(program, atom, probe)
    actual = literal_type(program, value)
    if not literals or any(accepts(program, one, actual) is not False for one in declared):
        return None
    if _may_accept_more(program, atom, signatures[-1], probe, literals):
        return None
    return Problem(Fault.OPTION, (), signatures[-1], literals, is_declared=True)


def _annotation(program: Program, signature: Signature, place: Place) -> Type:
    number = signature.number_of(place)
    annotation = NONE if number is None else signature.parameters[number].annotation
    if annotation == NONE:
        return ANY
    return annotation_type(program, signature.scope.outer, annotation)


def _literals(declared: Type) -> list[str]:
    return [one.literal for one in declared if type(one) is Instance and type(one.literal) is str]


def _looks_like_choice(program: Program, signature: Signature, place: Place) -> bool:
    number = signature.number_of(place)
    default = NONE if number is None else signature.parameters[number].default
    text = signature.scope.outer.literal(default)
    is_word = isinstance(text, str) and text[:1].isalpha()
    return is_word or bool(_literals(_annotation(program, signature, place)))


def _is_examined(program: Program, signature: Signature, place: Place) -> bool:
    number, function = signature.number_of(place), signature.scope
    if number is None or function.module.is_stub:
        return isinstance(place, str)
    if _literals(_annotation(program, signature, place)):
        return True
    kinds = {one.kind for one in function.body.statements}
    if not kinds.isdisjoint(("raise", "assert")):
        return True
    # It raises nothing itself, so only a look-up or a callee could.
    name, values = signature.parameters[number].name, function.values
    reads = {n for n, one in enumerate(values) if type(one) is v.Local and one.name == name}
    return any(
        (type(one) is v.Subscript and one.index in reads)
        or (type(one) is v.Keyword and one.value in reads)
        or (type(one) is v.Call and not reads.isdisjoint(one.args))
        or (type(one) is v.Attr and one.base in reads and one.name in _KEEPS_MEANING)
        for one in values
    )


def _enum_problem(program: Program, atom: ClassValue, probe: Probe) -> Problem | None:
    """Calling an enumeration looks a member up by its value."""
    cls, order = atom.cls, ancestry(program, atom.cls)
    if "enum.Enum" not in ancestor_names(program, cls) or probe.shape != Shape(1) or not atom.exact:
        return None
    own = [
        one
        for one in order
        if not isinstance(one, Scope) or one.module.name not in ("enum", "builtins")
    ]
    if (
        own != [cls]
        or cls.header.keywords
        or not {"_missing_", "__new__", "__init__"}.isdisjoint(cls.body.bindings)
    ):
        return None
    members = [
        one
        for one in class_variables(program, cls)
        if one.value != NONE and not _NO_MEMBER.fullmatch(one.name)
    ]
    values = [cls.literal(one.value) for one in members]
    texts = tuple(one for one in values if isinstance(one, str))
    if not texts or len(texts) < len(values) or probe.value in texts or cls.body.stores:
        return None
    signature = Signature(cls, [Parameter("value", ParameterKind.ORDINARY, NONE, NONE)])
    return Problem(Fault.OPTION, (), signature, texts, reason="no member has that value")


def _field_problem(program: Program, atom: ClassValue, probe: Probe) -> Problem | None:
    """A framework that validates holds a field to its annotation, unless a validator is first."""
    target, name = target_of(program, atom), str(probe.place)
    signature = target[-1][0] if target else None
    if signature is None or not signature.raises or name not in signature.names:
        return None
    own = [cls for cls in known_ancestors(program, atom.cls) if package_of(cls) != signature.maker]
    owner = next((cls for cls in own if name in cls.body.bindings), None)
    bound = owner.get(owner.body.bindings[name][-1], v.Bound) if owner else None
    if not (owner and bound and atom.exact and _is_literal(owner, bound.annotation)):
        return None
    is_validated = any(
        dotted.startswith(signature.maker + ".") and dotted.endswith("validator")
        for cls in own
        for method in cls.children
        for decorator in method.header.decorators
        for dotted in dotted_names(program, cls, decorator)
    )
    declared = annotation_type(program, owner, bound.annotation)
    literals = tuple(_literals(declared))
    is_refused = accepts(program, declared, literal_type(program, probe.value)) is False
    reason = f"{signature.maker} holds the field to `{owner.quote(bound.annotation)}`"
    problem = Problem(Fault.OPTION, (), signature, literals, reason=reason)
    return problem if literals and is_refused and not is_validated else None


def _is_literal(scope: Scope, annotation: Id) -> bool:
    """Written out, and perhaps optional. An alias may hide a validator in `Annotated`."""
    if union := scope.get(annotation, v.Binary):
        return _is_literal(scope, union.left) and bool(scope.get(union.right, v.Const))
    form = scope.get(annotation, v.Subscript)
    if form and scope.last_name(form.base) == "Optional":
        return _is_literal(scope, form.index)
    return form is not None and scope.last_name(form.base) == "Literal"


def _may_accept_more(
    program: Program, atom: Atom, declared: Signature, probe: Probe, literals: tuple[str, ...]
) -> bool:
    """Whether anything suggests that an annotation lists less than the code takes."""
    value = str(probe.value).lower()
    if any(one.lower().startswith(value) for one in literals):
        return True  # many take any case, or an abbreviation
    targets = [target_of(program, atom), *other_targets(program, atom)]
    if not all(targets):
        return True
    for signature in (one for target in targets for overloads in target for one in overloads):
        if not signature.scope.module.is_stub and _takes_apart(program, signature, probe):
            return True
    if declared.scope.module.in_project:
        return value in map(str.lower, strings_in(program, declared.scope))
    name = parameter_name(program, atom, probe.place)
    quoted = re.compile(rf"""["']{re.escape(value)}["']""", re.IGNORECASE)
    naming = program.libraries.modules_naming(package_of(declared.scope), name)
    found = filter(None, map(program.libraries.find, naming))
    texts = ("\n".join(program.libraries.lines(each.source)) for each in found if each.source)
    return any(quoted.search(text) and quoted.search(_LITERAL.sub("", text)) for text in texts)


def _takes_apart(program: Program, signature: Signature, probe: Probe) -> bool:
    """Whether the source declares a wider type, or works on the text of the value."""
    number, function = signature.number_of(probe.place), signature.scope
    if number is None or signature.maker:
        return True
    literals = _literals(_annotation(program, signature, probe.place))
    is_annotated = signature.parameters[number].annotation != NONE
    if is_annotated and (not literals or probe.value in literals):
        return True
    name = signature.parameters[number].name
    return any(
        function.path(value.base) == name and getattr(value, "name", "") not in _KEEPS_MEANING
        for value in function.values
        if isinstance(value, (v.Attr, v.Subscript))
    )
