// One map of where the pictures lie on the ground. It has no base map, since nothing is loaded from elsewhere.
import { spoken } from "./cards.js";
import { $, element, some } from "./dom.js";
import { call } from "./server.js";

const AT_ONCE = 100;
const LABELLED = 150; // more labels than this hide the map
const COLOURS = { none: "#9aa5b4", sure: "#5aa2f0", unsure: "#ffc24d", checked: "#4dff88" };
const shapes = new Map();
let map, layer, listed, answers = new Map();

/** `rows` are those of the table that colours it. */
export async function showSurvey(pictures, rows, onOpen) {
  map ??= newMap();
  map.invalidateSize();
  answers = new Map(rows.map(({ entry }) => [entry.picture, entry]));
  if (pictures !== listed) {
    listed = pictures;
    const missing = pictures.filter(({ id }) => !shapes.get(id));
    let placed = place(pictures);
    for (let start = 0; start < missing.length; start += AT_ONCE) {
      $("survey-status").textContent = `Placing image ${start + 1} of ${missing.length}`;
      const batch = missing.slice(start, start + AT_ONCE);
      const footprints = await call("/project/footprints", batch.map(({ id }) => id));
      if (pictures !== listed) return;
      batch.forEach((picture, n) => shapes.set(picture.id, footprints[n].length && shapeOf(picture, footprints[n], onOpen)));
      placed = place(pictures);
    }
    const others = pictures.length - placed.length;
    $("survey-status").textContent = `${some(placed.length, "image")} on the map${others ? `, ${others} with no position` : ""}. North is up.`;
  }
  paint();
}

function place(pictures) {
  const placed = pictures.map(({ id }) => shapes.get(id)).filter(Boolean);
  layer.clearLayers();
  if (placed.length) map.fitBounds(L.featureGroup(placed).getBounds(), { padding: [30, 30], animate: false });
  placed.forEach((shape) => shape.addTo(layer));
  return placed;
}

function newMap() {
  const made = L.map($("ground"), { preferCanvas: true, attributionControl: false, zoomSnap: 0, maxZoom: 26 }).setView([0, 0], 1);
  L.control.scale({ imperial: false }).addTo(made);
  layer = L.layerGroup().addTo(made);
  new ResizeObserver(() => $("ground").offsetWidth && made.invalidateSize()).observe($("ground"));
  return made;
}

function shapeOf(picture, corners, onOpen) {
  const shape = L.polygon(corners.map(([longitude, latitude]) => [latitude, longitude]), { color: COLOURS.none, weight: 1.5, fillOpacity: 0.08 });
  const words = () => [picture.name, answers.has(picture.id) && spoken(answers.get(picture.id).answer)].filter(Boolean).join(": ");
  shape.bindTooltip(() => element("span", {}, words()), { sticky: true });
  return Object.assign(shape, { picture, open: () => onOpen(picture.id, answers.get(picture.id)?.id) }).on("click", () => shape.open());
}

function paint() {
  const placed = layer.getLayers().filter((shape) => shape.picture);
  for (const shape of placed) {
    const { answer, count } = answers.get(shape.picture.id) ?? {};
    const kind = !answer || answer.error ? "none" : count?.checked ? "checked" : answer.unsure ? "unsure" : "sure";
    if (shape.options.color !== COLOURS[kind]) shape.setStyle({ color: COLOURS[kind] });
    shape.label?.remove();
    if (placed.length > LABELLED) continue;
    const html = element("span", { className: `spot ${kind}` }, kind === "none" ? "" : spoken(answer).slice(0, 12));
    const icon = L.divIcon({ html, className: "", iconSize: [0, 0] });
    shape.label = L.marker(shape.getBounds().getCenter(), { icon, title: shape.picture.name }).on("click", shape.open).addTo(layer);
  }
}
