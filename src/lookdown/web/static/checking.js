// Accept, correct or reject one record of a dataset.
import { $, button, element, refill, some } from "./dom.js";
import { COLOURS } from "./viewer.js";

const PAST = { accept: "accepted", correct: "corrected", reject: "rejected" };
const field = (name, ...content) => element("div", { className: "field" }, element("p", { className: "muted" }, name), content);

/** Returns { press }, which takes a key and says whether it meant anything. */
export function checkForm(item, marks, decide) {
  const isBoxes = item.reply === "box" || item.reply === "boxes";
  const worded = ({ answer, boxes }) => (isBoxes ? some(boxes.length, "box", "boxes") : answer);
  const asMarks = (boxes, colour) => boxes.map((box) => ({ box, colour }));
  const heading = element(
    "p",
    {},
    element("span", { className: "badge" }, item.task.replaceAll("_", " ")),
    item.model_generated && element("span", { className: "badge unsure" }, "written by a model"),
  );
  let keys;

  function opinion(decision, whose) {
    const fixed = decision.verdict === "correct";
    const question = fixed && decision.question !== item.question && `${decision.question} `;
    const show = () => {
      marks.show([...asMarks(item.boxes, COLOURS.found), ...asMarks(decision.boxes, COLOURS.added)]);
      marks.frame([...item.boxes, ...decision.boxes]);
    };
    return element(
      "div",
      { className: "card opinion" },
      element("p", {}, element("b", {}, whose), ` ${PAST[decision.verdict]} it`, fixed ? [": ", question, worded(decision)] : "."),
      fixed && isBoxes && button("Show these boxes", show),
      fixed && item.others.includes(decision) && button("Take this correction", () => send(decision)),
    );
  }

  const send = ({ question, answer, boxes }) => decide({ verdict: "correct", question, answer, boxes });

  function judging() {
    keys = { a: () => decide({ verdict: "accept" }), c: correcting, r: () => decide({ verdict: "reject" }) };
    const choice = (name, key) => button([name, element("kbd", {}, key.toUpperCase())], keys[key], { id: name.split(" ")[0].toLowerCase() });
    marks.use(null);
    marks.show(asMarks([...item.boxes, ...item.counted], COLOURS.found));
    refill(
      $("item"),
      heading,
      field("Question", element("p", { className: "asked" }, item.plain.replace(/\{[<>\d.\s-]+\}/g, "[the blue box]"))),
      field("Answer", element("p", { className: worded(item).length > 24 ? "answer long" : "answer" }, element("strong", {}, worded(item)))),
      item.counted.length > 0 && element("p", { className: "muted" }, "The yellow boxes are the labels behind this answer."),
      item.ignored.length > 0 && element("p", { className: "muted" }, "What lies in the dashed boxes does not count."),
      item.others.map((decision) => opinion(decision, decision.reviewer)),
      item.own && opinion(item.own, "You"),
      element("div", { className: "verdicts" }, choice("Accept", "a"), choice("Correct it", "c"), choice("Reject", "r")),
    );
  }

  function correcting() {
    keys = { Escape: judging };
    const from = item.own?.verdict === "correct" ? item.own : item;
    let { boxes } = from;
    const question = element("textarea", { id: "new-question", value: from.question, ariaLabel: "Question", rows: 3 });
    const answer = element("textarea", { id: "new-answer", value: from.answer, ariaLabel: "Answer", rows: item.reply === "caption" ? 6 : 1 });
    const count = element("p");
    const setBoxes = (now) => {
      boxes = now;
      count.textContent = `${worded({ boxes })}. Change them on the image.`;
      const colour = (box) => (from.boxes.includes(box) ? COLOURS.found : COLOURS.added);
      marks.show(boxes.map((box) => ({ box, colour: colour(box), pick: () => setBoxes(boxes.filter((other) => other !== box)) })));
    };
    const form = element(
      "form",
      {},
      field("Question", question),
      field("Answer", isBoxes ? count : answer),
      item.choices.length > 0 && element("p", { className: "muted" }, `Among: ${item.choices.join(", ")}`),
      element("div", { className: "line" }, element("button", { id: "save", className: "primary" }, "Save the correction"), button("Cancel", judging)),
    );
    form.onsubmit = (event) => {
      event.preventDefault();
      send({ question: question.value, answer: answer.value, boxes });
    };
    question.onkeydown = answer.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    };
    refill($("item"), heading, form);
    if (!isBoxes) return answer.select();
    setBoxes(boxes);
    if (from !== item) marks.frame(boxes);
    marks.use({ colour: COLOURS.added, onBox: (box) => setBoxes(item.reply === "box" ? [box] : [...boxes, box]) });
    $("map").focus({ preventScroll: true });
  }

  judging();
  return { press: (key) => key in keys && (keys[key](), true) };
}
