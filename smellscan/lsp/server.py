"""The protocol's messages, each passed on to the session."""

import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from smellscan.core.version import VERSION
from smellscan.engine.run.catalogue import input_suffixes
from smellscan.lsp.diagnostics import Client, hover
from smellscan.lsp.drafts import Document
from smellscan.lsp.notebooks import OpenNotebook
from smellscan.lsp.session import Session

_WATCHED = (
    "**/*.{py,pyi,ipynb,toml,cfg,ini,txt,in,pip,lock,yml,yaml}",
    *("**/Pipfile", "**/.smellscan-baseline.json", "**/.gitignore"),
)
_NOTEBOOK_SYNC = lsp.NotebookDocumentSyncOptions(
    [lsp.NotebookDocumentFilterWithNotebook(lsp.NotebookDocumentFilterPattern("**/*.ipynb"))]
)


class Server(LanguageServer):
    """A pygls server with its session."""

    session: Session  # from `initialize` on
    was_shut_down = False

    def __init__(self) -> None:
        # pygls applies partial changes to the wrong line after a form feed or U+2028.
        super().__init__("smellscan", VERSION, lsp.TextDocumentSyncKind.Full, _NOTEBOOK_SYNC)
        self.notebooks: dict[str, OpenNotebook] = {}  # by URI


def serve() -> int:
    """Serve on standard input and output until told to exit. Returns the exit code."""
    server = Server()
    # It objects to every change to a cell, which `OpenNotebook` applies in its place.
    logging.getLogger("pygls.workspace.text_document").disabled = True
    for method, handler in _HANDLERS.items():
        server.feature(method, _OPTIONS.get(method))(handler)
    protocol_output = sys.stdout.buffer
    with redirect_stdout(sys.stderr):  # a plug-in's `print` must not corrupt the protocol
        server.start_io(sys.stdin.buffer, protocol_output)
    return 0 if server.was_shut_down else 1


def _capability(ls: Server, name: str) -> Any:
    """What the client declared under a dotted name; None if it left any part out."""
    value: Any = ls.client_capabilities
    for part in name.split("."):
        value = getattr(value, part, None)
    return value


def _initialize(ls: Server, params: lsp.InitializeParams) -> None:
    formats = _capability(ls, "text_document.hover.content_format") or ()
    client = Client(
        codec=ls.workspace.position_codec,
        shows_related=bool(
            _capability(ls, "text_document.publish_diagnostics.related_information")
        ),
        checks_versions=bool(_capability(ls, "workspace.workspace_edit.document_changes")),
        shows_markdown=lsp.MarkupKind.Markdown in formats,
    )
    folders = [folder.uri for folder in params.workspace_folders or ()]
    root = [ls.workspace.root_uri] if ls.workspace.root_uri else []
    ls.session = Session(ls, client, folders or root)


def _initialized(ls: Server, params: lsp.InitializedParams) -> None:
    if _capability(ls, "workspace.did_change_watched_files.dynamic_registration"):
        patterns = (*_WATCHED, *(f"**/*{suffix}" for suffix in input_suffixes()))
        watchers = [lsp.FileSystemWatcher(pattern) for pattern in patterns]
        options = lsp.DidChangeWatchedFilesRegistrationOptions(watchers)
        registration = lsp.Registration("files", lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        ls.client_register_capability(lsp.RegistrationParams([registration]))
    ls.session.refresh()


def _shutdown(ls: Server, params: None) -> None:
    ls.was_shut_down = True
    ls.session.stop()


def _did_open(ls: Server, params: lsp.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    ls.session.edit(Document(item.uri, item.version, item.text))


def _did_change(ls: Server, params: lsp.DidChangeTextDocumentParams) -> None:
    item = params.text_document
    ls.session.edit(
        Document(item.uri, item.version, ls.workspace.get_text_document(item.uri).source)
    )


def _did_close(ls: Server, params: lsp.DidCloseTextDocumentParams) -> None:
    ls.session.close(params.text_document.uri)


def _did_open_notebook(ls: Server, params: lsp.DidOpenNotebookDocumentParams) -> None:
    notebook = OpenNotebook(params, ls.session.client.codec)
    ls.notebooks[params.notebook_document.uri] = notebook
    ls.session.edit_notebook(notebook.document())


def _did_change_notebook(ls: Server, params: lsp.DidChangeNotebookDocumentParams) -> None:
    notebook = ls.notebooks[params.notebook_document.uri]
    notebook.change(params)
    ls.session.edit_notebook(notebook.document())


def _did_close_notebook(ls: Server, params: lsp.DidCloseNotebookDocumentParams) -> None:
    ls.notebooks.pop(params.notebook_document.uri, None)
    ls.session.close(params.notebook_document.uri)


def _did_change_folders(ls: Server, params: lsp.DidChangeWorkspaceFoldersParams) -> None:
    removed = {folder.uri for folder in params.event.removed}
    kept = [uri for uri in ls.session.folders if uri not in removed]
    ls.session.folders = kept + [folder.uri for folder in params.event.added]
    ls.session.refresh()


def _refresh(ls: Server, params: object) -> None:
    ls.session.refresh()


def _hover(ls: Server, params: lsp.HoverParams) -> lsp.Hover | None:
    report = ls.session.current_report(params.text_document.uri)
    return hover(report, params.position, ls.session.client) if report else None


async def _code_action(ls: Server, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    if params.context.only and lsp.CodeActionKind.QuickFix not in params.context.only:
        return []
    return await ls.session.code_actions(params.text_document.uri, params.range)


_HANDLERS: dict[str, Callable[..., object]] = {
    lsp.INITIALIZE: _initialize,
    lsp.INITIALIZED: _initialized,
    lsp.SHUTDOWN: _shutdown,
    lsp.TEXT_DOCUMENT_DID_OPEN: _did_open,
    lsp.TEXT_DOCUMENT_DID_CHANGE: _did_change,
    lsp.TEXT_DOCUMENT_DID_CLOSE: _did_close,
    lsp.TEXT_DOCUMENT_DID_SAVE: _refresh,
    lsp.NOTEBOOK_DOCUMENT_DID_OPEN: _did_open_notebook,
    lsp.NOTEBOOK_DOCUMENT_DID_CHANGE: _did_change_notebook,
    lsp.NOTEBOOK_DOCUMENT_DID_CLOSE: _did_close_notebook,
    lsp.TEXT_DOCUMENT_HOVER: _hover,
    lsp.TEXT_DOCUMENT_CODE_ACTION: _code_action,
    lsp.WORKSPACE_DID_CHANGE_CONFIGURATION: _refresh,
    lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES: _refresh,
    lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: _did_change_folders,
}
_OPTIONS = {
    lsp.TEXT_DOCUMENT_CODE_ACTION: lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix]),
}
