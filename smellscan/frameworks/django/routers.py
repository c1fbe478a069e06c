"""The routes that REST framework's routers make for viewsets."""

from collections.abc import Iterator, Sequence

from smellscan.dataflow.evaluate import WILDCARD, Patterns, constant, texts
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.routes.invocations import Invocation, invocations, made_at, project_calls
from smellscan.frameworks.routes.views import definition_at
from smellscan.program.calls.callgraph import class_names, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, known_ancestors

_PLAIN = frozenset({"rest_framework.SimpleRouter", "rest_framework.DefaultRouter"})
_HANDLED = {
    "list": {"list", "create"},
    "detail": {"retrieve", "update", "partial_update", "destroy"},
}


def viewset_routes(
    program: Program, routers: Sequence[Invocation]
) -> Iterator[tuple[str, str, Invocation | None]]:
    """The name and regular expression of each route, and the call that registers it."""
    yield "api-root", "", None
    for router in routers:
        is_plain = not _PLAIN.isdisjoint(dotted_names(program, router.scope, router.id))
        is_merged = any(
            "rest_framework.BaseRouter" in class_names(program, scope, read.base)
            for scope in program.project.scopes_with("use:registry")
            for _, read in scope.each(scope.body.reads, v.Attr)
            if read.name == "registry"
        )
        cls = definition_at(program, (router.scope, router.call.func))
        bases = known_ancestors(program, cls) if cls and cls.kind == "class" else []
        is_rewritten = any(_assigned(bases, name) for name in ("urls", "get_urls", "routes"))
        if is_rewritten or not router.scope.module.in_project:
            yield WILDCARD, WILDCARD, None
        for call, owners in _registrations(program):
            if is_merged or None in owners or router.place in owners:
                for name, path in _registered(program, call):
                    yield name, path if is_plain else WILDCARD, call
                    if not is_plain:
                        yield f"{name.rpartition('-')[0]}-{WILDCARD}", WILDCARD, call


@query(on_cycle=())
def _registrations(program: Program) -> tuple[tuple[Invocation, tuple[Place | None, ...]], ...]:
    found = []
    for _, scope, call_id in project_calls(program, "register"):
        plain = Invocation(scope, call_id)
        if plain.receiver is None or not (plain.argument(1, "viewset") or plain.is_spread):
            continue
        for call in invocations(program, scope, call_id):
            owners = made_at(program, *call.receiver) if call.receiver else ()
            made = tuple(it if it and it[0].get(it[1], v.Call) else None for it in owners)
            viewset = call.argument(1, "viewset")
            is_router = "rest_framework.BaseRouter" in class_names(program, *plain.receiver)
            is_viewset = viewset and "rest_framework.APIView" in class_names(program, *viewset)
            if is_router or is_viewset or any(made):
                found.append((call, made))
    return tuple(found)


def _registered(program: Program, call: Invocation) -> Iterator[tuple[str, str]]:
    cls = definition_at(program, call.argument(1, "viewset"))
    bases = known_ancestors(program, cls) if cls and cls.kind == "class" else []
    is_read = bool(cls and bases) and all(
        isinstance(base, Scope) and (not base.module.is_stub or _is_framework(base))
        for base in (ancestry(program, bases[0]) if bases else ())
    )
    prefixes = call.texts(program, 0, "prefix")
    prefix = min(prefixes) if len(prefixes) == 1 else WILDCARD
    lookups = _option(program, bases, "lookup_url_kwarg") or _option(program, bases, "lookup_field")
    lookup = min(lookups or {"pk"})
    paths = {
        "list": prefix,
        "detail": prefix + (lookup if WILDCARD in lookup else f"(?P<{lookup}>.)"),
    }
    members = {name for base in bases for name in base.body.bindings}
    for basename in sorted(
        call.texts(program, 2, "basename") or {_default_basename(program, bases)}
    ):
        if not is_read or any(_rebuilds(program, base) for base in bases):
            yield f"{basename}-{WILDCARD}", WILDCARD
        for kind, handlers in _HANDLED.items():
            if handlers & members:
                yield f"{basename}-{kind}", paths[kind]
        for name, detail, path in _actions(program, bases):
            start = paths["detail" if detail else "list"] if type(detail) is bool else WILDCARD
            yield f"{basename}-{name}", start + path


def _is_framework(cls: Scope) -> bool:
    package = cls.module.name.partition(".")[0]
    return package in ("rest_framework", "django", "builtins", "typing", "abc")


def _rebuilds(program: Program, cls: Scope) -> bool:
    """Whether a decorator of the project's own may give a class more actions."""
    made = (cls.outer.get(it, v.Call) or it for it in cls.header.decorators)
    names = (it.func if isinstance(it, v.Call) else it for it in made)
    functions = (definition_at(program, (cls.outer, name)) for name in names)
    return any(function and function.module.in_project for function in functions)


def _actions(program: Program, bases: Sequence[Scope]) -> Iterator[tuple[str, object, str]]:
    for base in (base for base in bases if not _is_framework(base)):
        for method in base.children:
            for call_id, _ in base.each(method.header.decorators, v.Call):
                if "rest_framework.action" in dotted_names(program, base, call_id):
                    call = Invocation(base, call_id)
                    detail = constant(program, base, base.argument(call.call, 1, "detail"))
                    path = "".join(call.texts(program, 2, "url_path"))
                    names = call.texts(program, 3, "url_name") or {method.name.replace("_", "-")}
                    yield from ((name, detail, path) for name in sorted(names))


def _assigned(bases: Sequence[Scope], name: str) -> Place | None:
    for base in (base for base in bases if not _is_framework(base)):
        for _, bound in base.each(base.body.bindings.get(name, ()), v.Bound):
            if bound.value != NONE:
                return base, bound.value
    return None


def _option(program: Program, bases: Sequence[Scope], name: str) -> Patterns:
    place = _assigned(bases, name)
    return texts(program, *place) if place else frozenset()


def _default_basename(program: Program, bases: Sequence[Scope]) -> str:
    """The name of the model that its `queryset` starts from."""
    place = _assigned(bases, "queryset")
    while place and isinstance(value := place[0].values[place[1]], (v.Call, v.Attr)):
        place = (place[0], value.func if isinstance(value, v.Call) else value.base)
        model = definition_at(program, place)
        if model and model.kind == "class":
            return model.name.lower()
    return WILDCARD
