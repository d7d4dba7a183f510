"""The page of `quotient graph`, driven in Chromium."""

import re
from pathlib import Path

import pytest

import quotient as q
from browser import CHROMIUM, Browser

NARROW = (420, 800)
HELPERS = """
const seen = [];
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
const centre = box => [(box.left + box.right) / 2, (box.top + box.bottom) / 2];
// Whether an element is what the reader sees at its own middle.
const inSight = element => element.contains(document.elementFromPoint(...centre(area(element))));
const labelled = (label, kind = ".node") => all(kind).find(node => node.querySelector("text").textContent === label);
// The labels through which an edge runs.
function crossed() {
  const labels = all("#graph text").map(text => [text.textContent, area(text)]), found = new Set();
  for (const edge of all(".edge")) {
    const matrix = edge.getScreenCTM(), near = labels.filter(([, box]) => meet(box, area(edge)));
    for (let at = near.length && edge.getTotalLength(); at > 0; at -= 12) {
      const { x, y } = edge.getPointAtLength(at).matrixTransform(matrix);
      for (const [text, box] of near) if (inside({ left: x, right: x, top: y, bottom: y }, box)) found.add(text);
    }
  }
  return [...found];
}
"""
RING = "rule distribute: (x + y) * z <=> x * z + y * z\nrule add-zero: x + 0 => x\n"
SUMS = """sort S
op plus(S, S) -> S
rule swap: plus(a, b) => plus(b, a)
rule regroup: plus(a, plus(b, c)) <=> plus(plus(a, b), c)
"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def visit(cli, browser):
    """Writes a page, and gives the browser with that open."""

    def run(words, fragment="", size=(1400, 850)):
        assert cli("graph", *words, "-o", "page.html").status == 0
        assert not re.search(r"https?:|\b(src|href)=|url\(|@import", Path("page.html").read_text(encoding="utf-8"))
        browser.open(Path("page.html").resolve().as_uri() + fragment, size)
        browser.run(HELPERS)
        return browser

    return run


@pytest.fixture
def browse(visit):
    """Writes a page and takes steps in it. Gives what each `look()` saw."""

    def run(words, steps, fragment=""):
        seen = visit(words, fragment).run(f"{steps}; seen")
        for look in seen:
            assert (look["overlaps"], look["fetched"], look["scripts"]) == (False, 0, 2)
        return seen

    return run


def ring():
    Path("ring.rules").write_text(RING)
    return ["(a + 0) * 2 + b * 2", "--no-builtin", "--rules", "ring.rules", "--max-iterations", "3"]


def every_sum(names):
    """An e-graph with a class for each subset of the names."""
    Path("sums.rules").write_text(SUMS)
    text = "".join(f"plus({name}, " for name in names[:-1]) + names[-1] + ")" * (len(names) - 1)
    return [text, "--no-builtin", "--rules", "sums.rules"]


def click_on(page, element):
    page.drag(page.run(f"centre(area({element}))"))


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
    steps = """look(); press('Home'); click('.class[data-id="2"]'); look(); press('ArrowRight'); look();
        press('Escape'); press('End'); look(); click('#focus'); look();"""
    linked, start, merged, end, focused = browse(ring(), steps, "#1")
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
        Object.assign(seen[0], { replaced: texts('.node.replaced text'), properties: texts('#properties li') });
        seen[0].caption = texts('.class.selected > text');"""
    (last,) = browse([f"slow(m({string}, 6))", "--rules", "m.rules"], steps)
    assert last["marked"] == [f"★ {string}", "★ 6", "★ fast · 42", "★ m"] and last["replaced"] == ["slow"]
    assert last["properties"] == [f"name = {string}", "size = 6"]
    assert last["caption"] == [f"c2 · name = {string}, size = 6"]


def test_the_edges_of_a_selection_are_painted_last(visit):
    page = visit(ring(), "#3")
    orders = page.run("""all(".class, .node").map(element => {
        element.dispatchEvent(new MouseEvent("click", { bubbles: true }));
        return all(".edge").map(edge => edge.classList.contains("selected"));
    })""")
    assert len(orders) > 20 and all(any(order) and order == sorted(order) for order in orders)


@pytest.mark.parametrize("size", [(1400, 600), NARROW])
def test_a_selection_opens_in_sight_and_moves_no_list(visit, size):
    page = visit(every_sum("abcd"), "#2", size)
    page.run("const row = all('#equalities button')[12]; row.scrollIntoView({ block: 'start' })")
    top = page.run("area(row).top")
    click_on(page, "row")
    assert page.run("[inSight(all('#class-name')[0]), inSight(row), area(row).top]") == [True, True, top]
    page.run("press('Escape')")
    assert page.run("area(row).top") == top
    page.run("scrollTo(0, 0); press('0')")
    click_on(page, "labelled('★ d')")
    assert page.run("[inSight(all('#class-name')[0]), inSight(labelled('★ d'))]") == [True, True]


