"""`smellscan server`, driven over its standard input and output."""

import asyncio
import shutil
import subprocess
import sys

import monorepo
import pytest
import pytest_lsp
from lsprotocol import types as lsp
from notebooks import notebook
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities
from random_changes import SEEDS, DemoChanger
from support import git, places, read_project, run_smellscan, scan_project, write_project

from smellscan.facts.extract import extract

pytestmark = pytest.mark.asyncio

SERVER = [sys.executable, "-m", "smellscan", "server"]
SETTINGS = '[tool.smellscan]\nselect = ["api", "meta"]\n'
LIBRARY = "def total(items):\n    return sum(items)\n"
CALLER = "import prices\n\nprices.total([1])\n"
TYPO = "import prices\n\nprices.totl([1])\n"


class Editor:
    """The few things that a person does in an editor."""

    def __init__(self, client, root):
        self.client, self.root = client, root
        self.versions = {}

    async def start(self, *folders, encoding="utf-16", profile="neovim"):
        capabilities = client_capabilities(profile)
        capabilities.general = lsp.GeneralClientCapabilities(position_encodings=[encoding])
        folders = [self.folder(name) for name in folders or [""]]
        params = lsp.InitializeParams(capabilities=capabilities, workspace_folders=folders)
        await self.client.initialize_session(params)

    def folder(self, name):
        return lsp.WorkspaceFolder(self.uri(name), name)

    def uri(self, path):
        return (self.root / path).as_uri()

    def type(self, path, text):
        uri = self.uri(path)
        version = self.versions[path] = self.versions.get(path, 0) + 1
        if version == 1:
            item = lsp.TextDocumentItem(uri, "python", version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        else:
            changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
            document = lsp.VersionedTextDocumentIdentifier(version=version, uri=uri)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))

    def close(self, path):
        del self.versions[path]
        document = lsp.TextDocumentIdentifier(self.uri(path))
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(document))

    def report(self, path, kind):
        events = [lsp.FileEvent(self.uri(path), kind)]
        self.client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams(events))

    def shown(self, path):
        return list(self.client.diagnostics.get(self.uri(path), ()))

    async def expect(self, path, *rules):
        """Wait until a file's diagnostics are of just these rules."""
        await until(lambda: [one.code for one in self.shown(path)] == list(rules), self.client)
        return self.shown(path)

    async def actions(self, path, line, character=0):
        at = lsp.Position(line, character)
        document = lsp.TextDocumentIdentifier(self.uri(path))
        params = lsp.CodeActionParams(document, lsp.Range(at, at), lsp.CodeActionContext([]))
        return await self.client.text_document_code_action_async(params)

    async def hover(self, path, line, character):
        document = lsp.TextDocumentIdentifier(self.uri(path))
        params = lsp.HoverParams(document, lsp.Position(line, character))
        return await self.client.text_document_hover_async(params)


async def until(condition, client, history=()):
    for _ in range(3000):
        if condition():
            return
        await asyncio.sleep(0.02)
    pytest.fail(f"gave up waiting: {history} {client.diagnostics} {client.messages}")


def is_python(path, data):
    return path.endswith(".py") and data is not None and extract(data)[0].problem is None


def applied(text, action, uri):
    """ASCII text after an action's edits."""
    edit = action.edit
    edits = edit.changes[uri] if edit.changes else edit.document_changes[0].edits
    lines = text.splitlines(keepends=True)
    for one in reversed(edits):
        start, end = (
            len("".join(lines[: at.line])) + at.character for at in (one.range.start, one.range.end)
        )
        text = text[:start] + one.new_text + text[end:]
    return text


@pytest_lsp.fixture(config=ClientServerConfig(server_command=SERVER))
async def client(lsp_client: LanguageClient):
    lsp_client.registrations = []

    @lsp_client.feature(lsp.CLIENT_REGISTER_CAPABILITY)
    def register(params):
        lsp_client.registrations += params.registrations

    yield
    if lsp_client.capabilities is None:
        lsp_client.exit(None)  # else a test that fails before it starts the session never ends
    await lsp_client.shutdown_session()


@pytest.fixture
def editor(client, tmp_path):
    write_project(tmp_path, {"pyproject.toml": SETTINGS, "prices.py": LIBRARY, "shop.py": CALLER})
    return Editor(client, tmp_path)


