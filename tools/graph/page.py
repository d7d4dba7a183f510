"""One HTML file with every frame of a run, and the script that draws them."""

from __future__ import annotations

import json
from importlib.resources import files
from string import Template

from quotient.debug.snapshots import Equality, Frame, Snapshots
from quotient.ir.abridge import abridged, cut
from quotient.ir.expr import Expr
from quotient.ir.printer import Write
from quotient.proof.model import place_of
from quotient.tools.graph.text import LABEL_WIDTH, labels_of, told_property

_WHOLE_WIDTH, _NAME_WIDTH, _PART_WIDTH = 5_000, 1_000, 160
_SCRIPTS = ("layout.js", "model.js", "canvas.js", "panels.js", "page.js")
_LISTED_EQUALITIES = 300  # in one frame


def to_html(recording: Snapshots, write: Write = str) -> str:
    run, texts = recording.run, _Texts()
    labels = labels_of(recording.heads)
    named = {name for frame in recording.frames for name in _names_in(frame)}
    data = {
        "input": abridged(run.input, _WHOLE_WIDTH),
        "assumptions": [abridged(fact, _PART_WIDTH) for fact in recording.assumptions],
        "result": abridged(run.result, _WHOLE_WIDTH, write),
        "cost": str(run.cost),
        "stop": run.stop,
        "stopMeaning": run.stop.meaning,
        "root": recording.root,
        "heads": [head._replace(label=labels[head.label]) for head in recording.heads],
        "wholeLabels": [[short, cut(whole, _NAME_WIDTH)] for whole, short in labels.items() if short != whole],
        "rules": [
            [name, [place_of(rule.span.source.name, rule.span.line), cut(rule.text, _NAME_WIDTH)]]
            for name, rule in recording.rules.items()
            if name in named
        ],
        "frames": [_frame(frame, texts) for frame in recording.frames],
        "texts": [abridged(term, _PART_WIDTH) for term in texts],
    }
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script="".join(map(_asset, _SCRIPTS)),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # no name can end the script element
    )


class _Texts(dict[Expr, int]):
    """Numbers terms as they are asked for, so that each is in the page once."""

    def __missing__(self, term: Expr) -> int:
        number = self[term] = len(self)
        return number


def _names_in(frame: Frame) -> set[str]:
    """Return the names of the rules and built-in steps that a frame mentions."""
    names = {name for equality in (*frame.equalities, *frame.origins.values()) for name in equality.reasons}
    counts = frame.iteration
    return names if counts is None else names.union(counts.applied, counts.blocked, counts.held_back)


def _frame(frame: Frame, texts: _Texts) -> dict[str, object]:
    def row(equality: Equality) -> list[object]:
        return [texts[equality.before], texts[equality.after], equality.reasons, equality.owner]

    rules = []
    if frame.iteration is not None:
        counts = frame.iteration.applied, frame.iteration.blocked, frame.iteration.held_back
        names = sorted({name for count in counts for name in count}, key=lambda name: (-counts[0][name], name))
        rules = [[name, *[count[name] for count in counts]] for name in names]
    return {
        "title": frame.title,
        "classes": frame.classes,
        "nodes": frame.nodes,
        "marked": sorted(frame.marked),
        "simplest": {own: texts[term] for own, term in frame.simplest.items()},
        "extracted": abridged(frame.extracted, _WHOLE_WIDTH),
        "cost": str(frame.cost),  # JavaScript would round a large one
        "equalities": list(map(row, frame.equalities[:_LISTED_EQUALITIES])),
        "origins": {node: row(equality) for node, equality in frame.origins.items()},
        "unlisted": len(frame.equalities[_LISTED_EQUALITIES:]),
        "rules": rules,
        "properties": {own: [told_property(p, _PART_WIDTH) for p in known] for own, known in frame.properties.items()},
        "replaced": sorted(frame.replaced),
        "costs": {node: cut(str(cost), LABEL_WIDTH) for node, cost in frame.costs.items()},
    }


def _asset(name: str) -> str:
    return files("quotient.tools.graph").joinpath(name).read_text(encoding="utf-8")
