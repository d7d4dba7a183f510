// Layered drawing: each class is a box of its nodes, below the classes that use it. Nothing here recurses.

const NODE_HEIGHT = 26, PADDING = 7, CAPTION = 18, BOX_GAP = 16, LANE_GAP = 7, LAYER_GAP = 38, MARGIN = 24;
const ROW_WIDTH = 320, SWEEPS = 8, MAX_LANE_SLOTS = 60000, TRACK = 3, MORE_HEIGHT = 22;

// A box has `nodes`, each with a `width` and `children`, which are boxes. Gives both `x` and `y`, a node's within its box.
function layOut(boxes) {
  boxes.forEach(packNodes);
  const layers = assignLayers(boxes);
  linkLayers(boxes, layers);
  orderLayers(layers);
  return placeLayers(layers);
}

// Nodes stand in columns. The edges of a node that has another below it go down to the right of the column, each in
// a track of its own, so that they cross no label. A box with `moreWidth` has a button of that width at its right.
function packNodes(box) {
  const total = box.nodes.reduce((sum, node) => sum + node.width + PADDING, 0);
  const limit = Math.max(ROW_WIDTH, Math.sqrt(total * NODE_HEIGHT * 4));
  const rows = Math.max(1, Math.min(box.nodes.length, Math.ceil(total / limit)));
  const columns = Math.ceil(box.nodes.length / rows), pitch = NODE_HEIGHT + 2 * PADDING;
  let x = PADDING;
  box.height = CAPTION + MORE_HEIGHT + PADDING;
  for (let column = 0; column < columns; column++) {
    const nodes = box.nodes.filter((_, place) => place % columns === column);
    nodes.forEach((node, row) => Object.assign(node, { x, y: CAPTION + row * pitch, track: null }));
    box.height = Math.max(box.height, nodes.at(-1).y + NODE_HEIGHT + PADDING);
    x += nodes.reduce((most, node) => Math.max(most, node.width), 0);
    for (const node of nodes.toReversed().slice(1)) {
      node.track = x + TRACK + 1;
      x += node.children.length * TRACK;
    }
    x += PADDING;
  }
  box.moreX = x;
  box.width = Math.max(box.captionWidth + 2 * PADDING, box.moreWidth ? x + box.moreWidth + PADDING : x);
  box.children = [...new Set(box.nodes.flatMap(node => node.children))].filter(Boolean);
}

// By longest path, leaving out the edges that close a cycle. The first box is on top.
function assignLayers(boxes) {
  const finished = [], seen = new Set();
  for (const start of boxes) {
    const stack = seen.has(start) ? [] : [[start, start.children.values()]];
    seen.add(start);
    while (stack.length) {
      const child = stack.at(-1)[1].next().value;
      if (!child) finished.push(stack.pop()[0]);
      else if (!seen.has(child)) {
        seen.add(child);
        stack.push([child, child.children.values()]);
      }
    }
  }
  finished.forEach((box, rank) =>
    Object.assign(box, { rank, layer: 0, above: [], below: [], lane: new Map(), wayBack: [] }));
  for (const box of finished.toReversed()) {
    for (const child of box.children) if (child.rank < box.rank) child.layer = Math.max(child.layer, box.layer + 1);
  }
  const layers = [];
  for (const box of finished) (layers[box.layer] ??= []).push(box);
  return layers;
}

// Long edges to one class share a lane, which has a slot in each layer that it crosses, so that they pass no box.
// Those that close a cycle share another, `wayBack`, whose first slot is beside the class.
function linkLayers(boxes, layers) {
  const link = (upper, lower) => { upper.below.push(lower); lower.above.push(upper); };
  let slots = 0;
  const slotIn = layer => {
    layers[layer].push({ width: 0, height: 0, above: [], below: [] });
    return layers[layer].at(-1);
  };
  for (const box of boxes) {
    for (const child of box.children.filter(child => child.layer > box.layer)) {
      while (child.layer - child.lane.size - 1 > box.layer && slots++ < MAX_LANE_SLOTS) {
        const layer = child.layer - child.lane.size - 1, slot = slotIn(layer);
        link(slot, child.lane.get(layer + 1) ?? child);
        child.lane.set(layer, slot);
      }
      link(box, child.lane.get(box.layer + 1) ?? child);
    }
    for (const child of box.children.filter(child => child.layer < box.layer)) {
      const way = child.wayBack;
      while (child.layer + way.length <= box.layer && slots++ < MAX_LANE_SLOTS) {
        const slot = slotIn(child.layer + way.length);
        link(way.at(-1) ?? child, slot);
        way.push(slot);
      }
      way[box.layer - child.layer]?.below.push(box);
    }
  }
}

