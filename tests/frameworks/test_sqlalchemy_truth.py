"""Our reading of small applications, against what SQLAlchemy itself makes of them."""

import json
import subprocess

import pytest
from support import (
    LIBRARIES,
    OLDER_LIBRARIES,
    REPOSITORY,
    build_program,
    scan_project,
    write_project,
)

from smellscan.absence.judging import Outcome, judge
from smellscan.frameworks.sqlalchemy.model import MODEL
from smellscan.program.types.inference import evaluators
from smellscan.program.types.members import member_type
from smellscan.program.types.model import Instance, without_none

APPS = REPOSITORY / "fixtures" / "apps" / "sqlalchemy"
CASES = [
    *((name, LIBRARIES) for name in ("classic", "flask_app", "annotated", "sqlmodel_app")),
    *((name, OLDER_LIBRARIES) for name in ("classic", "flask_app")),
]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]}-{case[1].name}")
def app(request, tmp_path_factory):
    """The program, its models by name, and the truth."""
    name, libraries = request.param
    command = [libraries / "bin" / "python", "-B", APPS / "report.py", name]
    truth = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    files = {"app.py": (APPS / f"{name}.py").read_text()}
    program = build_program(tmp_path_factory.mktemp(name), files, python=libraries)
    classes = {cls.name: cls for cls in program.project.module("app.py").scope.children}
    assert truth["models"]
    return program, {name: classes[name] for name in truth["models"]}, truth


def test_tables_have_the_same_columns_kinds_and_nullability(app):
    program, _, truth = app
    tables = MODEL.tables(program)
    assert {
        table.name: {column.name: [column.kind, column.is_nullable] for column in table.columns}
        for table in tables
    } == truth["tables"]
    assert all(table.is_closed and table.is_managed for table in tables)


def test_attributes_lead_to_the_same_columns(app):
    program, classes, truth = app
    for name, model in truth["models"].items():
        columns = {key: MODEL.column(program, classes[name], key) for key in model["members"]}
        assert {key: column.name for key, column in columns.items() if column} == model["columns"]


def test_a_model_has_its_own_members_and_is_proven_to_lack_those_of_others(app):
    program, classes, truth = app
    every = {member for model in truth["models"].values() for member in model["members"]}
    for name, cls in classes.items():
        owner = (Instance(cls, exact=True),)
        verdicts = {member: judge(program, cls.module, owner, member) for member in every}
        real = truth["models"][name]["members"]
        assert verdicts == {key: Outcome.FOUND if key in real else Outcome.ABSENT for key in every}


def test_relationships_hold_the_same_models_in_the_same_shape(app):
    program, classes, truth = app
    for name, model in truth["models"].items():
        for key, expected in model["relationships"].items():
            (held,) = without_none(
                member_type(evaluators(program)[0], Instance(classes[name]), key)
            )
            shape = {"list": "list", "AppenderQuery": "query"}.get(held.cls.name, "one")
            target = held if shape == "one" else held.args[0][0]
            assert [shape, target.cls.name] == expected, f"{name}.{key}"


STATEMENTS = REPOSITORY / "fixtures" / "wiring" / "unknown-field" / "sqlalchemy_statements.py"
RUN_EACH_LINE = """
import ast, runpy, sys
import sqlalchemy as sa

names = runpy.run_path(sys.argv[1])
engine = sa.create_engine("sqlite://")
names["Base"].metadata.create_all(engine)
for function in ast.parse(open(sys.argv[1]).read()).body:
    for line in function.body if getattr(function, "name", "") in sys.argv[2:] else ():
        with sa.orm.Session(engine) as session:
            try:
                str(eval(ast.unparse(line), {**names, "session": session}))
            except (sa.exc.InvalidRequestError, sa.exc.CompileError, AttributeError):
                print(line.lineno)
"""


@pytest.mark.parametrize("libraries", [LIBRARIES, OLDER_LIBRARIES], ids=lambda path: path.name)
def test_the_statements_that_are_reported_are_those_that_fail(libraries, tmp_path):
    command = [libraries / "bin" / "python", "-c", RUN_EACH_LINE, STATEMENTS, "joined", "written"]
    failing = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    source = STATEMENTS.read_text()
    result = scan_project(
        write_project(tmp_path, {"app.py": source}), ["unknown-field"], python=libraries
    )
    first = source.splitlines().index("def joined(session):")
    reported = [finding.location.line for finding in result.findings]
    assert failing
    assert sorted(line for line in reported if line > first) == list(map(int, failing))
