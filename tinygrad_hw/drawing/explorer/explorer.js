// What is open, chosen and found, and how the user changes that.

import { Camera } from "./camera.js";
import { Canvas } from "./canvas.js";
import { Panel, put } from "./panel.js";

const byId = (id) => document.getElementById(id);

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const graph = await unpacked(byId("contents").textContent);
const { items, colors, steps } = graph;
const root = items[0];
for (const [number, item] of items.entries()) {
  const parent = items[item.parent];
  Object.assign(item, { number, parent, depth: parent ? parent.depth + 1 : 0, wasOpen: item.open });
  Object.assign(item, { children: [], sources: [], targets: [] });
  parent?.children.push(item);
}
const links = graph.links.map(([source, target]) => ({ source: items[source], target: items[target] }));
for (const { source, target } of links) {
  source.targets.push(target);
  target.sources.push(source);
}

const [stage, search, slider, chooser] = ["stage", "search", "slider", "coloring"].map(byId);
const canvas = new Canvas(stage, graph);
const camera = new Camera(stage, canvas.top, click);
const panel = new Panel(byId("panel"), graph, goTo);
let chosen = null;
let matches = [];

const within = (item) => [item, ...item.children.flatMap(within)];
const showing = (item) => item.children.flatMap((child) => [child, ...(child.open ? showing(child) : [])]);
const around = (item) => (item ? [item, ...around(item.parent)] : []);
const shownAs = (item) => around(item).findLast((each) => !each.open) ?? item;

function reached(starts, neighbours) {
  const found = new Set(starts);
  for (const item of found) for (const next of neighbours(item)) found.add(next);
  return found;
}

// The colour of each link on a path to or from the chosen item, and all items on those paths.
function paths() {
  const isTwin = (item) => item.kind === "parameter" && item.panel.results[0] === chosen.panel.results[0];
  const own = new Set([
    ...within(chosen),
    ...(chosen.kind === "parameter" && !chosen.level ? items.filter(isTwin) : []),
  ]);
  const [before, after] = [reached(own, (item) => item.sources), reached(own, (item) => item.targets)];
  const colorOf = ({ source, target }) => {
    if (own.has(source) && own.has(target)) return undefined;
    return before.has(target) ? colors.before : after.has(source) ? colors.after : undefined;
  };
  return { colorOf, lit: reached([...before, ...after], (item) => (item.parent ? [item.parent] : [])) };
}

function paint() {
  const visible = showing(root);
  const coloring = graph.colorings[chooser.value];
  const step = steps[slider.value];
  const texts = new Map(steps.slice(0, slider.valueAsNumber + 1).flatMap((each) => each.texts));
  const [fresh, current] = [new Map(step?.texts), items[step?.item]];
  const found = new Set(matches.map(shownAs));
  const passes = (link) => (link.target === current && step.passed.length ? colors.gradientInk : undefined);
  const { colorOf, lit } = chosen ? paths() : { colorOf: passes };
  for (const item of visible) {
    const [fill, figure] = coloring ? (coloring.of[item.number] ?? [colors.paper]) : [];
    canvas.paintItem(item, {
      fill: current && item === shownAs(current) ? colors.current : fill,
      stroke: item === chosen ? colors.ink : found.has(item) ? colors.before : undefined,
      isDim: lit ? !lit.has(item) : search.value.trim() && !found.has(item),
      badge: chooser.value === "gradient" && graph.hasScale && !item.open ? "" : figure,
      lines: texts.get(item.number),
      isNew: fresh.has(item.number),
    });
  }
  for (const route of [root, ...visible].flatMap((item) => (item.open ? item.level.routes : []))) {
    canvas.paintRoute(route, route.links.map((number) => colorOf(links[number])).find(Boolean), lit);
  }
  byId("legend").replaceChildren();
  for (const [name, color] of coloring?.legend ?? [])
    put(byId("legend"), "span", name).style.background = color;
  byId("caption").textContent = step?.caption;
}

function choose(item) {
  chosen = item;
  stage.setAttribute("aria-activedescendant", item?.group.id ?? "");
  if (item) panel.showItem(item);
  else if (search.value.trim()) panel.showMatches(matches);
  else if (steps.length) panel.showStep(steps[slider.value]);
  else panel.showItem(root);
  paint();
}

function setOpen(boxes, isOpen) {
  for (const box of boxes.filter((each) => each.level && each.open !== isOpen(each))) {
    box.open = !box.open;
    for (const changed of around(box)) changed.plan = null;
  }
  canvas.place();
}

// The box keeps its place on the screen, and the rest makes way.
function toggle(box, isOpen = !box.open, isDeep = false) {
  const before = canvas.boundsOf(box);
  setOpen(isDeep ? within(box) : [box], () => isOpen);
  const after = canvas.boundsOf(box);
  const [across, down] = graph.isAcross ? [0, 0.5] : [0.5, 0];
  const right = before.x - after.x + across * (before.width - after.width);
  camera.pan(
    right * camera.scale,
    (before.y - after.y + down * (before.height - after.height)) * camera.scale,
  );
  camera.reach(after);
  choose(box);
}

