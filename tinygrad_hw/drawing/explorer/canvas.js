// The graph as SVG. All its looks are attributes, so that a copy of it is a whole file.

import { curveOf, planOf } from "./geometry.js";

const DASHES = { constant: "5,2", omitted: "1,4" };

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
  return element;
}

export function add(parent, tag, attributes = {}, text = "") {
  const element = set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  element.textContent = text;
  return parent.appendChild(element);
}

function write(parent, { cells }, x, y) {
  for (const [text, across, down, width, height, textLength, size, isBold, fill, backing] of cells) {
    const corner = { x: x + across - width / 2, y: y + down - height / 2 };
    if (backing) add(parent, "rect", { ...corner, width, height, fill: backing });
    const looks = { fill, "font-size": size, "font-weight": isBold ? "bold" : "normal" };
    const fitted = text.length > 1 ? { textLength, lengthAdjust: "spacingAndGlyphs" } : {};
    if (text) add(parent, "text", { x: x + across, y: y + down + 0.35 * size, ...looks, ...fitted }, text);
  }
}

// Each kind has an outline of its own, as in the picture.
function outlineOf(kind, w, h) {
  const box = `M0,0H${w}V${h}H0Z`;
  const corner = (x, y) => `a8,8 0 0 1 ${x},${y}`;
  const rounded = `M8,0H${w - 8}${corner(8, 8)}V${h - 8}${corner(-8, 8)}H8${corner(-8, -8)}V8${corner(8, -8)}Z`;
  const outlines = {
    op: rounded,
    omitted: rounded,
    parameter: `M0,0H${w - 6}l6,6V${h}H0ZM${w - 6},0v6h6v0h-6Z`,
    module: `${box}M0,0v-4h12v4Z`,
    repeat: `M0,4l4,-4H${w}V${h - 4}l-4,4H0ZM0,4H${w - 4}V${h}V4l4,-4l-4,4Z`,
    output: `${box}M4,4H${w - 4}V${h - 4}H4Z`,
  };
  return outlines[kind] ?? box;
}

// Elements are made when they first show, and then only moved and recoloured.
export class Canvas {
  constructor(parent, graph) {
    this.graph = graph;
    this.halo = { stroke: graph.colors.paper, "stroke-width": 2.5, "paint-order": "stroke", "font-size": 9 };
    this.top = add(parent, "g", { "font-family": graph.font, "text-anchor": "middle" });
    graph.items[0].group = add(this.top, "g");
  }

  turned(x, y) {
    return this.graph.isAcross ? [y, x] : [x, y];
  }

  sizeOf(item) {
    const { width, height } = planOf(item, this.graph);
    return this.turned(width, height);
  }

  // Where an item that shows is, in the whole picture.
  boundsOf(item) {
    const [width, height] = this.sizeOf(item);
    const bounds = { x: 0, y: 0, width, height };
    for (let inner = item; inner.parent; inner = inner.parent) {
      bounds.x += inner.corner[0];
      bounds.y += inner.corner[1];
    }
    return bounds;
  }

  place(item = this.graph.items[0]) {
    const plan = planOf(item, this.graph);
    if (item.open && item.placed === plan) return;
    item.placed = plan;
    if (item.open) item.frame ??= this.makeFrame(item);
    else item.vertex ??= this.makeVertex(item);
    const { group } = item.open ? item.frame : item.vertex;
    if (item.group.firstChild !== group) item.group.replaceChildren(group);
    if (item.level) item.group.setAttribute("aria-expanded", item.open);
    if (!item.open) return;
    const [width, height] = this.sizeOf(item);
    if (item.parent) {
      set(item.frame.outline, { width, height });
      set(item.frame.handle, { width });
      set(item.frame.badge, { x: width - 4 });
    }
    for (const slot of plan.slots.filter((each) => each.item)) {
      slot.item.corner = this.turned(slot.x - slot.plan.axis, slot.y);
      set(slot.item.group, { transform: `translate(${slot.item.corner})` });
      this.place(slot.item);
    }
    for (const [i, route] of plan.routes.entries()) this.placeRoute(item.level.routes[i], route, plan.rows);
  }

  placeRoute(route, { way, xs }, rows) {
    const points = curveOf({ way, xs }, rows);
    const spelled = (list) => list.map(([x, y]) => this.turned(x.toFixed(1), y.toFixed(1))).join(" ");
    set(route.line, { d: `M${spelled(points.slice(0, 1))}C${spelled(points.slice(1))}` });
    const { isBackward, isAcross } = this.graph;
    const [x, y] = points.at(isBackward ? 0 : -1);
    const { item } = way.at(isBackward ? 0 : -1);
    const base = y + (isBackward ? 6.5 : -6.5);
    const head = `M${spelled([[x, y]])}L${spelled([[x - 2.6, base]])}L${spelled([[x + 2.6, base]])}Z`;
    set(route.head, { d: item && !item.open ? head : "" });
    if (!route.text) return;
    const [endX, endY] = this.turned(...points.at(-1));
    const side = xs.at(-1) < way.at(-1).x ? -1 : 1;
    const [right, down] = isAcross ? [-16, 3 + 7 * side] : [13 * side, -4];
    set(route.text, { x: endX + right, y: endY + down });
  }

