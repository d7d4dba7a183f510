// The text beside the graph: what a stage found, the selected class, and what the words mean.

const LISTED_NODES = 50; // at a time
const COLUMNS = new Map([
  ["applied", "Matches of a rule that added something."],
  ["blocked", "Matches whose guard was not proved, or whose result would be unsafe."],
  ["held back", "Matches put off to a later iteration, to keep the e-graph small."],
]);
// The steps that are not rules. That which traces call `facts` is `prover` here, beside `fact` statements.
const STEPS = new Map([
  ["facts", "Shown equal from the assumptions and the ranges of the terms. Traces and explanations call this step “facts”."],
  ["normalise", "Polynomial arithmetic, and the order and grouping of operands."],
  ["fold", "An operator computed on literals."],
  ["assumption", "An equation that was assumed."],
  ["project", "A field taken from a written-out tuple."],
  ["inline", "A let, or a call of a written-out function, substituted."],
  ["congruence", "The term changed because its parts did."],
  ["commutative", "A rule gave a node that was there already, with its operands in the other order."],
]);
const PROPERTIES = "What the rules' “fact” statements say of a class. They follow its name, as in “c3 · rows = 2”.";

const nameOf = reason => reason === "facts" && !rules.has(reason) ? "prover" : reason;
const explained = (word, meaning) => html("abbr", { title: meaning }, word);
const link = (text, onclick) => Object.assign(html("button", { class: "link" }, text), { onclick });
const joined = (items, between) => items.flatMap(item => [between, item]).slice(1);

function reasonName(reason) {
  if (rules.has(reason)) return html("span", { title: rules.get(reason)[1] }, reason);
  return STEPS.has(reason) ? explained(nameOf(reason), STEPS.get(reason)) : reason;
}

const sides = (before, after) => [html("code", {}, data.texts[before]), html("code", {}, `⇒ ${data.texts[after]}`)];

function listEquality([before, after, reasons, owner]) {
  const button = html("button", {}, html("b", {}, ...joined(reasons.map(reasonName), ", ")), ...sides(before, after));
  button.onclick = () => inspect(owner);
  return html("li", {}, button);
}

function showStage() {
  const frame = state.frame;
  write("title", frame.title);
  write("size", `${counted(frame.nodes.size, "node", "nodes")} in ${counted(frame.members.size, "class", "classes")}`);
  write("cost", frame.cost);
  write("extracted", frame.extracted);
  byId("rules").hidden = !frame.rules.length;
  replace(byId("columns"), ["rule", ...[...COLUMNS].map(entry => explained(...entry))].map(cell => html("th", {}, cell)));
  replace(byId("counts"), frame.rules.map(([name, ...counts]) =>
    html("tr", {}, ...[reasonName(name), ...counts].map(cell => html("td", {}, cell)))));
  byId("found").hidden = state.index === 0;
  replace(byId("equalities"), frame.equalities.map(listEquality));
  write("unlisted", frame.unlisted ? `And ${frame.unlisted} more.` : frame.equalities.length ? "" : "Nothing new.");
  const reasons = new Set(frame.equalities.flatMap(equality => equality[2]));
  const words = [
    ...[...STEPS].filter(([step]) => reasons.has(step) && !rules.has(step)).map(([step, meaning]) => [nameOf(step), meaning]),
    ...frame.rules.length ? COLUMNS : [],
    ...Object.keys(frame.properties).length ? [["properties", PROPERTIES]] : [],
    [data.stop, `Why the run stopped: ${data.stopMeaning}.`],
  ];
  replace(byId("words"), words.flatMap(([word, meaning]) => [html("dt", {}, word), html("dd", {}, meaning)]));
}

const originOf = node => data.frames[stageOf(node)].origins[node];

function showOrigin(node) {
  const stage = stageOf(node), [before, after, reasons] = originOf(node) ?? [], whole = wholeLabels.get(labelOf(node));
  const where = link(data.frames[stage].title, () => go(stage));
  const story = !stage ? ["This node is part of the input."] : !reasons ? ["This node was added in ", where, "."]
    : ["This node was made in ", where, " by ", html("b", {}, ...joined(reasons.map(reasonName), ", ")), ":"];
  const sources = (reasons ?? []).filter(reason => rules.has(reason) || STEPS.has(reason)).map(reason => rules.has(reason)
    ? html("p", { class: "faint" }, rules.get(reason)[0], html("code", {}, rules.get(reason)[1]))
    : html("p", { class: "faint" }, `${nameOf(reason)}: ${STEPS.get(reason)}`));
  replace(byId("origin"),
    [...whole ? [html("code", {}, whole)] : [], html("p", {}, ...story), ...reasons ? sides(before, after) : [], ...sources]);
}

function listNode(node, ...lead) {
  const frame = state.frame, reasons = originOf(node)?.[2];
  const parts = [...lead, link(labelOf(node), () => inspect(node, true)),
    ...childrenOf(node).map(id => link(`c${id}`, () => inspect(id)))];
  if (node in frame.costs) parts.push(`(cost ${frame.costs[node]})`);
  if (frame.replaced.has(node)) parts.push("(replaced)");
  return html("li", { "aria-current": state.isNode && node === state.selected }, html("code", {}, ...joined(parts, " ")),
    ...reasons ? [html("span", { class: "faint" }, " by ", ...joined(reasons.map(reasonName), ", "))] : []);
}

// A list of any length, which the reader lengthens.
function listSome(list, nodes, item, count = LISTED_NODES) {
  replace(list, nodes.slice(0, count).map(item));
  const more = () => listSome(list, nodes, item, 4 * count);
  if (nodes.length > count) list.append(html("li", {}, link(`and ${nodes.length - count} more`, more)));
}

function showSelection() {
  const frame = state.frame, id = classOf(state.selected);
  byId("selection").hidden = id === undefined;
  byId("glossary").hidden = id !== undefined;
  byId("details").scrollTop = byId("selection").scrollTop = 0;
  if (id === undefined) return;
  const members = frame.members.get(id), users = frame.users.get(id);
  write("class-name", `Class c${id}: ${data.heads[id][1]}, ${counted(members.length, "node", "nodes")}`);
  write("class-term", data.texts[frame.simplest[id]]);
  replace(byId("properties"), (frame.properties[id] ?? []).map(text => html("li", {}, html("code", {}, text))));
  if (state.isNode) showOrigin(state.selected);
  else replace(byId("origin"), []);
  listSome(byId("members"), members, node => listNode(node, frame.marked.has(node) ? "★" : "·"));
  byId("used-by").hidden = !users.length;
  listSome(byId("users"), users, node => listNode(node, `c${classOf(node)}:`));
}
