export const $ = (id) => document.getElementById(id);

/** Children are nodes or text. Nothing on these pages is ever parsed as HTML. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const button = (text, onclick, more = {}) => element("button", { type: "button", onclick, ...more }, text);
export const percent = (share) => `${share < 1 ? Math.min(99, Math.round(100 * share)) : 100}%`;
export const some = (count, noun, many = `${noun}s`) => `${count.toLocaleString("en")} ${count === 1 ? noun : many}`;

/** Replaces what `parent` holds. A control with the id of the focused one takes over the focus. */
export function refill(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.id;
  parent.replaceChildren(...children.flat().filter(Boolean));
  if (focused) $(focused)?.focus({ preventScroll: true });
}

const NOTICE_SECONDS = 15;
export const clearNotices = () => $("notices").replaceChildren();

/** A notice takes the place of the one before, and goes by itself. */
export function tell(message, kind = "") {
  const notice = element("div", { className: `notice ${kind}` }, element("span", {}, message));
  notice.append(button("×", () => notice.remove(), { ariaLabel: "Dismiss", className: "plain" }));
  $("notices").replaceChildren(notice);
  setTimeout(() => notice.remove(), 1000 * NOTICE_SECONDS);
}

export const complain = (message) => tell(message, "fault");

/** Whatever fails is told to the user, unless they cancelled it. */
addEventListener("unhandledrejection", (event) => {
  if (event.reason?.name !== "AbortError") complain(event.reason?.message ?? String(event.reason));
  if (event.reason?.name === "AbortError" || "status" in Object(event.reason)) event.preventDefault();
});

/** Single keys, which do not act while the user types. */
export function shortcuts(actions) {
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("textarea, input:not([type=radio], [type=checkbox])");
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    if (typing && event.key !== "Escape") return;
    if (action(event) !== false) event.preventDefault();
  });
}
