// One question's answers for many images.
import { badges, spoken } from "./cards.js";
import { $, button, element, percent, refill, some } from "./dom.js";
import { rowsOf } from "./project.js";
import { call } from "./server.js";
import { thumbnailOf } from "./thumbnails.js";

const ROWS_AT_ONCE = 100;
const words = new Intl.Collator(undefined, { numeric: true });
const COLUMNS = {
  Image: (a, b) => a.picture.order - b.picture.order,
  Answer: (a, b) => words.compare(a.entry.answer.answer, b.entry.answer.answer),
  Confidence: (a, b) => (a.entry.answer.confidence ?? 1) - (b.entry.answer.confidence ?? 1),
  Note: (a, b) => a.entry.answer.unsure - b.entry.answer.unsure,
};
let order = { by: "Image", sign: 1 };
let most = ROWS_AT_ONCE;
let adding = Promise.resolve();
let drawn, totalFor;

export const stateOf = (rows) => rows.map(({ entry, picture }) => `${entry.id} ${entry.revision} ${picture.place} ${picture.name}`).join();

export function showTable(job, on) {
  const rows = rowsOf(job);
  showTotal(job, rows);
  const lines = rows.toSorted((a, b) => order.sign * COLUMNS[order.by](a, b)).slice(0, most);
  $("more").hidden = rows.length <= most;
  $("more").textContent = `Show more (${(rows.length - most).toLocaleString("en")} left)`;
  $("more").onclick = () => ((most *= 2), on.redraw());
  const heading = (name) => {
    const sort = () => {
      order = { by: name, sign: order.by === name ? -order.sign : 1 };
      on.redraw();
    };
    const ariaSort = order.by !== name ? "none" : order.sign > 0 ? "ascending" : "descending";
    return element("th", { scope: "col", ariaSort }, button(name, sort, { id: `sort-${name}`, className: "plain" }));
  };
  const line = ({ entry, picture }) => {
    const { answer } = entry;
    const open = element("button", { id: `row-${entry.id}`, className: "plain row", onclick: () => on.open(picture.id, entry.id) });
    open.append(thumbnailOf(picture), element("span", {}, picture.name));
    const cells = [
      open,
      element("strong", {}, spoken(answer)),
      answer.confidence === null ? "" : percent(answer.confidence),
      [...badges(entry), element("span", { className: "muted" }, answer.error || answer.note)],
    ];
    return element("tr", {}, cells.map((cell) => element("td", {}, cell)));
  };
  const state = JSON.stringify(order) + stateOf(lines);
  if (state === drawn) return;
  drawn = state;
  refill($("table-head"), Object.keys(COLUMNS).map(heading));
  refill($("table-body"), lines.map(line));
}

/** The server merges what the images share, once the job has ended. */
async function showTotal(job, rows) {
  const asked = `${job.id} ${job.state} ${job.size} ${stateOf(rows)}`;
  if (asked === totalFor) return;
  totalFor = asked;
  const unsure = rows.filter(({ entry }) => entry.answer.unsure && !entry.answer.error).length;
  const failed = rows.filter(({ entry }) => entry.answer.error).length;
  const part = rows.length < job.size ? `${rows.length.toLocaleString("en")} of ` : "";
  const facts = [part + some(job.size, "image"), unsure && `${unsure} unsure`, failed && `${failed} unreadable`];
  const start = `${facts.filter(Boolean).join(", ")}. `;
  const counts = rows.filter(({ entry }) => entry.count).map(({ entry }) => entry.answer.value ?? 0);
  const sum = counts.length ? `Their counts add up to ${counts.reduce((a, b) => a + b)}${job.state === "running" ? " so far." : "; merging what they share…"}` : "";
  $("table-total").textContent = start + sum;
  if (job.state === "running") return;
  // One at a time: a large survey takes a while, and a browser has few connections.
  adding = adding.catch(() => {}).then(() => asked === totalFor && call(`/project/jobs/${job.id}/total`));
  const total = await adding.catch((error) => {
    totalFor = null;
    throw error;
  });
  if (asked !== totalFor) return;
  const figure = total && (total.cover ? `Over the ground: ${total.cover}` : total.count === null ? `Sum: ${total.sum}` : `Total on the ground: ${total.lower_bound ? "at least " : ""}${total.count}`);
  const rest = part && " Ask it again to go on with the rest.";
  refill($("table-total"), start, total && [element("b", {}, figure, total.unsure && " (unsure)", ". "), total.note], rest);
}
