// The page of `lookdown serve`: what this tab shows, and what each control does.
import { card, spoken } from "./cards.js";
import { $, button, clearNotices, complain, element, refill, shortcuts, some, tell } from "./dom.js";
import { droppedFiles, named } from "./dropping.js";
import { classesOf, exampleTexts, withName } from "./examples.js";
import { marksAt, previewOf, showLegend } from "./ground.js";
import { importOldEntries } from "./importing.js";
import { catchUp, entriesOf, isCorrected, pictureOf, project, request, rowsOf, running, tables } from "./project.js";
import { call, download, send } from "./server.js";
import { showShelf } from "./shelf.js";
import { showSurvey } from "./survey.js";
import { showEarlier } from "./swipe.js";
import { showTable } from "./table.js";
import { showTimeline } from "./timeline.js";
import { COLOURS, Viewer } from "./viewer.js";
import { addFiles, showJobs, stop } from "./work.js";

const VIEWS = ["image", "table", "survey"];
const KINDS = ["html", "geojson", "csv", "jpg", "tif", "mp4", "zip"];
const viewer = new Viewer($("map"));
const [about] = await Promise.all([call("/v1/about"), importOldEntries().then(catchUp)]);
const address = new URLSearchParams(location.hash.slice(1));

/** The first five are in the address, so a reload comes back to them. `asked` is this tab's latest job. */
const state = {
  picture: address.get("picture"),
  entry: Number(address.get("entry")),
  table: Number(address.get("table")),
  view: address.get("view"),
  before: address.get("before"),
  region: null,
  examples: [],
  undo: [],
  tool: "move",
  asked: null,
};
/** What the viewer holds. `boxes` are those of one revision of one answer. */
const shown = { file: null, tool: null, boxes: null, fetching: null, marks: null, cards: null, revision: 0 };

const picture = () => pictureOf(state.picture);
const entry = () => project.entries.get(state.entry);
const table = () => project.jobs.get(state.table);
const typedExamples = () => withName(state.examples, $("like-name").value);
const isCorrecting = () => state.tool === "correct" || state.tool === "draw";

const TOOLS = {
  move: {},
  region: {
    hint: "Drag over the part to ask about.",
    colour: COLOURS.region,
    onBox(region) {
      $("one").checked = true;
      change({ region, tool: "move" });
      $("question").focus({ preventScroll: true });
    },
  },
  examples: {
    hint: "Drag a box round each of about three objects. Click one to unmark it.",
    colour: COLOURS.example,
    onBox: (box) => change({ examples: [...state.examples, { box, counter: $("counter").checked }] }),
  },
  ground: {
    hint: "Click or stroke over some of that ground. Click a mark to remove it.",
    colour: COLOURS.example,
    onPoints: (points) => change({ examples: [...state.examples, ...marksAt(points)] }),
  },
  correct: { hint: "Click a wrong box to remove it. For a missed object use Draw, or drag with Shift.", colour: COLOURS.added, onBox: addBox, pans: true },
  draw: { hint: "Drag round each missed object.", colour: COLOURS.added, onBox: addBox },
};

function change(fields = {}) {
  const before = { ...state };
  Object.assign(state, fields);
  if (!picture()) state.picture = project.pictures[0]?.id;
  if (state.picture !== before.picture) Object.assign(state, { region: null, examples: [] });
  if (!pictureOf(state.before) || state.before === state.picture) state.before = null;
  if (!entry() || entry().picture !== state.picture) state.entry = entriesOf(picture()).at(-1)?.id;
  if (state.entry !== before.entry) state.undo = [];
  if (!table()?.isTable) state.table = tables().at(-1)?.id;
  if (!VIEWS.includes(state.view) || (state.view === "table" ? !table() : project.pictures.length < 2)) state.view = "image";
  if (state.view === "image" && before.view !== "image") $("one").checked = true;
  if (!picture() || (isCorrecting() && !entry()?.count)) state.tool = "move";
  const place = ["picture", "entry", "table", "view", "before"].filter((key) => state[key]).map((key) => [key, state[key]]);
  if (location.hash.slice(1) !== `${new URLSearchParams(place)}`) history.replaceState(null, "", `#${new URLSearchParams(place)}`);
  render();
}