  makeFrame(box) {
    const { colors, kinds } = this.graph;
    const frame = { group: add(box.group, "g") };
    const isRepeat = box.kind === "repeat";
    const fill = isRepeat ? colors.repeatFrame : box.depth % 2 ? colors.evenFrame : colors.oddFrame;
    frame.stroke = isRepeat ? kinds.repeat.stroke : colors.frame;
    if (box.parent) frame.outline = add(frame.group, "rect", { rx: 10, fill });
    frame.edges = add(frame.group, "g", { "pointer-events": "none" });
    for (const route of box.level.routes) {
      route.group = add(frame.edges, "g", { class: "edge" });
      route.line = add(route.group, "path", { fill: "none" });
      route.head = add(route.group, "path");
      const looks = { ...this.halo, fill: colors.softInk };
      if (route.place) route.text = add(route.group, "text", looks, route.place);
    }
    for (const child of box.children) {
      const about = { id: `item${child.number}`, role: "treeitem", "aria-label": child.name };
      child.group = add(frame.group, "g", { ...about, class: `item ${child.kind}` });
      child.group.item = child;
    }
    if (!box.parent) return frame;
    const { width, height } = box.caption;
    const caption = add(frame.group, "g", { class: "caption" });
    frame.handle = add(caption, "rect", { height: height + 6, fill: "none", "pointer-events": "all" });
    add(caption, "rect", { x: 8, y: 4, width: width + 14, height, fill });
    add(caption, "path", { d: `M9,${4 + height / 2}h8`, stroke: colors.softInk, "stroke-width": 1.5 });
    write(caption, box.caption, 21 + width / 2, 4 + height / 2);
    frame.badge = add(frame.group, "text", { ...this.halo, y: -3, "text-anchor": "end", fill: colors.ink });
    return frame;
  }

  makeVertex(item) {
    const { colors, kinds, isAcross } = this.graph;
    const [width, height] = item.size;
    const group = add(item.group, "g", { class: "vertex" });
    const dashes = { "stroke-dasharray": DASHES[item.kind] ?? "none" };
    const outline = add(group, "path", { d: outlineOf(item.kind, width, height), ...dashes });
    const { stroke } = kinds[item.kind];
    if (item.level) add(group, "path", { d: `M${width - 13},${height - 7}h6m-3,-3v6`, stroke });
    write(group, item.words, width / 2, (height - item.room) / 2);
    const [x, y] = isAcross ? [width + 3, height / 2 - 4] : [width / 2 + 5, height + 11];
    const looks = { ...this.halo, "text-anchor": "start", "pointer-events": "none" };
    if (item.shapes) add(group, "text", { ...looks, x, y, fill: colors.softInk }, item.shapes);
    const corner = width > 100 ? { x: width, "text-anchor": "end" } : { x: width - 6 }; // Clear of the edges.
    const badge = add(group, "text", { ...looks, ...corner, y: -3, fill: colors.ink });
    return { group, outline, stroke, badge };
  }

  // look: { fill, stroke, isDim, badge, lines, isNew }, each of which may be left out.
  paintItem(item, look) {
    const { colors, kinds } = this.graph;
    const drawn = item.open ? item.frame : item.vertex;
    const isMarked = item.isMarked && !item.open;
    const stroke = look.stroke ?? (isMarked ? colors.alarm : drawn.stroke);
    set(drawn.outline, { stroke, "stroke-width": look.stroke || isMarked ? 2.5 : 1 });
    const badge = look.badge ?? "";
    if (drawn.badge.textContent !== badge) drawn.badge.textContent = badge;
    if (item.open) return;
    set(drawn.outline, { fill: look.fill ?? kinds[item.kind].fill });
    set(drawn.group, { opacity: look.isDim ? 0.4 : 1 });
    if (!item.room || (drawn.lines === look.lines && drawn.isNew === look.isNew)) return;
    Object.assign(drawn, { lines: look.lines, isNew: look.isNew });
    drawn.slot?.remove();
    const ink = look.isNew ? { fill: colors.gradientInk, "font-weight": "bold" } : { fill: colors.softInk };
    drawn.slot = add(drawn.group, "g", { ...ink, "font-size": 10 });
    const top = (item.size[1] + item.words.height - item.room) / 2 + 11;
    for (const [i, line] of (look.lines ?? []).entries()) {
      add(drawn.slot, "text", { x: item.size[0] / 2, y: top + 14 * i }, line);
    }
  }

  paintRoute(route, color, isDim) {
    const stroke = color ?? (isDim ? this.graph.colors.frame : this.graph.colors.line);
    if (route.line.getAttribute("stroke") === stroke) return;
    set(route.line, { stroke, "stroke-width": color ? 1.8 : 1 });
    set(route.head, { fill: stroke });
    if (color) route.group.parentNode.append(route.group); // Routes overlap, and a lit one must be in front.
  }

  // The whole of what is open, with some lines of text and a legend under it.
  toFile(lines, legend) {
    const { colors, font, items } = this.graph;
    const [inner, bottom] = this.sizeOf(items[0]);
    const width = Math.max(inner + 70, 64 * legend.length + 24, ...lines.map((line) => 7 * line.length + 24));
    const height = bottom + 16 * lines.length + (legend.length ? 34 : 10);
    const size = { width: `${width}pt`, height: `${height}pt`, viewBox: `0 0 ${width} ${height}` };
    const file = add(document.createDocumentFragment(), "svg", { ...size, "font-family": font });
    add(file, "rect", { width, height, fill: colors.paper });
    set(file.appendChild(this.top.cloneNode(true)), { transform: `translate(${(width - inner) / 2},0)` });
    const footer = add(file, "g", { fill: colors.ink, "font-size": 10, "text-anchor": "middle" });
    for (const [i, line] of lines.entries())
      add(footer, "text", { x: width / 2, y: bottom + 12 + 16 * i }, line);
    for (const [i, [name, fill]] of legend.entries()) {
      const x = width / 2 + 64 * (i - legend.length / 2);
      add(footer, "rect", { x, y: height - 28, width: 64, height: 18, fill });
      add(footer, "text", { x: x + 32, y: height - 15.5 }, name);
    }
    return new XMLSerializer().serializeToString(file);
  }
}
