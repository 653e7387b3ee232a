// One map of where the pictures lie on the ground. It has no base map, since nothing is loaded from elsewhere.
import { spoken } from "./cards.js";
import { $, element, some } from "./dom.js";
import { call } from "./server.js";
import { stateOf } from "./table.js";

const AT_ONCE = 500;
const LABELLED = 150; // more labels than this hide the map
const COLOURS = { none: "#9aa5b4", sure: "#5aa2f0", unsure: "#ffc24d", checked: "#4dff88", object: "#ff4fd8" };
const shapes = new Map();
let map, layer, dots, listed, merged, answers = new Map();

/** `rows` are those of the `table` that colours it, and whose objects it shows. */
export async function showSurvey(pictures, table, rows, onOpen) {
  map ??= newMap();
  map.invalidateSize();
  answers = new Map(rows.map(({ entry }) => [entry.picture, entry]));
  if (pictures !== listed) {
    listed = pictures;
    const missing = pictures.filter(({ id }) => !shapes.get(id));
    place(pictures);
    for (let start = 0; start < missing.length; start += AT_ONCE) {
      $("survey-status").textContent = `Placing image ${start + 1} of ${missing.length}`;
      const batch = missing.slice(start, start + AT_ONCE);
      const footprints = await call("/project/footprints", batch.map(({ id }) => id));
      if (pictures !== listed) return;
      batch.forEach((picture, n) => shapes.get(picture.id) || shapes.set(picture.id, footprints[n].length && shapeOf(picture, footprints[n], onOpen)));
      place(pictures);
    }
  }
  paint();
  const asked = table && table.state !== "running" ? stateOf(rows) : "";
  if (asked === merged) return;
  merged = asked;
  const { footprints, objects } = asked ? await call(`/project/jobs/${table.id}/ground`) : { footprints: {}, objects: [] };
  if (asked !== merged) return;
  for (const picture of pictures.filter(({ id }) => footprints[id])) {
    if (shapes.get(picture.id)) shapes.get(picture.id).setLatLngs(latLngs(footprints[picture.id]));
    else shapes.set(picture.id, shapeOf(picture, footprints[picture.id], onOpen));
  }
  place(pictures);
  paint();
  dots.show(objects);
  const doubtful = objects.filter(([, , doubt]) => doubt).length;
  $("survey-objects").textContent = objects.length ? `Dots: ${some(objects.length - doubtful, "object")}${doubtful ? `, and ${doubtful} in doubt` : ""}.` : "";
}

const latLngs = (corners) => corners.map(([longitude, latitude]) => [latitude, longitude]);

function place(pictures) {
  const placed = pictures.map(({ id }) => shapes.get(id)).filter(Boolean);
  const wanted = new Set(placed);
  for (const shape of layer.getLayers()) if (!wanted.has(shape)) layer.removeLayer(shape);
  const bounds = placed.reduce((all, shape) => all.extend(shape.getBounds()), L.latLngBounds([]));
  if (placed.length) map.fitBounds(bounds, { padding: [30, 30], animate: false });
  placed.forEach((shape) => shape.addTo(layer));
  const others = pictures.length - placed.length;
  $("survey-status").textContent = `${some(placed.length, "image")} on the map${others ? `, ${others} with no position` : ""}. North is up.`;
}

/** Drawn by hand, since tens of thousands of markers would take many seconds. */
function newDots(on) {
  const canvas = on.createPane("dots").appendChild(element("canvas", { className: "leaflet-zoom-hide" }));
  Object.assign(on.getPane("dots").style, { zIndex: 610, pointerEvents: "none" });
  let spots = [];
  function draw() {
    const { x: width, y: height } = on.getSize();
    L.DomUtil.setPosition(Object.assign(canvas, { width, height }), on.containerPointToLayerPoint([0, 0]));
    const pen = canvas.getContext("2d");
    const side = spots.length > 2000 ? 2 : 6;
    for (const [longitude, latitude, doubtful] of spots) {
      const { x, y } = on.latLngToContainerPoint([latitude, longitude]);
      pen.fillStyle = doubtful ? COLOURS.none : COLOURS.object;
      pen.fillRect(x - side / 2, y - side / 2, side, side);
    }
  }
  on.on("moveend resize", draw);
  return { show: (objects) => ((spots = objects), draw()) };
}

function newMap() {
  const made = L.map($("ground"), { preferCanvas: true, attributionControl: false, zoomSnap: 0, maxZoom: 26 }).setView([0, 0], 1);
  L.control.scale({ imperial: false }).addTo(made);
  layer = L.layerGroup().addTo(made);
  dots = newDots(made);
  new ResizeObserver(() => $("ground").offsetWidth && made.invalidateSize()).observe($("ground"));
  return made;
}

function shapeOf(picture, corners, onOpen) {
  const shape = L.polygon(latLngs(corners), { color: COLOURS.none, weight: 1.5, fillOpacity: 0.08 });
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