function open(id, entry) {
  $("one").checked = true;
  change({ picture: id, entry, view: "image" });
}

async function changeProject(path, body) {
  clearNotices();
  try {
    return await request(path, body);
  } finally {
    shown.cards = null; // a refused tick or name is taken back
    change();
  }
}

function removePicture(id) {
  const { name } = pictureOf(id);
  if (entriesOf(pictureOf(id)).some(isCorrected) && !confirm(`Remove ${name} and your corrections to it?`)) return;
  changeProject(`/v1/images/${id}`);
}

async function add(files) {
  clearNotices();
  await addFiles(files, about.limits.upload_bytes, open).finally(() => catchUp().then(() => change()));
}

/** Marked examples count for every question, until they are cleared. */
async function ask(question, examples = typedExamples()) {
  const all = $("all").checked;
  const id = await changeProject("/jobs", { question, image: state.picture, all, before: state.before, region: state.region, like: exampleTexts(examples) });
  change({ asked: id, tool: "move", ...(all && { table: id, view: "table" }) });
  settleAsked();
  await follow();
}

/** Shows what came of this tab's question. */
function settleAsked() {
  const job = project.jobs.get(state.asked);
  if (!job || job.state === "running") return;
  state.asked = null;
  if (job.error) complain(job.error);
  const answered = !job.isTable && project.entries.get(job.entries[0]);
  if (!answered) return;
  $("said").textContent = `${spoken(answered.answer)}${answered.answer.unsure ? ", unsure" : ""}`;
  if ($("question").value === job.question) $("question").value = "";
  if (answered.picture === state.picture) change({ entry: answered.id, view: "image" });
}

/** Takes up what jobs and other tabs have done. */
async function follow() {
  const fault = await catchUp().catch((error) => error);
  $("offline").textContent = fault ? (fault.status === 401 ? "Open the link that Lookdown printed, to go on." : fault.message) : "";
  clearTimeout(follow.timer);
  follow.timer = setTimeout(follow, running().length && !fault ? 200 : 1000);
  settleAsked();
  if (project.revision === shown.revision) showJobs();
  else change();
}

async function correct(fields, inverse) {
  const { entry, undo } = state;
  const added = await changeProject(`/entries/${entry}`, fields);
  if (inverse) undo.push(inverse(added));
  render();
  if (!("checked" in fields)) await teach(entry);
}

/** Not in turn with the corrections, which must not wait for it. */
async function teach(id) {
  if (!$("teach").value) return;
  $("teach").ariaBusy = true;
  await send(`/project/entries/${id}/teach`, { all: $("teach").value === "all" }).finally(() => ($("teach").ariaBusy = false));
  await follow();
}

function addBox(box) {
  correct({ add: box }, (number) => ({ box: number }));
}

function undo() {
  if (state.undo.length) correct(state.undo.pop());
}

function pickTool(tool) {
  change({ tool });
  if (state.tool === tool) $("map").focus({ preventScroll: true });
}

async function save(kind) {
  clearNotices();
  const ofTable = state.view !== "image";
  const stem = ofTable ? "answers" : picture().name.split("/").at(-1).replace(/\.[^.]*$/, "");
  const name = { zip: "annotations", jpg: `${stem}-annotated`, tif: `${stem}-mask`, mp4: `${stem}-annotated`, html: `${stem}-report` }[kind] ?? stem;
  const ofPicture = ["csv", "html"].includes(kind) ? { picture: state.picture } : { entry: state.entry };
  const query = new URLSearchParams(kind === "zip" ? {} : ofTable ? { table: state.table } : ofPicture);
  $(`save-${kind}`).ariaBusy = true;
  const remark = await download(`/project/download/${kind}?${query}`, `${name}.${kind}`).finally(() => ($(`save-${kind}`).ariaBusy = false));
  if (remark) tell(remark);
}

