"""The protocol's handlers. Loading is quick and happens here; checking is slow and has a process of its own."""

from __future__ import annotations

import asyncio
import sys
from collections import defaultdict
from contextlib import redirect_stdout

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from quotient import __version__
from quotient.rules.loader import Draft
from quotient.tools.lsp import checking
from quotient.tools.lsp.completion import completions
from quotient.tools.lsp.definitions import definition
from quotient.tools.lsp.diagnostics import diagnostics
from quotient.tools.lsp.documents import Documents
from quotient.tools.lsp.findings import Finding, Findings
from quotient.tools.lsp.hover import hover
from quotient.tools.lsp.words import Reading, Word, statement_at

_PAUSE = 0.03  # seconds for which keystrokes and findings gather, so that a burst of them is answered once
_CHECKS_AT_ONCE = 2  # "save all" must not start a process for each file


class Server(LanguageServer):
    documents: Documents  # from `initialize` on

    def __init__(self, seconds: float) -> None:
        # Whole texts, since pygls applies an edit by Python's line breaks, and those are more than the protocol's.
        super().__init__("quotient", __version__, types.TextDocumentSyncKind.Full)
        self.findings: defaultdict[str, Findings] = defaultdict(Findings)  # by URI, as are the next two
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._published: dict[str, types.PublishDiagnosticsParams] = {}
        self._running: set[asyncio.Task[None]] = set()  # with the cancelled checks whose process is yet to end
        self._seconds = seconds
        self._turns = asyncio.Semaphore(_CHECKS_AT_ONCE)
        self._timer: asyncio.TimerHandle | None = None
        self.was_shut_down = False

    def refresh(self) -> None:
        """Soon publish the diagnostics of each document for which they, or its version, have changed."""
        self._timer = self._timer or asyncio.get_running_loop().call_later(_PAUSE, self._publish)

    def check(self, uri: str) -> None:
        """Check a document as it now is, in place of any check of it that is running."""
        self._stop_check(uri)
        draft, findings = self.documents.draft(self.documents.open[uri]), self.findings[uri]
        rules = findings.begin(draft)

        def report(finding: Finding) -> None:
            findings.add(finding)
            self.refresh()

        async def in_turn() -> None:
            async with self._turns:
                await checking.check(draft, rules, self._seconds, report)

        if rules or not draft.problems:
            self._checks[uri] = task = asyncio.create_task(in_turn())
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    async def stop_checks(self) -> None:
        for uri in list(self._checks):
            self._stop_check(uri)
        await asyncio.gather(*self._running, return_exceptions=True)

    def close(self, uri: str) -> None:
        self._stop_check(uri)
        for table in (self.documents.open, self.findings, self._published):
            table.pop(uri, None)
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))

    def word_at(self, params: types.HoverParams | types.DefinitionParams) -> tuple[Draft, Reading, Word] | None:
        if (document := self.documents.open.get(params.text_document.uri)) is None:
            return None
        draft, offset = self.documents.draft(document), self.documents.offset(document, params.position)
        reading = statement_at(draft.sources[0], offset)
        word = reading.at(offset) if reading else None
        return (draft, reading, word) if reading and word else None

    def _stop_check(self, uri: str) -> None:
        if task := self._checks.pop(uri, None):
            task.cancel()

    def _publish(self) -> None:
        self._timer = None
        for uri, document in () if self.was_shut_down else self.documents.open.items():
            draft, findings = self.documents.draft(document), self.findings[uri]
            if draft.sources != findings.checked:
                self._stop_check(uri)
            params = types.PublishDiagnosticsParams(uri, diagnostics(self.documents, draft, findings), document.version)
            if params != self._published.get(uri):
                self._published[uri] = params
                self.text_document_publish_diagnostics(params)


def _initialize(server: Server, params: types.InitializeParams) -> None:
    server.documents = Documents(server.workspace.position_codec, server.workspace.root_path)


def _initialized(server: Server, params: types.InitializedParams) -> None:
    workspace = server.client_capabilities.workspace
    if workspace and workspace.did_change_watched_files and workspace.did_change_watched_files.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher("**/*.rules")])
        watch = types.Registration("rules", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        server.client_register_capability(types.RegistrationParams([watch]))


async def _shutdown(server: Server, params: None) -> None:
    server.was_shut_down = True
    await server.stop_checks()


def _opened(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    server.documents.put(params.text_document.uri, params.text_document.version, params.text_document.text)
    server.refresh()


def _changed(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.documents.put(uri, params.text_document.version, server.workspace.get_text_document(uri).source)
    server.refresh()


def _saved(server: Server, params: types.DidSaveTextDocumentParams) -> None:
    if saved := server.documents.open.get(params.text_document.uri):
        server.check(saved.uri)
        for uri, document in server.documents.open.items():
            if saved.path in [source.path for source in server.documents.draft(document).sources[1:]]:
                server.check(uri)
    server.refresh()


def _closed(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    server.close(params.text_document.uri)
    server.refresh()


def _changed_on_disk(server: Server, params: types.DidChangeWatchedFilesParams) -> None:
    server.refresh()


def _hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    if found := server.word_at(params):
        draft, reading, word = found
        if text := hover(draft, server.findings[params.text_document.uri], reading, word):
            return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), server.documents.range(word.span))
    return None


def _definition(server: Server, params: types.DefinitionParams) -> types.Location | None:
    found = server.word_at(params)
    span = definition(*found) if found else None
    return server.documents.location(span) if span else None


def _completion(server: Server, params: types.CompletionParams) -> types.CompletionList:
    if (document := server.documents.open.get(params.text_document.uri)) is None:
        return types.CompletionList(False, [])
    typed, choices = completions(server.documents.draft(document), server.documents.offset(document, params.position))
    place = server.documents.range(typed)  # an editor's own idea of a word may stop at `-` or `$`
    items = [
        types.CompletionItem(
            text, kind=kind, detail=detail or None, sort_text=f"{rank:06}", text_edit=types.TextEdit(place, text)
        )
        for rank, (text, kind, detail) in enumerate(choices)
    ]
    return types.CompletionList(False, items)


def serve(seconds: float) -> bool:
    """Serve one editor on standard input and output, and tell whether it asked to shut down before it left."""
    server = Server(seconds)
    server.feature(types.INITIALIZE)(_initialize)
    server.feature(types.INITIALIZED)(_initialized)
    server.feature(types.SHUTDOWN)(_shutdown)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_saved)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_changed_on_disk)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
    server.feature(types.TEXT_DOCUMENT_DEFINITION)(_definition)
    server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["$"]))(_completion)
    output = sys.stdout.buffer
    with redirect_stdout(sys.stderr), open(output.fileno(), "wb", closefd=False) as channel:  # pygls closes it
        server.start_io(sys.stdin.buffer, channel)
    return server.was_shut_down
