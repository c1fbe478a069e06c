"""What the fixtures cannot show about string flow: traces, levels, settings and repairs."""

import json
import sqlite3

import pytest
from support import LIBRARIES, places, run_smellscan, scan_project, write_project

SQL = ["string-built-sql"]


def findings(folder, files, select=SQL):
    return scan_project(write_project(folder, files), select).findings


def trace_of(finding):
    return [(step.location.path, step.location.line, step.text) for step in finding.trace]


def test_trace_runs_from_the_source_to_the_database_across_files(tmp_path):
    (finding,) = findings(
        tmp_path,
        {
            "db.py": """
                def first(cursor, statement):
                    return cursor.execute(statement).fetchone()
            """,
            "queries.py": """
                def by_name(name):
                    return f"SELECT id FROM people WHERE name = '{name}'"
            """,
            "views.py": """
                from flask import g, request
                from db import first
                from queries import by_name

                def person():
                    wanted = request.args["name"]
                    return first(g.db, by_name(wanted))
            """,
        },
    )
    assert (finding.level, str(finding.location)) == ("error", "queries.py:2")
    assert trace_of(finding) == [
        ("views.py", 6, "`request.args` holds text from the request"),
        ("views.py", 6, "assigned to `wanted`"),
        ("views.py", 7, "passed to `by_name`"),
        ("queries.py", 2, "spliced into SQL"),
        ("views.py", 7, "returned by `by_name`"),
        ("views.py", 7, "passed to `first`"),
        ("db.py", 2, "`execute` takes it as SQL"),
    ]


def test_chain_of_fifty_calls_down(tmp_path):
    lines = ["import sys", "def _f0(cur, x): cur.execute(f\"SELECT 1 FROM t WHERE a = '{x}'\")"]
    lines += [f"def _f{n}(cur, x): _f{n - 1}(cur, x)" for n in range(1, 50)]
    (finding,) = findings(tmp_path, {"a.py": "\n".join([*lines, "_f49(None, sys.argv[1])"])})
    assert [step.text for step in finding.trace[1:-2]] == [
        f"passed to `_f{n}`" for n in reversed(range(50))
    ]
    assert finding.trace[0].location.line == 52


def test_chain_of_fifty_returns_keeps_its_callers_apart(tmp_path):
    # Two calls on each level make 2**49 call paths: only summaries get through this.
    lines = ["import sys", "def _f0(x): return x"]
    lines += [f"def _f{n}(x): return _f{n - 1}(x) or _f{n - 1}(x.strip())" for n in range(1, 50)]
    lines += ["cur.execute(f'SELECT 1 FROM {_f49(\"people\")}')"]
    lines += ["cur.execute(f'SELECT 1 FROM {_f49(sys.argv[1])}')"]
    (finding,) = findings(tmp_path, {"a.py": "\n".join(lines)})
    assert finding.location.line == 53
    assert [step.text for step in finding.trace[1:-2]] == [
        *(f"passed to `_f{n}`" for n in reversed(range(50))),
        *(f"returned by `_f{n}`" for n in range(50)),
    ]


def test_mutual_recursion_reaches_a_fixed_point(tmp_path):
    source = """
        import sys

        def _even(one, other, n):
            return one if n == 0 else _odd(other, one, n - 1)

        def _odd(one, other, n):
            return _even(one, other, n - 1)

        cur.execute(f"SELECT 1 FROM {_even('a', 'b', len(sys.argv))}")
        cur.execute(f"SELECT 1 FROM {_even('a', sys.argv[1], 2)}")
    """
    (finding,) = findings(tmp_path, {"a.py": source})
    assert [(line, text) for _, line, text in trace_of(finding)[1:-2]] == [
        (10, "passed to `_even`"),
        (4, "passed to `_odd`"),
        (7, "passed to `_even`"),
        (7, "returned by `_even`"),
        (4, "returned by `_odd`"),
        (10, "returned by `_even`"),
    ]


