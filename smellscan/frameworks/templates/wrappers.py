"""Tells apart the uses of a render that several callers, or several views, share."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.dataflow.evaluate import WILDCARD, Evaluator, Patterns, patterns
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.templates.renders import Render, names_of
from smellscan.program.calls.callgraph import shipped_callers
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors, subclasses

_MAX_WRAPPERS = 3


@query(on_cycle=())
def uses_of(program: Program, render: Render) -> tuple[Render, ...]:
    """One for each call of the wrapper that it is in, or for each view that inherits its name."""
    scope = render.scope
    if scope.kind != "class":
        return tuple(_wrapped(program, render, scope, [render.name]))
    heirs = () if render.patterns else subclasses(program, scope)
    views = [heir for heir in heirs if not heir.module.is_test and _namer(program, heir) is scope]
    return tuple(replace(render, view=view) for view in (scope, *views))


def template_names(program: Program, render: Render) -> list[str]:
    """Those that a render is seen to ask for."""
    found = render.patterns or {
        pattern for name in names_of(program, render)[0] for pattern in name.patterns
    }
    return sorted(pattern for pattern in found if WILDCARD not in pattern)


def _namer(program: Program, view: Scope) -> Scope | None:
    order = known_ancestors(program, view)
    return next((cls for cls in order if "template_name" in cls.body.bindings), None)


def _wrapped(program: Program, render: Render, scope: Scope, naming: list[Id]) -> Iterator[Render]:
    """`naming` holds the values of `scope` that the name is made of."""
    parameters = [
        at
        for at, _ in scope.each(sources(scope, *naming), v.Param)
        if scope.kind == "function" and not (at == 0 and scope.receiver)
    ]
    is_wrapper = parameters and len(render.calls) < _MAX_WRAPPERS
    is_plain = is_wrapper and WILDCARD in "".join(_evaluated(program, render))
    sites = shipped_callers(program, scope) if is_plain else ()
    if not sites:
        yield replace(render, patterns=_evaluated(program, render)) if render.calls else render
    for site in sites:
        arguments = [site.match().argument(number) for number in parameters]
        inner = replace(render, calls=(*render.calls, site))
        yield from _wrapped(program, inner, site.scope, arguments)


def _evaluated(program: Program, render: Render) -> Patterns:
    """The name, with the constant arguments of each call on the way."""
    evaluator = Evaluator(program, render.calls[-1].scope if render.calls else render.scope, {})
    for site in reversed(render.calls):
        match, callee, given = site.match(), site.callee, {}
        for number, parameter in enumerate(callee.header.parameters):
            if parameter.kind in VARIADIC:
                continue
            if (argument := match.argument(number)) != NONE:
                given[number] = evaluator.of(argument)
            elif parameter.default != NONE and not match.is_spread:
                given[number] = Evaluator(program, callee.outer, {}).of(parameter.default)
        evaluator = Evaluator(program, callee, given)
    return patterns(evaluator.of(render.name))
