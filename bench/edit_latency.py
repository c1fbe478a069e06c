"""The time from an edit to its diagnostics, and the memory of `smellscan server` as edits go on."""

import ast
import asyncio
import os
import random
import shutil
import statistics
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from bench.corpus import Project
from bench.measuring import floor_seconds
from bench.tables import print_table
from smellscan.lsp.session import DEBOUNCE_SECONDS

_FILES = 60
_LONG_SESSION, _EDITS_PER_ROW, _EDITS_PER_READING = 1000, 100, 50
_PATIENCE_SECONDS = 300
_FAULT = "import json; json.not_a_member"


class _Editor:
    """Sends edits, and times the answers."""

    def __init__(self) -> None:
        self.client = LanguageClient("bench", "0")
        self._published: asyncio.Queue[lsp.PublishDiagnosticsParams] = asyncio.Queue()
        self._version = 0
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self._published.put_nowait(params)
        )
        self.client.feature(lsp.WINDOW_LOG_MESSAGE)(lambda params: None)
        self.client.feature(lsp.WINDOW_SHOW_MESSAGE)(lambda params: print(params.message))

    async def open(self, uri: str, text: str) -> None:
        self._version += 1
        item = lsp.TextDocumentItem(uri, "python", self._version, text)
        self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        await self._diagnostics(uri)
        await self._rest_of_check(uri)

    def close(self, uri: str) -> None:
        document = lsp.TextDocumentIdentifier(uri)
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(document))

    async def edit(self, uri: str, text: str) -> tuple[float, float]:
        """Seconds until the file's own diagnostics, and until those of every file."""
        self._version += 1
        document = lsp.VersionedTextDocumentIdentifier(version=self._version, uri=uri)
        changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
        start = time.perf_counter() + DEBOUNCE_SECONDS
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))
        messages = await self._diagnostics(uri)
        own = time.perf_counter() - start
        if not any("not_a_member" in text or "not parse" in text for text in messages):
            print(f"The fault planted in {uri} was not reported; its time still counts.")
        await self._rest_of_check(uri)
        return own, time.perf_counter() - start

    async def _diagnostics(self, uri: str) -> list[str]:
        while True:
            params = await asyncio.wait_for(self._published.get(), _PATIENCE_SECONDS)
            if (params.uri, params.version) == (uri, self._version):
                return [diagnostic.message for diagnostic in params.diagnostics]

    async def _rest_of_check(self, uri: str) -> None:
        """The server answers a request for actions only after the check that it is running."""
        nowhere = lsp.Range(lsp.Position(10**6, 0), lsp.Position(10**6, 0))
        document = lsp.TextDocumentIdentifier(uri)
        params = lsp.CodeActionParams(document, nowhere, lsp.CodeActionContext([]))
        await self.client.text_document_code_action_async(params)


def edit_latency(project: Project, scratch: Path) -> None:
    """Print the times for three kinds of edit, in a seeded sample of the project's files."""
    floor = floor_seconds(project.folder)
    times = asyncio.run(_times(project, scratch))
    times["all"] = [pair for pairs in times.values() for pair in pairs]
    print(f"From an edit to diagnostics, in floors of {floor:.2f} s, debounce aside:\n")
    rows = []
    for kind, pairs in times.items():
        own, every = ([pair[part] / floor for pair in pairs] for part in (0, 1))
        rows.append([kind, len(pairs), *_median_and_95th(own), *_median_and_95th(every)])
    print_table(["Edit", "Edits", "Own file: median", "95th", "Every file: median", "95th"], rows)


def _median_and_95th(values: list[float]) -> tuple[float, float]:
    return statistics.median(values), statistics.quantiles(values, n=20, method="inclusive")[-1]


def edit_memory(project: Project, scratch: Path) -> None:
    """Print the most that the server holds in each stretch of a long run of the same edits."""
    held = asyncio.run(_megabytes(project, scratch))
    print()
    rows = [
        [f"{start + 1} to {start + _EDITS_PER_ROW}", max(held[start : start + _EDITS_PER_ROW])]
        for start in range(0, _LONG_SESSION, _EDITS_PER_ROW)
    ]
    print_table(["Edits", "Peak MB"], rows)


async def _times(project: Project, scratch: Path) -> dict[str, list[tuple[float, float]]]:
    chance = random.Random(0)
    times: dict[str, list[tuple[float, float]]] = {}
    async with _session(project, scratch) as (editor, paths):
        for path in chance.sample(paths, min(_FILES, len(paths))):
            async for kind, seconds in _visit(editor, path, chance):
                times.setdefault(kind, []).append(seconds)
    return times


async def _megabytes(project: Project, scratch: Path) -> list[int]:
    chance = random.Random(0)
    held: list[int] = []
    start = time.perf_counter()
    async with _session(project, scratch) as (editor, paths):
        (server,) = psutil.Process().children()
        while len(held) < _LONG_SESSION:
            async for _ in _visit(editor, chance.choice(paths), chance):
                held.append(round(server.memory_info().rss / 1e6))
                if len(held) % _EDITS_PER_READING == 0:
                    seconds = time.perf_counter() - start
                    print(f"{len(held):,} edits: {held[-1]:,} MB, {seconds:.0f} s", flush=True)
    return held


@asynccontextmanager
async def _session(project: Project, scratch: Path) -> AsyncIterator[tuple[_Editor, list[Path]]]:
    """A server on a copy of the project, and the files that have something to edit."""
    folder = Path(shutil.copytree(project.folder, scratch / "edited"))
    variables = os.environ | {
        "VIRTUAL_ENV": str(project.environment),
        "SMELLSCAN_CACHE_DIR": str(scratch / "editor-cache"),
    }
    editor = _Editor()
    client = editor.client
    await client.start_io(sys.executable, "-m", "smellscan", "server", env=variables)
    await client.initialize_async(
        lsp.InitializeParams(lsp.ClientCapabilities(), root_uri=folder.as_uri())
    )
    client.initialized(lsp.InitializedParams())
    paths = [path for path in sorted(folder.rglob("*.py")) if _functions(path.read_text("utf-8"))]
    yield editor, paths
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()  # type: ignore[no-untyped-call]


async def _visit(
    editor: _Editor, path: Path, chance: random.Random
) -> AsyncIterator[tuple[str, tuple[float, float]]]:
    """Open a file, make each kind of edit and give its times, and close the file unsaved."""
    text = path.read_text("utf-8")
    await editor.open(path.as_uri(), text)
    for kind, edited in _edits(text, chance).items():
        yield kind, await editor.edit(path.as_uri(), edited)
    editor.close(path.as_uri())


def _functions(text: str) -> list[ast.FunctionDef]:
    """Those whose last statement starts a line."""
    lines = text.split("\n")
    return [
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef)
        and lines[node.body[-1].lineno - 1][: node.body[-1].col_offset].isspace()
        and not getattr(node.body[-1], "decorator_list", None)
    ]


def _edits(text: str, chance: random.Random) -> dict[str, str]:
    """The text after each of three edits to one function, made one after another."""
    function = chance.choice(_functions(text))
    last = function.body[-1]
    lines = text.split("\n")
    indent = lines[last.lineno - 1][: last.col_offset]
    lines.insert(last.lineno - 1, indent + "print(")
    half_typed = "\n".join(lines)
    lines[last.lineno - 1] = indent + _FAULT
    added = "\n".join(lines)
    lines[function.lineno - 1] = lines[function.lineno - 1].replace("(", "_renamed(", 1)
    return {"half-typed line": half_typed, "new statement": added, "rename": "\n".join(lines)}
