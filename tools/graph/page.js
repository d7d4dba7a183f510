// Shows one frame at a time. Users' text reaches the document only as text nodes.

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const view = byId("view"), graph = byId("graph");
const ruler = document.createElement("canvas").getContext("2d");
const ZOOM_STEP = 1.4, MAX_FIT = 1.4, MAX_ZOOM = 4, DRAG = 4, CAPTION_LENGTH = 40;
// `selected` is a term, so that its class is followed through merges. A `zoom` of null fits the view.
const state = { index: 0, selected: null, zoom: null, size: null, boxes: new Map(), used: new Set(), edges: [] };

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS(graph.namespaceURI, tag), attributes, children);
const counted = (count, one, many) => `${count} ${count === 1 ? one : many}`;
const write = (id, text) => { byId(id).textContent = text; };

function replace(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

function textWidth(text, font) {
  ruler.font = font;
  return ruler.measureText(text).width;
}

function boxesOf(frame) {
  const marked = new Set(frame.marked), replaced = new Set(frame.replaced), root = frame.classes[data.root];
  const known = data.frames[state.index - 1]?.classes.length ?? Infinity;
  const owners = (byId("focus").checked ? frame.marked : frame.nodes).map(number => frame.classes[number]);
  const boxes = new Map([root, ...owners].map(id => [id, { id, nodes: [] }]));
  for (const box of boxes.values()) {
    box.caption = box.id === root ? `c${box.id} root` : `c${box.id}`;
    const properties = frame.properties[box.id]?.join(", ");
    if (properties) box.caption += ` · ${properties.length > CAPTION_LENGTH ? `${properties.slice(0, CAPTION_LENGTH - 1)}…` : properties}`;
    box.captionWidth = textWidth(box.caption, "10px system-ui");
  }
  for (const number of frame.nodes) {
    const [head, , children] = data.heads[number];
    const label = (marked.has(number) ? `★ ${head}` : head) + (number in frame.costs ? ` · ${frame.costs[number]}` : "");
    boxes.get(frame.classes[number])?.nodes.push({
      label,
      marked: marked.has(number),
      isReplaced: replaced.has(number),
      isNew: number >= known,
      width: Math.max(30, textWidth(label, "bold 13px monospace") + 14),
      children: children.map(child => boxes.get(frame.classes[child])),
    });
  }
  return boxes;
}

function drawNode(node) {
  const kind = `node${node.marked ? " marked" : ""}${node.isNew ? " new" : ""}${node.isReplaced ? " replaced" : ""}`;
  return svg("g", { class: kind, transform: `translate(${node.x},${node.y})` },
    svg("rect", { width: node.width, height: NODE_HEIGHT, rx: 4 }),
    svg("text", { x: node.width / 2, y: NODE_HEIGHT / 2 }, node.label));
}

function drawBox(box, frame) {
  const middle = box.width / 2, isUsed = state.used.has(box);
  box.element = svg("g", { class: "class", transform: `translate(${box.x},${box.y})`, tabindex: 0, "data-id": box.id },
    svg("title", {}, data.texts[frame.simplest[box.id]]),
    svg("rect", { width: box.width, height: box.height, rx: 9 }),
    svg("text", { x: PADDING, y: 11 }, box.caption));
  if (isUsed) box.element.append(svg("path", { class: "arrow", d: `M${middle - 5},-7h10l-5,7z` }));
  for (const node of box.nodes) box.element.append(drawNode(node));
  return box.element;
}

function draw() {
  const frame = data.frames[state.index];
  state.boxes = boxesOf(frame);
  const boxes = [...state.boxes.values()];
  state.size = layOut(boxes);
  state.used = new Set(boxes.flatMap(box => box.children));
  state.edges = boxes.flatMap(box => box.nodes.flatMap(node => node.children.flatMap((child, place) => {
    if (!child) return [];
    const element = svg("path", { class: node.marked ? "edge marked" : "edge", d: edgePath(box, node, place) });
    return [{ element, ends: [box, child], marked: node.marked }];
  }))).sort((a, b) => a.marked - b.marked);
  replace(graph, [...boxes.map(box => drawBox(box, frame)), ...state.edges.map(edge => edge.element)]);
  graph.setAttribute("viewBox", `0 0 ${state.size.width} ${state.size.height}`);
  zoom(state.zoom);
  select(state.selected);
  if (state.zoom !== null) reveal(state.selected ?? data.root);
}

function fitted() {
  return Math.min(MAX_FIT, (view.offsetWidth - 4) / state.size.width, (view.offsetHeight - 4) / state.size.height);
}

// The point of the graph under `x` and `y`, by default the middle of the view, stays there.
function zoom(scale, x, y) {
  const port = view.getBoundingClientRect(), before = graph.getBoundingClientRect();
  [x, y] = [x ?? port.left + port.width / 2, y ?? port.top + port.height / 2];
  state.zoom = scale === null ? null : Math.min(MAX_ZOOM, Math.max(scale, Math.min(fitted(), 0.5)));
  for (const side of ["width", "height"]) graph.setAttribute(side, state.size[side] * (state.zoom ?? fitted()));
  const after = graph.getBoundingClientRect();
  view.scrollBy(after.left + (x - before.left) * after.width / before.width - x,
    after.top + (y - before.top) * after.height / before.height - y);
}
const zoomBy = (factor, x, y) => zoom((state.zoom ?? fitted()) * factor, x, y);
const boxOf = term => state.boxes.get(data.frames[state.index].classes[term]);

function reveal(term) {
  const box = boxOf(term)?.element.getBoundingClientRect(), port = view.getBoundingClientRect();
  if (box) view.scrollBy((box.left + box.right - port.left - port.right) / 2, (box.top + box.bottom - port.top - port.bottom) / 2);
}

function select(term) {
  const frame = data.frames[state.index], id = frame.classes[term], chosen = boxOf(term);
  state.selected = term;
  graph.classList.toggle("selecting", Boolean(chosen));
  for (const box of state.boxes.values()) box.element.classList.toggle("selected", box === chosen);
  for (const edge of state.edges) edge.element.classList.toggle("selected", edge.ends.includes(chosen));
  byId("selection").hidden = id === undefined;
  if (id === undefined) return;
  const members = frame.nodes.filter(number => frame.classes[number] === id);
  write("class-name", `Class c${id}: ${data.heads[id][1]}, ${counted(members.length, "node", "nodes")}`);
  write("class-term", data.texts[frame.simplest[id]]);
  replace(byId("members"), members.map(number => {
    const [label, , children] = data.heads[number];
    const parts = [frame.marked.includes(number) ? "★" : "·", label, ...children.map(child => `c${frame.classes[child]}`)];
    if (number in frame.costs) parts.push(`(cost ${frame.costs[number]})`);
    if (frame.replaced.includes(number)) parts.push("(replaced)");
    return html("li", {}, html("code", {}, parts.join(" ")));
  }));
  replace(byId("properties"), (frame.properties[id] ?? []).map(text => html("li", {}, html("code", {}, text))));
}

// Selects a class, and enlarges it if it is too small to read.
function inspect(term) {
  select(term);
  if ((state.zoom ?? fitted()) < 0.6 && boxOf(term)) zoom(1);
  reveal(term);
}

function listEquality([before, after, reasons, owner]) {
  const button = html("button", {}, html("b", {}, reasons.join(", ")),
    html("code", {}, data.texts[before]), html("code", {}, `⇒ ${data.texts[after]}`));
  button.onclick = () => inspect(owner);
  return html("li", {}, button);
}

function show(index) {
  state.index = Math.max(0, Math.min(data.frames.length - 1, index));
  const frame = data.frames[state.index], stages = [...byId("stages").children];
  stages.forEach((stage, place) => stage.setAttribute("aria-current", place === state.index ? "step" : "false"));
  stages[state.index].scrollIntoView({ block: "nearest", inline: "nearest" });
  byId("back").setAttribute("aria-disabled", state.index === 0);
  byId("next").setAttribute("aria-disabled", state.index === data.frames.length - 1);
  write("title", frame.title);
  write("size", `${counted(frame.nodes.length, "node", "nodes")} in ${counted(new Set(frame.classes).size, "class", "classes")}`);
  write("cost", frame.cost);
  write("extracted", frame.extracted);
  byId("rules").hidden = !frame.rules.length;
  replace(byId("counts"), frame.rules.map(row => html("tr", {}, ...row.map(cell => html("td", {}, cell)))));
  byId("found").hidden = state.index === 0;
  replace(byId("equalities"), frame.equalities.map(listEquality));
  write("unlisted", frame.unlisted ? `And ${frame.unlisted} more.` : frame.equalities.length ? "" : "Nothing new.");
  draw();
}

function go(index) {
  show(index);
  history.replaceState(null, "", `#${state.index}`);
}

function listen() {
  const clicked = event => event.target.closest?.(".class")?.dataset.id;
  const keys = {
    ArrowLeft: () => go(state.index - 1), ArrowRight: () => go(state.index + 1),
    Home: () => go(0), End: () => go(Infinity), Escape: () => select(null),
    "+": () => zoomBy(ZOOM_STEP), "=": () => zoomBy(ZOOM_STEP), "-": () => zoomBy(1 / ZOOM_STEP), 0: () => zoom(null),
  };
  const buttons = { back: "ArrowLeft", next: "ArrowRight", "zoom-in": "+", "zoom-out": "-", fit: "0" };
  for (const [id, key] of Object.entries(buttons)) byId(id).onclick = keys[key];
  document.onkeydown = event => {
    if (event.key === "Enter" && clicked(event)) inspect(Number(clicked(event)));
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  let dragged = 0;
  view.onpointerdown = () => { dragged = 0; };
  view.onpointermove = event => {
    if (event.buttons !== 1 || event.pointerType !== "mouse" || !graph.contains(event.target)) return;
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    view.scrollBy(-event.movementX, -event.movementY);
  };
  view.onclick = event => {
    if (dragged > DRAG) return;
    if (clicked(event)) inspect(Number(clicked(event)));
    else select(null);
  };
  view.addEventListener("wheel", event => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 300), event.clientX, event.clientY);
  }, { passive: false });
  byId("focus").onchange = () => { state.zoom = null; draw(); };
  window.onresize = () => zoom(state.zoom);
  window.onhashchange = () => show(parseInt(location.hash.slice(1), 10) || 0);
}

document.title = `${data.input.slice(0, 60)} · Quotient`;
write("input", data.input);
write("assumptions", data.assumptions.join(",  "));
for (const element of document.querySelectorAll(".assumed")) element.hidden = !data.assumptions.length;
byId("replaced-key").hidden = !data.frames.some(frame => frame.replaced.length);
write("result", data.result);
write("outcome", `result's cost: ${data.cost} · stop: ${data.stop}`);
replace(byId("stages"), data.frames.map((frame, index) =>
  Object.assign(html("button", {}, frame.title), { onclick: () => go(index) })));
listen();
window.onhashchange();
