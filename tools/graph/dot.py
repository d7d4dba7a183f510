"""The last frame of a run in Graphviz's language, and as Graphviz draws it."""

from __future__ import annotations

import subprocess

from quotient.debug.snapshots import Frame, NodeLabel, Snapshots
from quotient.ir.abridge import abridged, cut
from quotient.ir.errors import UsageError
from quotient.ir.printer import Write
from quotient.tools.graph.text import LABEL_WIDTH, labels_of, told_property

_TITLE_WIDTH = 100
_LISTED_PROPERTIES = 8  # of one class
_INK, _FAINT, _MARKED = "#1f2430", "#7b8394", "#ffe9a8"
_CAREFUL_NODES = 300  # past this, straight edges and a rougher layout save Graphviz time
_HASTY = "splines=line, nslimit=1, nslimit1=1, mclimit=0.1"
# Graphviz expands `\N` even in an HTML label, and its parser trips over a bare `]`.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "]": "&#93;", "\\": "\\\\"})


def to_dot(recording: Snapshots, write: Write = str) -> str:
    """Return a graph in which each e-class is one node: a table of its e-nodes, with a port for each argument."""
    frame, heads, run = recording.frames[-1], recording.heads, recording.run
    labels = labels_of(heads)
    members: dict[int, list[int]] = {}
    for node in frame.nodes:
        members.setdefault(frame.classes[node], []).append(node)
    title = [
        f"input: {abridged(run.input, _TITLE_WIDTH)}",
        f"★ result: {abridged(run.result, _TITLE_WIDTH, write)}",
        f"cost {run.cost}, {run.stop}",
    ]
    lines = [
        f'graph [fontname="Helvetica", labelloc=t, label=<{"<br/>".join(map(_escaped, title))}>]',
        f'node [shape=plain, fontname="Helvetica", fontcolor="{_INK}"]',
        f'edge [color="{_FAINT}", arrowsize=0.6]',
    ]
    if len(frame.nodes) > _CAREFUL_NODES:
        lines.append(f"graph [{_HASTY}]")
    for own, nodes in members.items():
        name = f"c{own} (root)" if own == frame.classes[recording.root] else f"c{own}"
        told = [_escaped(told_property(known, LABEL_WIDTH)) for known in frame.properties.get(own, ())]
        more = [f"and {len(told) - _LISTED_PROPERTIES} more"] * (len(told) > _LISTED_PROPERTIES)
        name = "<br/>".join([name, *told[:_LISTED_PROPERTIES], *more])
        cells = "".join(_cell(node, heads[node], labels[heads[node].label], frame) for node in nodes)
        lines.append(
            f'c{own} [label=<<table style="rounded" color="{_FAINT}" bgcolor="#f3f5f9" cellborder="0" cellspacing="2">'
            f'<tr><td><font point-size="9">{name}</font></td>{cells}</tr></table>>]'
        )
    for node in frame.nodes:
        style = f' [color="{_INK}", penwidth=2.5]' if node in frame.marked else ""
        for place, child in enumerate(heads[node].children):
            lines.append(f"c{frame.classes[node]}:n{node}_{place}:s -> c{frame.classes[child]}{style}")
    return "digraph egraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _cell(node: int, head: NodeLabel, label: str, frame: Frame) -> str:
    label, marked = _escaped(label), node in frame.marked
    label = f"<s>{label}</s>" if node in frame.replaced else label
    label = f"<b>★ {label}</b>" if marked else label
    if node in frame.costs:
        label += f'<br/><font point-size="9">cost {cut(str(frame.costs[node]), LABEL_WIDTH)}</font>'
    look = f'border="3" color="{_INK}" bgcolor="{_MARKED}"' if marked else 'border="1" bgcolor="white"'
    rows = f'<tr><td colspan="{len(head.children) or 1}" cellpadding="4">{label}</td></tr>'
    if head.children:
        ports = (
            f'<td port="n{node}_{place}" cellpadding="1" width="14"><font point-size="8">{place + 1}</font></td>'
            for place in range(len(head.children))
        )
        rows += f"<tr>{''.join(ports)}</tr>"
    return f'<td><table {look} cellborder="0" cellspacing="0">{rows}</table></td>'


def _escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def to_svg(recording: Snapshots, write: Write = str) -> str:
    try:
        done = subprocess.run(
            ["dot", "-Tsvg"], input=to_dot(recording, write).encode(), capture_output=True, check=False
        )
    except FileNotFoundError:
        raise UsageError(
            "an .svg file is drawn by Graphviz, and its `dot` program is not on PATH; "
            "install Graphviz, or write an .html or a .dot file, which do not need it"
        ) from None
    except OSError as error:
        raise UsageError(f"cannot run Graphviz's `dot`: {error.strerror}") from None
    if done.returncode:
        complaint = cut(done.stderr.decode(errors="replace").strip(), 500) or "no message"
        raise UsageError(f"Graphviz's `dot` failed with status {done.returncode}: {complaint}")
    return done.stdout.decode()