def test_public_parameter_is_a_warning_until_outside_text_reaches_it(tmp_path):
    store = "def find(cur, name):\n    cur.execute(f\"SELECT 1 FROM t WHERE a = '{name}'\")"
    assert [one.level for one in findings(tmp_path, {"store.py": store})] == ["warning"]
    caller = {"main.py": "import flask, store\nstore.find(None, flask.request.args['a'])"}
    assert [one.level for one in findings(tmp_path, caller)] == ["error"]


@pytest.mark.parametrize(
    ("others", "level"),
    [
        ({}, "note"),
        ({"shop/__init__.py": "from shop.store import find"}, "warning"),
        ({"shop/api.py": "from shop.store import find\ndef look(c, n): find(c, n)"}, "warning"),
        ({"shop/main.py": "from shop.store import find\nfind(None, 'Ada')"}, "warning"),
    ],
)
def test_parameter_that_only_the_command_line_fills_is_the_users_own(tmp_path, others, level):
    files = {
        "shop/__init__.py": "",
        "shop/store.py": "def find(cur, name):\n    cur.execute(f\"DROP TABLE '{name}'\")",
        "shop/main.py": "import sys\nfrom shop.store import find\nfind(None, sys.argv[1])",
    }
    assert [one.level for one in findings(tmp_path, files | others)] == [level]


def test_command_of_a_chat_bot_is_not_called_the_command_line(tmp_path):
    source = """
        import discord
        bot = discord.Bot()

        @bot.command()
        async def raid(ctx, gym):
            cur.execute(f"SELECT id FROM gyms WHERE name = '{gym}'")
    """
    (finding,) = findings(tmp_path, {"a.py": source})
    assert "comes from whoever sends the command `raid`" in finding.message
    assert finding.trace[0].text == "`gym` holds text from whoever sends the command `raid`"


@pytest.mark.parametrize(
    ("source", "level"),
    [
        ("def f():\n    x = sys.argv[1]", "note"),
        ("def f():\n    x = os.environ['TABLE']", "note"),
        ("def f():\n    x = tomllib.load(open('app.toml', 'rb'))['name']", "note"),
        ("@click.command()\ndef f(x):", "note"),
        ("@click.group()\ndef main(): ...\n@main.command()\ndef f(x):", "note"),
        ("app = typer.Typer()\n@app.command()\ndef f(x):", "note"),
        ("bot = discord.Bot()\n@bot.command()\nasync def f(ctx, x):", "warning"),
        ("def f():\n    x = os.environ['QUERY_STRING']", "error"),
        ("def f():\n    x = os.getenv('GITHUB_HEAD_REF')", "error"),
        ("def f():\n    x = open('upload.csv').readline()", "warning"),
        ("def f():\n    x = open('settings.txt').readline()", "note"),
        ("def lambda_handler(event, context):\n    x = event['pathParameters']['a']", "error"),
        ("def lambda_handler(event, context):\n    x = event['table']", "warning"),
        ("def f():\n    x = tomllib.loads(flask.request.data)['name']", "error"),
        ("def f():\n    x = sys.argv[1] or flask.request.args['a']", "error"),
    ],
)
def test_the_level_says_who_controls_the_text(tmp_path, source, level):
    head = "import os, sys, tomllib, click, discord, flask, typer\n"
    sink = "\n    cur.execute(f\"SELECT 1 FROM t WHERE a = '{x}'\")"
    assert [one.level for one in findings(tmp_path, {"a.py": head + source + sink})] == [level]


def test_a_name_that_the_projects_own_calls_give_is_a_note(tmp_path):
    source = "def count(cur, table):\n    cur.execute(f'SELECT count(*) FROM {table}')\n"
    assert [one.level for one in findings(tmp_path, {"a.py": source})] == ["warning"]
    called = {"a.py": source + "count(None, 'people')"}
    assert [one.level for one in findings(tmp_path, called)] == ["note"]


