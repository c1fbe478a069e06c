"""Flask and Quart."""

import re

from smellscan.facts import values as v
from smellscan.frameworks.routing import VERBS, WebFramework
from smellscan.program.store.scope import Scope


class Flask(WebFramework):
    """Routes of an application or a blueprint."""

    def closed(self, view: Scope, path: str) -> frozenset[str]:
        """A view gets only the parts of its path. Any other parameter is from a decorator."""
        closed = super().closed(view, path)
        paths = [
            view.outer.literal(view.outer.argument(call, 0))
            for _, call in view.outer.each(view.header.decorators, v.Call)
        ]
        routes = [text for text in paths if isinstance(text, str) and text.startswith("/")]
        if not routes or len(routes) == len(view.header.decorators):
            return closed
        parts = re.findall(r"(\w+)>", " ".join(routes))
        return closed | {parameter.name for parameter in view.header.parameters}.difference(parts)


MODEL = Flask(
    packages=("flask", "quart"),
    decorators={**VERBS, "route": ("GET",), "websocket": ()},
    registrars={"add_url_rule": ("GET",)},
)
