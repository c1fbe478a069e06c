"""Templates, against what the real Django, Flask and Starlette find in our own applications."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from support import (
    LIBRARIES,
    OLDER_LIBRARIES,
    REPOSITORY,
    build_program,
    places,
    read_project,
    scan_project,
    write_project,
)

from smellscan.frameworks.templates import django_syntax, jinja_syntax, tag_libraries
from smellscan.frameworks.templates.ambient import ambient_names
from smellscan.frameworks.templates.engines import engines
from smellscan.frameworks.templates.search import find
from smellscan.frameworks.templates.uses import route_uses

VERSIONS = pytest.mark.parametrize("python", [LIBRARIES, OLDER_LIBRARIES], ids=["new", "old"])
DJANGO = """
import os, django
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()
from django.template import engines
engine = engines["django"].engine
load = lambda name: engine.get_template(name).origin.name
"""
FLASK = "from web import app\nload = lambda name: app.jinja_env.get_template(name).filename"
STARLETTE = "from web import templates\nload = lambda name: templates.get_template(name).filename"
FINDING = """
def find(name):
    try:
        return load(name)
    except Exception as error:
        assert type(error).__name__ in ("TemplateDoesNotExist", "TemplateNotFound")
answer = {name: find(name) for name in given}
"""
SETTINGS = """
INSTALLED_APPS = ["django.contrib.auth"]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["templates"]}]
"""
APP = "from flask import Flask, render_template\napp = Flask(__name__)\n"


def really(python, folder, code, given=None):
    """The `answer` that some code works out from `given`, with the real libraries."""
    interpreter = next(python.glob("*/python"), None) or next(python.glob("*/python.exe"))
    script = f"import json, sys\ngiven = json.load(sys.stdin)\n{code}\nprint(json.dumps(answer))"
    command = [interpreter, "-B", "-c", script]
    done = subprocess.run(
        command, cwd=folder, input=json.dumps(given), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def application(name, folder, python):
    return build_program(folder, read_project(REPOSITORY / "fixtures/apps" / name), python=python)


@pytest.mark.parametrize(
    ("name", "setup", "python"),
    [
        ("django_templates", DJANGO, LIBRARIES),
        ("django_templates", DJANGO, OLDER_LIBRARIES),
        ("flask_templates", FLASK, LIBRARIES),
        ("flask_templates", FLASK, OLDER_LIBRARIES),
        ("starlette_templates", STARLETTE, LIBRARIES),
    ],
    ids=["django-new", "django-old", "flask-new", "flask-old", "starlette"],
)
def test_each_name_loads_the_same_file(name, setup, python, tmp_path):
    program = application(name, tmp_path, python)
    files = [path.split("/") for path in program.project.files() if not path.endswith(".py")]
    names = {"/".join(parts[start:]) for parts in files for start in range(len(parts))}
    names |= {"admin/login.html", "admin/logon.html", "rest_framework/api.html"}
    real = really(python, tmp_path, setup + FINDING, sorted(names))

    (engine,) = (each for each in engines(program) if each.is_web)
    found = {each: find(program, engine, each) for each in names}
    assert not engine.is_open
    assert {each: path and (tmp_path / path).resolve() for each, path in found.items()} == {
        each: path and Path(path).resolve() for each, path in real.items()
    }
    assert any(real.values()) and not all(real.values())


@VERSIONS
def test_tag_libraries_and_what_they_register(python, tmp_path):
    program = application("django_templates", tmp_path, python)
    code = """
names = lambda library: [*library.tags, *library.filters]
answer = {name: names(library) for name, library in engine.template_libraries.items()}
answer[""] = [name for library in engine.template_builtins for name in names(library)]
"""
    real = really(python, tmp_path, DJANGO + code)
    modules = {"": tag_libraries.built_in_modules(program), **tag_libraries.tag_libraries(program)}
    # These are modules of a `templatetags` package that have no `register`.
    assert modules.keys() - real.keys() == {"base", "nested"}
    for name, registered in real.items():
        found = set().union(*(tag_libraries.registered(program, it) for it in modules[name]))
        assert found == set(registered), name


@VERSIONS
def test_context_processors_give_the_same_names(python, tmp_path):
    program = application("django_templates", tmp_path, python)
    code = """
from django.http import HttpRequest
answer = [name for each in engine.template_context_processors for name in each(HttpRequest())]
"""
    real = set(really(python, tmp_path, DJANGO + code))
    assert ambient_names(program, engines(program)[0]) == real | {"block", "forloop"}


@VERSIONS
def test_lexer_agrees_with_django(python, tmp_path):
    pieces = [
        *("{%", "%}", "{{", "}}", "{#", "#}", "{", "}", "%", " ", "\n", "a", "'", "x|y"),
        *("{% verbatim %}", "{% endverbatim %}", "{% verbatim a %}", "{% endverbatim a %}"),
        *("{% comment %}", "{% comment 'why' %}", "{% endcomment %}", "{% if a %}", "{{ a.b }}"),
    ]
    chance = random.Random(14)
    sources = ["".join(chance.choices(pieces, k=chance.randrange(14))) for _ in range(3000)]
    code = """
