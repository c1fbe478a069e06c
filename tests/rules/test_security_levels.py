"""The levels of the security rules that weigh their evidence, which fixtures cannot show."""

import pytest
from support import scan_project, write_project

GUARDED = "".join(f"@app.post('/{name}')\n@login_required\ndef {name}(): ...\n" for name in "abc")


def levels(folder, source, rule):
    result = scan_project(write_project(folder, {"a.py": source}), [rule])
    return [finding.level for finding in result.findings]


@pytest.mark.parametrize(
    ("decorators", "expected"),
    [
        ("@app.delete('/notes')", ["warning"]),
        ("@app.post('/notes/<number>')", ["warning"]),
        ("@login_required\n@app.post('/notes')", ["warning"]),
        ("@app.post('/notes')", []),
    ],
)
def test_an_open_route_is_a_warning_where_it_changes_a_record(tmp_path, decorators, expected):
    head = "import flask\nfrom auth import login_required\napp = flask.Flask('a')\n"
    source = f"{head}{GUARDED}{decorators}\ndef d(**path): ...\n"
    assert levels(tmp_path, source, "missing-auth-check") == expected


@pytest.mark.parametrize(("omitted", "level"), [("tenant", "warning"), ("size", "note")])
def test_a_cache_key_is_a_warning_where_it_omits_the_audience(tmp_path, omitted, level):
    source = f"""
        _cache = {{}}

        def menu(name, {omitted}):
            if name not in _cache:
                _cache[name] = load(name, {omitted})
            return _cache[name]
    """
    assert levels(tmp_path, source, "incomplete-cache-key") == [level]


def test_the_options_of_a_management_command_are_the_users_own(tmp_path):
    source = """
        from django.core.management.base import BaseCommand
        from django.db import connection

        class Command(BaseCommand):
            def add_arguments(self, parser):
                parser.add_argument("--tag")
                parser.add_argument("--age", type=int)

            def handle(self, *args, **options):
                cursor = connection.cursor()
                cursor.execute(f"DELETE FROM notes WHERE tag = '{options['tag']}'")
                cursor.execute(f"DELETE FROM drafts WHERE tag = '{options['tag']}'")

        class Ageing(Command):
            def handle(self, *args, **options):
                connection.cursor().execute(f"DELETE FROM notes WHERE age > {options['age']}")
    """
    assert levels(tmp_path, source, "string-built-sql") == ["note"]


@pytest.mark.parametrize(
    ("body", "level"),
    [
        ("log.info(f'Client secret: {client_secret}')", "note"),
        ("log.debug(f'Client secret: {client_secret}')", "warning"),
        ("log.info(f'Opening /hook?secret={client_secret}')", "warning"),
        ("log.info('Access token: %s', reply['access_token'])", "warning"),
    ],
)
def test_a_secret_that_may_be_announced_on_purpose_is_a_note(tmp_path, body, level):
    head = "import logging\nlog = logging.getLogger()\n"
    source = f"{head}def start(client_secret, reply):\n    {body}\n"
    assert levels(tmp_path, source, "logged-secret") == [level]


@pytest.mark.parametrize(
    ("between", "piece", "level"),
    [
        ("pass", "table", "error"),
        ("if not table: return", "table", "error"),
        ("if not catalog.knows(table): return", "table", "warning"),
        ("shelf = _Shelf(table)", "shelf.table", "warning"),
    ],
)
def test_a_request_is_an_error_only_by_a_plain_path(tmp_path, between, piece, level):
    source = f"""
        import catalog
        from flask import g, request

        class _Shelf:
            def __init__(self, table):
                self.table = table

        def rows():
            table = request.args["table"]
            {between}
            return g.db.execute("SELECT * FROM " + {piece})
    """
    assert levels(tmp_path, source, "string-built-sql") == [level]
