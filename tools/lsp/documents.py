"""The files that the editor has open, each loaded from its unsaved text, and the protocol's positions in them."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from quotient.ir.errors import LimitError, QuotientError, UsageError
from quotient.ir.source import Diagnostic, Source, Span
from quotient.rules.layout import read_source, text_source
from quotient.rules.loader import Draft, read_draft
from quotient.rules.model import RuleSet

_BOM = "\ufeff"


@dataclass
class Document:
    """One version of an open file."""

    uri: str
    version: int
    text: str  # as the editor has it, with its own line endings
    name: str  # its path, or for a document without a file, the one that it would have in the workspace
    path: str  # resolved; empty without a file
    draft: Draft | None = None
    included: dict[Path, Source | str] = field(default_factory=dict)  # what the draft read, or why it could not

    def source(self) -> Source:
        return replace(text_source(self.text, self.name), path=self.path)


class Documents:
    """The open documents, which take the place of their files on disk."""

    def __init__(self, codec: PositionCodec, root: str | None) -> None:
        self.open: dict[str, Document] = {}  # by URI, as the editor spells it
        self._codec = codec
        self._root = Path(root or "")

    def put(self, uri: str, version: int, text: str) -> None:
        file = to_fs_path(uri)
        name = file or str(self._root / uri.rpartition(":")[2].rpartition("/")[2])
        self.open[uri] = Document(uri, version, text, name, os.path.realpath(file) if file else "")

    def draft(self, document: Document) -> Draft:
        """Return what the loader makes of a document. It is loaded again if anything that it includes has changed."""

        def read(path: Path) -> Source:
            document.included[path] = self._state(path)
            return self._read(path)

        if document.draft is None or any(self._state(path) != seen for path, seen in document.included.items()):
            document.included = {}
            try:
                document.draft = read_draft(document.source(), read)
            except LimitError as error:
                empty = Source(document.name, "", document.path)
                document.draft = Draft(RuleSet(), (Diagnostic(str(error), Span(empty, 0, 0)),), (empty,), {})
        return document.draft

    def offset(self, document: Document, position: types.Position) -> int:
        """Return the place in a document's source that a position stands for, or the nearest one."""
        lines = self.draft(document).sources[0].text.split("\n")
        if position.line >= len(lines):
            return sum(map(len, lines)) + len(lines) - 1
        on_its_line = types.Position(0, max(0, position.character - self._margin(document, position.line)))
        column = self._codec.position_from_client_units([lines[position.line] + "\n"], on_its_line).character
        return sum(map(len, lines[: position.line])) + position.line + min(column, len(lines[position.line]))

    def range(self, span: Span) -> types.Range:
        document, text = self._holding(span.source), span.source.text

        def position(offset: int) -> types.Position:
            line, before = text.count("\n", 0, offset), text[text.rfind("\n", 0, offset) + 1 : offset]
            return types.Position(line, self._codec.client_num_units(before) + self._margin(document, line))

        return types.Range(position(span.start), position(span.end))

    def location(self, span: Span) -> types.Location:
        document = self._holding(span.source)
        uri = document.uri if document else Path(os.path.abspath(span.source.name)).as_uri()
        return types.Location(uri, self.range(span))

    def _margin(self, document: Document | None, line: int) -> int:
        """Return the width of a byte-order mark, which the loader drops, if the editor counts one on this line."""
        return self._codec.client_num_units(_BOM) if document and not line and document.text.startswith(_BOM) else 0

    def _holding(self, source: Source) -> Document | None:
        same = [document for document in self.open.values() if document.path == source.path]
        named = [document for document in same if document.name == source.name]
        return next(iter(named or (same if source.path else ())), None)

    def _read(self, path: Path) -> Source:
        with suppress(ValueError):  # `read_source` says what is wrong with a name that no file can have
            if document := self._holding(Source(str(path), "", os.path.realpath(path))):
                return replace(document.source(), name=str(path))
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe would block, and may be the editor's own
            raise UsageError(f"cannot read {path}: it is not a regular file")
        return read_source(path)

    def _state(self, path: Path) -> Source | str:
        try:
            return self._read(path)
        except QuotientError as error:
            return str(error)