async def test_each_file_shows_its_gaps_and_no_secret(editor):
    write_project(editor.root, {"requirements.txt": "quillbase", "other.py": "import quillbase"})
    await editor.start()
    source = "def go(style):\n    if style not in ('a', 'b'):\n        raise ValueError\n"
    editor.type("shop.py", f"import quillbase\n{source}password = 'hunter22'\ngo(password)\n")
    shown = await editor.expect("shop.py", "unchecked-code", "invalid-option")
    assert "********" in shown[1].message
    assert "hunter22" not in repr(shown)
    await editor.expect("other.py", "unchecked-code")


async def test_levels_and_the_minimum_follow_the_settings(editor):
    levels = "rules.unknown-member.level = 'note'\nrules.syntax-error.level = 'warning'\n"
    write_project(editor.root, {"pyproject.toml": SETTINGS + levels})
    await editor.start()
    editor.type("shop.py", TYPO)
    await editor.expect("shop.py", "unknown-member")
    editor.type("shop.py", TYPO + "def (")
    shown = await editor.expect("shop.py", "syntax-error", "unknown-member")
    severities = [lsp.DiagnosticSeverity.Warning, lsp.DiagnosticSeverity.Information]
    assert [diagnostic.severity for diagnostic in shown] == severities
    write_project(editor.root, {"pyproject.toml": SETTINGS + levels + "min-level = 'warning'"})
    editor.report("pyproject.toml", lsp.FileChangeType.Changed)
    await editor.expect("shop.py", "syntax-error")


async def test_unsaved_text_is_checked_until_it_is_closed(editor):
    await editor.start()
    editor.type("shop.py", TYPO)
    [found] = await editor.expect("shop.py", "unknown-member")
    assert (found.source, found.severity) == ("smellscan", lsp.DiagnosticSeverity.Error)
    assert found.range == lsp.Range(lsp.Position(2, 7), lsp.Position(2, 11))
    editor.type("not_yet/saved.py", "import json\njson.nothing\n")
    await editor.expect("not_yet/saved.py", "unknown-member")
    editor.close("shop.py")
    await editor.expect("shop.py")


async def test_edit_updates_a_closed_file_and_relates_it_to_the_cause(editor):
    await editor.start()
    editor.type("prices.py", "\n" + LIBRARY.replace("(items):", "(items, tax):"))
    [found] = await editor.expect("shop.py", "bad-call")
    related = [
        (one.location.uri, one.location.range.start.line) for one in found.related_information
    ]
    assert (editor.uri("prices.py"), 1) in related
    editor.type("prices.py", LIBRARY)
    await editor.expect("shop.py")


async def test_half_typed_code_changes_nothing_elsewhere(editor):
    write_project(editor.root, {"old.py": TYPO})
    await editor.start()
    text = LIBRARY + "import json\njson.nothing\n"
    editor.type("prices.py", text)
    await editor.expect("old.py", "unknown-member")
    editor.type("prices.py", "def half(\n" + text)
    error, kept = await editor.expect("prices.py", "syntax-error", "unknown-member")
    assert (error.range.start.line, kept.range.start.line) == (0, 4)
    assert not await editor.actions("prices.py", 0)  # answered once the whole check is over
    assert editor.shown("shop.py") == []
    assert len(editor.shown("old.py")) == 1


async def test_burst_of_edits_is_checked_once(editor):
    await editor.start()
    editor.type("shop.py", TYPO)
    await editor.expect("shop.py", "unknown-member")
    published = editor.client.protocol.wait_for_notification_async(
        lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS
    )
    for count in range(20):
        editor.type("shop.py", CALLER + "#" * count)
    assert (await published).version == 21


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 9), ("utf-16", 4), ("utf-32", 3)])
async def test_positions_are_in_the_clients_encoding(editor, encoding, width):
    await editor.start(encoding=encoding)
    editor.type("shop.py", "import prices\r\n\f\r\n'é😀\u2028', prices.totl([])\r\n")
    [found] = await editor.expect("shop.py", "unknown-member")
    start = width + len("'', prices.")
    assert found.range == lsp.Range(lsp.Position(2, start), lsp.Position(2, start + 4))
    fix, _ = await editor.actions("shop.py", 2, start)
    [edit] = fix.edit.changes[editor.uri("shop.py")]
    assert edit == lsp.TextEdit(found.range, "total")


