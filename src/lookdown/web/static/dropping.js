const PICTURE = /\.(jpe?g|jpe|jfif|mpo|png|webp|bmp|tiff?|jp2|mp4|mov|m4v)$/i;

/** The dropped files, and the pictures inside dropped folders, each as { file, name } with its path in the name. */
export function droppedFiles({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  return entries.length ? filesIn(entries) : named(files);
}

export const named = (files) => [...files].map((file) => ({ file, name: file.name }));

async function filesIn(entries) {
  const files = [];
  for (const entry of entries) {
    if (entry.isFile) files.push({ file: await new Promise((resolve, reject) => entry.file(resolve, reject)), name: entry.fullPath.slice(1) });
    for (const reader = entry.createReader?.(); reader; ) {
      const more = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
      if (!more.length) break;
      const wanted = more.filter(({ name, isFile }) => !name.startsWith(".") && (!isFile || PICTURE.test(name)));
      files.push(...(await filesIn(wanted)));
    }
  }
  return files;
}