def test_a_requests_whole_statement_may_be_a_console_but_a_whole_command_is_not(tmp_path):
    source = "import flask, os\ntext = flask.request.args['a']\ncur.execute(text)\nos.system(text)"
    found = findings(tmp_path, {"a.py": source}, [*SQL, "string-built-command"])
    assert {one.location.line: one.level for one in found} == {3: "warning", 4: "error"}


def test_a_statement_for_one_of_several_engines_is_no_command(tmp_path):
    source = """
        import os, flask

        class Lite:
            def execute(self, sql): return sql

        class Shell:
            def execute(self, sql): os.system(f"psql -c '{sql}'")

        def _drop(is_lite):
            engine = ENGINE
            engine.execute(f"DROP TABLE `{flask.request.args['a']}`")
    """
    for engine, expected in (("Shell()", [("error", 7)]), ("Lite() if is_lite else Shell()", [])):
        files = {"a.py": source.replace("ENGINE", engine)}
        found = findings(tmp_path, files, ["string-built-command"])
        assert [(one.level, one.location.line) for one in found] == expected


def test_a_search_that_is_cut_off_at_a_quoted_value_says_so(tmp_path):
    source = "def _find(cur, job):\n    cur.execute(f\"SELECT 1 FROM t WHERE a = '{job.a.b.c.d}'\")"
    (finding,) = findings(tmp_path, {"a.py": source})
    assert finding.message.startswith("`string-built-sql` stopped early in `a.py`")
    assert not findings(tmp_path, {"a.py": source.replace(".c.d", "")})


def test_text_that_two_modules_run_is_reported_once(tmp_path):
    runner = "import sys\nfrom queries import count\ncur.execute(count(sys.argv[1]))"
    queries = "def count(table):\n    return f'SELECT count(*) FROM {table}'"
    found = findings(tmp_path, {"one.py": runner, "two.py": runner, "queries.py": queries})
    assert [str(one.location) for one in found] == ["queries.py:2"]


def test_a_milder_use_in_another_module_does_not_hide_a_request(tmp_path):
    files = {
        "queries.py": "def count(table):\n    return f'SELECT count(*) FROM {table}'",
        "a.py": "import sys\nfrom queries import count\ncur.execute(count(sys.argv[1]))",
        "b.py": "import flask\nfrom queries import count\n"
        "cur.execute(count(flask.request.args['t']))",
    }
    assert [one.level for one in findings(tmp_path, files, ["security"])] == ["error"]


def test_settings_add_sinks_sources_and_sanitizers(tmp_path):
    source = """
        from acme import bus, fleet, text, warehouse

        def _handle():
            name = bus.next_message()
            warehouse.submit("eu", f"DROP TABLE {name}")
            warehouse.submit("eu", script=f"DROP TABLE {name}")
            warehouse.submit(f"eu-{name}", "VACUUM")
            fleet.broadcast(f"rm {name}")
            warehouse.submit("eu", f"DROP TABLE {_own(name)}")

        def _own(name):
            return name
    """
    settings = """
        [tool.smellscan.knowledge]
        flow.sources.request = ["acme.bus.next_message"]
        sql.sinks = [{ calls = ["acme.warehouse.submit"], argument = 1, keywords = ["script"] }]
        shell.sinks = [{ calls = ["acme.fleet.broadcast"] }]
    """

    def lines(files):
        return [line for _, line, _ in places(scan_project(write_project(tmp_path, files), both))]

    both = [*SQL, "string-built-command"]
    assert lines({"a.py": source}) == []
    assert lines({"pyproject.toml": settings}) == [5, 6, 8, 9]
    assert lines({"pyproject.toml": settings + '    sql.sanitizers = ["a._own"]'}) == [5, 6, 8]