@pytest.mark.parametrize("profile", ["neovim", "visual-studio-code", "emacs"])
async def test_quick_fix_and_suppression_each_clear_the_finding(editor, profile):
    await editor.start(profile=profile)
    editor.type("shop.py", TYPO)
    fix, suppress = await editor.actions("shop.py", 2, 8)
    assert fix.title.endswith("(unsafe)")
    assert applied(TYPO, fix, editor.uri("shop.py")) == CALLER
    await editor.expect("shop.py", "unknown-member")
    suppressed = applied(TYPO, suppress, editor.uri("shop.py"))
    assert suppressed == TYPO[:-1] + "  # smellscan: ignore[unknown-member]\n"
    editor.type("shop.py", suppressed)
    await editor.expect("shop.py")


async def test_suppression_stays_out_of_a_string(editor):
    await editor.start()
    text = 'import prices\nprices.totl("""\n""")\n'
    editor.type("shop.py", text)
    await editor.expect("shop.py", "unknown-member")
    suppressed = applied(text, (await editor.actions("shop.py", 1))[-1], editor.uri("shop.py"))
    assert suppressed == text[:-1] + "  # smellscan: ignore[unknown-member]\n"
    editor.type("shop.py", suppressed)
    await editor.expect("shop.py")


async def test_hover_shows_the_rules_page(editor):
    await editor.start()
    editor.type("shop.py", TYPO)
    await editor.expect("shop.py", "unknown-member")
    page = (await editor.hover("shop.py", 2, 8)).contents
    assert page.kind == lsp.MarkupKind.Markdown
    assert page.value.startswith("# unknown-member")
    assert await editor.hover("shop.py", 0, 0) is None


async def test_changes_on_disk_are_taken_in(editor):
    await editor.start(profile="visual-studio-code")
    await until(lambda: editor.client.registrations and editor.client.log_messages, editor.client)

    write_project(editor.root, {"new.py": TYPO})
    editor.report("new.py", lsp.FileChangeType.Created)
    await editor.expect("new.py", "unknown-member")
    (editor.root / "new.py").unlink()
    editor.report("new.py", lsp.FileChangeType.Deleted)
    await editor.expect("new.py")


