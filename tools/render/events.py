"""One rule at one subterm."""

from __future__ import annotations

from rich.text import Text

from quotient.debug.model import Event
from quotient.debug.tracer import BUILT_IN
from quotient.ir.expr import Expr
from quotient.query.report import Outcome
from quotient.rules.premises import is_relation
from quotient.tools.render.expressions import CHANGED, marked
from quotient.tools.render.lines import Lines, printable
from quotient.tools.render.rules import RULE

WORDS = {
    Outcome.FIRED: ("fired", "green"),
    Outcome.COST: ("lost on cost", "magenta"),
    Outcome.UNSAFE: ("blocked", "red"),
    Outcome.LIMIT: ("cut short", "magenta"),
    Outcome.PREEMPTED: ("preempted", "magenta"),
    Outcome.GUARD: ("guard not proved", "red"),
    Outcome.NO_MATCH: ("no match", "red"),
    Outcome.DISABLED: ("disabled", "red"),
}


def title(event: Event) -> Text:
    text = Text.assemble((event.rule, "cyan" if event.rule in BUILT_IN else RULE))
    return text.append(", right to left" * event.backward + ", replacing" * event.replacing)


def setting(lines: Lines, event: Event) -> str:
    """Return the text of an event's bindings and of its branch's conditions."""
    bindings = f"with {lines.bindings(event.bindings)}" if event.bindings else ""
    branch = " and ".join(lines.term(condition, lines.width // 2) for condition in event.conditions)
    return ", ".join(filter(None, (bindings, branch and f"where {branch}")))


def show_change(lines: Lines, event: Event, indent: int) -> None:
    """Print the subterm and what it became, on one line if they fit."""
    assert event.before is not None
    before = lines.term(event.before, indent + 3)
    if event.after is None:
        lines.put((before, CHANGED), indent=indent)
        return
    after = lines.term(event.after, indent + 3)
    if indent + len(before) + len(after) + 4 <= lines.console.width:
        lines.put((before, CHANGED), " => ", after, indent=indent)
    else:
        lines.put((before, CHANGED), indent=indent)
        lines.put("=> ", after, indent=indent)


def show_step(lines: Lines, number: int, start: Expr | None, event: Event) -> None:
    """Print a step of lowering: the whole expression with the changed part marked or, if too long, the part."""
    room = min(lines.width, lines.console.width) - 2
    fits = start is not None and bool(event.paths) and start.cost < 10 * room and len(str(start)) <= room
    if start is not None and fits:
        for row in marked(start, event.paths, room):
            lines.put(row, indent=2)
    places = f" (in {len(event.paths)} places)" if len(event.paths) > 1 and not fits else ""
    lines.noted(Text.assemble(f"{number}. ", title(event), places), setting(lines, event), indent=4 if fits else 2)
    if not fits:
        show_change(lines, event, 4)


def show_event(lines: Lines, event: Event, indent: int = 2) -> None:
    heading = title(event)
    if event.outcome is not Outcome.FIRED:
        heading.append("  ").append(*WORDS[event.outcome])
    lines.noted(heading, setting(lines, event), indent)
    show_change(lines, event, indent + 2)
    if event.reason:
        lines.put(reason(lines, event), indent=indent + 2)


def show_fact(lines: Lines, event: Event, indent: int = 2) -> None:
    """Print the value that a property was given, and by what."""
    assert event.before is not None and event.after is not None
    lines.noted(statement(lines, event.before, event.after), printable(event.reason), indent)


def statement(lines: Lines, read: Expr, value: Expr) -> Text:
    """Return the line that says that a property has a value, or that a relation holds."""
    told = "" if is_relation(read) else f" = {lines.term(value, lines.width // 2)}"
    return Text.assemble(("fact", "green"), "  ", lines.term(read, 10 + len(told)), told)


def reason(lines: Lines, event: Event) -> str:
    text, most = printable(event.reason), 4 * lines.width
    return text if len(text) <= most else f"{text[: most // 2]}...{text[-most // 2 :]}"
