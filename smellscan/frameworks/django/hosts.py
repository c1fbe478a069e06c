"""The URL modules that django-hosts picks from, by the host of a request."""

from collections.abc import Iterator

from smellscan.dataflow.evaluate import ANYTHING, Patterns
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.frameworks.django.settings import setting, settings_homes
from smellscan.frameworks.routes.invocations import invocations, project_calls
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program

HOSTS = "django_hosts"


def host_roots(program: Program) -> Iterator[tuple[Patterns, Place | None]]:
    """Each host's name, and that of its URL module. None is one that cannot be read."""
    if not any("ROOT_HOSTCONF" in home.scope.body.bindings for home in settings_homes(program)):
        return
    calls = [
        (name, call)
        for name, scope, call_id in project_calls(program, "host", "patterns")
        if not scope.module.is_test
        if any(it.startswith(HOSTS + ".") for it in dotted_names(program, scope, call_id))
        for call in invocations(program, scope, call_id)
    ]
    if not any(name == "host" for name, _ in calls):
        yield ANYTHING, None
    for name, call in calls:
        prefix = call.texts(program, 4 if name == "host" else 0, "prefix")
        if any(prefix) or any(call.scope.each(call.call.args, v.Display)):
            yield ANYTHING, None
        elif name == "host":
            root, names = call.argument(1, "urlconf"), call.texts(program, 2, "name")
            is_default = root and root[0].last_name(root[1]) == "ROOT_URLCONF"
            places = setting(program, "ROOT_URLCONF").places if is_default else (root,)
            yield from ((names, place) for place in places or (None,))
