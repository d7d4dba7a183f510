// Steps through the frames, and ties the controls to the canvas and the panels.

const ZOOM_STEP = 1.4;

function select(term, isNode = false) {
  Object.assign(state, { selected: term, isNode });
  highlight();
  showSelection();
}

// Selects a class or a node and brings it into sight: drawn if it was left out, and enlarged if it is too small to read.
function inspect(term, isNode = false) {
  if (term !== null && canvas.isPartial && !(isNode ? canvas.nodes.has(term) : boxOf(term))) {
    openWayTo(term);
    draw();
  }
  select(term, isNode);
  const isTooSmall = scale() < LEGIBLE && Boolean(boxOf(term));
  if (isTooSmall) zoom(1);
  reveal(term, isTooSmall);
}

function activate(target) {
  const id = target.closest(".class")?.dataset.id, node = target.closest(".node")?.dataset.node;
  if (id === undefined) select(null);
  else if (target.closest(".more")) expand(Number(id));
  else inspect(Number(node ?? id), node !== undefined);
}

function redraw(changes) {
  Object.assign(state, changes);
  canvas.zoom = null;
  draw();
}

function show(index) {
  state.index = Math.max(0, Math.min(data.frames.length - 1, index));
  state.frame = indexed(data.frames[state.index]);
  const stages = [...byId("stages").children];
  stages.forEach((stage, place) => stage.setAttribute("aria-current", place === state.index ? "step" : "false"));
  stages[state.index].scrollIntoView({ block: "nearest", inline: "nearest" });
  byId("back").setAttribute("aria-disabled", state.index === 0);
  byId("next").setAttribute("aria-disabled", state.index === data.frames.length - 1);
  showStage();
  showSelection();
  draw();
  if (canvas.zoom !== null) reveal(boxOf(state.selected) ? state.selected : data.root);
}

function go(index) {
  show(index);
  history.replaceState(null, "", `#${state.index}`);
}

function listen() {
  const keys = {
    ArrowLeft: () => go(state.index - 1), ArrowRight: () => go(state.index + 1),
    Home: () => go(0), End: () => go(Infinity), Escape: () => select(null),
    "+": () => zoomBy(ZOOM_STEP), "=": () => zoomBy(ZOOM_STEP), "-": () => zoomBy(1 / ZOOM_STEP), 0: () => zoom(null),
  };
  const buttons = { back: "ArrowLeft", next: "ArrowRight", "zoom-in": "+", "zoom-out": "-", fit: "0", close: "Escape" };
  for (const [id, key] of Object.entries(buttons)) byId(id).onclick = keys[key];
  document.onkeydown = event => {
    if (event.key === "Enter" && graph.contains(event.target)) activate(event.target);
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  listenToMouse(activate);
  byId("focus").onchange = () => redraw({});
  byId("reset").onclick = () => redraw({ opened: new Set(), drawsAll: false });
  byId("draw-all").onclick = () => redraw({ drawsAll: true });
  window.onresize = () => zoom(canvas.zoom);
  window.onhashchange = () => show(parseInt(location.hash.slice(1), 10) || 0);
}

document.title = `${data.input.slice(0, 60)} · Quotient`;
write("input", data.input);
write("assumptions", data.assumptions.join(",  "));
for (const element of document.querySelectorAll(".assumed")) element.hidden = !data.assumptions.length;
byId("replaced-key").hidden = !data.frames.some(frame => frame.replaced.length);
write("result", data.result);
replace(byId("outcome"), [`result's cost: ${data.cost} · stop: `, explained(data.stop, data.stopMeaning)]);
replace(byId("stages"), data.frames.map((frame, index) =>
  Object.assign(html("button", {}, frame.title), { onclick: () => go(index) })));
listen();
window.onhashchange();
