"""Route tables and refusals, against the real frameworks."""

import json
import os
import subprocess
from textwrap import dedent

import pytest
from support import (
    LIBRARIES,
    OLDER_LIBRARIES,
    REPOSITORY,
    build_program,
    make_environment,
    places,
    read_project,
    scan_project,
    write_project,
)

from smellscan.frameworks.django.urls import url_names
from smellscan.frameworks.fastapi import model as fastapi
from smellscan.frameworks.flask import model as flask
from smellscan.frameworks.flask.endpoints import endpoints

BOTH = pytest.mark.parametrize("python", [LIBRARIES, OLDER_LIBRARIES], ids=["current", "older"])
DJANGO_ROUTES = """
    import json, os, django
    os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
    django.setup()
    from django.urls import get_resolver

    def walk(resolver, prefixes, above):
        for entry in resolver.url_patterns:
            names = above + list(entry.pattern.regex.groupindex)
            if hasattr(entry, "url_patterns"):
                spaces = {entry.namespace, entry.app_name} - {None}
                inner = [f"{prefix}{space}:" for prefix in prefixes for space in spaces]
                yield from walk(entry, inner or prefixes, names)
            elif "format" not in names:
                yield from ((prefix + entry.name, names) for prefix in prefixes)

    print(json.dumps(list(walk(get_resolver(), [""], []))))
"""
FLASK_ROUTES = """
    import json, app
    rules = app.create_app().url_map.iter_rules()
    print(json.dumps([(rule.endpoint, list(rule.arguments)) for rule in rules]))
"""
# Each name is tried with every set of parameters: only the public look-up is relied on.
FASTAPI_ROUTES = """
    import itertools, json, sys
    from starlette.routing import NoMatchFound
    from app import app

    found, keys = [], ["branch", "shelf", "book", "year", "month", "path"]
    for name, size in itertools.product(sys.argv[1:], range(4)):
        for chosen in itertools.combinations(keys, size):
            try:
                app.url_path_for(name, **dict.fromkeys(chosen, "1"))
                found.append((name, chosen))
            except NoMatchFound:
                pass
    print(json.dumps(found))
"""


