"""unknown-member where a library, a stub or an annotation names another class than is there."""

import pytest
from support import make_environment, scan_project, write_project

SITE = {
    "shelf/__init__.py": """
        from typing import TYPE_CHECKING

        class Client:
            def get(self): ...

        class Case:
            client_class = Client

            def prepare(self):
                self.client = self.client_class()

        class Query:
            def filter(self) -> "Query": ...

        class Rows(Query):
            if TYPE_CHECKING:
                def tuples(self): ...

        class Session:
            def query(self) -> Query: ...
            def rows(self) -> Rows: ...

        class Storage: ...

        def storage(alias) -> Storage: ...
        """,
    "shelf_extra/__init__.py": """
        import shelf
        from shelf import Client as PlainClient

        class TokenClient(PlainClient):
            def credentials(self): ...

        class TokenCase(shelf.Case):
            client_class = TokenClient

        class PagedQuery(shelf.Query):
            def paginate(self): ...

        class Database:
            session: shelf.Session

        class Bucket(shelf.Storage):
            bucket_name = ""
        """,
    "ledger/__init__.py": """
        class Field: ...

        class Relation:
            def accessor(self): ...

        class Book:
            def __init__(self):
                self.cover = Relation()

        def relations(book):
            return book.fields
        """,
    "ledger-stubs/__init__.pyi": """
        class Field: ...

        class Relation:
            def accessor(self) -> str: ...

        class Book:
            cover: Field

        def relations(book: Book) -> list[Field]: ...
        """,
    "portal/__init__.py": """
        import argparse

        class Sessions:
            def open(self):
                raise NotImplementedError

        class App:
            sessions: Sessions

        class Fields:
            def __getitem__(self, index): ...
            def __getattr__(self, name):
                return self.extras[name]

        class Reply:
            @property
            def hits(self) -> list[str]:
                self.keep(Fields())
                return self.kept

            @property
            def words(self) -> list[str]:
                return self.kept

        class Wizard:
            steps = None
            title = None

            @classmethod
            def options(cls, **options):
                options["steps"] = dict(cls.steps)
                return options

        class Parser(argparse.ArgumentParser):
            def bind(self, action):
                action.env_var = None
        """,
    "portal_redis/__init__.py": """
        import portal

        class RedisSessions(portal.Sessions):
            def __init__(self):
                self.prefix = ""

            def regenerate(self): ...
        """,
    "django/__init__.py": """
        class Model:
            def _unique_checks(self): ...
        """,
    "django-stubs/__init__.pyi": "class Model: ...",
}
CASES = {
    "a plug-in fills in an abstract class": """
        import portal, portal_redis

        portal.App().sessions.regenerate()  # subclass-member
        portal.App().sessions.prefix  # subclass-member
        portal.App().sessions.renew()  # error
        """,
    "a library makes a look-alike of the container that it declares": """
        from portal import Reply

        Reply().hits.total  # observed-otherwise
        Reply().words.total  # error
        """,
    "a library reworks the setting of a subclass": """
        from portal import Wizard

        class Signup(Wizard):
            steps = [("name", str)]
            title = "Sign up"

            def first(self):
                self.steps.get("name")  # value-replaced
                self.title.get("name")  # error
        """,
    "a library sets a name on the standard objects that it hands out": """
        from portal import Parser

        for action in Parser()._actions:
            action.env_var  # outside-store
            action.env_name  # warning
        """,
    "the annotation is the likelier fault": """
        from shelf import Client

        def digest(subject: bytes):
            return subject.encode()  # note

        def shout(subject: str):
            return subject.to_shout()  # warning

        def settings(spec: Client):
            return spec.get(), spec.items()  # note
        """,
    "a library's subclass overrides the class of an attribute": """
        from shelf import Case
        from shelf_extra import TokenCase

        def check(token: TokenCase, plain: Case):
            token.client.credentials()
            token.client.password()  # error
            plain.client.credentials()  # subclass-member

        class SignsIn:
            def sign_in(self):
                self.client.credentials()

        class Orders(SignsIn, TokenCase): ...
        """,
    "an extension hands out its own subclass": """
        from shelf import Session
        from shelf_extra import Database

        def page(database: Database, plain: Session, is_narrow):
            query = database.session.query()
            if is_narrow:
                query = query.filter()
            query.paginate()  # subclass-member
            database.session.rows().paginate()  # subclass-member
            plain.query().paginate()  # subclass-member
        """,
    "settings name a subclass": """
        from shelf import storage

        STORAGES = {"exports": {"BACKEND": "shelf_extra.Bucket"}}
        storage("exports").bucket_name  # subclass-member
        storage("exports").region  # error
        """,
    "no settings name a subclass": """
        from shelf import storage

        storage("exports").bucket_name  # error
        """,
    "the source assigns another class than the stub declares": """
        from ledger import Book

        Book().cover.accessor()  # observed-otherwise
        Book().cover.title()  # error
        """,
    "the stub of a framework's root leaves a method out": """
        from django import Model

        class Contact(Model): ...

        Contact()._unique_checks()  # bound-elsewhere
        Contact()._other_checks()  # error
        """,
    "only a stub gives the class of the items": """
        from ledger import relations

        def names(book):
            for relation in relations(book):
                relation.accessor()  # warning
                relation.getter()  # error
        """,
    "only an annotation says that it is a list": """
        import shelf

        def found(source) -> list[str]:
            return source.query()

        def listed(source) -> list[str]:
            return list(source.query())

        def use(source):
            found(source).filter()  # contradicted-annotation
            found(source).push()  # error
            listed(source).filter()  # error
        """,
    "only an annotation says what a callback gets": """
        from shelf import Query, Storage

        class Tag:
            is_system = False

        def can_edit(record: Storage):
            return record.is_system  # warning

        def can_delete(record: Storage):
            return record.is_locked  # warning

        def can_move(record: Query):
            return record.filter(), record.is_system  # error

        CONDITIONS = [can_edit, can_delete]
        """,
}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("environment"), SITE)


@pytest.mark.parametrize("case", CASES)
def test_each_marked_line_draws_its_level_or_exemption(case, environment, tmp_path):
    project = write_project(tmp_path, {"main.py": CASES[case]})
    result = scan_project(project, ["unknown-member"], python=environment)

    lines = enumerate((project / "main.py").read_text().splitlines(), 1)
    marked = {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}
    drawn = {exemption.location.line: exemption.reason for exemption in result.exemptions}
    drawn |= {finding.location.line: finding.level.name.lower() for finding in result.findings}
    assert drawn == marked


def test_a_declared_class_carries_no_error_in_a_test(environment, tmp_path):
    code = (
        "from shelf import Query\n\ndef test_it(query: Query):\n    query.filter(), query.calls\n"
    )
    project = write_project(tmp_path, {"main.py": code, "tests/test_main.py": code})
    findings = scan_project(project, ["unknown-member"], python=environment).findings

    levels = {finding.location.path: finding.level.name for finding in findings}
    assert levels == {"main.py": "ERROR", "tests/test_main.py": "WARNING"}
