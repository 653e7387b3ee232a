// The page of `lookdown review`: who is reviewing, and the way through their items.
import { checkForm } from "./checking.js";
import { $, refill, shortcuts } from "./dom.js";
import { ratingForm } from "./rating.js";
import { call } from "./server.js";
import { COLOURS, Viewer } from "./viewer.js";

const LOOK = 500; // ms after a decision in which a click or a key is still meant for the record before
const viewer = new Viewer($("map"));
const about = await call("/review");
const isCheck = about.kind === "checks";
let who, queue = [], position = 0, form, turn = 0;

const query = () => new URLSearchParams(who);
const isBusy = () => $("item").ariaBusy === "true";

async function start() {
  who = { name: $("name").value.trim(), ...(isCheck && { arbiter: $("arbiter").checked }) };
  await loadQueue();
  sessionStorage.setItem("lookdown-reviewer", JSON.stringify(who));
  $("who").textContent = `${who.name}${who.arbiter ? ", arbiter" : ""}`;
  document.activeElement.blur();
  signedIn(true);
  await go(nextOpen(-1));
}

/** For a dataset, `done` is this person's own verdict. */
async function loadQueue() {
  queue = (await call(`/review/queue?${query()}`)).map(([key, done]) => ({ key, done }));
}

/** A build has changed the record, so the way goes on through the new sample. */
async function followRebuild(error) {
  if (error.status === 404) {
    await loadQueue();
    await go(nextOpen(-1));
  }
  throw error;
}

function signedIn(yes) {
  document.body.classList.toggle("signed-in", yes);
  $("sign-in").hidden = yes;
  $("who").hidden = !yes;
  $("finished").hidden = true;
  $("canvas").inert = !yes;
  form = null;
}

/** Past the end if there is none. */
function nextOpen(after) {
  const open = queue.flatMap(({ done }, number) => (done ? [] : [number]));
  return open.find((number) => number > after) ?? open[0] ?? queue.length;
}

/** Nothing changes until the item has come, so a failure leaves the page as it was. */
async function go(to) {
  const [mine, finished] = [++turn, to >= queue.length];
  const item = finished ? null : await call(`/review/items/${queue[to].key}?${query()}`);
  if (mine !== turn) return;
  [position, form] = [to, null];
  $("notices").replaceChildren();
  if (isCheck) showTally();
  const done = queue.filter((one) => one.done).length;
  $("position").textContent = finished ? `${done} of ${queue.length} decided` : `${to + 1} of ${queue.length}`;
  Object.assign($("done"), { max: queue.length || 1, value: done });
  $("previous").disabled = to === 0;
  $("next").disabled = finished;
  $("finished").hidden = !finished;
  $("canvas").inert = finished;
  refill($("item"));
  $("item").scrollTop = 0;
  if (finished) return showResult();
  const shown = viewer.show(item.image, item.fault);
  const around = [
    ...(item.ignored ?? []).map((box) => ({ box, colour: COLOURS.ignored, dashed: true })),
    ...(item.region ? [{ box: item.region, colour: COLOURS.example }] : []),
  ];
  const marks = { show: (boxes) => viewer.mark([...around, ...boxes]), use: useTool, frame };
  useTool(null);
  form = isCheck ? checkForm(item, marks, decide) : ratingForm(item, about.criteria, marks, decide);
  viewer.fit(item.region ?? (item.boxes?.length === 1 ? item.boxes[0] : null));
  await shown;
}

function frame(boxes) {
  const edge = (n) => boxes.map((box) => box[n]).reduce((a, b) => (n < 2 ? Math.min(a, b) : Math.max(a, b)));
  viewer.fit(boxes.length ? [0, 1, 2, 3].map(edge) : null);
}

function useTool(tool) {
  viewer.use(tool);
  $("hint").hidden = !tool;
}

function showResult() {
  const nothing = who.arbiter ? "No disagreement awaits you." : "Every record has its two reviewers.";
  $("finished-text").textContent = queue.length ? "All done, and saved." : nothing;
  $("report").src = `/report?${query()}`;
}

/** It moves on only once the decision is on disk, and takes no other until the next record can be seen. */
async function decide(decision) {
  if (!form || isBusy()) return;
  const at = position;
  $("item").ariaBusy = true;
  try {
    await call(`/review/items/${queue[at].key}`, { ...who, ...decision });
    queue[at].done = decision.verdict ?? true;
    $("written").textContent = "";
    await go(nextOpen(at));
    await new Promise((resolve) => setTimeout(resolve, LOOK));
  } catch (error) {
    await followRebuild(error);
  } finally {
    $("item").ariaBusy = false;
  }
}

/** Of this person alone: the figures of all would give away what the other reviewer decided. */
function showTally() {
  const count = (verdict) => queue.filter(({ done }) => done === verdict).length;
  $("tally").textContent = `You accepted ${count("accept")}, corrected ${count("correct")} and rejected ${count("reject")}.`;
}

const step = (by) => position + by >= 0 && go(position + by < queue.length ? position + by : nextOpen(-1)).catch(followRebuild);
$("title").textContent = isCheck ? `Review of ${about.title}` : about.title;
$("roles").hidden = $("outcome").hidden = !isCheck;
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  start();
};
$("who").onclick = () => {
  signedIn(false);
  $("name").select();
};
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("fit").onclick = () => viewer.fit();
$("write").onclick = async () => {
  const { path } = await call("/review/write", {});
  $("written").textContent = `Wrote ${path}`;
};
const forwarded = ["a", "b", "c", "d", "r", "Enter", "Escape"].map((key) => [key, () => !isBusy() && Boolean(form?.press(key))]);
shortcuts({ ...Object.fromEntries(forwarded), ",": () => form && step(-1), ".": () => form && step(1) });

signedIn(false);
const earlier = JSON.parse(sessionStorage.getItem("lookdown-reviewer"));
if (earlier) {
  $("name").value = earlier.name;
  $("arbiter").checked = Boolean(earlier.arbiter);
  await start();
}