def run(python, folder, script, *arguments):
    interpreter = python / ("Scripts" if os.name == "nt" else "bin") / "python"
    command = [interpreter, "-B", "-c", dedent(script), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def load(name, folder, python):
    files = read_project(REPOSITORY / "fixtures" / "apps" / name)
    return build_program(folder, files, python=python)


def pairs(routes):
    return {(name, frozenset(parameters)) for name, parameters in routes}


def ours(table):
    assert not table.unread
    return pairs((it.name, it.parameters) for routes in table.named.values() for it in routes)


@BOTH
def test_django_names_and_parameters(python, tmp_path):
    table = url_names(load("django_routes", tmp_path, python), False, "")
    assert ours(table) == pairs(run(python, tmp_path, DJANGO_ROUTES))


@BOTH
def test_flask_endpoints_and_parameters(python, tmp_path):
    table = endpoints(load("flask_routes", tmp_path, python), flask.MODEL)
    assert ours(table) == pairs(run(python, tmp_path, FLASK_ROUTES))


def test_fastapi_names_and_parameters(tmp_path):
    table = fastapi.route_names(load("fastapi_routes", tmp_path, LIBRARIES), fastapi.MODEL)
    tried = {*table.named, "one_book", "stock", "health", "static", "office:report", "office:month"}
    tried |= {"book", "report", "month"}
    assert ours(table) == pairs(run(LIBRARIES, tmp_path, FASTAPI_ROUTES, *tried))


FASTAPI_HEAD = """\
import dataclasses, enum
from typing import Annotated, NamedTuple, Optional
from typing_extensions import TypedDict
from fastapi import Depends, FastAPI, Header, Path, Query, Request, Response, UploadFile, status
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.orm import Session
app = FastAPI()
class Plain: ...
class Model(BaseModel): ...
class Keys(TypedDict): ...
class Pair(NamedTuple):
    left: int
class Colour(enum.Enum):
    RED = 1
@dataclasses.dataclass
class Data: ...
def source(): ...
def untyped(session: Session): ...
"""
FASTAPI_CASES = [
    ("", "(a: Annotated[int, Depends(source)] = Depends(source))"),
    ("", "(a: Annotated[int, Query()] = Depends(source))"),
    ("", "(a: Annotated[int, Query()] = Query())"),
    ("", "(a: Annotated[int, Query(5)])"),
    ("", "(a: Annotated[int, Query(...)])"),
    ("", "(a: Annotated[int, Query()] = 5)"),
    ("", "(a: Annotated[Session, Depends(source)] = None)"),
    ("", "(key: Annotated[int, Path()] = 5)"),
    ("", "(key: int = 5)"),
    ("", "(key: int = Header())"),
    ("", "(a=Depends(untyped))"),
    ("", "(a: Plain = Depends())"),
    *(("", f"(a: {name})") for name in ("Plain", "Session", "Model", "Keys", "Pair", "Colour")),
    *(("", f"(a: {name})") for name in ("Data", "Request", "UploadFile", "Optional[Request]")),
    *(
        ("", f"() -> {name}")
        for name in ("Plain", "list[Plain]", "Response | dict", "Model | None")
    ),
    ("", "() -> JSONResponse"),
    ("response_model=None", "() -> Plain"),
    ("response_model=Plain", "()"),
    *(("status_code=204", f"() -> {name}") for name in ("None", "Response", "Model", "dict")),
    ("status_code=status.HTTP_204_NO_CONTENT, response_model=Model", "()"),
]
FLASK_HEAD = "from flask import Blueprint, Flask\napp = Flask(__name__)\n"
FLASK_CASES = [
    "@app.route('a')\ndef a(): ...",
    "@app.route('/a')\ndef a(): ...\n@app.route('/b')\ndef a(): ...",
    "@app.route('/a')\ndef a(): ...\n@app.route('/b', endpoint='b')\ndef a(): ...",
    "@app.route('/a')\n@app.route('/b')\ndef a(): ...",
    "bp = Blueprint('b', __name__, url_prefix='/b')\n@bp.route('a')\ndef a(): ...\n"
    "app.register_blueprint(bp)",
]
REFUSED = """
    import glob, importlib, json
    refused = []
    for path in glob.glob("*.py"):
        try:
            importlib.import_module(path[:-3])
        except Exception:
            refused.append(path)
    print(json.dumps(refused))
"""


def assert_same_refusals(sources, python, folder):
    files = {f"case{number}.py": source for number, source in enumerate(sources)}
    refused = run(python, write_project(folder, files), REFUSED)
    findings = scan_project(folder, ["bad-route"], python=python).findings
    reported = {it.location.path for it in findings if it.rule == "bad-route"}
    assert 0 < len(refused) < len(files)
    assert [files[path].splitlines()[-2:] for path in reported ^ set(refused)] == []


@pytest.mark.parametrize("future", ["", "from __future__ import annotations\n"])
def test_fastapi_refusals(future, tmp_path):
    sources = [
        f"{future}{FASTAPI_HEAD}@app.post('/{{key}}', {options})\ndef view{signature}: ...\n"
        for options, signature in FASTAPI_CASES
    ]
    assert_same_refusals(sources, LIBRARIES, tmp_path)


@BOTH
def test_flask_refusals(python, tmp_path):
    assert_same_refusals([FLASK_HEAD + case for case in FLASK_CASES], python, tmp_path)


def test_a_form_needs_its_package(tmp_path):
    fastapi_only = {
        f"fastapi/{path}": text
        for path, text in read_project(next(LIBRARIES.glob("**/site-packages/fastapi"))).items()
    }
    python = make_environment(tmp_path / "environment", fastapi_only)
    source = """
        from fastapi import FastAPI, Form
        app = FastAPI()
        @app.post("/")
        def sign_in(name: str = Form()): ...
    """
    project = write_project(tmp_path / "project", {"app.py": source})
    fault = ("app.py", 4, "bad-route")
    assert fault in places(scan_project(project, ["bad-route"], python=python))
    assert fault not in places(scan_project(project, ["bad-route"]))
