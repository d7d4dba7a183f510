"""The page of `quotient graph`, driven in Chromium by a script that is added to its end."""

import html
import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

import quotient as q

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1400,850",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
WATCH = """<script>
const seen = [];
onerror = message => seen.push({ error: message });
</script>"""
DRIVE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const texts = selector => all(selector).map(element => element.textContent);
const click = selector => all(selector)[0].dispatchEvent(new MouseEvent("click", { bubbles: true }));
const press = key => document.dispatchEvent(new KeyboardEvent("keydown", { key }));
const area = element => element.getBoundingClientRect();
const outline = selector => all(selector).map(element => parseFloat(getComputedStyle(element).strokeWidth))[0];
const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const inside = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
function look() {
  const boxes = all(".class > rect").map(area);
  seen.push({
    ...Object.fromEntries(["title", "input", "extracted", "size"].map(id => [id, texts("#" + id)[0]])),
    nodes: texts(".node text"), marked: texts(".node.marked text").sort(), fresh: texts(".node.new text"),
    outlines: [outline(".node.marked rect"), outline(".node:not(.marked) rect")],
    edges: all(".edge").filter(edge => edge.getTotalLength() > 0 && !/NaN|undefined/.test(edge.outerHTML)).length,
    equalities: texts("#equalities button > *"), rules: texts("#counts td:first-child"),
    members: all("#selection:not([hidden])").length ? texts("#members li") : null,
    overlaps: boxes.some((box, place) => boxes.slice(0, place).some(other => meet(box, other))),
    fits: boxes.every(box => inside(box, area(all("#view")[0]))),
    selectedHeight: all(".class.selected").map(area).find(box => inside(box, area(all("#view")[0])))?.height,
    scripts: document.scripts.length, fetched: performance.getEntriesByType("resource").length,
  });
}
</script><script>STEPS</script><script>document.body.dataset.seen = JSON.stringify(seen);</script>"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


def allow_address_space():
    """Chromium reserves far more than it uses, and so more than a soft limit that is meant for egglog."""
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (hard, hard))


@pytest.fixture
def browse(cli, tmp_path):
    """Writes a page and takes steps in it. Gives what each `look()` saw."""

    def run(words, steps, fragment=""):
        assert cli("graph", *words, "-o", "page.html").status == 0
        page = Path("page.html").read_text(encoding="utf-8")
        assert not re.search(r"https?:|\b(src|href)=|url\(|@import", page)
        driven = tmp_path / "driven.html"
        driven.write_text(page.replace("<body>", "<body>" + WATCH) + DRIVE.replace("STEPS", steps), encoding="utf-8")
        command = [
            CHROMIUM,
            *FLAGS,
            f"--user-data-dir={tmp_path / 'profile'}",
            "--dump-dom",
            driven.as_uri() + fragment,
        ]
        done = subprocess.run(
            command, capture_output=True, encoding="utf-8", timeout=120, preexec_fn=allow_address_space
        )
        found = re.search(r'data-seen="([^"]*)"', done.stdout)
        assert found, f"no page from Chromium, which cannot start under a hard `ulimit -v` (use -S):\n{done.stderr}"
        seen = json.loads(html.unescape(found[1]))
        for look in seen:
            assert "error" not in look
            assert (look["overlaps"], look["fetched"], look["scripts"]) == (False, 0, 5)
        return seen

    return run


def test_stepping_through_lowering(browse):
    steps = "look(); click('#next'); look(); click('#next'); look(); press('ArrowLeft'); look();"
    first, second, past_the_end, back = browse(["(i * 4 + j) // 4", "-a", "0 <= j < 4"], steps)
    assert (first["title"], first["size"], first["edges"]) == ("Input", "6 nodes in 6 classes", 6)
    assert first["marked"] == ["★ *", "★ +", "★ //", "★ 4", "★ i", "★ j"]
    assert (second["extracted"], second["marked"], second["size"]) == ("i", ["★ i"], "6 nodes in 5 classes")
    assert second["equalities"][1:] == ["(i * 4 + j) // 4", "⇒ i"] and second["edges"] == 6
    assert second["outlines"][0] >= 2 * second["outlines"][1]
    assert past_the_end == second and back == first


def test_stepping_through_iterations(browse):
    Path("ring.rules").write_text("rule distribute: (x + y) * z <=> x * z + y * z\nrule add-zero: x + 0 => x\n")
    words = ["(a + 0) * 2 + b * 2", "--no-builtin", "--rules", "ring.rules", "--max-iterations", "3"]
    steps = """look(); press('Home'); click('.class[data-id="2"]'); look(); press('ArrowRight'); look();
        press('Escape'); press('End'); look(); click('#focus'); look();"""
    linked, start, merged, end, focused = browse(words, steps, "#1")
    assert (linked["title"], linked["rules"]) == ("Iteration 1", ["distribute", "add-zero"])
    assert linked["fresh"] and not start["fresh"]
    assert start["members"] == ["★ + c0 c1"]
    assert merged["members"] == ["★ a", "· + c0 c1"]
    assert (end["title"], end["extracted"], end["members"]) == ("Iteration 3", "(a + b) * 2", None)
    assert end["marked"] == focused["marked"] == ["★ *", "★ +", "★ 2", "★ a", "★ b"]
    assert "0" in end["nodes"] and "0" not in focused["nodes"]


def test_an_input_of_200_nodes(browse):
    text = " + ".join(f"min((i{k} * 8 + j{k}) // 8, n) * (x{k} - x{k} // 4 * 4) % m" for k in range(16))
    first, last, zoomed, fitted = browse(
        [text], "look(); press('End'); look(); click('#equalities button'); look(); click('#fit'); look();"
    )
    assert len(first["nodes"]) == len(first["marked"]) > 200
    assert last["extracted"] == str(q.simplify(text)) and len(last["nodes"]) > len(last["marked"])
    assert first["fits"] and last["fits"] and fitted["fits"] and not zoomed["fits"]
    assert zoomed["selectedHeight"] > 40


def test_names_stay_text(browse):
    names = ["`<script>`", "`</script><script>x()`", "`<!--`", '`");(panic "`', "`[bold]`", "`$data &amp;`", "`<b>`"]
    text = " + ".join(names) + " + 0"
    (seen,) = browse([text], "press('End'); look();")
    assert seen["input"] == seen["equalities"][1] == text
    assert {f"★ {name}" for name in names} <= set(seen["marked"])


def test_properties_computed_costs_and_replaced_nodes(browse):
    Path("m.rules").write_text(
        "sort M\nproperty name(M) -> string\nproperty size(M) -> int\nop m(string, int) -> M\nop slow(M) -> M\n"
        "op fast(a: M) -> M cost size(a) * 7\nfact size(m($s, $n)) = $n\nfact name(m($s, $n)) = $s\n"
        "replacing rule lower: slow(a) => fast(a)\n"
    )
    string = r'"</script><b>\"\\"'
    steps = """press('End'); click('.class[data-id="2"]'); look();
        Object.assign(seen[0], { replaced: texts('.node.replaced text'), properties: texts('#properties li') });"""
    (last,) = browse([f"slow(m({string}, 6))", "--rules", "m.rules"], steps)
    assert last["marked"] == [f"★ {string}", "★ 6", "★ fast · 42", "★ m"] and last["replaced"] == ["slow"]
    assert last["properties"] == [f"name = {string}", "size = 6"]