function render() {
  const { view } = state;
  shown.revision = project.revision;
  document.body.classList.toggle("empty", !picture());
  document.body.classList.toggle("overview", view !== "image");
  $("canvas").inert = view !== "image" || !picture();
  $("tabs").hidden = project.pictures.length < 2 && !table();
  $("show-table").disabled = !table();
  $("show-survey").hidden = project.pictures.length < 2;
  for (const name of VIEWS) $(`show-${name}`).ariaPressed = name === view;
  $("table").hidden = view !== "table";
  $("survey").hidden = view !== "survey";
  showShelf(project.pictures, picture(), { open, remove: removePicture });
  showJobs();
  renderPicture();
  renderMap();
  showEarlier(viewer, project.pictures, picture(), state.before, {
    choose: (before) => change({ before }),
    refuse: (why) => (change({ before: null }), complain(why)),
  });
  renderForm();
  renderCards();
  renderDownloads();
  $("table-question").textContent = $("survey-question").textContent = table()?.question ?? "";
  if (view === "table") showTable(table(), { open, redraw: render });
  if (view === "survey") showSurvey(project.pictures, table(), table() ? rowsOf(table()) : [], open);
}

async function renderPicture() {
  const image = picture();
  const file = image && `${image.id} ${image.place}`;
  if (file === shown.file) return;
  shown.file = file;
  viewer.show(null, image ? "Opening the image" : "");
  if (!image) return;
  const details = await call(image.url).catch((error) => ({ fault: error.message }));
  if (shown.file !== file) return;
  if (details.fault) return viewer.show(null, details.fault);
  viewer.show(Object.assign(image, details));
  render();
}

async function fetchBoxes({ id, revision }) {
  if (shown.fetching === `${id} ${revision}`) return;
  const wanted = (shown.fetching = `${id} ${revision}`);
  const boxes = await call(`/project/entries/${id}`).catch(() => null);
  if (shown.fetching !== wanted) return;
  if (!boxes) return void (shown.fetching = null);
  shown.boxes = boxes;
  if (boxes.times && id === state.entry) showFrame(Math.min(...boxes.times));
  renderMap();
}

function showFrame(time) {
  picture().time = time;
  if (picture().width) viewer.show(picture());
  renderMap();
}

function renderMap() {
  const { region, examples, tool } = state;
  if (entry()) fetchBoxes(entry());
  if (tool !== shown.tool) viewer.use(TOOLS[(shown.tool = tool)].hint && TOOLS[tool]);
  const boxes = entry() && shown.boxes?.id === state.entry ? shown.boxes : null;
  const { time } = picture() ?? {};
  showTimeline(picture(), boxes?.times ?? [], showFrame);
  const marks = [time, boxes, tool, region, examples];
  if (marks.some((part, n) => part !== shown.marks?.[n])) viewer.mark(marksOf(boxes?.boxes.filter((_, n) => !boxes.times || boxes.times[n] === time) ?? []));
  shown.marks = marks;
  const marked = previewOf(picture(), examples, () => viewer.inView, renderMap);
  const cover = (tool === "ground" && marked) || boxes?.cover || marked;
  if (cover !== shown.cover) {
    viewer.cover((shown.cover = cover));
    showLegend(cover);
  }
  $("ground-kind").hidden = tool !== "ground";
  for (const name in TOOLS) $(`tool-${name}`).ariaPressed = name === tool;
  $("tool-correct").disabled = !entry()?.count || Boolean(picture()?.duration);
  $("tool-examples").disabled = Boolean(picture()?.time); // examples are taken from a video's first frame
  $("tool-draw").hidden = $("undo").hidden = $("teach").hidden = !isCorrecting();
  $("undo").disabled = !state.undo.length;
  $("hint").hidden = tool === "move";
  $("hint-text").textContent = TOOLS[tool].hint ?? "";
  const { name, width, height } = picture() ?? {};
  $("title").textContent = [name, width && `${width.toLocaleString("en")} × ${height.toLocaleString("en")} px`].filter(Boolean).join(" · ");
}

