"""A chain of steps, drawn as a calculation."""

from __future__ import annotations

from rich.console import Console
from rich.text import Text

from quotient.ir.expr import Expr
from quotient.ir.paths import at
from quotient.proof.model import Explanation, Step, place_of
from quotient.tools.render.console import UNLIMITED
from quotient.tools.render.expressions import marked, shortened

_MARGIN = 2
_INDENT = 4
_MAX_GIVEN = 6


def show_explanation(console: Console, explanation: Explanation, whole: bool = False) -> None:
    """Print each expression with carets under what the next step changes, cut to the console unless `whole`."""
    width = UNLIMITED if whole else console.width - _MARGIN
    for number, step in enumerate(explanation.steps, 1):
        line, carets = marked(step.before, step.paths, width)
        console.print(Text("= " if number > 1 else "  ") + line, soft_wrap=True)
        if line.cell_len <= console.width - _MARGIN:  # under a wrapped line they would point at nothing
            console.print(Text("  ") + carets, soft_wrap=True)
        for note in _notes(number, step, width - _INDENT, cut=line.plain != str(step.before)):
            _indented(console, note)
    console.print(Text("= " if explanation.steps else "  ") + Text(str(explanation.result), "bold"), soft_wrap=True)


def _indented(console: Console, text: Text) -> None:
    for line in text.wrap(console, console.width - _INDENT):
        line.rstrip()
        console.print(Text(" " * _INDENT) + line, soft_wrap=True)


def _notes(number: int, step: Step, width: int, cut: bool) -> list[Text]:
    title = Text(f"{number}. ").append(step.rule, "cyan" if step.direction is None else "bold cyan")
    if step.direction is not None:
        title.append(", right to left" * (step.direction == "backward") + ", negated" * step.negated)
        title.append(f"  {place_of(step.file or '', step.line)}", "dim")
    notes = [title]
    if cut:  # the next line may be about another part, so tell here what this one became
        notes.append(Text(f"gives {shortened(at(step.after, step.paths[0]), width - len('gives '))}"))
    if step.bindings:
        notes.append(Text("with " + ", ".join(f"{n} = {shortened(e, width)}" for n, e in step.bindings.items())))
    claims: dict[tuple[tuple[str, ...], tuple[Expr, ...]], list[str]] = {}
    for fact in step.facts:
        claims.setdefault((fact.known, fact.given), []).append(shortened(fact.claim, width))
    for (known, given), texts in claims.items():
        note = Text.assemble((f"as {' and '.join(texts)}", "green"), f"; known {', '.join(known)}" if known else "")
        if given:
            more = f" and {len(given) - _MAX_GIVEN} more" if len(given) > _MAX_GIVEN else ""
            note.append(f"; given {', '.join(shortened(fact, width) for fact in given[:_MAX_GIVEN])}{more}", "dim")
        notes.append(note)
    if step.unless is not None:
        notes.append(Text(f"unless {shortened(step.unless, width)}, which was not proved", "yellow"))
    for lemma in step.lemmas:
        names = ", ".join(dict.fromkeys(inner.rule for inner in lemma.steps))
        notes.append(
            Text(f"where {shortened(lemma.input, width)} becomes {shortened(lemma.result, width)}, by {names}")
        )
    return notes
