// Chooses the frame of a video that is shown. Each object's box is in the frame that shows it best.
import { $, some } from "./dom.js";

const spoken = (seconds) => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;

/** `times` are those of the answer's boxes. */
export function showTimeline(video, times, onTime) {
  $("timeline").hidden = !video?.duration;
  if (!video?.duration) return;
  const now = video.time ?? 0;
  const frames = [...new Set(times)].sort((a, b) => a - b);
  Object.assign($("time"), { max: video.duration, value: now, onchange: () => onTime($("time").valueAsNumber) });
  for (const [id, time] of [["earlier", frames.findLast((time) => time < now)], ["later", frames.find((time) => time > now)]]) {
    Object.assign($(id), { disabled: time === undefined, onclick: () => onTime(time) });
  }
  const here = times.filter((time) => time === now).length;
  $("time-text").textContent = spoken(now) + (times.length ? ` · ${here} of ${some(times.length, "object")}` : "");
}
