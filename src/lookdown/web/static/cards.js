// One answer, as it is shown beside the map.
import { button, element, percent, some } from "./dom.js";
import { send } from "./server.js";

export const spoken = (answer) => (answer.error ? "No answer" : `${answer.lower_bound ? "at least " : ""}${answer.answer}`);

export function badges(entry) {
  const badge = (text, kind) => element("span", { className: `badge ${kind}` }, text);
  const { unsure, error } = entry.answer;
  return [
    unsure && !error && badge("unsure", "unsure"),
    entry.count?.checked ? badge("checked", "checked") : entry.count?.changes && badge("corrected", "checked"),
  ];
}

/** `on` has select, forget, check, rename and pick. */
export function card(entry, selected, on) {
  const { answer } = entry;
  const text = spoken(answer);
  const scope = [answer.region && "in the region", entry.examples && `like ${some(entry.examples, "example")}`];
  const [low, high] = answer.range ?? [];
  const range = entry.count && low !== high && `likely ${low} to ${high}`;
  const facts = [range, answer.confidence !== null && !answer.error && `${percent(answer.confidence)} confidence`, ...scope, answer.model];
  const opinion = ({ model, answer, confidence }) =>
    element("li", {}, element("b", {}, answer), confidence !== null && ` (${percent(confidence)})`, ` from ${model}`);
  const article = element(
    "article",
    { className: selected ? "card selected" : "card" },
    element(
      "header",
      {},
      button(answer.question, on.select, { id: `question-${entry.id}`, className: "plain question", ariaPressed: selected }),
      button("×", on.forget, { className: "plain", ariaLabel: "Remove this answer" }),
    ),
    element("p", { className: text.length > 24 ? "answer long" : "answer" }, element("strong", {}, text), badges(entry)),
    answer.reading && answer.reading !== answer.question && element("p", { className: "muted reading" }, `Read as: ${answer.reading}`),
    element("p", { className: "muted" }, facts.filter(Boolean).join(" · ")),
    answer.opinions && element("ul", { className: "opinions", ariaLabel: "Both opinions" }, answer.opinions.map(opinion)),
    (answer.error || answer.note) && element("p", { className: "why" }, answer.error || answer.note),
    selected && answer.groups && groups(entry, on),
    selected && entry.count && corrections(entry, on),
  );
  if (!selected) article.onclick = (event) => event.target.closest("button") || on.select();
  return article;
}

function groups({ id, answer }, on) {
  const choices = answer.groups.map((boxes, number) => {
    const picture = element("img", { alt: `Group ${number + 1}`, onload: () => URL.revokeObjectURL(picture.src) });
    send(`/project/entries/${id}/groups/${number}`).then(async (sheet) => (picture.src = URL.createObjectURL(await sheet.blob())), () => {});
    return button(picture, () => on.pick(boxes), { className: "plain", title: "Count what looks like these" });
  });
  return element("div", { className: "groups" }, element("p", {}, "Click the group that you mean:"), choices);
}

function corrections(entry, on) {
  const checked = element("input", { type: "checkbox", id: "checked", checked: entry.count.checked });
  checked.onchange = () => on.check(checked.checked);
  const label = element("input", { id: "label", value: entry.count.label, maxLength: 200 });
  label.onchange = () => on.rename(label.value.trim());
  return element(
    "div",
    { className: "corrections" },
    element("label", {}, checked, "I checked every box"),
    element("label", { title: "The name of these boxes in the downloads" }, "Class", label),
  );
}
