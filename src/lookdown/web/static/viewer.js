// A Leaflet map whose coordinates are the image's pixels. Zoom 0 is full detail.
import { element } from "./dom.js";
import { Marks } from "./marks.js";
import { frameOf, thumbnail, urlOf } from "./server.js";

export const COLOURS = { found: "#ffe119", added: "#4dff88", region: "#ffffff", example: "#00e5ff", counter: "#ff5c5c", ignored: "#c084fc" };
const PIXELS = L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) });
const SLIP = { mouse: 6, touch: 14 }; // screen pixels within which a drag is a click
const STROKE_STEP = 28; // on the screen, between the points of a stroke
const THINNEST = 3; // on the screen; a thinner box is a slip too
const Tiles = L.TileLayer.extend({
  getTileUrl({ x, y, z }) {
    return `${this._url}/${-z}/${x}/${y}${this.options.frame}`;
  },
});

const bounds = ([x1, y1, x2, y2]) => L.latLngBounds([y1, x1], [y2, x2]);
const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);

export class Viewer {
  #map; #picture; #marks; #draft; #status; #image; #tool; #corner; #loading; #shown = []; #press; #current; #resumeAt = 0; #cover; #stroke;
  #earlier; #swiped = 0.5;

  constructor(container) {
    const options = { crs: PIXELS, preferCanvas: true, attributionControl: false, boxZoom: false, maxZoom: 4 };
    this.#map = L.map(container, { ...options, minZoom: -20, zoomSnap: 0, wheelPxPerZoomLevel: 100, keyboardPanDelta: 24 });
    this.#map.setView([0, 0], 0).createPane("under").style.zIndex = 100;
    this.#map.createPane("cover").style.zIndex = 300;
    [this.#picture, this.#marks] = [L.layerGroup().addTo(this.#map), new Marks().addTo(this.#map)];
    this.#draft = L.rectangle([[0, 0], [0, 0]], { weight: 2, dashArray: "4", interactive: false });
    this.#status = element("p", { className: "map-status", role: "status" });
    container.append(element("i", { className: "crosshair" }), this.#status);
    const isFitted = () => Math.abs(this.#map.getZoom() - this.#map.getMinZoom() - 1) < 0.01;
    new ResizeObserver(() => (isFitted() ? this.fit() : this.#map.invalidateSize())).observe(container);
    this.#listenToPointer(container);
    this.#listenToKeys(container);
  }

  /** `fault` is said in place of an image. */
  async show(image, fault = "") {
    this.#loading?.abort();
    const { signal } = (this.#loading = new AbortController());
    this.#picture.clearLayers();
    this.#stopDrawing();
    [this.#image, this.#resumeAt] = [image, 0];
    this.#status.textContent = image ? "Preparing the image. A large mosaic takes a while the first time." : fault;
    if (!image) return;
    const whole = bounds([0, 0, image.width, image.height]);
    this.fit();
    try {
      const small = await thumbnail(image, signal);
      L.imageOverlay(small, whole, { pane: "under" }).on("remove", () => URL.revokeObjectURL(small)).addTo(this.#picture);
      const options = { tileSize: 512, bounds: whole, minZoom: -20, maxNativeZoom: 0, updateWhenZooming: false, frame: frameOf(image) };
      new Tiles(`${urlOf(image)}/tiles`, options).addTo(this.#picture);
      this.#status.textContent = "";
    } catch (error) {
      if (!signal.aborted) this.#status.textContent = error.message;
    }
  }

  /** Lays an earlier picture over the image, on its grid. */
  compare(image, before) {
    this.#earlier?.remove();
    if (!this.#map.getPane("earlier")) {
      this.#map.createPane("earlier").style.zIndex = 250;
      this.#map.on("move zoom resize viewreset", () => this.swipe(this.#swiped));
    }
    const options = { tileSize: 512, minZoom: -20, maxNativeZoom: 0, pane: "earlier", frame: `?before=${before}` };
    this.#earlier = image && new Tiles(`${urlOf(image)}/tiles`, { ...options, bounds: bounds([0, 0, image.width, image.height]) }).addTo(this.#map);
  }

  /** The earlier picture shows in this share of the view, from the left. */
  swipe(share) {
    this.#swiped = share;
    const { x, y } = this.#map.getSize();
    const [from, to] = [[0, 0], [x * share, y]].map((point) => this.#map.containerPointToLayerPoint(point));
    this.#map.getPane("earlier").style.clip = `rect(${from.y}px, ${to.x}px, ${to.y}px, ${from.x}px)`;
  }

  /** The whole image, or a box with its surroundings. */
  fit(box) {
    if (!this.#image) return;
    const whole = bounds([0, 0, this.#image.width, this.#image.height]);
    this.#map.invalidateSize().setMinZoom(-20);
    const widest = this.#map.getBoundsZoom(whole, false, L.point(16, 16));
    const zoom = box ? Math.max(widest, Math.min(1, this.#map.getBoundsZoom(bounds(box).pad(1)))) : widest;
    this.#map.setView((box && zoom > widest ? bounds(box) : whole).getCenter(), zoom, { reset: true });
    this.#map.setMinZoom(widest - 1);
  }

  /** Each mark is { box, colour, dashed, pick }. With a tool, a click on one calls its `pick`. */
  mark(marks) {
    this.#shown = marks;
    const was = String(this.#current?.box);
    this.#choose(this.#current && marks.find((mark) => mark.pick && String(mark.box) === was));
  }

  /** Ground cover, { url, box }, is laid over the image. The old one stays until the new one can be seen. */
  cover(layer) {
    const old = this.#cover;
    this.#cover = layer && L.imageOverlay(layer.url, bounds(layer.box), { pane: "cover", className: "cover" }).addTo(this.#map);
    if (this.#cover) this.#cover.once("load remove", () => old?.remove());
    else old?.remove();
  }

  get inView() {
    const view = this.#map.getBounds();
    return [view.getWest(), view.getSouth(), view.getEast(), view.getNorth()].map(Math.round);
  }

  /** With a tool, { colour, onBox }, dragging draws. Without one it pans, as it does if the tool `pans` and Shift is up. */
  use(tool) {
    this.#tool = tool;
    this.#stopDrawing();
    this.#map.dragging[tool && !tool.pans ? "disable" : "enable"]();
    this.#map.doubleClickZoom[tool ? "disable" : "enable"]();
    this.#map.getContainer().classList.toggle("drawing", Boolean(tool));
    this.#map.getContainer().classList.toggle("panning", Boolean(tool?.pans));
  }

  #listenToPointer(container) {
    const at = (event) => this.#map.mouseEventToLatLng(event);
    container.addEventListener("pointerdown", (event) => {
      if (!event.isPrimary) return this.#stopDrawing(); // a pinch
      if (!this.#tool || !this.#image || event.button || event.target.closest(".leaflet-control")) return;
      this.#press = { x: event.clientX, y: event.clientY, spot: at(event), slip: SLIP[event.pointerType] ?? SLIP.touch };
      if (this.#tool.pans && !event.shiftKey) return;
      container.setPointerCapture(event.pointerId);
      if (this.#tool.onPoints) this.#stroke = L.polyline([at(event)], { color: this.#tool.colour, interactive: false }).addTo(this.#map);
      else this.#startDrawing(at(event));
    });
    container.addEventListener("pointermove", (event) => {
      const press = this.#press;
      if (!press || !event.buttons) return;
      press.dragged ||= Math.hypot(event.clientX - press.x, event.clientY - press.y) >= press.slip;
      this.#stretch(at(event));
      const last = this.#stroke?.getLatLngs().at(-1);
      if (last && this.#map.project(last).distanceTo(this.#map.project(at(event))) >= STROKE_STEP) this.#stroke.addLatLng(at(event));
    });
    addEventListener("pointerup", (event) => {
      const press = this.#press;
      if (this.#stroke && (press.dragged || !this.#under(press.spot))) this.#markPoints(this.#stroke.getLatLngs());
      else if (press?.dragged && this.#corner) this.#finish(at(event));
      else if (press && !press.dragged) this.#under(press.spot)?.pick();
      if (press) this.#stopDrawing();
    });
    container.addEventListener("selectstart", (event) => event.preventDefault()); // the next drag would carry the selection off
    container.addEventListener("pointercancel", () => this.#stopDrawing());
  }

  /** The arrow keys move the image under a crosshair, which stands in for the pointer. */
  #listenToKeys(container) {
    this.#map.on("move", () => this.#stretch(this.#map.getCenter()));
    let aiming = false;
    this.#map.on("moveend", () => aiming && this.#choose(this.#under(this.#map.getCenter())));
    container.addEventListener("pointerdown", () => (aiming = false));
    container.addEventListener("keydown", (event) => {
      const centre = this.#map.getCenter();
      if (event.target !== container || !this.#image) return;
      aiming = event.key.startsWith("Arrow");
      if (event.key === "0") this.fit();
      else if (/^[np]$/i.test(event.key)) this.#step(event.key.toLowerCase() === "n" ? 1 : -1);
      else if (!this.#tool) return;
      else if (event.key === "Enter" && this.#tool.onPoints) this.#markPoints([centre]);
      else if (event.key === "Enter") this.#corner ? this.#finish(centre) : this.#startDrawing(centre);
      else if (event.key === "Delete" || event.key === "Backspace") this.#current?.pick();
    });
  }

  #step(by) {
    const marks = this.#shown.filter((mark) => mark.pick);
    const now = marks.indexOf(this.#current);
    const next = marks.at((now < 0 ? this.#resumeAt + Math.min(by, 0) : now + by) % marks.length);
    if (!next) return;
    this.#resumeAt = marks.indexOf(next);
    this.#choose(next);
    this.#map.panTo(bounds(next.box).getCenter(), { animate: false });
  }

  /** The current box is shown as such, and is the only one that Delete removes. */
  #choose(mark) {
    this.#current = mark;
    this.#marks.show(this.#shown, mark);
  }

  #under({ lng: x, lat: y }) {
    const reach = SLIP.mouse / 2 ** this.#map.getZoom();
    const within = (slack) => ({ pick, box: [x1, y1, x2, y2] }) =>
      pick && x1 - slack <= x && x <= x2 + slack && y1 - slack <= y && y <= y2 + slack;
    const smallestFirst = this.#shown.filter(within(reach)).sort((a, b) => area(a.box) - area(b.box));
    return smallestFirst.find(within(0)) ?? smallestFirst[0];
  }

  #startDrawing(corner) {
    this.#corner = corner;
    this.#draft.setStyle({ color: this.#tool.colour }).setBounds([corner, corner]).addTo(this.#map);
  }

  #stretch(corner) {
    if (this.#corner) this.#draft.setBounds([this.#corner, corner]);
  }

  #stopDrawing() {
    this.#stroke?.remove();
    this.#corner = this.#press = this.#stroke = null;
    this.#draft.remove();
  }

  #markPoints(spots) {
    const points = spots.map(({ lng, lat }) => [Math.floor(lng), Math.floor(lat)]);
    this.#tool.onPoints(points.filter(([x, y]) => x >= 0 && y >= 0 && x < this.#image.width && y < this.#image.height));
  }

  #finish(end) {
    const [drawn, { width, height }] = [L.latLngBounds(this.#corner, end), this.#image];
    const { x, y } = this.#map.project(this.#corner).subtract(this.#map.project(end));
    this.#stopDrawing();
    if (Math.min(Math.abs(x), Math.abs(y)) < THINNEST) return;
    const edges = [drawn.getWest(), drawn.getNorth(), drawn.getEast(), drawn.getSouth()];
    const [x1, y2, x2, y1] = edges.map((value, n) => Math.round(Math.min(Math.max(value, 0), n % 2 ? height : width)));
    if (x1 < x2 && y1 < y2) this.#tool.onBox([x1, y1, x2, y2]);
  }
}