from django.template.base import Lexer
def compiled(source):
    tokens = iter(Lexer(source).tokenize())
    for token in tokens:
        kind = {"BLOCK": "%", "VAR": "{"}.get(token.token_type.name)
        if kind and token.contents:
            yield [kind, token.contents]
        if kind == "%" and token.contents.split()[:1] == ["comment"]:  # as `skip_past` does
            ends = (it for it in tokens if it.token_type.name == "BLOCK")
            if any(it.contents == "endcomment" for it in ends):
                yield ["%", "endcomment"]
answer = [list(compiled(source)) for source in given]
"""
    for source, real in zip(sources, really(python, tmp_path, code, sources), strict=True):
        assert [[kind, text] for kind, text, _ in django_syntax.tokens(source)] == real, source


@pytest.mark.parametrize(
    "setup", [{"settings.py": SETTINGS}, {"app.py": APP}], ids=["django", "flask"]
)
def test_malformed_templates_never_crash(setup, tmp_path):
    pieces = [
        *(
            "{% for",
            "{% if",
            "{% with",
            "{% url",
            "{% include",
            "{% extends",
            "{% load",
            "{% block",
        ),
        *("{% from", "{% set", "{% end", "{% endif %}", "{% endfor %}", "{% é(", "%}", "%}", "%}"),
        *(
            "{{",
            "}}",
            "url_for(",
            ")",
            "in",
            "as",
            "a",
            "a=",
            "'0.html'",
            '"',
            "|",
            "\n",
            "\r",
            "\0",
        ),
    ]
    chance = random.Random(14)
    files = {
        f"templates/{number}.html": " ".join(chance.choices(pieces, k=chance.randrange(12)))
        for number in range(200)
    }
    files["templates/0.html"] = b"\xff{{ " + b"(" * 5000 + b" }}"
    files["templates/1.html"] = "{% extends '1.html' %}{% include '1.html' %}{{ a }}"
    files["templates/2.html"] = "{% include '3.html' %}{% include '3.html' %}{{ a }}"
    files["templates/3.html"] = "{% include '2.html' %}{% include '2.html' %}{{ a }}"
    calls = "".join(
        f"render_template('{name}.html')\nrender(0, '{name}.html')\n" for name in range(200)
    )
    imports = "from django.shortcuts import render\nfrom flask import render_template\n"
    files |= {"views.py": imports + calls, **setup}
    program = build_program(tmp_path, files)
    assert all(use.name for path in files for use in route_uses(program, path))
    assert not scan_project(tmp_path, ["unknown-template"]).failures


def route_summary(program, path):
    return [
        (
            use.name,
            use.location.line,
            use.location.column,
            use.positional,
            use.keywords,
            use.is_optional,
        )
        for use in route_uses(program, path)
    ]


def test_routes_in_django_templates(tmp_path):
    text = "{% url 'a:b' 1 x.y %}\n {% url \"c\" pk=1 as link %}{% url name %}{# {% url 'd' %} #}"
    text += "{{ link }}{% url 'e' as optional %}{% if optional %}{{ optional }}{% endif %}"
    files = {
        "settings.py": "import django\n" + SETTINGS,
        "templates/a.html": text,
        "docs/a.html": text,
    }
    program = build_program(tmp_path, files)
    assert route_summary(program, "templates/a.html") == [
        ("a:b", 1, 9, 2, set(), False),
        ("c", 2, 10, None, None, True),
    ]
    assert route_summary(program, "docs/a.html") == []


def test_routes_in_jinja_templates(tmp_path):
    text = (
        "{{ url_for('a', id=f(1)) }} url_for('text') {# {{ url_for('no') }} #}\n"
        "{% set to = request.url_for('b', **more) %}{{ url_for('c' ~ x) }}{{ admin.url_for('d') }}"
    )
    skeleton = "templates/{{cookiecutter.name}}/a.html"
    program = build_program(tmp_path, {"app.py": APP, "templates/a.html": text, skeleton: text})
    assert route_summary(program, "templates/a.html") == [
        ("a", 1, 13, 0, {"id"}, False),
        ("b", 2, 30, 0, None, False),
    ]
    assert route_summary(program, skeleton) == []


def test_an_edit_parses_only_the_templates_of_that_module(tmp_path, monkeypatch):
    view = (
        "from flask import Blueprint, render_template\npart = Blueprint('{0}', __name__)\n"
        "def view():\n    return render_template('{0}.html', {1}=1)\n"
    )
    files = {f"{name}.py": view.format(name, "total") for name in "abc"}
    files |= {f"templates/{name}.html": "{{ total }}" for name in "abc"}
    write_project(tmp_path, {"app.py": APP, **files})
    assert places(scan_project(tmp_path, ["unknown-template"])) == []

    parsed, outline = [], jinja_syntax.outline
    monkeypatch.setattr(
        jinja_syntax, "outline", lambda text: parsed.append(text.path) or outline(text)
    )
    write_project(tmp_path, {"b.py": view.format("b", "totl")})
    assert places(scan_project(tmp_path, ["unknown-template"])) == [("b.py", 4, "unknown-template")]
    assert parsed == ["templates/b.html"]