@pytest.mark.parametrize(
    ("driver", "call", "shown"),
    [
        ("sqlite3", "conn.execute", 'execute("... a = ?", [name])'),
        ("psycopg", "conn.execute", 'execute("... a = %s", [name])'),
        ("asyncpg", "conn.fetch", 'fetch("... a = $1", name)'),
        ("sqlalchemy", "sqlalchemy.text", 'text("... a = :name").bindparams(name=name)'),
    ],
)
def test_help_is_in_the_style_of_the_driver(tmp_path, driver, call, shown):
    query = "f\"SELECT 1 FROM t WHERE a = '{name}'\""
    source = f"import {driver}\ndef f(conn, name):\n    {call}({query})"
    (finding,) = findings(tmp_path, {"a.py": source})
    assert shown in finding.help


def test_help_keeps_the_wildcards(tmp_path):
    source = "def f(cur, term):\n    cur.execute(f\"SELECT 1 FROM t WHERE a LIKE '%{term}%'\")"
    (finding,) = findings(tmp_path, {"a.py": source})
    assert 'execute("... a LIKE ?", [f"%{term}%"])' in finding.help


def test_sarif_has_the_path_and_the_weakness(tmp_path):
    write_project(tmp_path, {"a.py": "name = input()\ncur.execute(f'DROP TABLE {name}')"})
    done = run_smellscan("--select", *SQL, "--format", "sarif", "--python", LIBRARIES, cwd=tmp_path)
    (run,) = json.loads(done.stdout)["runs"]
    (rule,) = [rule for rule in run["tool"]["driver"]["rules"] if rule["id"] in SQL]
    steps = run["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"]
    assert "CWE-89" in rule["properties"]["tags"]
    assert rule["properties"]["security-severity"] == "8.8"
    assert steps[0]["location"]["physicalLocation"]["region"]["startLine"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "f\"SELECT age FROM people WHERE name = '{name}' AND age > {age}\"",
        "\"SELECT age FROM people WHERE name = '%s' AND age > %s\" % (name, age)",
        "\"SELECT age FROM people WHERE name = '{}' AND age > {n}\".format(name, n=age)",
        '"SELECT age FROM people WHERE name = \'" + name + "\' AND age > " + str(age)',
        'f"""\n    SELECT age FROM people\n    WHERE name = \'{name}\' AND age > {age}\n    """',
    ],
)
def test_repaired_query_runs_and_treats_quotes_as_data(tmp_path, text):
    source = f"import sqlite3\n\ndef find(conn, name, age):\n    return conn.execute({text})\n"
    write_project(tmp_path, {"a.py": source})
    flags = ["--select", *SQL, "--python", LIBRARIES, "--fix"]
    assert run_smellscan(*flags, cwd=tmp_path).returncode == 1
    assert (tmp_path / "a.py").read_text() == source
    assert run_smellscan(*flags, "--unsafe-fixes", cwd=tmp_path).returncode == 0

    names = {}
    exec((tmp_path / "a.py").read_text(), names)
    conn = sqlite3.connect(":memory:")
    conn.execute("CREATE TABLE people (name TEXT, age INTEGER)")
    conn.executemany("INSERT INTO people VALUES (?, ?)", [("O'Brien", 40), ("Ada", 36)])
    assert names["find"](conn, "O'Brien", 18).fetchall() == [(40,)]
    assert names["find"](conn, "x' OR name != '", 18).fetchall() == []
    conn.close()


@pytest.mark.parametrize(
    "text",
    [
        'f"SELECT 1 FROM {name}"',
        "f\"SELECT 1 FROM t WHERE a LIKE '%{name}%'\"",
        "f\"SELECT 1 FROM t WHERE a = '{name}-x'\"",
        'f"SELECT 1 FROM t WHERE a = {name}0"',
        "f\"SELECT 1 FROM t WHERE a = '{name}' AND b = ?\", [1]",
        "f\"PRAGMA key = '{name}'\"",
        "(f\"SELECT 1 FROM t WHERE a = '{name}'\")",
    ],
)
def test_no_repair_where_binding_is_not_mechanical(tmp_path, text):
    source = f"import sqlite3\ndef f(conn, name):\n    conn.execute({text})"
    (finding,) = findings(tmp_path, {"a.py": source})
    assert finding.repair is None
