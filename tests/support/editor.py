"""An editor's side of `quotient lsp`: pygls's client, over the standard input and output of a real process."""

import asyncio
import itertools
import sys

from lsprotocol import types
from pygls.lsp.client import LanguageClient

CURSOR = "¦"


def position(text, marker=CURSOR):
    """Where a marker stands in a text, in UTF-16 units."""
    lines = text[: text.index(marker)].replace("\r\n", "\n").split("\n")
    return types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)


def covered(text, place):
    """The text of a range on one line, in UTF-16 units."""
    assert place.start.line == place.end.line
    line = text.replace("\r\n", "\n").split("\n")[place.start.line].encode("utf-16-le")
    return line[2 * place.start.character : 2 * place.end.character].decode("utf-16-le")


class Editor:
    def __init__(self, folder, *flags, capabilities=None):
        self.loop = asyncio.new_event_loop()
        self.client = LanguageClient("editor", "1")
        self.published, self.complaints, self.registered, self.versions = [], [], [], {}
        self._counter = itertools.count(1)
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.append(params))
        self.client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: self.complaints.append(params))
        self.client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda params: self.registered.append(params))
        self.client.report_server_error = lambda error, source: self.complaints.append(error)
        command = [sys.executable, "-P", "-m", "quotient", "lsp", "--stdio", *flags]
        self.run(self.client.start_io(*command, cwd=folder))
        params = types.InitializeParams(capabilities or types.ClientCapabilities(), root_uri=folder.as_uri())
        self.capabilities = self.run(self.client.initialize_async(params)).capabilities
        self.client.initialized(types.InitializedParams())

    def run(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, 120))

    def write(self, uri, text):
        """Open a document or change it, and return its diagnostics."""
        is_open, self.versions[uri] = uri in self.versions, next(self._counter)
        if is_open:
            document = types.VersionedTextDocumentIdentifier(self.versions[uri], uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        else:
            item = types.TextDocumentItem(uri, "quotient", self.versions[uri], text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return self.shown(uri)

    def save(self, uri):
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(uri)))

    def close(self, uri):
        del self.versions[uri]
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri)))

    def shown(self, uri, until=lambda diagnostics: True):
        """Wait until the diagnostics of a document's present version meet a condition, and return them."""

        async def wait():
            while True:
                last = next((params for params in reversed(self.published) if params.uri == uri), None)
                if last and last.version == self.versions.get(uri) and until(last.diagnostics):
                    return list(last.diagnostics)
                assert not self.complaints
                await asyncio.sleep(0.005)

        return self.run(wait())

    def _ask(self, method, params, uri, text, write):
        if write:
            self.write(uri, text.replace(CURSOR, ""))
        return self.run(method(params(text_document=types.TextDocumentIdentifier(uri), position=position(text))))

    def hover(self, uri, text, write=True):
        found = self._ask(self.client.text_document_hover_async, types.HoverParams, uri, text, write)
        return found and found.contents.value

    def definition(self, uri, text):
        return self._ask(self.client.text_document_definition_async, types.DefinitionParams, uri, text, True)

    def completion(self, uri, text):
        return self._ask(self.client.text_document_completion_async, types.CompletionParams, uri, text, True).items

    def leave(self):
        """Shut the server down, and return its exit status and its standard error."""
        self.run(self.client.shutdown_async(None))
        self.client.exit(None)
        errors = self.run(self.client._server.stderr.read())
        self.run(self.client.stop())
        self.loop.close()
        return self.client._server.returncode, errors.decode()
