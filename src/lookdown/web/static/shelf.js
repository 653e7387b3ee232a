// The project's pictures, in a strip.
import { $, button, element, refill } from "./dom.js";
import { thumbnailOf } from "./thumbnails.js";

const items = new Map();
let listed, current;

/** The list is one stop for Tab, and the arrow keys move within it. */
export function showShelf(pictures, open, on) {
  if (pictures !== listed) {
    listed = pictures;
    refill($("shelf"), pictures.map((picture) => itemOf(picture, on)));
  }
  const item = open && itemOf(open, on);
  if (item === current) return;
  for (const [one, is] of [[current, false], [item, true]]) {
    if (one) one.firstChild.ariaCurrent = is;
    for (const control of one?.children ?? []) control.tabIndex = is ? 0 : -1;
  }
  (current = item)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function itemOf(picture, on) {
  const { id, name, place } = picture;
  const key = `${id} ${place} ${name}`;
  if (!items.has(key)) {
    const open = element("button", { id: `image-${id}`, className: "plain open", title: name, tabIndex: -1, onclick: () => on.open(id) });
    open.append(thumbnailOf(picture), element("span", { className: "name" }, element("bdi", {}, name)));
    const close = { className: "remove", ariaLabel: `Remove ${name}`, tabIndex: -1 };
    items.set(key, element("li", {}, open, place !== "folder" && button("×", () => on.remove(id), close)));
  }
  return items.get(key);
}

$("shelf").onkeydown = (event) => {
  const item = event.target.closest("li");
  const [before, after] = [item.previousElementSibling, item.nextElementSibling];
  const next = { ArrowUp: before, ArrowLeft: before, ArrowDown: after, ArrowRight: after }[event.key];
  if (!next) return;
  event.preventDefault();
  next.firstChild.focus();
};
