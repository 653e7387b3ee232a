// The page of 0.2.0 kept its answers in the browser. They move to the project that has their pictures.
import { complain, some, tell } from "./dom.js";
import { call } from "./server.js";

const done = (request, event = "success") =>
  new Promise((resolve, reject) => {
    request.addEventListener(event, () => resolve(request.result));
    request.onerror = request.onabort = () => reject(request.error);
  });

export async function importOldEntries() {
  if (!(await indexedDB.databases?.())?.some(({ name }) => name === "lookdown")) return;
  const database = await done(indexedDB.open("lookdown"));
  try {
    const entries = await done(database.transaction("entries").objectStore("entries").getAll());
    const taken = new Set(entries.length ? await call("/project/import", entries) : []);
    const removal = database.transaction("entries", "readwrite");
    for (const key of taken) removal.objectStore("entries").delete(key);
    await done(removal, "complete");
    const left = entries.length - taken.size;
    const others = left ? ` It still holds ${left} about other folders: serve each where it lay, to move them too.` : "";
    if (taken.size) tell(`${some(taken.size, "answer")} from this browser moved into the project.${others}`);
  } catch (error) {
    complain(`The answers that this browser kept could not be moved into the project: ${error.message}`);
  } finally {
    database.close();
  }
}
