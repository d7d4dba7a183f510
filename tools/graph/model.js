// The run's data, what the reader has chosen, and from these the nodes to draw. A node is known by its term's number.
//
// Of a graph that is too large to draw, the neighbourhood of the result is: the top of the extracted term, a few of
// its equals, and the nodes that the reader has asked for. Each class that these point to is a box that can be opened.

const data = JSON.parse(document.getElementById("data").textContent);
const rules = new Map(data.rules), wholeLabels = new Map(data.wholeLabels);
const MAX_DRAWN = 500, MAX_DRAWN_ON_REQUEST = 5000; // nodes
const NEAR_EXTRACTED = 100, NEAR_NODES = 30, NEAR_EQUALS = 2, OPENED_AT_ONCE = 6, MAX_PATH = 20;
// `selected` is a term, so that its class is followed through merges; `isNode` if that very node was chosen.
// `opened` has the nodes that the reader asked for.
const state = { index: 0, frame: null, selected: null, isNode: false, opened: new Set(), drawsAll: false };

const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const labelOf = node => data.heads[node][0];
const classOf = term => state.frame.classes[term];
const childrenOf = node => data.heads[node][2].map(classOf);

// Adds to a frame, by class, its `members` and the nodes that are its `users`.
function indexed(frame) {
  if (frame.members) return frame;
  const members = new Map(), users = new Map();
  for (const id of frame.classes) if (!members.has(id)) [members, users].forEach(index => index.set(id, []));
  for (const node of frame.nodes) {
    members.get(frame.classes[node]).push(node);
    for (const id of new Set(data.heads[node][2].map(child => frame.classes[child]))) users.get(id).push(node);
  }
  const sets = ["nodes", "marked", "replaced"].map(name => [name, new Set(frame[name])]);
  return Object.assign(frame, { members, users }, Object.fromEntries(sets));
}

// The index of the stage that added a node.
const stageOf = node => data.frames.findIndex(frame => node < frame.classes.length);

// For each class that the root reaches by the nodes that pass `test`, nearest first, the node that leads to it.
function reach(test) {
  const ways = new Map([[classOf(data.root), null]]);
  for (const id of ways.keys()) {
    for (const node of state.frame.members.get(id).filter(test)) {
      for (const child of childrenOf(node)) if (!ways.has(child)) ways.set(child, node);
    }
  }
  return ways;
}

function neighbourhood() {
  const { members, marked, nodes } = state.frame, isMarked = node => marked.has(node);
  const classes = [...reach(isMarked).keys()].slice(0, NEAR_EXTRACTED);
  const near = new Set(classes.flatMap(id => members.get(id).filter(isMarked)));
  for (const id of classes) {
    const others = members.get(id).filter(node => !isMarked(node));
    if (near.size < NEAR_NODES) others.slice(0, NEAR_EQUALS).forEach(node => near.add(node));
  }
  for (const node of state.opened) if (nodes.has(node)) near.add(node);
  return near;
}

// The nodes that a whole drawing would have, and those to draw.
function nodesToDraw(onlyExtracted) {
  const frame = state.frame, owners = new Set([...frame.marked].map(classOf));
  const all = [...frame.nodes].filter(node => !onlyExtracted || owners.has(classOf(node)));
  if (all.length <= (state.drawsAll ? MAX_DRAWN_ON_REQUEST : MAX_DRAWN)) return { all, drawn: all };
  const near = neighbourhood();
  return { all, drawn: all.filter(node => near.has(node)) };
}

// Asks for a node, and for the last few on a shortest way to it from the root.
function openWayTo(node) {
  const ways = state.frame.ways ??= reach(() => true);
  for (let steps = 0; steps <= MAX_PATH && Number.isInteger(node); steps++, node = ways.get(classOf(node))) {
    state.opened.add(node);
  }
}