function marksOf(boxes) {
  const { region, examples, tool } = state;
  const found = boxes.map(([box, number, drawn]) => ({
    box,
    colour: drawn ? COLOURS.added : shown.boxes.gone.includes(number) ? COLOURS.counter : COLOURS.found,
    pick: tool === "correct" && (() => correct({ box: number }, () => ({ box: number, removed: false }))),
  }));
  const marked = examples.map((one) => ({
    box: one.box,
    colour: one.counter ? COLOURS.counter : COLOURS.example,
    isPoint: one.isGround,
    pick: tool === (one.isGround ? "ground" : "examples") && (() => change({ examples: examples.filter((other) => other !== one) })),
  }));
  const outline = (box, colour) => (box ? [{ box, colour, dashed: true }] : []);
  const answer = tool === "examples" ? [] : [...outline(entry()?.answer.region, COLOURS.found), ...found];
  return [...answer, ...outline(region, COLOURS.region), ...marked];
}

function renderForm() {
  const { region, examples } = state;
  $("scope").hidden = project.pictures.length < 2;
  if ($("scope").hidden) $("one").checked = true;
  $("all-text").textContent = `All ${project.pictures.length.toLocaleString("en")} images`;
  $("region").hidden = !region || $("all").checked;
  $("region-text").textContent = region && `Only the region, ${region[2] - region[0]} × ${region[3] - region[1]} px`;
  $("like").hidden = !examples.length;
  $("like-text").textContent = [`Questions go by the ${some(examples.length, "example")} marked`, ...classesOf(examples)].join(" · ");
  $("count-like").textContent = examples.length && examples.every((one) => one.isGround) ? "Measure these" : "Count like these";
  if (!examples.length) $("counter").checked = false;
  $("ask").disabled = $("count-like").disabled = !picture();
  $("suggestions").hidden = Boolean(entry() || state.asked) || state.view !== "image";
}

/** A picture's answers, or the list of tables. They are left alone unless changed, since one may be typed in. */
function renderCards() {
  const items = (state.view === "image" ? entriesOf(picture()) : tables()).reverse();
  const cards = JSON.stringify([state.view, state.entry, state.table, items.map((one) => [one.id, one.revision, one.state, one.size])]);
  if (cards === shown.cards) return;
  shown.cards = cards;
  refill($("answers"), items.map(state.view === "image" ? answerCard : tableCard));
}

function answerCard(one) {
  return card(one, one.id === state.entry, {
    select: () => change({ entry: one.id }),
    check: (checked) => correct({ checked, seen: one.revision }),
    rename: (label) => changeProject(`/entries/${one.id}`, { label: label || one.count.label }),
    pick(boxes) {
      $("one").checked = true;
      $("like-name").value = "";
      change({ examples: boxes.map((box) => ({ box })), region: one.answer.region ?? null });
      ask(one.answer.question);
    },
    forget() {
      if (!isCorrected(one) || confirm("Remove this answer and your corrections to it?")) changeProject(`/entries/${one.id}`);
    },
  });
}

function tableCard({ id, question, size, examples, state: stage, error }) {
  const selected = id === state.table;
  const facts = [some(size, "image"), examples && `like ${some(examples, "example")}`, stage !== "done" && stage, error];
  const header = element(
    "header",
    {},
    button(question, () => change({ table: id }), { id: `table-${id}`, className: "plain question", ariaPressed: selected }),
    button("×", () => changeProject(`/jobs/${id}`), { className: "plain", ariaLabel: "Remove this table", title: "Its answers stay with their images" }),
  );
  return element("article", { className: selected ? "card selected" : "card" }, header, element("p", { className: "muted" }, facts.filter(Boolean).join(" · ")));
}

