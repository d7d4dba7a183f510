// Draws the current frame, and lets the reader move about in it. Users' text reaches the document only as text nodes.

const byId = id => document.getElementById(id);
const view = byId("view"), graph = byId("graph");
const ruler = document.createElement("canvas").getContext("2d");
const MAX_FIT = 1.4, MAX_ZOOM = 4, LEGIBLE = 0.6, DRAG = 4, CAPTION_LENGTH = 40, TERM_LENGTH = 22, KEPT_IN_VIEW = 60;
// A `zoom` of null fits the view.
const canvas = { zoom: null, size: null, boxes: new Map(), nodes: new Map(), edges: [], isPartial: false };

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS(graph.namespaceURI, tag), attributes, children);
const write = (id, text) => { byId(id).textContent = text; };

function replace(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

function textWidth(text, font) {
  ruler.font = font;
  return ruler.measureText(text).width;
}

function cut(text, length) {
  const letters = [...text];
  return letters.length <= length ? text : [...letters.slice(0, length / 2), "…", ...letters.slice(1 - length / 2)].join("");
}

// As many whole properties as fit in a caption, and at least one.
function firstOf(properties) {
  let count = 1;
  while (count < properties.length && properties.slice(0, count + 1).join(", ").length <= CAPTION_LENGTH) count++;
  return cut(properties.slice(0, count).join(", "), CAPTION_LENGTH) + (count < properties.length ? ", …" : "");
}

function boxesOf(drawn, withChildren) {
  const frame = state.frame, root = classOf(data.root), known = data.frames[state.index - 1]?.classes.length ?? Infinity;
  const ids = [root, ...drawn.map(classOf), ...withChildren ? drawn.flatMap(childrenOf) : []];
  const boxes = new Map(ids.map(id => [id, { id, nodes: [] }]));
  const add = number => {
    const marked = frame.marked.has(number);
    const label = (marked ? "★ " : "") + labelOf(number) + (number in frame.costs ? ` · ${frame.costs[number]}` : "");
    boxes.get(classOf(number)).nodes.push({
      number, label, marked,
      isNew: number >= known,
      width: Math.max(30, textWidth(label, "bold 13px monospace") + 14),
      children: childrenOf(number).map(id => boxes.get(id)),
    });
  };
  drawn.forEach(add);
  for (const box of boxes.values()) {
    const members = frame.members.get(box.id);
    if (!box.nodes.length && members.length === 1 && !childrenOf(members[0]).length) add(members[0]); // no larger than a button
    const notes = [box.id === root ? `c${box.id} root` : `c${box.id}`];
    if (!box.nodes.length) notes.push(cut(data.texts[frame.simplest[box.id]], TERM_LENGTH));
    else if (frame.properties[box.id]) notes.push(firstOf(frame.properties[box.id]));
    box.caption = notes.join(" · ");
    box.captionWidth = textWidth(box.caption, "10px system-ui");
    box.more = members.length - box.nodes.length;
    box.moreWidth = box.more && textWidth(`+${box.more}`, "12px system-ui") + 16;
  }
  return boxes;
}

function drawNode(node) {
  const kinds = { node: true, marked: node.marked, new: node.isNew, replaced: state.frame.replaced.has(node.number) };
  const kind = Object.keys(kinds).filter(name => kinds[name]).join(" "), whole = wholeLabels.get(labelOf(node.number));
  node.element = svg("g", { class: kind, transform: `translate(${node.x},${node.y})`, "data-node": node.number },
    ...whole ? [svg("title", {}, whole)] : [],
    svg("rect", { width: node.width, height: NODE_HEIGHT, rx: 4 }),
    svg("text", { x: node.width / 2, y: NODE_HEIGHT / 2 }, node.label));
  return node.element;
}

function drawBox(box, isUsed) {
  box.element = svg("g", { class: "class", transform: `translate(${box.x},${box.y})`, tabindex: 0, "data-id": box.id },
    svg("title", {}, data.texts[state.frame.simplest[box.id]]),
    svg("rect", { width: box.width, height: box.height, rx: 9 }),
    svg("text", { x: PADDING, y: 12 }, box.caption));
  if (isUsed) box.element.append(svg("path", { class: "arrow", d: `M${box.width / 2 - 5},-7h10l-5,7z` }));
  for (const node of box.nodes) box.element.append(drawNode(node));
  if (box.more) {
    box.element.append(svg("g", { class: "more", transform: `translate(${box.moreX},${CAPTION})`, tabindex: 0, role: "button" },
      svg("title", {}, `Draw more of this class: ${counted(box.more, "node is", "nodes are")} left out`),
      svg("rect", { width: box.moreWidth, height: MORE_HEIGHT, rx: MORE_HEIGHT / 2 }),
      svg("text", { x: box.moreWidth / 2, y: MORE_HEIGHT / 2 }, `+${box.more}`)));
  }
  return box.element;
}

function draw() {
  const onlyExtracted = byId("focus").checked, { all, drawn } = nodesToDraw(onlyExtracted);
  canvas.isPartial = drawn.length < all.length;
  canvas.boxes = boxesOf(drawn, canvas.isPartial && !onlyExtracted);
  const boxes = [...canvas.boxes.values()];
  canvas.size = layOut(boxes);
  canvas.nodes = new Map(boxes.flatMap(box => box.nodes.map(node => [node.number, node])));
  canvas.edges = boxes.flatMap(box => box.nodes.flatMap(node => node.children.flatMap((child, place) => {
    if (!child) return [];
    const element = svg("path", { class: node.marked ? "edge marked" : "edge", d: edgePath(box, node, place) });
    return [{ element, box, node, child }];
  }))).sort((a, b) => a.node.marked - b.node.marked);
  const used = new Set(boxes.flatMap(box => box.children));
  replace(graph, boxes.map(box => drawBox(box, used.has(box))));
  highlight();
  byId("partial").hidden = all.length <= MAX_DRAWN;
  write("drawn", `${canvas.nodes.size.toLocaleString("en")} of ${counted(all.length, "node", "nodes")} drawn`
    + (canvas.isPartial ? ", around the extracted term. Click a + for more of a class." : "."));
  byId("reset").hidden = !state.opened.size && !state.drawsAll;
  byId("draw-all").hidden = !canvas.isPartial || all.length > MAX_DRAWN_ON_REQUEST;
  graph.setAttribute("viewBox", `0 0 ${canvas.size.width} ${canvas.size.height}`);
  zoom(canvas.zoom);
}

const boxOf = term => canvas.boxes.get(classOf(term));

// Marks the selection, and paints its edges last: many edges share a lane.
function highlight() {
  const chosen = boxOf(state.selected), own = state.isNode ? canvas.nodes.get(state.selected) : undefined;
  const isSelected = edge => edge.child === chosen || (own ? edge.node === own : edge.box === chosen);
  graph.classList.toggle("selecting", Boolean(chosen));
  for (const box of canvas.boxes.values()) box.element.classList.toggle("selected", box === chosen);
  for (const node of canvas.nodes.values()) node.element.classList.toggle("selected", node === own);
  for (const edge of canvas.edges.toSorted((a, b) => isSelected(a) - isSelected(b))) {
    edge.element.classList.toggle("selected", isSelected(edge));
    graph.append(edge.element);
  }
}

function fitted() {
  return Math.min(MAX_FIT, (view.offsetWidth - 4) / canvas.size.width, (view.offsetHeight - 4) / canvas.size.height);
}
const scale = () => canvas.zoom ?? fitted();
const middle = area => [(area.left + area.right) / 2, (area.top + area.bottom) / 2];

// Where a point of the graph is in the window.
const inWindow = (x, y) => new DOMPoint(x, y).matrixTransform(graph.getScreenCTM());

function bring(point, x, y) {
  const now = inWindow(point.x, point.y);
  view.scrollBy(Math.round(now.x - x), Math.round(now.y - y));
}

// The point of the graph under `x` and `y`, by default the middle of the view, stays there.
// The graph has nearly a view's worth of room on each side, so that it can be dragged even when it fits.
function zoom(wanted, x, y) {
  if (x === undefined) [x, y] = middle(view.getBoundingClientRect());
  const point = wanted === null ? { x: canvas.size.width / 2, y: canvas.size.height / 2 }
    : new DOMPoint(x, y).matrixTransform(graph.getScreenCTM().inverse());
  canvas.zoom = wanted === null ? null : Math.min(MAX_ZOOM, Math.max(wanted, Math.min(fitted(), 0.5)));
  for (const side of ["width", "height"]) graph.setAttribute(side, canvas.size[side] * scale());
  graph.style.padding = `${view.offsetHeight - KEPT_IN_VIEW}px ${view.offsetWidth - KEPT_IN_VIEW}px`;
  bring(point, x, y);
}
const zoomBy = (factor, x, y) => zoom(scale() * factor, x, y);

// Brings a term's class to the middle, if it is out of sight or `always`. In a narrow window a panel may lie over the view.
function reveal(term, always = false) {
  const own = state.isNode && canvas.nodes.get(term), area = (own || boxOf(term))?.element.getBoundingClientRect();
  if (!area) return;
  let { left, right, top, bottom } = view.getBoundingClientRect();
  const panel = byId("selection").getBoundingClientRect();
  if (panel.height && panel.left < right && panel.top > top + KEPT_IN_VIEW) bottom = Math.min(bottom, panel.top);
  if (!always && area.left >= left && area.right <= right && area.top >= top && area.bottom <= bottom) return;
  const [x, y] = middle(area), [toX, toY] = middle({ left, right, top, bottom });
  view.scrollBy(x - toX, y - toY);
}

// Draws more of a class, which stays where it is in the window.
function expand(id) {
  const box = () => canvas.boxes.get(id), before = inWindow(box().x, box().y), marked = state.frame.marked;
  const hidden = state.frame.members.get(id).filter(node => !canvas.nodes.has(node));
  for (const node of hidden.sort((a, b) => marked.has(b) - marked.has(a)).slice(0, OPENED_AT_ONCE)) state.opened.add(node);
  canvas.zoom = Math.max(scale(), LEGIBLE);
  draw();
  bring(box(), before.x, before.y);
  box().element.querySelector(".more")?.focus({ preventScroll: true }); // so that Enter goes on
}

// A drag pans from anywhere in the view, and goes on outside it. Anything less is a click.
function listenToMouse(onClick) {
  let last = null, dragged = 0;
  view.onpointerdown = event => { [last, dragged] = [event.pointerType === "touch" || event.button ? null : event, 0]; };
  window.onpointermove = event => {
    if (!event.buttons) last = null;
    if (!last) return;
    const [x, y] = [last.clientX - event.clientX, last.clientY - event.clientY];
    [last, dragged] = [event, dragged + Math.abs(x) + Math.abs(y)];
    view.scrollBy(x, y);
  };
  view.onclick = event => {
    if (dragged <= DRAG) onClick(event.target);
    dragged = 0;
  };
  view.addEventListener("wheel", event => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 300), event.clientX, event.clientY);
  }, { passive: false });
}
