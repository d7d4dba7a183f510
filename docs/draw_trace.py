"""Draw the README's picture of a trace: `python docs/draw_trace.py > docs/trace.svg`."""

import io
import shlex
import sys

from rich.console import Console
from rich.terminal_theme import MONOKAI

import quotient as q
from quotient.tools.render.lines import Lines
from quotient.tools.render.trace import TraceView

EXPR = "(i * 4 + j) // 8 * 8 + (i * 4 + j) % 8 + k % 4"
FACTS = ["0 <= j < 4", "0 <= k <= 4"]
COLUMNS = 100

# rich's own template fetches a font.
TEMPLATE = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: {char_height}px; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""


def picture() -> str:
    console = Console(file=io.StringIO(), width=COLUMNS, record=True, markup=False, highlight=False)
    lines = Lines(console)
    words = ["quotient", "trace", EXPR, *[word for fact in FACTS for word in ("-a", fact)]]
    lines.put(("$ ", "dim"), (shlex.join(words), "bold"))
    TraceView(lines, q.trace(EXPR, assume=FACTS)).show()
    return console.export_svg(title="", theme=MONOKAI, code_format=TEMPLATE, unique_id="trace")


if __name__ == "__main__":
    sys.stdout.write(picture())
