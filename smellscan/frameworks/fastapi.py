"""FastAPI and Starlette."""

from smellscan.frameworks.routing import VERBS, WebFramework

MODEL = WebFramework(
    packages=("fastapi", "starlette"),
    decorators={**VERBS, "api_route": ("GET",), "route": ("GET",), "websocket": ()},
    registrars={
        **dict.fromkeys(("add_api_route", "add_route", "Route"), ("GET",)),
        **dict.fromkeys(("add_api_websocket_route", "add_websocket_route", "WebSocketRoute"), ()),
    },
)
