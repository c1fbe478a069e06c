"""Whether a view can take what its path gives it, and whether a request can reach it."""

import re
from collections.abc import Sequence

from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.routes.table import listed
from smellscan.frameworks.routing import VERBS
from smellscan.frameworks.wiring import Miswiring
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.names.resolution import defined_scopes, reference_symbols, without_aliases
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry, known_ancestors
from smellscan.program.types.decorators import decorator_effect
from smellscan.program.types.inference import evaluators

# What a converter matches, as a regular expression. Each of the first four takes in those after it.
_MATCHED = {
    "path": ".+",
    "str": "[^/]+",
    "slug": "[-a-zA-Z0-9_]+",
    "int": "[0-9]+",
    "uuid": "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}
_SAMPLES = {"path": "\1/\1", "str": "\1", "slug": "Z_Z", "int": "9081726354"}


def definition_at(program: Program, place: Place | None) -> Scope | None:
    """The one function or class that a reference names."""
    symbols = without_aliases(program, reference_symbols(program, *place)) if place else ()
    defined = defined_scopes(symbols)
    return defined[0] if len(defined) == len(symbols) == 1 else None


def handlers_at(program: Program, view: Place | None, packages: Sequence[str]) -> list[Scope]:
    """A view's function, or the handlers of `View.as_view()`, if they get its keywords."""
    call = view[0].get(view[1], v.Call) if view else None
    if not (view and call):
        function = definition_at(program, view)
        is_plain = function and function.kind == "function" and not function.owner
        return [function] if function and is_plain and function.module.in_project else []
    scope, maker = view[0], view[0].get(call.func, v.Attr)
    if maker is None or maker.name != "as_view":
        is_wrapped = len(call.args) == 1 and passes_keywords(program, scope, call.func, packages)
        return handlers_at(program, (scope, call.args[0]), packages) if is_wrapped else []
    cls = definition_at(program, (scope, maker.base))
    bases = known_ancestors(program, cls) if cls and cls.kind == "class" else []
    if not cls or len(bases) != len(ancestry(program, cls)) or call.keywords:
        return []
    others = [base for base in bases[:-1] if base.module.name.partition(".")[0] not in packages]
    hooks = {"dispatch", "dispatch_request", "setup", "as_view", "initial", "decorators"}
    if any(base.header.decorators or hooks & base.body.bindings.keys() for base in others):
        return []
    methods = {it.name: it for base in bases[::-1] for it in base.children if it.name in VERBS}
    return [
        method
        for method in methods.values()
        if method.module.in_project or method.name != "options"
    ]


def passes_keywords(program: Program, scope: Scope, decorator: Id, packages: Sequence[str]) -> bool:
    """Whether a decorator calls a view as it was called. The framework's own do."""
    names = dotted_names(program, scope, decorator)
    is_own = any(name.partition(".")[0] in packages for name in names)
    if "django.method_decorator" in names:
        return False  # it applies any other
    return is_own or decorator_effect(evaluators(program)[0], scope, decorator).keeps_signature


def is_taken_by_wrapper(program: Program, view: Scope, keywords: frozenset[str]) -> bool:
    """Whether a wrapper names one of some keywords, and so may pass it on by position."""
    outer = view.outer
    calls = ((outer.get(it, v.Call), it) for it in view.header.decorators)
    decorators = (definition_at(program, (outer, call.func if call else it)) for call, it in calls)
    return any(
        parameter.name in keywords
        for decorator in decorators
        if decorator and decorator.module.in_project
        for wrapper in decorator.walk()
        for parameter in wrapper.header.parameters
    )


def misfit(
    handlers: Sequence[Scope],
    positional: int,
    keywords: frozenset[str],
    is_exact: bool,
    location: Location,
) -> Miswiring | None:
    """The fault, if no handler can be called so. Unless `is_exact`, there may be more keywords."""
    faults = [_refusal(it, positional + bool(it.receiver), keywords, is_exact) for it in handlers]
    if not faults or not all(faults):
        return None
    view = handlers[0]
    return Miswiring(
        message=f"`{view.qualname}` {faults[0]}",
        location=location,
        subject=view.qualname,
        evidence=(Evidence("the view is defined here", view.name_location),),
        help="give the path's parameters and the view's the same names",
    )


def _refusal(view: Scope, positional: int, keywords: frozenset[str], is_exact: bool) -> str:
    parameters = view.header.parameters
    named = [it for at, it in enumerate(parameters) if at >= positional and it.kind not in VARIADIC]
    surplus = keywords - {parameter.name for parameter in named}
    if surplus and not any(it.kind is ParameterKind.VAR_KEYWORD for it in parameters):
        return f"has no parameter for {listed(surplus)}, which its route passes"
    missing = {parameter.name for parameter in named if parameter.default == NONE} - keywords
    return f"needs {listed(missing)}, which its route does not pass" if missing and is_exact else ""


def covers(earlier: Sequence[str], later: Sequence[str]) -> bool:
    """Whether one path matches all that another does. Texts and converters take turns in each."""
    if not later[0].startswith(earlier[0]) or WILDCARD in "".join((*earlier, *later)):
        return False
    if list(earlier) == list(later):
        return True
    pattern = "".join(
        _MATCHED.get(part, "(?!)") if at % 2 else re.escape(part) for at, part in enumerate(earlier)
    )
    # No path spells these samples out, so only a converter that is as wide matches one.
    sample = "".join(
        _SAMPLES.get(part, _SAMPLES["slug" if part == "uuid" else "path"]) if at % 2 else part
        for at, part in enumerate(later)
    )
    return re.fullmatch(pattern, sample) is not None


def are_copies(view: Scope | None, other: Scope | None) -> bool:
    """Whether two views have the same parameters, kinds of decorator and statements."""

    def text(function: Scope) -> list[str]:
        names = [parameter.name for parameter in function.header.parameters]
        return [*function.decorator_names, *names, *map(function.source, function.body.statements)]

    return view is not None and other is not None and text(view) == text(other)


def hidden(
    path: str, location: Location, by_path: str, by: Location, *, is_copy: bool = False
) -> Miswiring:
    """The fault of a route that no request reaches."""
    advice = "declare it before that route, or give it a path of its own"
    if is_copy:
        advice = "delete it: that route's view has the same code"
    elif path == by_path:  # the other order would only hide the other route
        advice = "check its HTTP method and its path, or delete one of the two"
    return Miswiring(
        message=f"`{path}` is never reached, because `{by_path}` comes first and matches",
        location=location,
        subject=path,
        evidence=(Evidence("this route takes its requests", by),),
        help=advice,
        is_harmless=is_copy,
        is_certain=False,
    )
