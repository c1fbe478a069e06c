"""Our reading of a small project, against what Django itself makes of it."""

import json
import subprocess

import pytest
from support import LIBRARIES, OLDER_LIBRARIES, REPOSITORY, build_program, read_project

from smellscan.absence.judging import Outcome, judge
from smellscan.absence.library_search import is_assigned_in
from smellscan.frameworks.django.lookups import Refusal, Use, follow_path
from smellscan.frameworks.django.managers import managers_of
from smellscan.frameworks.django.orm import MODEL
from smellscan.frameworks.django.relations import models_named
from smellscan.frameworks.schema import Kind
from smellscan.program.types.model import Instance

APP = REPOSITORY / "fixtures" / "apps" / "django_models"


@pytest.fixture(scope="module", params=[LIBRARIES, OLDER_LIBRARIES], ids=lambda path: path.name)
def app(request, tmp_path_factory):
    """The program, each of its models with the truth about it, and the true tables."""
    command = [request.param / "bin" / "python", "-B", APP / "report.py"]
    truth = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    files = {path: text for path, text in read_project(APP).items() if path != "report.py"}
    program = build_program(tmp_path_factory.mktemp("django"), files, python=request.param)
    models = {models_named(program, label)[0]: facts for label, facts in truth["models"].items()}
    assert len(models) == 9
    return program, models, truth["tables"]


def test_tables(app):
    program, _, truth = app
    ours = {
        table.name: {
            "managed": table.is_managed,
            "columns": {column.name: bool(column.is_nullable) for column in table.columns},
        }
        for table in MODEL.tables(program)
        if table.is_closed
    }
    assert ours == truth


def test_a_column_has_a_kind_and_a_time_zone(app):
    program, _, _ = app
    (book,) = models_named(program, "store.Book")
    made, pages = (MODEL.column(program, book, name) for name in ("made", "pages"))
    assert (made.kind, made.is_aware, made.is_nullable) == (Kind.DATETIME, True, False)
    assert (pages.kind, pages.is_aware, pages.is_nullable) == (Kind.INTEGER, None, True)
    assert MODEL.column(program, book, "author").name == "author_id"
    assert MODEL.column(program, book, "labels") is None


def test_members(app):
    """Each model lacks just those of the other models' names that it really lacks."""
    program, models, _ = app
    every = {name for facts in models.values() for name in facts["members"] if name[0] != "_"}
    # Django assigns some of these names to objects of unknown type, which may be its user model.
    wrong = [
        (model.name, name)
        for model, facts in models.items()
        for name in sorted(every - {"Meta"})
        if model.name != "Member" or not is_assigned_in(program, "django", name)
        if (judge(program, model.module, (Instance(model, exact=True),), name) is Outcome.ABSENT)
        == (name in facts["members"])
    ]
    assert wrong == []


@pytest.mark.parametrize(("key", "use"), [("filters", Use.PATH), ("joins", Use.SINGLE_RELATIONS)])
def test_paths(app, key, use):
    program, models, _ = app
    cases = [(model, *case) for model, facts in models.items() for case in facts[key].items()]
    assert {is_accepted for _, _, is_accepted in cases} == {True, False}
    wrong = [
        (model.name, path, is_accepted)
        for model, path, is_accepted in cases
        if isinstance(follow_path(program, model, True, path, use), Refusal) == is_accepted
    ]
    assert wrong == []


def test_managers(app):
    program, models, _ = app
    for model, facts in models.items():
        ours = {name: own.queryset.name for name, own in managers_of(program, model).items()}
        assert ours == facts["querysets"]
