// Answers and corrections. They are kept in this browser, by the image's content, and nowhere else.

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const FORMAT_VERSION = 1;
const opening = indexedDB.open("lookdown", FORMAT_VERSION);
opening.onupgradeneeded = () => opening.result.createObjectStore("entries", { keyPath: "key" });
const database = await done(opening);
const store = (mode) => database.transaction("entries", mode).objectStore("entries");

/**
 * Oldest first. Each is { key, version, answer, boxes, counted, region, examples, batch, checked }:
 * `answer` is as the server gave it, and `boxes` are its boxes with the user's corrections.
 */
export const entries = await done(store("readonly").getAll());

/** Settles once the change is stored, which is later than the request's success. */
function committed({ transaction }) {
  transaction.commit();
  return new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(new Error(`This browser could not keep the change: ${transaction.error?.message}`));
  });
}

export const save = (entry) => committed(store("readwrite").put(entry));

export function record(fields) {
  const key = Math.max(Date.now() + Math.random(), (entries.at(-1)?.key ?? 0) + 1);
  const entry = { key, boxes: fields.answer.boxes, checked: false, ...fields };
  entries.push(entry);
  save(entry);
  return entry;
}

export function forget(entry) {
  entries.splice(entries.indexOf(entry), 1);
  return committed(store("readwrite").delete(entry.key));
}

export function changes({ answer, boxes }) {
  const added = boxes.filter((found) => found.added).length;
  const removed = answer.boxes.length - (boxes.length - added);
  return added || removed ? `${added} added, ${removed} removed` : "";
}

export const isTouched = (entry) => Boolean(entry.counted && (entry.checked || changes(entry)));

/** The answer as it stands. A corrected one stays unsure, if it was, until the user has checked it all. */
export function current(entry) {
  const { answer, boxes, checked } = entry;
  if (!isTouched(entry)) return answer;
  const said = `The model said ${answer.answer}.`;
  const note = [changes(entry) && `Corrected by hand: ${changes(entry)}.`, checked && "Checked by hand.", said];
  return {
    ...answer,
    answer: String(boxes.length),
    value: boxes.length,
    range: undefined,
    boxes: boxes.map(({ box, label, score }) => ({ box, label, score })),
    confidence: null,
    unsure: answer.unsure && !checked,
    lower_bound: Boolean(answer.lower_bound) && !checked,
    note: [...note, !checked && answer.note].filter(Boolean).join(" "),
  };
}
