"""The debugger's commands. Each method's docstring is its help."""

from __future__ import annotations

import cmd
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from rich.text import Text

from quotient.debug.catalog import find_statements, rule_named, rule_or_facts_named
from quotient.debug.diagnosis import diagnose
from quotient.debug.tracer import BUILT_IN
from quotient.ir.errors import QuotientError, UsageError
from quotient.ir.lexer import brief
from quotient.ir.mistakes import did_you_mean
from quotient.ir.printer import Write
from quotient.tools.debugger.inspection import Moment
from quotient.tools.debugger.session import Session
from quotient.tools.output import Status, write_error
from quotient.tools.render.console import make_console
from quotient.tools.render.events import show_event, show_fact, show_step, statement
from quotient.tools.render.explanation import show_explanation
from quotient.tools.render.lines import Lines, counted, printable
from quotient.tools.render.rules import RULE, show_rules
from quotient.tools.render.trace import TraceView, show_profile
from quotient.tools.render.why_not import show_why_not

_PROMPT = "(quotient) "
_SHORT = {"s": "step", "c": "continue", "b": "break", "q": "quit", "exit": "quit", "h": "help", "?": "help"}
_SHORT |= {"run": "continue", "show": "class", "match": "try"}
_REPEATED = ("step", "back", "continue")  # by an empty line, at a terminal
_TAKE_A_RULE = ("break", "delete", "disable", "enable", "why-not", "rules", "trace", "events")
_MOST = 20  # classes, terms or matches in a list


