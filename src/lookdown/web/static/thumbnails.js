// Loaded when they come into view, and one at a time: a browser has few connections, and the map comes first.
import { element } from "./dom.js";
import { thumbnail } from "./server.js";

const urls = new Map();
const waiting = new WeakMap();
let turn = Promise.resolve();

const observer = new IntersectionObserver((seen) => {
  for (const { target, isIntersecting } of seen) {
    target.inView = isIntersecting;
    if (isIntersecting) turn = turn.then(() => target.inView && load(target));
    else if (!target.isConnected) observer.unobserve(target);
  }
});

async function load(node) {
  const image = waiting.get(node);
  if (!urls.get(image.id)) urls.set(image.id, await thumbnail(image).catch(() => null));
  observer.unobserve(node);
  paint(node, image);
}

function paint(node, image) {
  if (urls.get(image.id)) node.replaceChildren(element("img", { src: urls.get(image.id), alt: "" }));
}

export function thumbnailOf(image) {
  const node = element("span", { className: "thumbnail" });
  if (image.place === "missing") node.textContent = "missing";
  else if (urls.get(image.id)) paint(node, image);
  else {
    waiting.set(node, image);
    observer.observe(node);
  }
  return node;
}
