// What is under way: this tab's uploads and the project's jobs, each with its progress and a Cancel button.
import { $, button, complain, element, some } from "./dom.js";
import { catchUp, project, request, running } from "./project.js";
import { upload } from "./server.js";

const lines = new Map();

/** Without a share, the bar only shows that something is going on. */
function report(key, cancel, text, share) {
  if (!lines.has(key)) {
    lines.set(key, element("div", { className: "work" }, element("span"), button("Cancel", cancel), element("progress", { ariaLabel: "Progress" })));
    $("work").append(lines.get(key));
  }
  const [words, , bar] = lines.get(key).children;
  words.textContent = text;
  if (share === undefined) bar.removeAttribute("value");
  else bar.value = share;
}

function end(key) {
  lines.get(key)?.remove();
  lines.delete(key);
}

export const stop = (id) => request(`/jobs/${id}/stop`, {});

export function showJobs() {
  for (const key of lines.keys()) if (typeof key === "number" && project.jobs.get(key)?.state !== "running") end(key);
  for (const { id, isTable, size, entries } of running()) {
    const { what = "Looking", done, total } = project.progress[id] ?? {};
    const text = isTable && what !== "Aligning" ? `Image ${Math.min(size, entries.length + 1)} of ${size}` : total ? `${what}: ${done} of ${total}` : what;
    const part = total ? done / total : undefined;
    report(id, () => stop(id), text, isTable ? (entries.length + (part ?? 0)) / size : part);
  }
}

/** `onFirst` gets the id of the first picture that was taken. */
export async function addFiles(files, limit, onFirst) {
  if (!files.length) return complain("Nothing was added: there is no JPEG, PNG, TIFF, JPEG 2000, WebP or BMP image in that.");
  const [controller, faults] = [new AbortController(), []];
  try {
    for (const [number, { file, name }] of files.entries()) {
      const onProgress = (share) => report(controller, () => controller.abort(), `Adding ${name}`, (number + share) / files.length);
      onProgress(0);
      try {
        if (file.size > limit) throw new Error(`${name}: the file is past the limit of ${limit / 1e9} GB`);
        const id = await upload(file, name, controller.signal, onProgress);
        if (number === faults.length) await catchUp().then(() => onFirst(id));
      } catch (error) {
        controller.signal.throwIfAborted();
        faults.push(error.message);
      }
    }
  } finally {
    end(controller);
    if (faults.length) complain(faults.length > 1 ? `${some(faults.length, "file")} were not added. ${faults.slice(0, 3).join(". ")}` : faults[0]);
  }
}
