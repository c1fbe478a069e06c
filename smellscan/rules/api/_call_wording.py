"""What the rules about calls say of a signature, and of the way that an argument takes."""

from collections.abc import Iterable

from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Function,
    Instance,
    is_known,
    without_none,
)
from smellscan.rules.api._calls.binding import Problem, Signature
from smellscan.rules.evidence import origin_evidence, provider
from smellscan.rules.wording import MAX_LISTED, listed

_STARS = {ParameterKind.VAR_POSITIONAL: "*", ParameterKind.VAR_KEYWORD: "**"}


def function_name(scope: Scope) -> str:
    """How a reader knows a function: a constructor goes by its class."""
    is_constructor = scope.owner and scope.name in ("__init__", "__new__")
    return ".".join((scope.outer if is_constructor else scope).qualname.split(".")[-2:])


def callee_name(program: Program, atom: Atom) -> str:
    """A callee's name in backticks, with its package and version if it is a library's."""
    if type(atom) is Function:
        scope = atom.scopes[-1]
        name = scope.qualname if scope.owner else scope.name
        if atom.receiver and not scope.module.in_project and not scope.name.startswith("__"):
            name = f"{atom.receiver.cls.name}.{scope.name}"
    else:
        assert isinstance(atom, (ClassValue, Instance))
        scope = atom.cls
        name = scope.name if type(atom) is ClassValue else f"{scope.name}.__call__"
    if scope.module.in_project:
        return f"`{name}`"
    return f"`{name}` of {provider(program, scope.module.name)}"


def signature_text(scope: Scope, parameters: Iterable[Parameter]) -> str:
    """A function's name and parameters, without annotations and defaults."""
    parts: list[str] = []
    previous = None
    for one in parameters:
        if previous is ParameterKind.POSITIONAL_ONLY and one.kind is not previous:
            parts.append("/")
        if one.kind is ParameterKind.KEYWORD_ONLY and previous not in (one.kind, *_STARS):
            parts.append("*")
        parts.append(_STARS.get(one.kind, "") + one.name + "=..." * (one.default != NONE))
        previous = one.kind
    parts += ["/"] * (previous is ParameterKind.POSITIONAL_ONLY)
    if len(parts) > 2 * MAX_LISTED:
        parts[2 * MAX_LISTED :] = ["..."]
    return f"{function_name(scope)}({', '.join(parts)})"


def signature_evidence(signature: Signature) -> Evidence:
    """The parameters that a function or a generated constructor has."""
    scope = signature.scope
    text = signature_text(scope, signature.parameters[signature.implicit :])
    lead = f"{signature.maker} makes the signature" if signature.maker else "the signature is"
    return Evidence(f"{lead} `{text}`", where(scope, scope.name_location))


def chain_evidence(problem: Problem) -> list[Evidence]:
    """Each call that passes the argument on, and the check that refuses it."""
    steps = [
        Evidence(
            f"`{function_name(scope)}` passes it on in `{scope.quote(call_id, 70)}`",
            where(scope, scope.head(call_id)),
        )
        for scope, call_id in problem.chain
    ]
    if problem.check:
        scope, check = problem.check
        text = f"`{function_name(scope)}` refuses it at `{scope.quote(check, 70)}`"
        steps.append(Evidence(text, where(scope, scope.head(check))))
    return steps + [Evidence(problem.reason)] * bool(problem.reason)


def receiver_evidence(program: Program, scope: Scope, call: v.Call) -> list[Evidence]:
    """How the object whose method is called got its type."""
    method = scope.get(call.func, v.Attr)
    if (
        method is None
        or scope.method_of_self(method.base)
        or scope.last_name(method.base) == "super"
    ):
        return []
    owner = without_none(type_of(program, scope, method.base))
    return origin_evidence(program, scope, method.base, owner) if is_known(owner) else []


def keyword_location(scope: Scope, keyword: v.Keyword) -> Location:
    """The name in `name=value`."""
    start = keyword.col + 1
    return Location(scope.module.path, keyword.line, start, keyword.line, start + len(keyword.name))


def where(scope: Scope, location: Location) -> Location | None:
    """A place for evidence, which points only into the project."""
    return location if scope.module.in_project else None


def shifted_advice(scope: Scope, call: v.Call, problem: Problem) -> str:
    """Where an argument is named for a later parameter, what is missing comes before it."""
    signature = problem.signature
    slots = [] if problem.chain else [signature.parameters[at].name for at in signature.slots]
    given = [scope.last_name(argument) for argument in call.args]
    gap = sum(name in slots for name in problem.names)
    for position, (name, slot, later) in enumerate(zip(given, slots, slots[gap:], strict=False)):
        if name == later != slot:
            is_placed = given[:position] == slots[:position]
            missing = listed(slots[position : position + gap]) if is_placed else "what is missing"
            return f"`{name}` is taken as `{slot}`: pass {missing} before it"
    return ""