function mean(items, value, otherwise) {
  return items.length ? items.reduce((sum, item) => sum + value(item), 0) / items.length : otherwise;
}

function sweep(layers, visit) {
  for (let round = 0; round <= SWEEPS; round++) {
    for (const layer of round % 2 ? layers.toReversed() : layers) visit(layer, round % 2 ? "below" : "above");
  }
}

function orderLayers(layers) {
  const number = layer => layer.forEach((item, place) => { item.place = (place + 0.5) / layer.length; });
  layers.forEach(number);
  sweep(layers, (layer, side) => {
    for (const item of layer) item.wish = mean(item[side], other => other.place, item.place);
    number(layer.sort((a, b) => a.wish - b.wish));
  });
}

// Each item as near to its neighbours' mean as the order allows: runs that would overlap move as one.
function spread(layer, side) {
  const runs = [];
  let offset = 0;
  layer.forEach((item, place) => {
    const before = layer[place - 1];
    if (before) offset += (before.width + item.width) / 2 + (before.width && item.width ? BOX_GAP : LANE_GAP);
    item.offset = offset;
    const run = { sum: mean(item[side], other => other.centre ?? 0, item.centre ?? 0) - offset, count: 1 };
    while (runs.length && runs.at(-1).sum / runs.at(-1).count > run.sum / run.count) {
      const last = runs.pop();
      run.sum += last.sum;
      run.count += last.count;
    }
    runs.push(run);
  });
  const shifts = runs.flatMap(run => Array(run.count).fill(run.sum / run.count));
  layer.forEach((item, place) => { item.centre = shifts[place] + item.offset; });
}

function placeLayers(layers) {
  sweep(layers, spread);
  const left = layers.reduce((least, [first]) => Math.min(least, first.centre - first.width / 2), Infinity);
  let y = MARGIN, width = 0;
  for (const layer of layers) {
    const bottom = y + layer.reduce((most, item) => Math.max(most, item.height), 0);
    for (const item of layer) {
      Object.assign(item, { x: item.centre - item.width / 2 - left + MARGIN, y, bottom });
      width = Math.max(width, item.x + item.width + MARGIN);
    }
    y = bottom + LAYER_GAP + Math.min(layer.length, 60);
  }
  return { width, height: layers.at(-1)[0].bottom + MARGIN + PADDING };
}

// From an argument's place on a node's lower side, left to right, to the top of its class.
function edgePath(box, node, place) {
  const child = node.children[place], endX = child.x + child.width / 2, endY = child.y - 6;
  let x = box.x + node.x + node.width * (place + 1) / (node.children.length + 1), y = box.bottom;
  let path = `M${x},${box.y + node.y + NODE_HEIGHT}`;
  if (node.track !== null) {
    x = box.x + node.track + place * TRACK;
    path += `v${2 * PADDING * (1 - (place + 1) / (node.children.length + 1))}H${x}`;
  }
  path += `V${y}`;
  const curveTo = (toX, toY) => `C${x},${(y + toY) / 2} ${toX},${(y + toY) / 2} ${toX},${toY}`;
  if (child.layer <= box.layer) {
    const beside = { x: box.x + box.width + PADDING / 2, y: box.y, bottom: y };
    const way = child.wayBack.slice(0, box.layer - child.layer + 1).reverse();
    for (const slot of child === box || !way.length ? [beside] : way) {
      path += y === box.bottom ? `C${x},${y + 16} ${slot.x},${y + 16} ${slot.x},${y}` : curveTo(slot.x, slot.bottom);
      path += `V${slot.y}`;
      [x, y] = [slot.x, slot.y];
    }
    return `${path}C${x},${endY - 18} ${endX},${endY - 18} ${endX},${endY}`;
  }
  for (let layer = box.layer + 1; child.lane.has(layer); layer++) {
    const slot = child.lane.get(layer);
    path += `${curveTo(slot.x, slot.y)}V${slot.bottom}`;
    [x, y] = [slot.x, slot.bottom];
  }
  return path + curveTo(endX, endY);
}