def test_a_node_leads_to_the_rule_that_made_it(visit):
    page = visit(ring(), "#1")
    click_on(page, "labelled('*', '.node.new')")
    told = [
        "This node was made in Iteration 1 by distribute:",
        "(a + 0) * 2",
        "⇒ a * 2 + 0 * 2",
        "ring.rules:1rule distribute: (x + y) * z <=> x * z + y * z",
    ]
    assert page.run("texts('#origin > *')") == told
    assert page.run("press('End'); texts('#origin > *')") == told
    assert page.run("click('#origin button'); texts('#title')") == ["Iteration 1"]
    click_on(page, "labelled('0')")
    assert page.run("texts('#origin > *')") == ["This node is part of the input."]


@pytest.mark.parametrize("zoom", ["", "press('+'); press('+'); press('+')"])
def test_a_drag_pans_from_anywhere(visit, zoom):
    page = visit(["x + 1"])
    page.run(f"{zoom}; const where = () => centre(area(labelled('★ +'))), port = area(all('#view')[0])")
    starts = "[port.left + 2, port.top + 2]", "[port.right - 2, port.bottom - 2]", "centre(port)"
    for start, step in zip(starts, (-15, 15, 20), strict=True):  # the first two leave the view
        (x, y), before = page.run(start), page.run("where()")
        page.drag((x, y), (x + step, y + step), (x + 2 * step, y + 2 * step))
        assert page.run("where()") == pytest.approx([own + 2 * step for own in before], abs=1)
    assert page.run("all('.selected').length") == 0


def test_no_edge_runs_through_a_label(visit):
    page = visit(every_sum("abcd"), "#9")
    assert page.run("new Set(all('.class')[0].querySelectorAll('.node').values().map(n => area(n).top)).size") > 2
    assert page.run("crossed()") == []
    assert visit(ring(), "#3").run("crossed()") == []  # which has cycles


def test_long_names_keep_what_tells_them_apart(visit):
    stem = "a_long_name_of_a_loop_variable"
    names = [f"{stem}_outer", f"{stem}_inner", f"{stem}_left_{stem}", f"{stem}_right_{stem}"]
    page = visit([f"({', '.join(names)})"])
    labels = page.run("texts('.node text')")[1:]
    assert all(part in label for part, label in zip(["outer", "inner", "left", "right"], labels, strict=True))
    assert max(map(len, labels)) <= len("★ ") + 32
    click_on(page, f"labelled('{labels[2]}')")
    assert page.run("texts('#origin code')") == [names[2]]


def test_the_words_are_explained(visit):
    words = (
        "Object.fromEntries(all('#words dt').filter(inSight).map(dt => [dt.textContent, dt.nextSibling.textContent]))"
    )
    page = visit(["(i * 4 + j) // 4", "-a", "0 <= j < 4"], "#1")
    explained = page.run(words)
    assert page.run("texts('#equalities b')") == ["div-take-multiple, prover"]
    assert "call this step “facts”" in explained["prover"] and "worth trying" in explained["settled"]
    explained = visit(ring(), "#1").run(words)
    assert list(explained) == ["applied", "blocked", "held back", "saturated"]
    assert "later iteration" in explained["held back"]


def test_a_large_graph_opens_around_its_result(visit):
    page = visit(every_sum("abcdef"), "#99")
    (start,) = page.run("look(); seen.splice(0)")
    assert start["size"] == "608 nodes in 63 classes" and len(start["marked"]) == 11 and len(start["nodes"]) < 30
    assert start["fits"] and not start["overlaps"] and page.run("crossed()") == []
    assert page.run("texts('#drawn')")[0].startswith(f"{len(start['nodes'])} of 608 nodes drawn")

    page.run("const top_ = () => all('.class')[0], more = () => top_().querySelector('.more')")
    corner = "[area(top_()).left, area(top_()).top]"
    before = page.run(corner)
    assert page.run("more().lastChild.textContent") == "+59"
    click_on(page, "more()")
    assert page.run("[more().lastChild.textContent, top_().querySelectorAll('.node').length]") == ["+53", 9]
    assert page.run("document.activeElement === more()")
    assert page.run(corner) == pytest.approx(before, abs=1)

    # A node that was left out is reached from the panel, whose list grows on request.
    page.run("click('.class'); click('#members li:last-child button')")
    assert page.run("all('#members li').length") == 62
    page.run("click('#members li:last-child button')")
    assert page.run("[inSight(all('.node.selected')[0]), more().lastChild.textContent]") == [True, "+52"]

    assert page.run("press('Escape'); click('#reset'); look(); seen.splice(0)") == [start]
    assert page.run("click('#draw-all'); [all('.node').length, all('.more').length]") == [608, 0]


def test_a_large_result_is_drawn_from_its_top(visit):
    page = visit([" + ".join(f"x{k} // 2 // 3" for k in range(150)), "--effort", "fast"], "#9")
    assert 100 <= page.run("all('.node').length") < 200
    assert page.run("click('#equalities button'); inSight(all('.class.selected')[0])")
    assert page.run("texts('#class-term')") == ["x0 // 6"]