class Shell(cmd.Cmd):
    def __init__(self, session: Session, write: Write = str) -> None:
        super().__init__()
        self._session = session
        self._lines = Lines(make_console(), write=write)
        self._has_failed = False
        self._commands = [name[3:].replace("_", "-") for name in vars(Shell) if name.startswith("do_")]
        self.use_rawinput = sys.stdin.isatty()
        self.prompt = _PROMPT if self.use_rawinput else ""

    def run(self) -> Status:
        """Read and run commands. From a pipe, the status that is returned tells whether every one worked."""
        with suppress(ImportError):  # some builds of Python lack it
            import readline

            readline.set_completer_delims(" ")  # names have hyphens
        self._show_start()
        if self.use_rawinput:
            self._say("`help` lists the commands; Tab completes, and Enter repeats a step")
        while True:
            try:
                self.cmdloop()
            except KeyboardInterrupt:
                if not self.use_rawinput:
                    raise
                print("^C")
            else:
                return Status.NEGATIVE if self._has_failed and not self.use_rawinput else Status.DONE

    def onecmd(self, line: str) -> bool:
        line = line.strip()
        if line == "EOF":
            print(end="\n" * self.use_rawinput)
            return True
        if not self.use_rawinput and line and not line.startswith("#"):
            self._lines.put((_PROMPT, "dim"), printable(line))  # so that the output reads as a session
        word, *rest = (line or self.lastcmd).split(maxsplit=1) or ["#"]
        name = _SHORT.get(word, word).replace("_", "-")
        self.lastcmd = (line or self.lastcmd) if self.use_rawinput and name in _REPEATED else ""
        try:
            return not word.startswith("#") and bool(getattr(self, self._method(name))(_unquoted("".join(rest))))
        except QuotientError as error:
            self._has_failed = True
            sys.stdout.flush()
            write_error(str(error))
            return False

    def _method(self, name: str) -> str:
        if name not in self._commands:
            hint = did_you_mean(name, self._commands) or "`help` lists them"
            raise UsageError(f"unknown command `{printable(brief(name))}`; {hint}")
        return f"do_{name.replace('-', '_')}"

    def completenames(self, text: str, *ignored: object) -> list[str]:
        return _starting(text, self._commands)

    def completedefault(self, *args: str) -> list[str]:
        text, line = args[:2]
        name = _SHORT.get(line.split()[0], line.split()[0])
        if name not in _TAKE_A_RULE:
            return []
        rules = [rule.name for rule in self._session.recording.options.rules]
        return _starting(text, self._session.keywords["disable"] if name == "enable" else rules)

    def _say(self, text: str) -> None:
        self._lines.put((printable(text), "dim"))

    def _show_start(self) -> None:
        session, trace = self._session, self._session.trace
        if session.fault is not None:
            print(f"warning: {session.fault}", file=sys.stderr)
        self._show_place()
        length = f"{counted(len(session.steps), 'step')} of lowering and {counted(len(trace.iterations), 'iteration')}"
        self._say(f"{length} lead to {self._lines.result(trace.result, 10)}")

    def _show_place(self) -> None:
        session, lines = self._session, self._lines
        view, position = TraceView(lines, session.trace), session.position
        if not position:
            cost = session.trace.input_cost
            lines.put(("input", "bold"), "  ", lines.term(session.current, 18), (f"  cost {cost}", "dim"))
        elif session.iteration:
            view.show_iteration(session.phase)
        else:
            lines.put(("lowering", "bold"), (f"  step {position} of {len(session.steps)}", "dim"))
            show_step(lines, position, session.term_at(position - 1), session.steps[position - 1])
            if (whole := session.term_at(position)) is not None:
                lines.put(lines.term(whole, 2), indent=2)
        if position and position == session.end:
            view.show_end()

    def _rule(self, name: str, usage: str) -> str:
        return rule_named(_needed(name, usage), self._session.keywords).name

    def _step_name(self, name: str, usage: str) -> str:
        """Return the name that the events of a built-in step, a rule or a property's facts have."""
        return name if name in BUILT_IN else rule_or_facts_named(_needed(name, usage), self._session.keywords)

    def do_step(self, argument: str) -> None:
        """step [N]: do the next step of lowering, or the next iteration"""
        count = _count(argument)
        if self._session.position == self._session.end:
            self._say("the run is at its end")
            TraceView(self._lines, self._session.trace).show_end()
        for _ in range(min(count, self._session.end - self._session.position)):
            self._session.move(1)
            self._show_place()

    def do_back(self, argument: str) -> None:
        """back [N]: undo a step"""
        self._session.move(-_count(argument))
        self._show_place()

    def do_continue(self, argument: str) -> None:
        """continue: go on to the next breakpoint, or to the end"""
        session = self._session
        hits = session.proceed()
        if not hits:
            TraceView(self._lines, session.trace).show_end()
            return
        self._lines.put(("breakpoint", "bold red"), "  ", (", ".join(hits), RULE))
        if session.iteration:
            TraceView(self._lines, session.trace, hits).show_iteration(session.phase)
        else:
            self._show_place()

    def do_restart(self, argument: str) -> None:
        """restart: go back to the input"""
        self._session.position = 0
        self._show_place()

    def do_where(self, argument: str) -> None:
        """where: show the last step again"""
        self._show_place()

    def do_break(self, name: str) -> None:
        """break [RULE]: make `continue` stop where RULE fires; alone, list the breakpoints"""
        session = self._session
        if not name:
            self._say(f"breakpoints: {', '.join(session.breakpoints) or 'none'}")
            return
        name = self._step_name(name, "break RULE")
        session.breakpoints[name] = None
        events = [*session.steps, *[event for p in session.trace.iterations for event in (*p.fired, *p.facts)]]
        never = (
            "gives no value in any iteration"
            if name.startswith("fact ")
            else f"never fires in this run: try `why-not {name}`"
        )
        self._say(f"breakpoint on {name}" + ("" if any(event.rule == name for event in events) else f", which {never}"))

    def do_delete(self, name: str) -> None:
        """delete [RULE]: remove a breakpoint, or all"""
        breakpoints = self._session.breakpoints
        name = f"fact {name}" if name not in breakpoints and f"fact {name}" in breakpoints else name
        if name and name not in breakpoints:
            raise UsageError(f"there is no breakpoint on `{printable(brief(name))}`")
        self._session.breakpoints = {other: None for other in breakpoints if name and other != name}
        self.do_break("")

    def do_best(self, argument: str) -> None:
        """best: the cheapest term so far"""
        best = self._session.best
        text = self._lines.write(best) if best is self._session.trace.result else str(best)
        self._lines.put((printable(text), "bold green"), (f"  cost {self._session.best_cost}", "dim"))

    def do_class(self, argument: str) -> None:
        """class [EXPR | #N]: the terms, properties and facts of a class; alone, of the whole expression's"""
        moment, lines = Moment(self._session), self._lines
        owner = moment.find(argument) if argument else moment.root
        members, properties = moment.members(owner), list(moment.properties(owner))
        size = counted(len(members), "node")
        lines.put((f"class #{owner}", "bold"), (f"  {moment.best[owner].sort}, {size}", "dim"))
        for term, cost, is_replaced in members[:_MOST]:
            note = f"  cost {'unknown' if cost is None else cost}" + ", replaced" * is_replaced
            lines.put(lines.term(moment.restore(term), max(14, len(note) + 2)), (note, "dim"), indent=2)
        self._say_more(len(members))
        for read, value in properties[:_MOST]:
            lines.put(statement(lines, read, value), indent=2)
        self._say_more(len(properties))
        for fact in moment.facts(owner) or ["nothing is known of its value"] * (not properties):
            lines.put(("fact", "green"), "  ", printable(fact), indent=2)

    def do_classes(self, argument: str) -> None:
        """classes [N]: the N classes with the most nodes, each with its cheapest term"""
        moment, lines, most = Moment(self._session), self._lines, _count(argument, _MOST)
        sizes, best = Counter(node.owner for node in moment.classes.nodes), moment.best
        for owner in sorted(sizes, key=lambda owner: (owner != moment.root, -sizes[owner], owner))[:most]:
            size = (f"  {counted(sizes[owner], 'node')}", "dim")
            lines.put((f"#{owner:<4}", "bold"), " ", lines.term(moment.restore(best[owner]), 18), size)
        self._say_more(len(sizes), most)

    def _say_more(self, total: int, shown: int = _MOST) -> None:
        if total > shown:
            self._say(f"and {total - shown} more")

    def do_try(self, argument: str) -> None:
        """try PATTERN: where a pattern such as `x // $c` matches now"""
        moment, lines = Moment(self._session), self._lines
        matches = list(islice(moment.matches(moment.pattern(_needed(argument, "try PATTERN"))), _MOST + 1))
        for owner, term, bindings, regrouped in matches[:_MOST]:
            named = {variable.value: moment.restore(value) for variable, value in bindings.items()}
            note = f"with {lines.bindings(named)}" * bool(named) + ", once regrouped" * regrouped
            lines.noted(Text.assemble((f"#{owner:<4}", "bold"), " ", lines.term(moment.restore(term), 6)), note)
        self._say("and more" if matches[_MOST:] else counted(len(matches), "match", "matches"))

    def do_events(self, name: str) -> None:
        """events [RULE]: every match of this iteration, or of lowering, whether it fired or not"""
        name, phase = name and self._step_name(name, "events RULE"), self._session.phase
        events, facts = ([e for e in own if name in ("", e.rule)] for own in (phase.events, phase.facts))
        for event in events:
            show_event(self._lines, event, indent=0)
        for fact in facts:
            show_fact(self._lines, fact, indent=0)
        self._say(counted(len(events) + len(facts), "event"))

    def do_why_not(self, name: str) -> None:
        """why-not RULE: what comes of a rule in the whole run, and why"""
        show_why_not(self._lines, diagnose(self._rule(name, "why-not RULE"), self._session.recording))

    def do_explain(self, argument: str) -> None:
        """explain [OTHER]: the steps from the input to the result, or to OTHER"""
        show_explanation(self._lines.console, self._session.recording.run.explain(argument or None))

    def do_trace(self, name: str) -> None:
        """trace [RULE]: the whole run"""
        only = [self._step_name(name, "trace RULE")] if name else []
        TraceView(self._lines, self._session.trace, only).show()

    def do_profile(self, argument: str) -> None:
        """profile: each rule's matches, useful merges and time"""
        show_profile(self._lines, self._session.trace)

    def do_rules(self, argument: str) -> None:
        """rules [WORD...]: list and search the rules"""
        rules, properties = find_statements(*argument.split(), **self._session.keywords)
        show_rules(self._lines, rules, properties)
        self._say(counted(len(rules), "rule"))

    def do_assume(self, fact: str) -> None:
        """assume [FACT]: add a fact and start again; alone, list the facts"""
        assumed = self._session.keywords["assume"]
        if fact:
            self._session.change(assume=[*assumed, fact])
            self._show_start()
            return
        for number, each in enumerate(assumed, 1):
            self._lines.put(f"{number}. {printable(each)}")
        self._say(counted(len(assumed), "assumption"))

    def do_forget(self, argument: str) -> None:
        """forget [N]: drop the Nth fact, or the last, and start again"""
        assumed = self._session.keywords["assume"]
        number = _count(argument, len(assumed))
        if not 1 <= number <= len(assumed):
            raise UsageError("there is no such assumption; `assume` lists them")
        self._session.change(assume=assumed[: number - 1] + assumed[number:])
        self._show_start()

    def do_disable(self, name: str) -> None:
        """disable RULE: leave a rule out and start again"""
        self._session.change(disable=[*self._session.keywords["disable"], self._rule(name, "disable RULE")])
        self._show_start()

    def do_enable(self, name: str) -> None:
        """enable RULE: put a disabled rule back and start again"""
        disabled = self._session.keywords["disable"]
        if self._rule(name, "enable RULE") not in disabled:
            raise UsageError(f"`{name}` is not disabled")
        self._session.change(disable=[other for other in disabled if other != name])
        self._show_start()

    def do_reload(self, argument: str) -> None:
        """reload: read the --rules files anew and start again; if they have errors, nothing changes"""
        if not self._session.files:
            raise UsageError("there is no file to reload: start the debugger with --rules FILE")
        try:
            self._session.reload()
        except QuotientError as error:
            raise UsageError(f"{error}\nthe rules and the place are as they were") from error
        self._say(f"reloaded {', '.join(self._session.files)}")
        self._show_start()

    def do_help(self, arg: str) -> None:
        """help [COMMAND]: this list"""
        for name in [_SHORT.get(arg, arg)] if arg else self._commands:
            usage, _, summary = getattr(self, self._method(name)).__doc__.partition(": ")
            self._lines.put((f"{usage:18}", "bold"), " ", summary)

    def do_quit(self, argument: str) -> bool:
        """quit: leave; so does Ctrl-D"""
        return True


def _starting(prefix: str, names: Iterable[str]) -> list[str]:
    return [f"{name} " for name in names if name.startswith(prefix)]


def _unquoted(argument: str) -> str:
    """Quotes are needed in a shell, and come along by habit."""
    is_quoted = len(argument) > 1 and argument[0] == argument[-1] and argument[0] in "'\""
    return argument[1:-1] if is_quoted and argument[0] not in argument[1:-1] else argument


def _needed(argument: str, usage: str) -> str:
    if not argument:
        raise UsageError(f"write `{usage}`")
    return argument


def _count(argument: str, default: int = 1) -> int:
    if argument and not (argument.isdecimal() and len(argument) < 12 and int(argument)):
        raise UsageError(f"expected a number of at least 1, got `{printable(brief(argument))}`")
    return int(argument) if argument else default