@pytest.fixture
def with_plugin(sample_plugin, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", sample_plugin["PYTHONPATH"])


async def test_a_template_is_checked_fixed_and_suppressed(with_plugin, editor):
    page, text = "templates/page.html", '<p>\n{% include "bases" %}\n'
    settings = '[tool.smellscan]\nselect = ["sample-include", "meta"]\n'
    files = {"pyproject.toml": settings, "templates/base.html": "", page: "", "a.sql": "\\i gone"}
    write_project(editor.root, files)
    await editor.start(profile="visual-studio-code")
    await editor.expect("a.sql", "sample-include")
    [registration] = editor.client.registrations
    watched = [watcher["globPattern"] for watcher in registration.register_options["watchers"]]
    assert {"**/*.sql", "**/Pipfile"} <= set(watched)
    assert {"lock", "yml"} <= set(watched[0].removeprefix("**/*.").strip("{}").split(","))

    editor.type(page, text)
    [found] = await editor.expect(page, "sample-include")
    assert found.range == lsp.Range(lsp.Position(1, 12), lsp.Position(1, 17))
    actions = await editor.actions(page, 1, 13)
    fixed, silenced = (applied(text, action, editor.uri(page)) for action in actions)
    assert fixed == text.replace("bases", "base")
    assert silenced == text.rstrip() + "{# smellscan: ignore[sample-include] #}\n"
    editor.type(page, silenced)
    await editor.expect(page)
    editor.type(page, silenced.replace("bases", "base"))
    await editor.expect(page, "unused-suppression")

    editor.type("templates/gone.html", "")  # never saved
    await editor.expect("a.sql")
    editor.close(page)
    await editor.expect(page)
    write_project(editor.root, {"templates/base.html": '{% include "lost" %}'})
    editor.report("templates/base.html", lsp.FileChangeType.Changed)
    await editor.expect("templates/base.html", "sample-include")


async def test_wrong_settings_are_reported_and_mended_ones_taken_in(editor):
    write_project(editor.root, {"pyproject.toml": SETTINGS + "ignor = []\n", "shop.py": TYPO})
    await editor.start()
    await until(lambda: editor.client.messages, editor.client)
    write_project(editor.root, {"pyproject.toml": SETTINGS})
    await editor.expect("shop.py", "unknown-member")
    write_project(editor.root, {"pyproject.toml": SETTINGS + 'ignore = ["unknown-member"]\n'})
    await editor.expect("shop.py")
    [message] = editor.client.messages
    assert "ignor" in message.message


async def test_installing_a_package_is_noticed_without_any_event(editor):
    environment = editor.root / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    packages = next(environment.glob("[lL]ib/**/site-packages"))
    files = {"pyproject.toml": SETTINGS + 'python = ".venv"\n', "shop.py": "import late\nlate.b\n"}
    write_project(editor.root, files)
    await editor.start()
    await editor.expect("shop.py", "unknown-module")
    write_project(packages, {"late/__init__.py": "a = 1\n"})
    await editor.expect("shop.py", "unknown-member")


async def test_baseline_is_honoured(editor):
    write_project(editor.root, {"shop.py": TYPO})
    assert run_smellscan("baseline", cwd=editor.root).returncode == 0
    await editor.start()
    editor.type("shop.py", TYPO + "prices.other()\n")
    [found] = await editor.expect("shop.py", "unknown-member")
    assert found.range.start.line == 3


async def test_folders_are_separate_projects_that_come_and_go(editor):
    for name, library in ("a", LIBRARY), ("b", ""), ("c", ""):
        files = {"pyproject.toml": SETTINGS, "prices.py": library, "shop.py": CALLER}
        write_project(editor.root / name, files)
    await editor.start("a", "b")
    await editor.expect("b/shop.py", "unknown-member")
    assert editor.shown("a/shop.py") == editor.shown("c/shop.py") == []
    event = lsp.WorkspaceFoldersChangeEvent([editor.folder("c")], [editor.folder("b")])
    editor.client.workspace_did_change_workspace_folders(lsp.DidChangeWorkspaceFoldersParams(event))
    await editor.expect("c/shop.py", "unknown-member")
    await editor.expect("b/shop.py")


@pytest.mark.parametrize("folders", [[""], ["", "services/old"]])
async def test_an_unsaved_edit_of_a_shared_package_shows_in_each_sub_project(editor, folders):
    monorepo.write(editor.root)
    await editor.start(*folders)
    editor.type("services/old/app/main.py", monorepo.SERVICE_FILES["app/main.py"])
    await editor.expect("services/new/app/client.py", "unknown-member")
    assert editor.shown("services/old/app/client.py") == []
    editor.type(monorepo.MONEY, monorepo.RENAMED)
    await editor.expect("services/old/app/main.py", "unknown-member")
    await editor.expect("services/new/app/main.py", "unknown-member")
    write_project(editor.root, {"services/new/smellscan.toml": "ignore = ['api']"})
    editor.report("services/new/smellscan.toml", lsp.FileChangeType.Created)
    await editor.expect("services/new/app/main.py")
    await editor.expect("services/old/app/main.py", "unknown-member")


async def test_a_nested_project_that_is_excluded_is_checked_while_it_is_open(editor):
    files = {"pyproject.toml": SETTINGS, "prices.py": LIBRARY}
    write_project(editor.root / "aside", files)
    write_project(editor.root, {"pyproject.toml": SETTINGS + 'exclude = ["aside"]\n'})
    await editor.start()
    editor.type("aside/shop.py", TYPO)
    await editor.expect("aside/shop.py", "unknown-member")


async def test_folder_reached_through_a_link_keeps_the_clients_spelling(editor):
    files = {"pyproject.toml": SETTINGS, "prices.py": LIBRARY, "a shop.py": CALLER}
    write_project(editor.root / "real", files)
    (editor.root / "link").symlink_to("real")
    await editor.start("link")
    editor.type("link/prices.py", "")
    await editor.expect("link/a shop.py", "unknown-member")


async def test_file_opened_with_no_folder_finds_its_project(editor):
    await editor.client.initialize_session(lsp.InitializeParams(lsp.ClientCapabilities()))
    editor.type("shop.py", CALLER + "prices.total()\n")
    [found] = await editor.expect("shop.py", "bad-call")
    assert found.related_information is None
    assert "(prices.py:1)" in found.message


@pytest.mark.parametrize("seed", SEEDS)
async def test_after_random_changes_the_diagnostics_are_those_of_a_fresh_scan(
    client, tmp_path, seed
):
    """Changes are made to a twin, and reach the server as unsaved text or through the disk."""
    editor, twin = Editor(client, tmp_path / "served"), tmp_path / "twin"
    changer, history = DemoChanger(twin, tmp_path / ".venv", seed), []
    git(tmp_path, "init", "--quiet")  # so that both find the environment above them
    known = read_project(twin)
    write_project(editor.root, known)
    await editor.start()

    def shown():
        lists = client.diagnostics.items()
        return sorted((uri, one.range.start.line, one.code) for uri, each in lists for one in each)

    for step in range(10):
        fresh = shutil.copytree(twin, tmp_path / f"fresh{step}")
        found = places(scan_project(fresh, python=changer.environment))
        expected = sorted((editor.uri(path), line - 1, rule) for path, line, rule in found)
        await until(lambda expected=expected: shown() == expected, client, history)

        history.append(changer.step())
        old, known = known, read_project(twin)
        for path in sorted({path for path, _ in old.items() ^ known.items()}):
            # While unsaved text does not parse, the server keeps its last findings on purpose.
            if step % 2 and path in old and is_python(path, known.get(path)):
                editor.type(path, known[path].decode())
                continue
            write_project(editor.root, {path: known.get(path)})
            if path in editor.versions:
                editor.close(path)
        editor.report("pyproject.toml", lsp.FileChangeType.Changed)


async def test_a_notebook_is_checked_cell_by_cell_while_it_is_open(editor):
    saved = notebook("import prices", "prices.totl([1])")
    write_project(editor.root, {"n.ipynb": saved})
    await editor.start()
    [shown] = await editor.expect("n.ipynb", "unknown-member")
    line = saved.decode().split("\n")[shown.range.start.line]
    assert line[shown.range.start.character : shown.range.end.character] == "totl"

    client, uri = editor.client, editor.uri("n.ipynb")
    texts = {"cell:a": "!ls\nimport prices", "cell:b": "x = '😀'; prices.total([1])"}
    cells = [lsp.NotebookCell(lsp.NotebookCellKind.Code, name) for name in texts]
    items = [lsp.TextDocumentItem(name, "python", 1, text) for name, text in texts.items()]
    opened = lsp.NotebookDocument(uri, "jupyter-notebook", 1, cells)
    client.notebook_document_did_open(lsp.DidOpenNotebookDocumentParams(opened, items))
    await editor.expect("n.ipynb")

    def change(version, **cells):
        event = lsp.NotebookDocumentChangeEvent(cells=lsp.NotebookDocumentCellChanges(**cells))
        document = lsp.VersionedNotebookDocumentIdentifier(version, uri)
        client.notebook_document_did_change(lsp.DidChangeNotebookDocumentParams(document, event))

    letter = lsp.Range(lsp.Position(0, 20), lsp.Position(0, 21))
    edits = [lsp.TextDocumentContentChangePartial(letter, "")]
    target = lsp.VersionedTextDocumentIdentifier(2, "cell:b")
    change(2, text_content=[lsp.NotebookDocumentCellContentChanges(target, edits)])
    await until(lambda: client.diagnostics.get("cell:b"), client)
    [shown] = client.diagnostics["cell:b"]
    assert shown.range == lsp.Range(lsp.Position(0, 17), lsp.Position(0, 21))
    context = lsp.CodeActionContext([])
    params = lsp.CodeActionParams(lsp.TextDocumentIdentifier("cell:b"), shown.range, context)
    fix, suppress = await client.text_document_code_action_async(params)
    assert applied("x = 'ab'; prices.totl([1])", fix, "cell:b") == "x = 'ab'; prices.total([1])"
    assert suppress.title == "Suppress unknown-member here"

    removal = lsp.NotebookDocumentCellChangeStructure(lsp.NotebookCellArrayChange(1, 1))
    change(3, structure=removal)
    await until(lambda: not client.diagnostics["cell:b"], client)
    closed = lsp.DidCloseNotebookDocumentParams(lsp.NotebookDocumentIdentifier(uri), [])
    client.notebook_document_did_close(closed)
    await editor.expect("n.ipynb", "unknown-member")
