// This tab's copy of the project. Only the server changes it, so all tabs agree.
import { call, headers, send } from "./server.js";

/** `pictures` are in the shelf's order. The others are by id, oldest first. */
export const project = { pictures: [], entries: new Map(), jobs: new Map(), progress: {}, revision: 0 };
let byId = new Map();
let turn = Promise.resolve();

export const pictureOf = (id) => byId.get(id);
export const entriesOf = (picture) => [...project.entries.values()].filter((entry) => entry.picture === picture?.id);
export const tables = () => [...project.jobs.values()].filter((job) => job.isTable);
export const running = () => [...project.jobs.values()].filter((job) => job.state === "running");
export const isCorrected = ({ count }) => Boolean(count?.checked || count?.changes);

/** Each is { entry, picture }, in the shelf's order. */
export function rowsOf(job) {
  const rows = job.entries.map((id) => project.entries.get(id)).map((entry) => ({ entry, picture: byId.get(entry.picture) }));
  return rows.sort((a, b) => a.picture.order - b.picture.order);
}

/** Changes and the fetches between them keep their order. */
function inTurn(task) {
  const result = turn.then(task);
  turn = result.catch(() => {});
  return result;
}

async function fetchChanges() {
  const { name, revision, pictures, entries, jobs, progress } = await call(`/project?since=${project.revision}`);
  headers["Lookdown-Project"] = name;
  if (pictures) {
    const known = (picture, order) => Object.assign(byId.get(picture.id) ?? { url: `/project/v1/images/${picture.id}` }, picture, { order });
    Object.assign(project, { pictures: pictures.map(known), entries: new Map(), jobs: new Map() });
    byId = new Map(project.pictures.map((picture) => [picture.id, picture]));
  }
  for (const entry of entries) project.entries.set(entry.id, entry);
  for (const job of jobs) project.jobs.set(job.id, job);
  Object.assign(project, { revision, progress });
}

export const catchUp = () => inTurn(fetchChanges);

/** Gives the server's reply once the copy holds the change. Without a body, it removes. */
export const request = (path, body) =>
  inTurn(async () => {
    try {
      const response = await send(`/project${path}`, body, body ? {} : { method: "DELETE" });
      return response.status === 204 ? null : await response.json();
    } finally {
      await fetchChanges().catch(() => {});
    }
  });
