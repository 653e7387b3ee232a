// Ground cover on the page: the layer that is shown, and the marks that teach it.
import { $, complain, element, refill } from "./dom.js";
import { exampleTexts } from "./examples.js";
import { call } from "./server.js";

const WHOLE_PIXELS = 2048 * 2048; // of a larger image, only the part in view follows each mark
const preview = { wanted: null, busy: false, cover: null, marks: null };

/** A click or a stroke, as examples. They are too small to be taken for objects. */
export function marksAt(points) {
  const name = $("ground-name").value.trim();
  if (!name) complain("First type what this ground is.");
  return name ? points.map(([x, y]) => ({ box: [x, y, x + 1, y + 1], name, counter: $("ground-not").checked, isGround: true })) : [];
}

/** What the marks make of the image. It is null at first, and `redraw` is called when there is more. */
export function previewOf(picture, examples, inView, redraw) {
  const marks = examples.filter((one) => one.isGround);
  const like = marks.some((one) => !one.counter) ? exampleTexts(marks) : [];
  if (String(like) !== preview.marks) {
    const region = picture?.width * picture?.height > WHOLE_PIXELS ? inView() : null;
    Object.assign(preview, { marks: String(like), wanted: like.length ? { image: picture.id, like, region } : null });
    if (!like.length) preview.cover = null;
    fetchPreview(redraw);
  }
  return preview.cover;
}

/** One at a time, and then only the latest. */
async function fetchPreview(redraw) {
  if (preview.busy || !preview.wanted) return;
  const wanted = preview.wanted;
  $("legend").ariaBusy = preview.busy = true;
  const cover = await call("/project/cover", wanted).catch((error) => complain(error.message));
  $("legend").ariaBusy = preview.busy = false;
  if (preview.wanted && preview.wanted.image === wanted.image) preview.cover = cover ?? null;
  redraw();
  if (preview.wanted !== wanted) fetchPreview(redraw);
}

export function showLegend(cover) {
  const key = ([name, colour], n) => element("span", {}, element("i", { style: `background:${colour}` }), [name, cover.shares?.[n]].join(" "));
  refill($("legend"), cover?.legend.map(key) ?? []);
}
