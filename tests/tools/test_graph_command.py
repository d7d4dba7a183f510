import errno
import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import quotient as q

EXPR = "x - x // 4 * 4"
NAMES = ["`<script>`", '`");(panic "`', "`[bold]`", r"`\\N &amp; ]`", "`</td><b>`", "`é\\u0007`"]

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not on PATH")


def svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("flags, keywords", [((), {}), (("--cost", "dag"), {"cost": "dag"})])
def test_extract_reads_the_json_back(cli, flags, keywords):
    assert cli("graph", EXPR, "-o", "g.json", *flags) == (0, "wrote g.json\n", "")
    assert json.loads(Path("g.json").read_text()) == q.saturate(EXPR, **keywords).serialize()
    assert json.loads(cli("extract", "g.json", "--json").out)["cost"] == 6


def test_json_flag_prints_what_simplify_does(cli):
    assert cli("graph", EXPR, "-o", "g.dot", "--json") == cli("simplify", EXPR, "--json")


def test_dot_and_html_need_no_graphviz(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli("graph", EXPR, "-o", "g.DOT").status == cli("graph", EXPR, "-o", "g.html").status == 0
    text = Path("g.DOT").read_text(encoding="utf-8")
    assert text.startswith("digraph") and "<b>★ %</b>" in text and "★ //" not in text
    assert text.count(" -> ") == 8 and text.count("penwidth") == 2
    done = cli("graph", EXPR, "-o", "g.svg")
    assert done.status == 2 and "Graphviz" in done.err and "not on PATH" in done.err
    assert sorted(os.listdir()) == ["g.DOT", "g.html"]


def test_a_failure_of_graphviz_is_reported(cli, monkeypatch, tmp_path):
    Path("dot").write_text("#!/bin/sh\necho '<svg'; echo no layout engine >&2; exit 3\n")
    Path("dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli("graph", EXPR, "-o", "g.svg") == (
        2,
        "",
        "error: Graphviz's `dot` failed with status 3: no layout engine\n",
    )
    assert os.listdir() == ["dot"]


@needs_graphviz
def test_svg_stars_the_result(cli):
    assert cli("graph", EXPR, "-o", "g.svg").status == 0
    assert {text for text in svg_texts("g.svg") if "★" in text} == {"★ result: x % 4", "★ x", "★ %", "★ 4"}


@needs_graphviz
def test_names_stay_text_in_svg(cli):
    assert cli("graph", " + ".join(NAMES), "-o", "g.svg").status == 0
    assert {f"★ {name}" for name in NAMES} <= set(svg_texts("g.svg"))


@needs_graphviz
def test_a_long_name_is_cut(cli):
    assert cli("graph", "n" * 20_000 + "_end", "-o", "g.svg").status == 0
    assert f"★ {'n' * 16}…{'n' * 11}_end" in svg_texts("g.svg")


@pytest.mark.parametrize(
    "path, message",
    [
        ("g.png", "cannot tell the format of 'g.png': end its name in one of .html, .svg, .dot, .json"),
        ("-", "cannot tell the format of '-'"),
        ("missing/g.dot", "cannot write missing/g.dot: its folder does not exist"),
        ("folder.dot", "cannot write folder.dot: it is not a regular file"),
        ("file/g.dot", "cannot write file/g.dot: Not a directory"),
    ],
)
def test_a_bad_path(cli, path, message):
    Path("folder.dot").mkdir()
    Path("file").touch()
    done = cli("graph", EXPR, "-o", path)
    assert (done.status, done.out) == (2, "") and done.err.startswith(f"error: {message}")
    assert sorted(os.listdir()) == ["file", "folder.dot"]


def test_a_failure_leaves_the_older_file(cli, monkeypatch):
    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("g.html").write_text("older")
    assert cli("graph", "x +", "-o", "g.html").status == 2
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert cli("graph", EXPR, "-o", "g.html") == (2, "", "error: cannot write g.html: No space left on device\n")
    assert os.listdir() == ["g.html"] and Path("g.html").read_text() == "older"


def test_a_link_and_a_mode_are_kept(cli):
    Path("real").touch(0o600)
    Path("g.dot").symlink_to("real")
    assert cli("graph", EXPR, "-o", "g.dot").status == 0
    assert Path("g.dot").is_symlink() and Path("real").read_bytes().startswith(b"digraph")
    assert Path("real").stat().st_mode & 0o777 == 0o600
