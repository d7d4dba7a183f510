"""The manual's examples do what they show, its links lead somewhere, and it names all that a user can reach.

docs/development.md lists the kinds of block that are run.
"""

import doctest
import io
import os
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from xml.etree import ElementTree

import pytest

import quotient as q
from quotient.ir import errors
from quotient.query.options import Keywords
from quotient.rules.loader import parse_rules
from quotient.tools.cli import main
from quotient.tools.commands import COMMANDS
from quotient.tools.output import Status

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "rules/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
CHARACTER_WIDTH = 12.2  # in the pictures that rich draws


class Page:
    """What a page's blocks leave for its later ones."""

    def __init__(self, path):
        self.path = path
        self.names = {}
        self.status = 0

    def pycon(self, text, line):
        test = doctest.DocTestParser().get_doctest(text, self.names, self.path.name, str(self.path), line)
        report = io.StringIO()
        runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
        if runner.run(test, out=report.write, clear_globs=False).failed:
            pytest.fail(report.getvalue(), pytrace=False)
        self.names = test.globs

    def rules(self, text, line):
        if named := re.match(r"# (\S+\.rules)\b", text):
            Path(named[1]).write_text(text, encoding="utf-8")
            q.load_rules(named[1])
        else:
            parse_rules(text, f"{self.path.name}, the block at line {line}")

    def console(self, text, line):
        for command, shown in COMMAND.findall(text):
            got = self.run(command.replace("\\\n", ""), shown)
            if not doctest.OutputChecker().check_output(trimmed(shown), trimmed(got), doctest.ELLIPSIS):
                pytest.fail(f"{self.path}:{line}: $ {command}\nshown:\n{shown}got:\n{got}", pytrace=False)

    def run(self, command, shown):
        words = shlex.split(command, comments=True)
        needs_shell = re.search(r"[|&;<>$`*]", re.sub(r"""'[^']*'|"[^"]*\"""", "", command))
        if words == ["echo", "$?"]:
            return f"{self.status}\n"
        if words[0] == "cat" and len(words) == 2 and not Path(words[1]).exists():
            Path(words[1]).write_text(shown, encoding="utf-8")
            return shown
        if words[0] == "quotient" and not needs_shell:
            with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
                self.status = main(words[1:])
            return output.getvalue()
        env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(command, shell=True, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.status = done.returncode
        return done.stdout.decode()


def trimmed(text):
    return "".join(line.rstrip() + "\n" for line in text.rstrip().splitlines())


def page_id(path):
    return path.relative_to(ROOT).as_posix().removeprefix("docs/")


@pytest.mark.parametrize("path", PAGES, ids=page_id)
def test_examples(path, tmp_path, monkeypatch):
    for package in {"adapters.md": ("tvm", "sympy"), "tvm.md": ("tvm",), "pytorch.md": ("torch",)}.get(path.name, ()):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    page, text = Page(path), path.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        if block[1] in ("pycon", "console", "rules"):
            getattr(page, block[1])(block[2], text.count("\n", 0, block.start(2)))


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def links(path):
    """Each relative link of a page, as a file and an anchor."""
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", read(path)))
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        yield (path.parent / target).resolve() if target else path, anchor


def anchors(path):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(path)), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def missing(names, text):
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]


@pytest.mark.parametrize("path", PAGES, ids=page_id)
def test_relative_links_lead_somewhere(path):
    for target, anchor in links(path):
        assert target.exists(), target
        assert not anchor or anchors(target).count(anchor) == 1, f"{target.name}#{anchor}"


def test_the_index_lists_each_page_once():
    listed = re.findall(r"^\| \[(\S+)\]\(\1\)", read("README.md"), re.MULTILINE)
    assert sorted(ROOT / name for name in listed) == sorted(PAGES[1:])


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_and_its_flags_are_documented(command, capsys):
    """The flags stand on the command line's page, or on one to which the command's row there links."""
    assert main([command, "--help"]) == 0
    usage = re.findall(r"^  (-.*?)(?:  |$)", capsys.readouterr().out, re.MULTILINE)
    spellings = [re.findall(r"(?<!\S)--?[a-z][\w-]*", line) for line in usage]
    text = read("docs/cli.md")
    assert f"`{command}`" in text
    for row in re.findall(rf"^\| [^|]*`{command}`.*", text, re.MULTILINE):
        text += "".join(read(f"docs/{name}") for name in re.findall(r"\(([\w-]+\.md)", row))
    assert len(spellings) > 1
    assert [flags for flags in spellings if missing(flags, text) == flags] == []


def test_each_public_name_option_error_and_exit_status_is_documented():
    assert missing([f"q.{name}" for name in q.__all__], "".join(map(read, PAGES))) == []
    classes = [name for name, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, Exception)]
    assert missing([*classes, *(f"`{name}`" for name in Keywords.__annotations__)], read("docs/api.md")) == []
    assert missing([f"| {status.value} |" for status in Status], read("docs/cli.md")) == []


def test_the_architecture_names_each_package():
    packages = [
        path.parent for folder in ("egraph", "egraph/core", "tools") for path in ROOT.glob(f"{folder}/*/__init__.py")
    ]
    assert missing([f"`{package.name}/`" for package in packages], read("docs/architecture.md")) == []


def test_the_picture_of_a_trace_shows_what_its_command_prints(capsys, monkeypatch):
    rows = {}
    for piece in ElementTree.parse(ROOT / "docs/trace.svg").iterfind(".//{*}text[@clip-path]"):
        rows.setdefault(float(piece.get("y")), []).append(piece)
    lines = []
    for _, pieces in sorted(rows.items()):
        line = ""
        for piece in pieces:  # rich leaves out a piece that is all spaces
            line = line.ljust(round(float(piece.get("x")) / CHARACTER_WIDTH)) + piece.text.replace("\xa0", " ")
        lines.append(line.rstrip())
    prompt, program, *arguments = shlex.split(lines[0])
    monkeypatch.setenv("COLUMNS", "100")
    assert (prompt, program, main(arguments)) == ("$", "quotient", 0)
    printed = trimmed(capsys.readouterr().out).splitlines()
    assert lines[1:] == printed, "draw it again: python docs/draw_trace.py > docs/trace.svg"
