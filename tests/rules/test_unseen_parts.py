"""Where a part of a library or of the project is out of sight, and a name may be in that part."""

import pytest
from support import make_environment, places, scan_project, write_project

SITE = {
    "toolbox-stubs/__init__.pyi": "",
    "toolbox-stubs/py.typed": "partial\n",
    "columns.py": "class Text: ...\n",
    "panes/__init__.py": "",
    "panes-stubs/__init__.pyi": "",
    "panes-stubs/core.pyi": "class App:\n    def run(self) -> None: ...\n",
    "panes/core.abi3.so": b"\0libpanes.so.6\0__getattr__\0run\0",
    "panes/native/lib/libpanes.so.6": b"\0themeChanged\0",
    "panes/native/lib/libother.so.6": b"\0fontChanged\0",
}
RULES = ["unknown-member", "unknown-module"]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("env"), SITE)


def lines(folder, files, rules=RULES, **options):
    result = scan_project(write_project(folder, files), rules, **options)
    return [(path, line) for path, line, _ in places(result)]


def test_stubs_without_their_library_prove_nothing(tmp_path, python):
    code = "from toolbox import hooks\nfrom toolbox.moves import move\nfrom columns import Blob\n"
    assert lines(tmp_path, {"app.py": code}, python=python) == [("app.py", 3)]


def test_an_unreadable_base_may_replace_a_field(tmp_path, python):
    code = """
        from columns import Text
        from toolbox import Model

        class Page(Model):
            body = Text()

        class Plain:
            body = Text()

        class View:
            def __init__(self, page: Page, plain: Plain):
                self.page, self.plain = page, plain

            def words(self):
                self.page.body.split()
                self.plain.body.split()
        """
    assert lines(tmp_path, {"app.py": code}, python=python) == [("app.py", 16)]


def test_a_compiled_hook_may_serve_what_a_linked_library_names(tmp_path, python):
    code = """
        from panes.core import App

        def watch(app: App):
            app.run()
            app.themeChanged.connect(print)
            app.fontChanged.connect(print)
        """
    assert lines(tmp_path, {"app.py": code}, python=python) == [("app.py", 6)]


def test_a_rust_extension_is_built(tmp_path, python):
    files = {
        "Cargo.toml": '[package]\nname = "fast-sums"\n[lib]\ncrate-type = ["cdylib"]\n',
        "pyproject.toml": '[tool.maturin]\nmodule-name = "sums.engine"\n',
        "sums/__init__.py": "from .fast_sums import a\nfrom .engine import b\nfrom .slow import c",
    }
    assert lines(tmp_path, files, python=python) == [("sums/__init__.py", 3)]


def test_a_request_may_be_its_proxy(tmp_path):
    code = """
        import flask

        class Visit(flask.Request): ...

        def keep(visit: Visit):
            print(visit.path, visit.args)
            visit._get_current_object()
            visit._get_currant_object()
        """
    assert lines(tmp_path, {"app.py": code}) == [("app.py", 8)]


def test_a_requirement_string_beside_the_importer_declares(tmp_path, python):
    files = {
        "bot/__init__.py": "",
        "bot/chat/__init__.py": "",
        "bot/chat/about.py": 'NEEDS = ("quill-markup>=0.2,<1",)\n',
        "bot/chat/run.py": "import quill_markup\nimport inkwell_pens\n",
    }
    assert lines(tmp_path, files, python=python) == [("bot/chat/run.py", 2)]


def test_the_module_that_gives_the_version_has_what_the_build_requires(tmp_path, python):
    files = {
        "pyproject.toml": """
            [build-system]
            requires = ["tagreader"]
            [project]
            name = "bot"
            dynamic = ["version"]
            [tool.setuptools.dynamic]
            version = {attr = "bot.release.number"}
            """,
        "bot/__init__.py": "",
        "bot/release.py": "def number():\n    import tagreader\n    import inkwell_pens\n",
    }
    assert lines(tmp_path, files, python=python) == [("bot/release.py", 3)]


def test_a_path_that_needs_a_missing_attribute_is_a_note(tmp_path):
    code = """
        def address(page):
            try:
                link = page.link
            except Exception:
                pass
            return link

        def checked(checks, kind, text):
            try:
                answer = getattr(checks, kind)(text)
            except AttributeError:
                pass
            return answer

        def amount(text):
            try:
                number = int(text)
            except ValueError:
                pass
            return number
        """
    result = scan_project(write_project(tmp_path, {"app.py": code}), ["maybe-unbound"])
    levels = {finding.location.line: finding.level for finding in result.findings}
    assert levels == {6: "note", 13: "note", 20: "warning"}
