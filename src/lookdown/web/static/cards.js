// One answer, as it is shown beside the map.
import { button, element, percent, some } from "./dom.js";
import { changes, current } from "./notebook.js";

export const spoken = (answer) => (answer.error ? "No answer" : `${answer.lower_bound ? "at least " : ""}${answer.answer}`);

export function badges(entry) {
  const badge = (text, kind) => element("span", { className: `badge ${kind}` }, text);
  const { unsure, error } = current(entry);
  return [
    unsure && !error && badge("unsure", "unsure"),
    entry.checked ? badge("checked", "checked") : changes(entry) && badge("corrected", "checked"),
  ];
}

/** `on` has select, forget, check and rename. */
export function card(entry, selected, on) {
  const answer = current(entry);
  const text = spoken(answer);
  const scope = [entry.region && "in the region", entry.examples && `like ${some(entry.examples, "example")}`];
  const facts = [answer.confidence !== null && !answer.error && `${percent(answer.confidence)} confidence`, ...scope, answer.model];
  const opinion = ({ model, answer, confidence }) =>
    element("li", {}, element("b", {}, answer), confidence !== null && ` (${percent(confidence)})`, ` from ${model}`);
  const article = element(
    "article",
    { className: selected ? "card selected" : "card" },
    element(
      "header",
      {},
      button(answer.question, on.select, { id: `question-${entry.key}`, className: "plain question", ariaPressed: selected }),
      button("×", on.forget, { className: "plain", ariaLabel: "Remove this answer" }),
    ),
    element("p", { className: text.length > 24 ? "answer long" : "answer" }, element("strong", {}, text), badges(entry)),
    answer.reading && answer.reading !== answer.question && element("p", { className: "muted reading" }, `Read as: ${answer.reading}`),
    element("p", { className: "muted" }, facts.filter(Boolean).join(" · ")),
    answer.opinions && element("ul", { className: "opinions", ariaLabel: "Both opinions" }, answer.opinions.map(opinion)),
    (answer.error || answer.note) && element("p", { className: "why" }, answer.error || answer.note),
    selected && entry.counted && corrections(entry, on),
  );
  if (!selected) article.onclick = (event) => event.target.closest("button") || on.select();
  return article;
}

function corrections(entry, on) {
  const checked = element("input", { type: "checkbox", id: "checked", checked: entry.checked });
  checked.onchange = () => on.check(checked.checked);
  const label = element("input", { id: "label", value: entry.counted.label, maxLength: 200 });
  label.onchange = () => (label.value = on.rename(label.value.trim()));
  return element(
    "div",
    { className: "corrections" },
    element("label", {}, checked, "I checked every box"),
    element("label", { title: "The name of these boxes in the annotations" }, "Class", label),
  );
}
