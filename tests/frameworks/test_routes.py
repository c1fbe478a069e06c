"""Routes, against the frameworks themselves, with and without them installed."""

import json
import subprocess
import sys

import pytest
from support import LIBRARIES, build_program, make_environment, scan_project, write_project

from smellscan.frameworks.entry_points import all_routes

APPS = {
    "shop.py": """
        from flask import Flask
        from flask.views import MethodView
        app = Flask(__name__, static_folder=None)
        @app.route("/items/<int:key>", methods=["put"])
        def change(key): ...
        def ping(): ...
        app.add_url_rule("/ping", view_func=ping)
        class Cart(MethodView):
            def post(self): ...
        app.add_url_rule("/cart", view_func=Cart.as_view("post"))
    """,
    "api.py": """
        from fastapi import APIRouter
        router = APIRouter()
        @router.patch("/users/{key}")
        def edit(key): ...
        def drop(): ...
        router.add_api_route("/users", drop, methods=["DELETE"])
    """,
    "urls.py": """
        from django.contrib import admin
        from django.urls import path as at
        def page(request, slug): ...
        urlpatterns = [at("pages/<slug:slug>", page)]
        @admin.action(description="No route")
        def publish(site, request, rows): ...
    """,
}
REAL_ROUTES = """
import json, api, shop, urls
rules = shop.app.url_map.iter_rules()
found = [[r.endpoint, r.rule, *r.methods - {"HEAD", "OPTIONS"}] for r in rules]
found += [[r.name, r.path, *r.methods] for r in api.router.routes]
found += [[r.callback.__name__, str(r.pattern)] for r in urls.urlpatterns]
print(json.dumps(sorted(found)))
"""


@pytest.mark.parametrize("installed", [True, False])
def test_routes_are_those_of_the_frameworks(tmp_path, installed):
    python = LIBRARIES if installed else make_environment(tmp_path / "env")
    program = build_program(tmp_path / "project", APPS, python=python)
    interpreter = next(LIBRARIES.glob("*/python"), None) or next(LIBRARIES.glob("*/python.exe"))
    command = [interpreter, "-c", REAL_ROUTES]
    real = json.loads(subprocess.check_output(command, cwd=tmp_path / "project"))
    routes = list(all_routes(program))
    assert sorted([route.scope.name, route.path, *route.methods] for route in routes) == real
    closed = {route.scope.name: route.closed for route in routes if route.closed}
    assert closed == {"change": {"key"}, "page": {"slug"}}


@pytest.mark.parametrize(
    "setting",
    ['entry-points.decorators]\nroute = ["expose"]', 'flow.decorators]\nrequest = ["expose"]'],
)
def test_a_listed_decorator_makes_parameters_come_from_the_request(tmp_path, setting):
    files = {
        "pyproject.toml": f"[tool.smellscan.knowledge.{setting}\n",
        "app.py": """
            import os
            from house import expose
            @expose("/run")
            def _run(name): os.system("ls " + name)
        """,
    }
    [finding] = scan_project(write_project(tmp_path, files), ["string-built-command"]).findings
    assert "from the request" in finding.message


def loaded_by_scan(folder, files):
    program = "import sys, smellscan; smellscan.scan(python=sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", program, LIBRARIES], cwd=write_project(folder, files), text=True
    )
    return [name.removeprefix("smellscan.frameworks.") for name in loaded.split()]


def test_only_the_models_in_use_are_imported(tmp_path):
    loaded = loaded_by_scan(tmp_path, {"shop.py": APPS["shop.py"]})
    models = ("boto3.model", "django.orm", "django.urls", "fastapi", "flask", "pytest.model")
    assert [name for name in models if name in loaded] == ["flask"]


def test_a_project_without_frameworks_imports_none_of_their_code(tmp_path):
    files = {"tool.py": "import json\nprint(json.dumps({}))", "notes.txt": "", "page.html": ""}
    loaded = loaded_by_scan(tmp_path, files)
    unused = (
        *("alembic", "django.", "fastapi", "flask", "pandas", "pydantic", "sqlalchemy", "routes"),
        *(
            "templates",
            "sql.known",
            "unmigrated",
            "pytest.model",
            "boto3.model",
            "jinja2",
            "sqlglot",
        ),
    )
    assert "smellscan.rules.wiring.bad_sql" in loaded
    assert [name for name in loaded if name.startswith(unused)] == []
