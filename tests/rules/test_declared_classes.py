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
    "django/__init__.py": """
        class Model:
            def _unique_checks(self): ...
        """,
    "django-stubs/__init__.pyi": "class Model: ...",
}
CASES = {
    "a library's subclass overrides the class of an attribute": """
        from shelf import Case
        from shelf_extra import TokenCase

        def check(token: TokenCase, plain: Case):
            token.client.credentials()  # subclass-member
            token.client.password()  # error
            plain.client.credentials()  # error

        class SignsIn:
            def sign_in(self):
                self.client.credentials()  # subclass-member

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
            plain.query().paginate()  # error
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
            found(source).filter()  # warning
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