function renderDownloads() {
  const ofTable = state.view !== "image";
  const offer = (kind, why, title) => Object.assign($(`save-${kind}`), { disabled: Boolean(why), title: why || title });
  const unasked = ofTable ? !table() && "Ask about all images first" : !entry() && "Ask a question first";
  const what = ofTable ? "the table" : "all answers about this image";
  offer("html", unasked, `A page to print or send, of ${what}`);
  offer("geojson", unasked || (!ofTable && !picture().placed && "This image has no position on the ground"), ofTable ? "The objects of the total" : "The boxes on the image");
  offer("csv", unasked, `A row for each answer, of ${what}`);
  offer("jpg", ofTable ? "Open an image first" : unasked, "The image with its boxes");
  offer("mp4", unasked, "The video with its objects followed");
  $("save-mp4").hidden = ofTable || !picture()?.duration;
  $("save-tif").hidden = ofTable || !entry()?.hasCover;
  offer("zip", ![...project.entries.values()].some(isCorrected) && "Correct or check a count first", "All corrected counts, to train a detector on");
}

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", async (event) => {
  event.preventDefault();
  await add(await droppedFiles(event.dataTransfer));
});
$("add").onclick = $("choose").onclick = () => $("files").click();
$("files").onchange = () => {
  add(named($("files").files));
  $("files").value = "";
};
$("delete").onclick = () => {
  const warning = "Delete all of this project's answers, corrections, tables and uploads, for everyone? The served folder stays as it is.";
  if (confirm(warning)) changeProject("");
};

$("question").maxLength = about.limits.question_characters;
$("form").onsubmit = (event) => {
  event.preventDefault();
  if (picture()) ask($("question").value);
};
$("like").onsubmit = async (event) => {
  event.preventDefault();
  const examples = typedExamples();
  const names = classesOf(examples);
  const isGround = (name) => examples.some((one) => one.isGround && one.name === name);
  for (const name of names.length ? names : ["objects"]) await ask(isGround(name) ? `What share is covered by ${name}?` : `How many ${name} are there?`, examples);
};
$("next-class").onclick = () => {
  if (!$("like-name").value.trim()) return complain("First type what these examples are.");
  change({ examples: typedExamples(), tool: "examples" });
  $("like-name").value = "";
  $("counter").checked = false;
};
$("teach").onchange = () => teach(state.entry);
const suggest = (text) => {
  $("question").value = text;
  $("form").requestSubmit();
  $("question").focus({ preventScroll: true });
};
$("suggestions").append(...about.suggestions.map((text) => button(text, () => suggest(text))));
$("scope").onchange = render;
$("clear-region").onclick = () => change({ region: null });
$("clear-examples").onclick = () => change({ examples: [] });
$("undo").onclick = undo;
$("fit").onclick = () => viewer.fit();
for (const view of VIEWS) $(`show-${view}`).onclick = () => change({ view });
for (const tool in TOOLS) $(`tool-${tool}`).onclick = () => pickTool(tool);
for (const kind of KINDS) $(`save-${kind}`).onclick = () => save(kind);
shortcuts({
  "/": () => $("question").focus(),
  m: () => pickTool("move"),
  r: () => pickTool("region"),
  e: () => pickTool("examples"),
  g: () => pickTool("ground"),
  c: () => pickTool("correct"),
  d: () => pickTool("draw"),
  u: undo,
  Escape({ target }) {
    if (target.matches("input")) target.blur();
    else if (state.tool !== "move") change({ tool: "move" });
    else if (state.asked) stop(state.asked);
  },
});

change();
follow();
