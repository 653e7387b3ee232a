const GONE = "Lookdown does not answer. Is it still running?";
const failure = (message, status) => Object.assign(new Error(message), { status });

/** They go with every request. */
export const headers = {};

export async function send(path, body, options = {}) {
  const posting = { method: "POST", headers: { ...headers, "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { headers, ...(body && posting), ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : failure(GONE, 0);
  });
  if (response.ok) return response;
  const fault = await response.json().catch(() => null);
  throw failure(fault?.error?.message ?? `The server failed (${response.status}).`, response.status);
}

export const call = async (...request) => (await send(...request)).json();

/** By XMLHttpRequest, since fetch does not tell how much has been sent. */
export function upload(file, name, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open("POST", `/project/v1/images?${new URLSearchParams({ name })}`);
    for (const name in headers) request.setRequestHeader(name, headers[name]);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(failure(`${name}: the upload broke off.`, 0));
    request.onabort = () => reject(signal.reason);
    request.onload = () => {
      if (request.status === 201) resolve(request.response);
      else reject(failure(request.response?.error?.message ?? `${name}: not stored.`, request.status));
    };
    signal.onabort = () => request.abort();
    request.send(file);
  });
}

export const urlOf = (image) => image.url ?? `/v1/images/${image.id}`;

export const frameOf = (image) => (image.time ? `?time=${image.time}` : "");

/** An object URL, to be revoked by the caller. For a mosaic without overviews it can take a while. */
export async function thumbnail(image, signal) {
  return URL.createObjectURL(await (await send(`${urlOf(image)}/thumbnail${frameOf(image)}`, null, { signal })).blob());
}

/** Gives what the server has to say about the file. */
export async function download(path, name) {
  const response = await send(path);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return decodeURIComponent(response.headers.get("Lookdown-Remark"));
}
