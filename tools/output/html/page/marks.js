// What the timeline shows besides memory: steps, named ranges, refusals, the card's size, and the times that do not count.
/* exported Marks */

class Marks {
  static laneHeight = 17;
  static mostLanes = 3;

  /** @param {ProcessData} process @param {PlaceData} place */
  constructor(process, place) {
    this.process = process;
    this.place = place;
    /** @type {number[]} */
    const ends = [];
    /** Each range gets the first lane that is free at its start. */
    this.lanes = process.ranges.map(([start, end]) => {
      const free = ends.findIndex((other) => other <= start);
      const lane = free < 0 ? Math.min(ends.length, Marks.mostLanes) : free;
      ends[lane] = end;
      return lane;
    });
    this.firstRangeLane = process.steps.length > 0 ? 1 : 0;
    this.headroom = (this.firstRangeLane + Math.min(ends.length, Marks.mostLanes)) * Marks.laneHeight;
  }

  /** @param {Canvas} canvas @param {PlotArea} area */
  paint(canvas, area) {
    this.paintGaps(canvas, area);
    this.paintSteps(canvas, area);
    this.paintRanges(canvas, area);
    const bad = colour("bad");
    const y = area.y(this.place.capacity);
    if (this.place.capacity > 0 && y >= area.top) {
      Object.assign(canvas, { strokeStyle: bad, fillStyle: bad });
      canvas.setLineDash([6, 4]);
      canvas.stroke(new Path2D(`M${PlotArea.left} ${y}h${area.width}`));
      canvas.fillText(`the card, ${bytesText(this.place.capacity)}`, PlotArea.left + 6, y - 8);
    }
    for (const [time] of this.place.failures.filter((failure) => area.shows(failure[0]))) {
      area.drawRule(canvas, time, bad);
      canvas.fillStyle = bad;
      canvas.fill(new Path2D(`M${area.x(time) - 5} ${area.top}h10l-5 8z`));
    }
    if (this.process.stretches.some(({ from, to }) => from <= area.from && area.to <= to)) return;
    canvas.fillStyle = colour("good");
    for (const { from, to } of this.process.stretches) canvas.fillRect(area.x(from), area.floor + 2, Math.max(area.x(to) - area.x(from), 3), 4);
  }

  /** On a page for one named range, the time between its instances is veiled. @param {Canvas} canvas @param {PlotArea} area */
  paintGaps(canvas, area) {
    canvas.fillStyle = `${colour("card")}b0`;
    this.process.spans?.forEach(([start], i, spans) => {
      const end = i > 0 ? spans[i - 1][1] : start;
      canvas.fillRect(area.x(end), area.top, area.x(start) - area.x(end), PlotArea.height);
    });
  }

  /** @param {Canvas} canvas @param {PlotArea} area */
  paintSteps(canvas, area) {
    const [ink, line] = [colour("faint"), `${colour("faint")}50`];
    let [lastRule, labelEnd] = [-Infinity, -Infinity];
    for (const [time, number] of this.process.steps) {
      const x = area.x(time);
      if (!area.shows(time) || x < lastRule + 8) continue;
      lastRule = x;
      area.drawRule(canvas, time, line);
      canvas.fillStyle = ink;
      canvas.fillRect(Math.floor(x), 10, 1, 7);
      if (x < labelEnd) continue;
      const label = `step ${countText(number)}`;
      const { width } = canvas.measureText(label);
      if (x + 3 + width <= area.x(area.to)) canvas.fillText(label, x + 3, 7);
      labelEnd = x + width + 14;
    }
  }

  /** @param {Canvas} canvas @param {PlotArea} area */
  paintRanges(canvas, area) {
    const [fill, ink] = [colour("range"), colour("text")];
    this.process.ranges.forEach(([start, end, name], i) => {
      const [left, right] = [area.x(Math.max(start, area.from)), area.x(Math.min(end, area.to))];
      if (this.lanes[i] >= Marks.mostLanes || right < left) return;
      const top = 2 + (this.firstRangeLane + this.lanes[i]) * Marks.laneHeight;
      canvas.fillStyle = fill;
      canvas.fillRect(left, top, Math.max(right - left - 1, 1), Marks.laneHeight - 2);
      canvas.fillStyle = ink;
      if (right - left > 24 && canvas.measureText(pageData.texts[name]).width < right - left - 6) canvas.fillText(pageData.texts[name], left + 3, top + 8);
    });
  }

  /** @param {number} time @param {PlotArea} area @returns {string[]} a phrase for each mark at that time */
  describe(time, area) {
    const { steps, stepCount, ranges } = this.process;
    const refusal = this.place.failures.findLast(([at]) => Math.abs(area.x(at) - area.x(time)) < 6);
    const step = steps.length === stepCount ? steps.findLast(([start]) => start <= time) : undefined;
    const open = ranges.filter(([start, end]) => start <= time && time <= end).map((range) => pageData.texts[range[2]]);
    return [refusal ? `At ${secondsText(refusal[0], area.to - area.from)}: ${pageData.texts[refusal[1]]}` : "", step ? `Step ${countText(step[1])}` : "", open.length > 0 ? `In ${open.join(" > ")}` : ""].filter(Boolean);
  }
}
