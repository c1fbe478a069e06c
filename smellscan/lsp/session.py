"""Decides when to check: after a pause in typing, on a change elsewhere, and now and then."""

import asyncio
import time
import traceback
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from smellscan.lsp.actions import code_actions
from smellscan.lsp.diagnostics import Client, FileReport
from smellscan.lsp.drafts import Document
from smellscan.lsp.notebooks import by_cell
from smellscan.lsp.worker import Worker
from smellscan.lsp.workspace import EditorState, Outdated, Workspace

DEBOUNCE_SECONDS = 0.15
# No editor reports that a package was installed, and some report no file changes at all.
POLL_SECONDS = 2.0
POLL_DUTY = 0.01  # the share of its time that an idle server may spend on looking


class Session:
    """One conversation with an editor. Only the event loop uses this."""

    def __init__(self, server: LanguageServer, client: Client, folders: list[str]) -> None:
        self.folders = folders  # URIs
        self.client = client
        self._reports: dict[str, FileReport] = {}  # of the open documents, by URI
        self._server = server
        self._loop = asyncio.get_running_loop()
        self._worker = Worker()
        self._workspace = Workspace(
            client,
            publish=lambda report: self._from_worker(partial(self._publish_parts, report)),
            tell=lambda kind, message: self._from_worker(partial(self._tell, kind, message)),
        )
        self._documents: dict[str, Document] = {}
        self._cells: dict[str, Document] = {}  # of the open notebooks
        self._edited: set[str] = set()
        self._is_only_edits = True
        self._due = 0.0
        self._wanted = asyncio.Event()
        self._progressed = asyncio.Event()
        self._is_checking = False
        self._last_failure = ""
        self._task = self._loop.create_task(self._keep_checking())

    def edit(self, document: Document) -> None:
        """A document was opened or changed."""
        is_typing = document.uri in self._documents
        self._documents[document.uri] = document
        self._edited.add(document.uri)
        self._want_check(DEBOUNCE_SECONDS if is_typing else 0)

    def edit_notebook(self, notebook: Document) -> None:
        """A notebook was opened or changed."""
        self._drop_cells(notebook.uri, {cell.uri for cell in notebook.cells or ()})
        self._cells |= {cell.uri: cell for cell in notebook.cells or ()}
        self.edit(notebook)

    def _drop_cells(self, uri: str, kept: Collection[str] = ()) -> None:
        for cell in (uri in self._documents and self._documents[uri].cells) or ():
            if cell.uri not in kept:
                del self._cells[cell.uri]
                self._publish(FileReport(cell.uri, None, (), (), {}))

    def close(self, uri: str) -> None:
        """A document's unsaved text is gone."""
        self._drop_cells(uri)
        self._documents.pop(uri, None)
        self.refresh()

    def refresh(self) -> None:
        """Files, settings or folders may have changed."""
        self._is_only_edits = False
        self._want_check(DEBOUNCE_SECONDS)

    def stop(self) -> None:
        """Start no more checks."""
        self._task.cancel()

    def current_report(self, uri: str) -> FileReport | None:
        """A document's report, unless the text has changed since."""
        report = self._reports.get(uri)
        document = self._documents.get(uri) or self._cells.get(uri)
        return report if report and report.document == document else None

    async def code_actions(self, uri: str, area: lsp.Range) -> list[lsp.CodeAction]:
        """Waits for the check of the latest edit, so that no action is built on older text."""
        while not self.current_report(uri) and (self._wanted.is_set() or self._is_checking):
            self._progressed.clear()
            await self._progressed.wait()
        report = self.current_report(uri)
        if report is None:
            return []
        return await self._worker.run(partial(code_actions, report, area, self.client))

    def _want_check(self, delay: float) -> None:
        self._due = self._loop.time() + delay
        self._wanted.set()

    async def _keep_checking(self) -> None:
        costs = deque([0.0], maxlen=3)  # of the last polls; the cheapest one found nothing new
        while True:
            rest = max(POLL_SECONDS, min(costs) / POLL_DUTY)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), rest)
            while (delay := self._due - self._loop.time()) > 0:
                await asyncio.sleep(delay)
            is_poll = not self._wanted.is_set()
            started = time.process_time()
            await self._check(is_only_edits=self._is_only_edits and not is_poll)
            if is_poll:
                costs.append(time.process_time() - started)

    async def _check(self, *, is_only_edits: bool) -> None:
        documents = list(self._documents.values())
        state = EditorState(
            self.folders, documents, self._edited, is_only_edits, lambda: bool(self._edited)
        )
        self._edited, self._is_only_edits = set(), True
        self._wanted.clear()
        self._is_checking = True
        try:
            await self._worker.run(partial(self._workspace.check, state))
        except Outdated:
            self._is_only_edits = False
        except Exception as error:
            self._report_failure(error)
        self._is_checking = False
        self._progressed.set()

    def _report_failure(self, error: Exception) -> None:
        if repr(error) != self._last_failure:
            self._last_failure = repr(error)
            self._tell(lsp.MessageType.Log, "".join(traceback.format_exception(error)))
            self._tell(lsp.MessageType.Error, f"internal failure: {error!r}")

    def _from_worker(self, call: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the loop has closed, so there is no one left to tell
            self._loop.call_soon_threadsafe(call)

    def _publish_parts(self, report: FileReport) -> None:
        for part in by_cell(report):
            if part.uri == report.uri or part.uri in self._cells:  # or it has gone since
                self._publish(part)

    def _publish(self, report: FileReport) -> None:
        version = report.document.version if report.document else None
        if report.document:
            self._reports[report.uri] = report
        else:
            self._reports.pop(report.uri, None)
        self._server.text_document_publish_diagnostics(
            lsp.PublishDiagnosticsParams(report.uri, report.diagnostics, version)
        )
        self._progressed.set()

    def _tell(self, kind: lsp.MessageType, message: str) -> None:
        if kind is lsp.MessageType.Log:
            self._server.window_log_message(lsp.LogMessageParams(kind, message))
        else:
            self._server.window_show_message(lsp.ShowMessageParams(kind, f"smellscan: {message}"))
