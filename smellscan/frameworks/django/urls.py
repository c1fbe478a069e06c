"""URL patterns, and the decorators that say what a view takes."""

from smellscan.frameworks.routing import WebFramework

MODEL = WebFramework(
    packages=("django", "rest_framework"),
    decorators={
        **dict.fromkeys(("api_view", "require_http_methods", "require_GET"), ("GET",)),
        "require_POST": ("POST",),
    },
    registrars=dict.fromkeys(("path", "re_path", "url"), ()),
)
