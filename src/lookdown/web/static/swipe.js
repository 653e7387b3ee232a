// The earlier picture, which questions about change compare with, and the swipe between the two dates.
import { $, element } from "./dom.js";
import { send, urlOf } from "./server.js";

let listed, compared;

/** `before` is the id of one of the `pictures`, or nothing. `on` has choose and refuse. */
export async function showEarlier(viewer, pictures, picture, before, on) {
  const others = pictures.filter((other) => other !== picture);
  $("earlier-picture").hidden = !others.length || Boolean(picture?.duration);
  if (listed?.pictures !== pictures || listed.picture !== picture) {
    listed = { pictures, picture };
    $("before").replaceChildren(...[{ id: "", name: "none" }, ...others].map(({ id, name }) => element("option", { value: id }, name)));
  }
  Object.assign($("before"), { value: before ?? "", onchange: () => on.choose($("before").value || null) });
  $("swipe-share").oninput = () => viewer.swipe($("swipe-share").valueAsNumber);
  const pair = before && picture?.width ? `${picture.id} ${before}` : null;
  if (pair === compared) return;
  compared = pair;
  $("swipe").hidden = true;
  viewer.compare(null);
  if (!pair) return;
  const fault = await send(`${urlOf(picture)}/thumbnail?before=${before}`).then(() => null, (error) => error);
  if (pair !== compared) return;
  if (fault) return on.refuse(fault.message);
  $("swipe").hidden = false;
  viewer.compare(picture, before);
  viewer.swipe($("swipe-share").valueAsNumber);
}
