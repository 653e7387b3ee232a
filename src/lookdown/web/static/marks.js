// Boxes on one canvas. A Leaflet shape for each is too slow for a mosaic's tens of thousands.
const CURRENT = "#ff4fd8";
const OUTLINED = 3000; // of those in view

/** A renderer, so that Leaflet moves and scales the canvas with the map. */
export const Marks = L.Canvas.extend({
  /** Each mark is { box, colour, dashed }. */
  show(marks, current) {
    Object.assign(this, { marks, current });
    this._container.dataset.current = current?.box ?? "";
    this._update();
  },

  _draw() {
    if (!this.marks) return;
    const [pen, { min, max }] = [this._ctx, this._bounds];
    const [scale, origin] = [2 ** this._map.getZoom(), this._map.getPixelOrigin()];
    const placed = ({ box: [x1, y1, x2, y2] }) => [x1 * scale - origin.x, y1 * scale - origin.y, (x2 - x1) * scale, (y2 - y1) * scale];
    const seen = this.marks.map((mark) => [mark, placed(mark)]).filter(([, [x, y, width, height]]) => x < max.x && y < max.y && x + width > min.x && y + height > min.y);
    const stroke = (rectangle, strokeStyle, lineWidth, dashed) => {
      Object.assign(pen, { strokeStyle, lineWidth }).setLineDash(dashed ? [7, 6] : []);
      pen.strokeRect(...rectangle);
    };
    for (const [{ colour }, [x, y]] of seen.filter(([mark]) => mark.isPoint)) for (const [ink, line] of [["#000", 4], [colour, 2]]) stroke([x - 3, y - 3, 6, 6], ink, line);
    // A dark line under each keeps it visible on snow and sand.
    if (seen.length <= OUTLINED) for (const [, rectangle] of seen) stroke(rectangle, "#0007", 4);
    for (const [{ colour, dashed }, rectangle] of seen) {
      if (Math.max(rectangle[2], rectangle[3]) > 4) stroke(rectangle, colour, 2, dashed);
      else Object.assign(pen, { fillStyle: colour }).fillRect(rectangle[0], rectangle[1], Math.max(2, rectangle[2]), Math.max(2, rectangle[3]));
    }
    if (!this.current) return;
    const [x, y, width, height] = placed(this.current);
    for (const [colour, line] of [["#000", 6], [CURRENT, 3]]) stroke([x - 5, y - 5, width + 10, height + 10], colour, line);
  },
});
