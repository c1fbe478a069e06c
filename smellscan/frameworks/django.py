"""Django and REST framework."""

from smellscan.facts.values import Id
from smellscan.frameworks.routing import WebFramework
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope


class Django(WebFramework):
    """URL patterns, and the decorators that say which methods a view takes."""

    def is_own(self, program: Program, scope: Scope, use: Id) -> bool:
        """The admin's `action` is no route."""
        is_of_admin = "django.contrib.admin.action" in dotted_names(program, scope, use)
        return not is_of_admin and super().is_own(program, scope, use)


MODEL = Django(
    packages=("django", "rest_framework"),
    decorators={
        **dict.fromkeys(("api_view", "require_http_methods", "require_GET"), ("GET",)),
        "require_POST": ("POST",),
        "require_safe": ("GET", "HEAD"),
        "action": ("GET",),
    },
    registrars=dict.fromkeys(("path", "re_path", "url"), ()),
)
