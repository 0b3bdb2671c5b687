// The side panel. Every name goes in as text, never as markup.

import { add } from "./canvas.js";

const MOST_LINKS = 100;

export function put(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function putHistogram(parent, title, histogram, className) {
  if (!histogram) return;
  const { bins, low, high, notes } = histogram;
  const figure = put(parent, "figure", "", className);
  put(figure, "b", title);
  if (low === high) {
    put(figure, "div", bins.length ? `= ${low}` : "");
  } else {
    const box = { viewBox: `0 0 ${bins.length} 1`, preserveAspectRatio: "none" };
    const chart = add(figure, "svg", {
      ...box,
      role: "img",
      "aria-label": `${title} from ${low} to ${high}`,
    });
    for (const [x, count] of bins.entries()) {
      const height = count && Math.max(0.03, count / Math.max(...bins));
      add(add(chart, "rect", { x, y: 1 - height, width: 0.88, height }), "title", {}, count);
    }
    const axis = put(figure, "div", "", "axis");
    for (const end of [low, high]) put(axis, "span", end);
  }
  put(figure, "figcaption", notes);
}

export class Panel {
  // goTo(item) is called when the user follows a link.
  constructor(element, graph, goTo) {
    Object.assign(this, { element, graph, goTo });
  }

  putLink(parent, item, name = item.name, remark = "") {
    const row = put(parent, item ? "button" : "div", "", "link");
    put(row, "span", name);
    put(row, "small", remark);
    if (item) row.onclick = () => this.goTo(item);
  }

  putRest(count) {
    if (count > 0) put(this.element, "small", `and ${count.toLocaleString("en")} more`);
  }

  showMatches(matches) {
    this.element.replaceChildren();
    put(this.element, "h2", `${matches.length.toLocaleString("en")} found`);
    for (const item of matches.slice(0, MOST_LINKS)) {
      this.putLink(this.element, item, item.name, item.parent.parent ? item.parent.name : "");
    }
    this.putRest(matches.length - MOST_LINKS);
  }

  showStep(step) {
    const { element, graph } = this;
    element.replaceChildren();
    put(element, "h2", step.caption);
    for (const gradient of step.gradients) putHistogram(element, "gradient", gradient, "gradients");
    if (step.passed.length) put(element, "h3", "Passes on");
    for (const [number, name, text] of step.passed) this.putLink(element, graph.items[number], name, text);
  }

  showItem(item) {
    const { element, graph } = this;
    const { facts, marks, source, reads, unlisted, results } = item.panel;
    element.replaceChildren();
    const trail = put(element, "nav");
    const boxes = [];
    for (let box = item.parent; box?.parent; box = box.parent) boxes.unshift(box);
    for (const box of boxes) this.putLink(trail, box);
    put(element, "h2", item.parent ? item.name : graph.title || "The whole graph");
    if (item.parent)
      put(element, "small", item.op ? `op ${item.op}` : item.kind.replace("omitted", "stretch"));
    for (const mark of marks) put(element, "p", mark, "mark");
    const table = put(element, "dl");
    for (const [name, text] of facts) {
      put(table, "dt", name);
      put(table, "dd", text);
    }
    if (!item.parent) return this.showHelp();
    if (source.length) put(element, "h3", "Source");
    for (const [place, code] of source) {
      put(element, "small", place);
      if (code) put(element, "pre", code);
    }
    if (reads.length) put(element, "h3", "Reads");
    for (const [number, name, shape] of reads) {
      this.putLink(element, graph.items[number], graph.items[number]?.name ?? name, shape);
    }
    this.putRest(unlisted);
    for (const value of results.map((number) => graph.values[number])) {
      put(element, "h3", value.type);
      putHistogram(element, "values", value.values, "values");
      putHistogram(element, value.gradientSize, value.gradients, "gradients");
    }
  }

  showHelp() {
    const marked = this.graph.items.filter((item) => item.panel.marks.length);
    if (marked.length) put(this.element, "h3", "Marked");
    for (const item of marked.slice(0, MOST_LINKS)) {
      this.putLink(this.element, item, item.name, item.panel.marks.join("; "));
    }
    this.putRest(marked.length - MOST_LINKS);
    for (const note of this.graph.notes) put(this.element, "p", note);
    this.element.append(document.getElementById("help").content.cloneNode(true));
  }
}
