// Grade one caption from A to D on each aspect. The page never learns which run wrote it.
import { $, button, element, refill } from "./dom.js";

/** Returns { press }. A letter grades the next aspect, and the last one saves. A change is saved on request. */
export function ratingForm(item, criteria, marks, decide) {
  const aspects = Object.keys(criteria);
  const grades = item.own ? Object.fromEntries(aspects.map((aspect) => [aspect, item.own[aspect]])) : {};
  const isChanged = () => Boolean(item.own) && aspects.some((aspect) => grades[aspect] !== item.own[aspect]);
  const save = () => decide({ ...grades });
  let next = 0;

  function grade(aspect, letter) {
    grades[aspect] = letter;
    next = (aspects.indexOf(aspect) + 1) % aspects.length;
    render();
    if (!item.own && aspects.every((one) => grades[one])) save();
  }

  function scale(aspect, number) {
    const option = ([letter, meaning]) =>
      button([element("kbd", {}, letter), meaning], () => grade(aspect, letter), {
        id: `${aspect}-${letter}`,
        ariaPressed: grades[aspect] === letter,
      });
    const className = number === next ? "scale next" : "scale";
    return element("fieldset", { className }, element("legend", {}, aspect), Object.entries(criteria[aspect]).map(option));
  }

  function render() {
    refill(
      $("item"),
      element("p", { className: "muted" }, item.region ? "Caption of the blue box" : "Caption of the image"),
      element("p", { className: "caption" }, item.answer || "(empty)"),
      aspects.map(scale),
      item.own &&
        element(
          "div",
          { className: "line amending" },
          button(["Save the change ", element("kbd", {}, "Enter")], save, { id: "save", className: "primary", disabled: !isChanged() }),
          element("span", { id: "saved", role: "status" }, isChanged() ? "Not saved yet" : "Saved"),
        ),
    );
  }

  function press(key) {
    if (key === "Enter" && isChanged()) save();
    else if (/^[a-d]$/.test(key)) grade(aspects[next], key.toUpperCase());
    else return false;
    return true;
  }

  marks.show([]);
  render();
  return { press };
}
