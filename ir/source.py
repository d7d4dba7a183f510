"""Places in text, and messages that point at them."""

from __future__ import annotations

from dataclasses import dataclass, field

_EXCERPT_WIDTH = 100


@dataclass(frozen=True)
class Source:
    """A text and the name under which messages refer to it."""

    name: str
    text: str = field(repr=False)
    path: str = field(default="", repr=False)  # a file's resolved path: the same however the file was named


@dataclass(frozen=True)
class Span:
    """The characters `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> tuple[str, str]:
        """Return the span's first line, cut to a readable width, and the underline that goes below it."""
        offset = self.column - 1
        line = self.source.text[self.start - offset :].partition("\n")[0].rstrip("\r")
        skipped = max(0, offset - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
        shown = "".join(c if c.isprintable() else " " for c in line[skipped : skipped + _EXCERPT_WIDTH])
        offset -= skipped
        return shown, " " * offset + "^" * max(1, min(self.end - self.start, len(shown) - offset))


@dataclass(frozen=True)
class Diagnostic:
    """One problem: its cause, its place and, if there is one, the likely fix."""

    message: str
    span: Span
    hint: str = ""

    def __str__(self) -> str:
        line, underline = self.span.excerpt()
        hint = f"\n    hint: {self.hint}" if self.hint else ""
        return f"{self.span}: {self.message}\n    {line}\n    {underline}{hint}"