function click(target, event) {
  const item = target.closest(".item")?.item;
  if (item?.level && (!item.open || target.closest(".caption"))) toggle(item, !item.open, event.shiftKey);
  else choose(item);
}

function goTo(item) {
  if (byId("panel").contains(document.activeElement)) stage.focus(); // The link is about to be removed.
  setOpen(around(item.parent), () => true);
  camera.centre(canvas.boundsOf(item));
  choose(item);
}

function moveTo(item) {
  if (!item?.parent) return;
  camera.reach(canvas.boundsOf(item));
  choose(item);
}

function moveBy(count) {
  const visible = showing(root);
  moveTo(visible[chosen ? visible.indexOf(chosen) + count : 0]);
}

function restart() {
  setOpen(items, (item) => item.wasOpen);
  camera.begin(canvas.boundsOf(root));
  choose(null);
}

// One word must be an item's own, and the others may be those of the boxes round it. Whole words come first.
function find() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (item, word) => item.parent && item.key.includes(word);
  const isMatch = (item) =>
    words.some((word) => has(item, word)) &&
    words.every((word) => around(item).some((box) => has(box, word)));
  const isExact = (item) => item.key.split(" ").includes(words.at(-1));
  const found = items.filter(isMatch);
  matches = [...found.filter(isExact), ...found.filter((item) => !isExact(item))];
  choose(null);
}

function goToStep(number) {
  slider.value = number;
  const item = items[steps[slider.value]?.item];
  if (item) camera.reach(canvas.boundsOf(shownAs(item)));
  choose(null);
}

function save() {
  const about = chooser.value === "kind" ? "" : `Coloured by ${chooser.selectedOptions[0].text}`;
  const lines = [graph.title, steps[slider.value]?.caption, ...graph.notes, about].filter(Boolean);
  const legend = graph.colorings[chooser.value]?.legend ?? [];
  const href = URL.createObjectURL(new Blob([canvas.toFile(lines, legend)], { type: "image/svg+xml" }));
  Object.assign(document.createElement("a"), { href, download: "graph.svg" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const ARROWS = { ArrowUp: [0, 1], ArrowDown: [0, -1], ArrowLeft: [1, 0], ArrowRight: [-1, 0] };
const KEYS = {
  ArrowDown: () => moveBy(1),
  ArrowUp: () => moveBy(-1),
  ArrowRight: () => (chosen?.level && !chosen.open ? toggle(chosen) : moveBy(1)),
  ArrowLeft: () => (chosen?.open ? toggle(chosen) : moveTo(chosen?.parent)),
  Enter: (event) => chosen?.level && toggle(chosen, !chosen.open, event.shiftKey),
  Escape: () => {
    search.value = "";
    stage.focus();
    find();
  },
  "/": () => search.select(),
  "+": () => camera.zoom(1.25),
  "=": () => camera.zoom(1.25),
  "-": () => camera.zoom(0.8),
  0: () => camera.fit(canvas.boundsOf(root)),
  "[": () => goToStep(slider.valueAsNumber - 1),
  "]": () => goToStep(slider.valueAsNumber + 1),
  r: restart,
  s: save,
};

document.onkeydown = (event) => {
  const { key, target } = event;
  const isControls = target.matches("input, select, button") && (key in ARROWS || key === "Enter");
  const isShortcut = event.metaKey || (event.ctrlKey !== event.altKey && !"[]".includes(key)); // Both are AltGr.
  if (!Object.hasOwn(KEYS, key) || isShortcut || isControls || (target === search && key !== "Escape"))
    return;
  event.preventDefault();
  if (event.shiftKey && key in ARROWS) camera.pan(80 * ARROWS[key][0], 80 * ARROWS[key][1]);
  else KEYS[key](event);
};
for (const button of document.querySelectorAll("[data-key]")) button.onclick = KEYS[button.dataset.key];
search.oninput = find;
search.onkeydown = ({ key, shiftKey }) => {
  if (key !== "Enter" || !matches.length) return;
  const place = matches.indexOf(chosen);
  goTo(matches.at(shiftKey ? Math.max(place, 0) - 1 : (place + 1) % matches.length));
};
slider.oninput = () => goToStep(slider.value);
chooser.onchange = paint;

for (const option of chooser.options) option.disabled = option.index > 0 && !graph.colorings[option.value];
chooser.value = graph.colorings[graph.coloring] ? graph.coloring : "kind";
byId("steps").hidden = !steps.length;
Object.assign(slider, { max: Math.max(0, steps.length - 1), value: graph.step });
restart();
// A notebook may show an output long after it has loaded it, and until then the stage has no size.
new ResizeObserver(() => {
  camera.measure();
  if (!stage.clientWidth || document.body.ariaBusy === "false") return;
  camera.begin(canvas.boundsOf(root));
  if (steps.length) goToStep(graph.step);
  document.body.ariaBusy = "false";
}).observe(stage);
