// Panning and zooming, by mouse, wheel, touch or the caller.

const NATURAL = 4 / 3; // Pixels in a point.
const READABLE = 0.8;
const LARGEST = 8;
const EDGE = 28; // Kept clear round what is brought into sight.
const SLIP = 4; // A pointer that moves no further than this has clicked.

export class Camera {
  // onClick(target, event) is called for a press that is no drag.
  constructor(stage, picture, onClick) {
    Object.assign(this, { stage, picture, x: 0, y: 0, scale: NATURAL });
    this.measure();
    const pointers = new Map();
    let press = null;
    stage.onpointerdown = (event) => {
      if (event.button) return;
      pointers.set(event.pointerId, event);
      press = pointers.size === 1 ? { target: event.target, x: event.x, y: event.y } : null;
      stage.setPointerCapture(event.pointerId);
    };
    stage.onpointermove = (event) => {
      const before = pointers.get(event.pointerId);
      if (!before || (press && Math.hypot(event.x - press.x, event.y - press.y) <= SLIP)) return;
      const other = [...pointers.values()].find((pointer) => pointer !== before);
      const reach = (pointer) => Math.hypot(pointer.x - other.x, pointer.y - other.y) || 1;
      if (other) this.zoom(reach(event) / reach(before), other);
      else this.pan(event.x - before.x, event.y - before.y);
      pointers.set(event.pointerId, event);
      press = null;
    };
    stage.onpointerup = stage.onpointercancel = (event) => {
      if (press && event.type === "pointerup") onClick(press.target, event);
      pointers.delete(event.pointerId);
      press = null;
    };
    stage.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
  }

  // Measuring after each change to the picture would make the browser lay it out twice.
  measure() {
    this.room = this.stage.getBoundingClientRect();
  }

  // A pinch on a trackpad arrives as a wheel with the control key.
  turnWheel(event) {
    const isZoom = event.ctrlKey || event.metaKey;
    if (!isZoom && window !== window.top && !document.hasFocus()) return; // The notebook is being scrolled.
    event.preventDefault();
    const [right, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 20 : 1));
    if (isZoom) this.zoom(Math.exp(-Math.max(-25, Math.min(25, down)) / 100), event);
    else this.pan(-right, -down);
  }

  pan(right, down) {
    this.x += right;
    this.y += down;
    this.picture.setAttribute("transform", `translate(${this.x},${this.y}) scale(${this.scale})`);
  }

  // The point of the window that is given stays in its place. By default that is the middle.
  zoom(factor, point) {
    const { room } = this;
    const [x, y] = point ? [point.x - room.x, point.y - room.y] : [room.width / 2, room.height / 2];
    const scale = Math.min(LARGEST, Math.max(0.002, this.scale * factor));
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  // What does not fit at the least scale is shown from its start.
  fit({ width, height }, least = 0.002) {
    const { room } = this;
    const fitting = Math.min((room.width - 2 * EDGE) / width, (room.height - EDGE) / height);
    this.scale = Math.max(least, Math.min(NATURAL, fitting));
    const left = (room.width - width * this.scale) / 2;
    this.x = width > height ? Math.max(0, left) : left;
    this.y = Math.max(0, (room.height - height * this.scale) / 2);
    this.pan(0, 0);
  }

  begin(bounds) {
    this.fit(bounds, READABLE);
  }

  // Moves as little as will show it, or its start if it is too large.
  reach({ x, y, width, height }) {
    const { room } = this;
    const shift = (start, length, end) => Math.max(EDGE - start, Math.min(0, end - EDGE - start - length));
    const right = shift(this.x + x * this.scale, width * this.scale, room.width);
    this.pan(right, shift(this.y + y * this.scale, height * this.scale, room.height));
  }

  centre(bounds) {
    const { room } = this;
    this.scale = Math.max(this.scale, READABLE);
    this.x = room.width / 2 - (bounds.x + bounds.width / 2) * this.scale;
    this.y = room.height / 2 - (bounds.y + bounds.height / 2) * this.scale;
    this.reach(bounds);
  }
}
