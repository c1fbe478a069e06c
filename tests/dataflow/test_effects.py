"""The effects, entry point and handler analyses, with and without the libraries installed."""

import pytest
from support import LIBRARIES, build_program, make_environment

from smellscan.dataflow.effects import NETWORK, Kind, effects, first_effect
from smellscan.dataflow.exceptions import handlers, leaves, swallows
from smellscan.frameworks.entry_points import entry_point, reached_from

HEAD = """\
import asyncio, logging, os, random, smtplib, sqlite3, subprocess, sys, urllib.request
import boto3, httpx, psycopg, pytest, requests, stripe
from pathlib import Path
from time import sleep as pause
log = logging.getLogger(__name__)
"""
CALLS = {
    "requests.post(x)": "network write POST",
    "requests.get(x).json().get(y)": "network read GET",
    "requests.Session().request('put', x)": "network write PUT",
    "with httpx.Client() as c: c.head(x)": "network read HEAD",
    "x.session.get(f'/users/{y}')": "network read GET",
    "x.session.get('user')": "",
    "urllib.request.urlopen(urllib.request.Request(x, data=y))": "network write POST",
    "boto3.client('s3').list_buckets()": "network read",
    "stripe.Charge.create(amount=x)": "network write POST",
    "psycopg.connect(x).cursor().execute('DELETE FROM t')": "database, database write",
    "x.conn.execute('select 1')": "database read",
    "open(x, 'a')": "files write",
    "Path(x).open()": "files read",
    "x.write_text(y)": "files write",
    "smtplib.SMTP(x)": "mail write",
    "subprocess.run(x)": "process",
    "asyncio.run(x)": "",
    "log.warning(x)": "log",
    "print(x)": "print",
    "sys.stderr.write(x)": "print",
    "sys.exit(1)": "exit",
    "raise x": "raise",
    "assert x": "assert",
    "x.assert_called_once()": "assert",
    "pytest.raises(x)": "assert",
    "pause(1)": "sleep",
    "asyncio.sleep(1)": "sleep",
    "random.randint(1, 2)": "random",
}


def functions(program):
    return {one.name: one for module in program.project.modules() for one in module.scopes}


@pytest.mark.parametrize("installed", [True, False])
def test_library_calls_are_classified(tmp_path, installed):
    python = LIBRARIES if installed else make_environment(tmp_path / "env")
    source = HEAD + "".join(f"def f{n}(x, y):\n    {code}\n" for n, code in enumerate(CALLS))
    program = build_program(tmp_path / "project", {"a.py": source}, python=python)
    found = {}
    for number, code in enumerate(CALLS):
        done = effects(program, functions(program)[f"f{number}"], frozenset(Kind))
        found[code] = ", ".join(
            f"{one.kind} {one.action.access} {one.action.method}".strip() for one in done
        )
    assert found == CALLS


def test_callees_and_callbacks_are_followed_through_recursion(tmp_path):
    source = """
        import asyncio, requests
        def fetch(url): return requests.get(url)
        def even(n): return odd(n - 1)
        def odd(n): return even(n - 1) or asyncio.to_thread(fetch, n)
    """
    program = build_program(tmp_path, {"a.py": source})
    even = functions(program)["even"]
    chain = first_effect(program, even, NETWORK).chain
    assert [step.callee.name for step in chain] == ["odd", "fetch"]
    assert first_effect(program, even, NETWORK, depth=1) is None


def test_entry_points_and_what_they_reach(tmp_path):
    source = """
        from unittest import mock
        from django.urls import path
        from django.views import View
        def helper(): ...
        def unused(): ...
        @app.route("/a", methods=["post"])
        def flask_view(): helper()
        @router.delete("/b")
        def fast_view(): ...
        @mock.patch("a.b")
        def patched(): ...
        @mcp.tool()
        def lookup(): ...
        def django_view(request): ...
        urlpatterns = [path("c/", login_required(django_view))]
        class Page(View):
            def put(self, request): ...
    """
    program = build_program(tmp_path, {"a.py": source})
    named = functions(program)
    found = {name: entry_point(program, scope) for name, scope in named.items()}
    assert {name: (one.kind, *one.methods) for name, one in found.items() if one} == {
        "flask_view": ("route", "POST"),
        "fast_view": ("route", "DELETE"),
        "lookup": ("tool",),
        "django_view": ("route",),
        "put": ("route", "PUT"),
    }
    assert reached_from(program, named["helper"])[0].path == "/a"
    assert reached_from(program, named["unused"]) is None


def test_handlers_count_what_their_callees_do(tmp_path):
    source = """
        import contextlib, sys
        def die(): sys.exit(1)
        def tell(): print("failed")
        def work(x):
            try:
                if x: x.go()
            except KeyError: die()
            except OSError: tell()
            except ValueError as error: return error
            except Exception as error: return []
            with contextlib.suppress(Exception): x.go()
    """
    program = build_program(tmp_path, {"a.py": source})
    found = [
        (
            one.is_broad,
            bool(leaves(program, one)),
            swallows(program, one),
            len(one.covered.statements),
        )
        for one in handlers(program, functions(program)["work"])
    ]
    assert found == [
        (False, True, False, 2),
        (False, False, False, 2),
        (False, False, False, 2),
        (True, False, True, 2),
        (True, False, True, 1),
    ]
