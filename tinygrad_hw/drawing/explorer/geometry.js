// Making room for open boxes. Each level comes laid out with its boxes closed, and keeps that order.
// Here x runs along a row and y from row to row. A picture that runs across swaps them when it is drawn.

const MARGIN = 12;
const BORDER_GAP = 17;
const ROW_GAP = 36;
const SLOT_GAP = 12;

const mean = (numbers) => numbers.reduce((sum, x) => sum + x, 0) / numbers.length;

// An item's width and height, and the x that lines up with its slot. An open box also has its level's places.
export function planOf(item, graph) {
  if (item.open) {
    item.plan ??= arranged(item, graph);
    return item.plan;
  }
  const [width, height] = graph.isAcross ? [item.size[1], item.size[0]] : item.size;
  return { width, height, axis: width / 2 };
}

function arranged(box, graph) {
  const { level } = box;
  const point = { width: 0, height: 0, axis: 0 };
  const slots = level.slots.map((slot) => {
    const item = graph.items[slot.item];
    return { ...slot, item, plan: item ? planOf(item, graph) : point };
  });
  const lastRow = Math.max(...slots.filter((slot) => slot.item).map((slot) => slot.row)) + 1;
  const rows = Array.from({ length: lastRow + 1 }, () => ({ slots: [] }));
  for (const slot of slots) rows[slot.row].slots.push(slot);
  for (const row of rows) pushApart(row.slots, slots);

  const caption = box.parent ? box.caption : { width: 0, height: 0 };
  const left = Math.min(...slots.map(({ x, plan }) => x - plan.axis));
  const inner = Math.max(...slots.map(({ x, plan }) => x - plan.axis + plan.width)) - left;
  const width = (graph.isAcross ? inner + caption.height : Math.max(inner, caption.width + 14)) + 2 * MARGIN;
  const indent = graph.isAcross ? MARGIN + caption.height : (width - inner) / 2;
  for (const slot of slots) slot.x += indent - left;

  const routes = routesOf(level, slots);
  let height = stack(rows, routes, graph.isAcross ? 0 : caption.height, graph.isAcross);
  if (graph.isAcross) height = Math.max(height, caption.width + 14 + 2 * MARGIN);
  rows[lastRow].bottom = height;
  for (const slot of slots) {
    const { top, bottom } = rows[slot.row];
    slot.y = (top + bottom - slot.plan.height) / 2;
  }
  const [entrances, exits] = [level.entrances, level.exits].map((ports) => ports.map((i) => slots[i].x));
  const axis = exits.length ? mean(exits) : width / 2;
  return { width, height, axis, slots, rows, routes, entrances, exits };
}

// All that lies beyond a crowded pair moves with it, in every row, so that straight edges stay straight.
function pushApart(row, slots) {
  row.sort((a, b) => a.x - b.x);
  for (let i = 1; i < row.length; i++) {
    const [a, b] = [row[i - 1], row[i]];
    const lack = a.x - a.plan.axis + a.plan.width + SLOT_GAP + b.plan.axis - b.x;
    const cut = a.plan.width > b.plan.width ? b.x - 0.5 : a.x + 0.5;
    if (lack > 0) for (const slot of slots) if (slot.x > cut) slot.x += lack;
  }
}

// The x of each route in each row that it meets. Those that end on one closed item fan out along its side.
function routesOf(level, slots) {
  const routes = level.routes.map((route) => {
    const way = route.way.map((i) => slots[i]);
    const xs = way.map((slot) => slot.x);
    const [first, last] = [way[0], way.at(-1)];
    if (first.item?.open) xs[0] += first.plan.exits[route.exit] - first.plan.axis;
    if (last.item?.open) xs[xs.length - 1] += last.plan.entrances[route.entrance] - last.plan.axis;
    if (last.item && !last.item.open) last.arrivals = [...(last.arrivals ?? []), xs];
    return { way, xs };
  });
  for (const { x, item, plan, arrivals = [] } of slots) {
    const step = Math.min(item?.op ? 28 : 14, (plan.width - 12) / arrivals.length);
    arrivals.sort((a, b) => a.at(-2) - b.at(-2));
    for (const [i, xs] of arrivals.entries()) xs[xs.length - 1] = x + step * (i - (arrivals.length - 1) / 2);
  }
  return routes;
}

// Gives each row its top and bottom. A gap is wider where an edge has far to go sideways.
function stack(rows, routes, captionHeight, isAcross) {
  const swerves = rows.map(() => 0);
  for (const { way, xs } of routes) {
    for (let i = 1; i < way.length; i++) {
      swerves[way[i].row] = Math.max(swerves[way[i].row], Math.abs(xs[i] - xs[i - 1]));
    }
  }
  let y = 0;
  for (const [i, row] of rows.entries()) {
    const words = Math.max(0, ...(rows[i - 1]?.slots ?? []).map((slot) => slot.item?.shapes.length ?? 0));
    const gap = i === 1 || i === rows.length - 1 ? BORDER_GAP : ROW_GAP;
    const room = isAcross ? 5 * words + 8 : 0;
    row.top = i ? y + gap + room + Math.min(40, swerves[i] / 10) : 0;
    y = row.top + Math.max(i ? 0 : captionHeight, ...row.slots.map((slot) => slot.plan.height));
    row.bottom = y;
    row.clear = y + (i && i < rows.length - 2 && !isAcross ? 12 : 0); // Edges pass the shapes that are written there.
  }
  return y;
}

// A route runs straight through each row and bends only between rows, so it meets no other item.
// The result is a start, and then cubic curves of three points each.
export function curveOf({ way, xs }, rows) {
  const [first, last] = [way[0], way.at(-1)];
  const points = [[xs[0], first.item ? first.y + first.plan.height : 0]];
  const goTo = (x, y) => {
    const [fromX, fromY] = points.at(-1);
    if (x !== fromX || y !== fromY) points.push([fromX, (fromY + y) / 2], [x, (fromY + y) / 2], [x, y]);
  };
  for (let i = 1; i < way.length; i++) {
    const hasHead = i === way.length - 1 && last.item && !last.item.open;
    goTo(xs[i - 1], rows[way[i - 1].row].clear);
    goTo(xs[i], rows[way[i].row].top - (hasHead ? 7 : 0));
  }
  goTo(xs.at(-1), last.item ? last.y : rows[last.row].bottom);
  return points;
}
