"""Why a rule did not fire."""

from __future__ import annotations

import shlex

from rich.text import Text

from quotient.debug.model import Event, Remedy, WhyNot
from quotient.query.report import Outcome
from quotient.tools.render.events import WORDS, reason, setting, show_change
from quotient.tools.render.expressions import CHANGED
from quotient.tools.render.lines import Lines, counted, printable
from quotient.tools.render.rules import RULE, show_source

_FINDINGS = 3
_HEADLINES = {
    Outcome.FIRED: "did fire",
    Outcome.COST: "fired, but lost on cost",
    Outcome.UNSAFE: "was blocked",
    Outcome.LIMIT: "matches, but was cut short",
    Outcome.PREEMPTED: "matches, but another step came first",
    Outcome.GUARD: "matches, but its guard was not proved",
    Outcome.NO_MATCH: "found no match",
    Outcome.DISABLED: "is disabled",
}
_EFFECTS = {
    Outcome.FIRED: "it fires, and ",
    Outcome.COST: "it fires, loses on cost, and ",
    Outcome.PREEMPTED: "another step comes first, and ",
}


def show_why_not(lines: Lines, answer: WhyNot) -> None:
    show_source(lines, answer.rule, comment=False)
    lines.put((answer.rule.name, RULE), " ", (_HEADLINES[answer.outcome], f"bold {WORDS[answer.outcome][1]}"))
    shown = answer.findings if lines.whole else answer.findings[:_FINDINGS]
    for finding in shown:
        _show_finding(lines, finding, answer.outcome)
    if len(shown) < len(answer.findings):
        lines.put((f"and {counted(len(answer.findings) - len(shown), 'more place')}; -v shows all", "dim"), indent=2)
    lines.put(("result", "bold"), "  ", lines.result(answer.result, 24), (f"  {answer.stop}", "dim"))
    if (remedy := answer.remedy) is not None:
        effect = _EFFECTS.get(remedy.outcome, "")
        result = lines.result(remedy.result, 4)
        lines.put(("try", "bold"), "     ", (flags_of(remedy), "green"), f": {effect}the result is {result}")


def _show_finding(lines: Lines, finding: Event, overall: Outcome) -> None:
    if finding.before is None:
        lines.put("right to left: " * finding.backward, reason(lines, finding), indent=2)
        return
    phase = f"in iteration {finding.iteration}" if finding.iteration else "in lowering"
    if finding.outcome is Outcome.NO_MATCH:
        lead = "nearest miss"
    elif finding.pattern is not None:
        lead = "at"
    elif finding.outcome in (Outcome.FIRED, Outcome.COST):
        lead = phase
    else:
        lead = "at"
    if finding.outcome is not overall:
        lead = f"elsewhere, {WORDS[finding.outcome][0]}"
    lead += ", right to left" * finding.backward
    lead = "at " if lead == "at" else f"{lead}: "
    change = Text.assemble((lines.term(finding.before, 4), CHANGED))
    if finding.after is not None:
        change.append(f" => {lines.term(finding.after, 4)}")
    if 2 + len(lead) + change.cell_len <= lines.console.width:
        lines.put(lead, change, indent=2)
    else:
        lines.put(lead, indent=2)
        show_change(lines, finding, 4)
    if text := setting(lines, finding):
        lines.put((text, "dim"), indent=4)
    if finding.reason:
        lines.put(reason(lines, finding), indent=4)
    if finding.needs and not finding.assume and not any(need.is_premise for need in finding.needs):
        lines.put(("no assumption can help here", "dim"), indent=4)


def flags_of(remedy: Remedy) -> str:
    words = []
    for name, value in remedy.keywords.items():
        flag = "-a" if name == "assume" else f"--{name.replace('_', '-')}"
        words += [word for each in (value if isinstance(value, list) else [value]) for word in (flag, str(each))]
    return printable(shlex.join(words))
