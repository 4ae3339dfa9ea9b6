// The layers over time, with the card's capacity, named ranges and refusals.
/* exported Timeline */

class Timeline {
  static laneHeight = 17;
  static mostLanes = 3;

  /** @param {RecordedProcess} process @param {Place} place @param {(time: number) => void} onPick */
  constructor(process, place, onPick) {
    this.process = process;
    this.place = place;
    this.wholeCard = /** @type {HTMLInputElement} */ (byId("whole-card")).checked && place.capacity > 0;
    this.marked = NaN;
    this.openedAt = NaN;
    this.lanes = Timeline.lanesOf(process.ranges);
    const laneCount = Math.min(this.lanes.reduce((most, lane) => Math.max(most, lane + 1), 0), Timeline.mostLanes);
    const highest = Math.max(1024, ...place.layers.map((layer) => layer.peak));

    byId("timeline").replaceChildren();
    this.plot = new uPlot({
      width: byId("timeline").clientWidth,
      height: 270 + laneCount * Timeline.laneHeight,
      padding: [10 + laneCount * Timeline.laneHeight, 14, 0, 0],
      scales: { x: { time: false }, y: { range: [0, (this.wholeCard ? Math.max(place.capacity, highest) : highest) * 1.08] } },
      axes: Timeline.axes(),
      cursor: Timeline.cursor(),
      series: [Timeline.timeSeries(), ...place.layers.map(Timeline.seriesOf)],
      hooks: { draw: [(plot) => this.decorate(plot)], setCursor: [(plot) => this.describePointer(plot)], setScale: [(plot) => this.describePointer(plot)] },
    }, this.columns(), byId("timeline"));

    let pressedAt = 0;
    this.plot.over.addEventListener("mousedown", (event) => { pressedAt = event.clientX; });
    this.plot.over.addEventListener("mouseup", (event) => {
      if (Math.abs(event.clientX - pressedAt) < 4) onPick(this.plot.posToVal(event.clientX - this.plot.over.getBoundingClientRect().left, "x") * 1e9);
    });
    this.describePointer(this.plot);
  }

  /** @returns {import("uplot").Axis[]} of seconds and of bytes */
  static axes() {
    const axis = { stroke: colour("faint"), font: "12px system-ui, sans-serif", grid: { stroke: colour("line"), width: 1 }, ticks: { show: false } };
    return [
      { ...axis, size: 28, space: 90, values: (_, ticks) => ticks.map((tick) => `${+tick.toFixed(9)} s`) },
      { ...axis, size: 76, incrs: Array.from({ length: 60 }, (_, power) => 2 ** power), values: (_, ticks) => ticks.map((tick) => bytesText(tick).replace(".0", "")) },
    ];
  }

  /** A level holds until the next point, so the cursor reads the point before it. @returns {import("uplot").Cursor} */
  static cursor() {
    return { y: false, drag: { dist: 4 }, points: { show: false }, dataIdx: (plot, _, index, x) => (plot.data[0][index] > x && index > 0 ? index - 1 : index) };
  }

  /** @returns {import("uplot").Series} */
  static timeSeries() {
    return { label: "time", value: (_, seconds) => (seconds === null ? "" : secondsText(seconds * 1e9)) };
  }

  /** A long start would leave little room for the work. Nothing for a run that is busy most of the time.
   * @returns {{min: number, max: number} | undefined} in seconds */
  busyPart() {
    const times = this.plot.data[0];
    const [first, last] = [times[0], times[times.length - 1]];
    const marks = [...this.place.layers.filter((layer) => layer.sites).map((layer) => layer.peakTime), ...this.place.failures.map(([time]) => time)].map((time) => time / 1e9);
    const from = Math.min(times[Math.floor(times.length * 0.03)], ...marks);
    const to = Math.max(times[Math.floor(times.length * 0.98)], ...marks);
    if (times.length < 500 || to - from > (last - first) / 3 || to <= from) return undefined;
    this.openedAt = Math.max(first, from - (to - from) / 8);
    return { min: this.openedAt, max: Math.min(last, to + (to - from) / 12) };
  }

  /** @param {number} time */
  mark(time) {
    this.marked = time;
    this.plot.redraw(false);
  }

  /** @param {Layer} layer @returns {import("uplot").Series} */
  static seriesOf(layer) {
    const stroke = colour(layer.name);
    return {
      label: layer.title, stroke, width: 1.5, show: layer.name !== "idle", points: { show: false },
      fill: layer.name === "idle" ? undefined : `${stroke}22`,
      paths: uPlot.paths.stepped?.({ align: 1 }),
      value: (_, bytes) => (bytes === null ? "" : bytesText(bytes)),
    };
  }

  /** @param {RecordedProcess["ranges"]} ranges by start @returns {number[]} for each, the first lane that is free */
  static lanesOf(ranges) {
    /** @type {number[]} */
    const ends = [];
    return ranges.map(([start, length]) => {
      const free = ends.findIndex((end) => end <= start);
      const lane = free < 0 ? Math.min(ends.length, Timeline.mostLanes) : free;
      ends[lane] = start + length;
      return lane;
    });
  }

  /** All layers on one axis of seconds. Steps of one instant are set a nanosecond apart, so that each is drawn.
   * @returns {import("uplot").AlignedData} */
  columns() {
    const steps = this.place.layers.flatMap((layer, index) => {
      let time = 0;
      return Array.from({ length: layer.points.length / 2 }, (_, i) => [time += layer.points[2 * i], index, layer.points[2 * i + 1]]);
    }).sort((one, other) => one[0] - other[0]);
    const first = steps.length > 0 ? steps[0][0] : this.process.from;
    const levels = this.place.layers.map(() => 0);
    const times = [Math.max(this.process.from, first - (this.process.to - first) / 50)];
    const columns = levels.map(() => [0]);
    for (const [time, index, bytes] of [...steps, [this.process.to, -1, 0]]) {
      if (index >= 0) levels[index] = bytes;
      times.push(Math.max(time, times[times.length - 1] + 1));
      levels.forEach((level, i) => columns[i].push(level));
    }
    return [times.map((time) => time / 1e9), ...columns];
  }

  /** @param {Plot} plot */
  decorate(plot) {
    const { ctx, bbox } = plot;
    const pixel = devicePixelRatio;
    /** @param {number} time */
    const x = (time) => plot.valToPos(time / 1e9, "x", true);
    /** @param {string} style @param {number[]} dash @param {number[]} ends */
    const line = (style, dash, [x1, y1, x2, y2]) => {
      ctx.strokeStyle = style;
      ctx.setLineDash(dash.map((length) => length * pixel));
      ctx.stroke(new Path2D(`M${x1} ${y1}L${x2} ${y2}`));
    };
    ctx.save();
    ctx.clip(new Path2D(`M${bbox.left} 0h${bbox.width}V${bbox.top + bbox.height}H${bbox.left}z`));
    Object.assign(ctx, { font: `${11 * pixel}px system-ui, sans-serif`, textAlign: "left", textBaseline: "middle", lineWidth: pixel });

    const [fill, ink, bad] = [colour("range"), colour("text"), colour("bad")];
    this.process.ranges.forEach(([start, length, name], i) => {
      const [left, right] = [Math.max(x(start), bbox.left), Math.min(x(start + length), bbox.left + bbox.width)];
      if (this.lanes[i] >= Timeline.mostLanes || right < left) return;
      const top = (2 + this.lanes[i] * Timeline.laneHeight) * pixel;
      ctx.fillStyle = fill;
      ctx.fillRect(left, top, Math.max(right - left - pixel, pixel), (Timeline.laneHeight - 2) * pixel);
      ctx.fillStyle = ink;
      if (right - left > 24 * pixel && ctx.measureText(job.texts[name]).width < right - left - 6 * pixel) ctx.fillText(job.texts[name], left + 3 * pixel, top + 8 * pixel);
    });

    if (this.wholeCard) {
      const y = plot.valToPos(this.place.capacity, "y", true);
      line(bad, [6, 4], [bbox.left, y, bbox.left + bbox.width, y]);
      ctx.fillStyle = bad;
      ctx.fillText(`capacity, ${bytesText(this.place.capacity)}`, bbox.left + 6 * pixel, y - 8 * pixel);
    }
    ctx.fillStyle = bad;
    for (const [time] of this.place.failures) {
      line(bad, [], [x(time), bbox.top, x(time), bbox.top + bbox.height]);
      ctx.fill(new Path2D(`M${x(time) - 5 * pixel} ${bbox.top}h${10 * pixel}l${-5 * pixel} ${8 * pixel}z`));
    }
    if (!Number.isNaN(this.marked)) line(ink, [3, 3], [x(this.marked), bbox.top, x(this.marked), bbox.top + bbox.height]);
    ctx.restore();
  }

  /** @param {Plot} plot */
  describePointer(plot) {
    const { ranges, rangeCount } = this.process;
    const left = plot.cursor.left ?? -1;
    if (left < 0) {
      byId("pointer").textContent = (plot.scales.x.min === this.openedAt ? "This is the busy part of the run. Double-click for all of it. " : "") +
        (rangeCount > ranges.length ? `The ${countText(ranges.length)} longest of ${countText(rangeCount)} ranges are shown.` : "");
      return;
    }
    const time = plot.posToVal(left, "x") * 1e9;
    const open = ranges.filter(([start, length]) => start <= time && time <= start + length).map((range) => job.texts[range[2]]);
    const near = this.place.failures.findLast(([at]) => Math.abs(plot.valToPos(at / 1e9, "x") - left) < 6);
    byId("pointer").textContent = [near ? job.texts[near[1]] : "", open.length > 0 ? `In ${open.join(" > ")}` : ""].filter(Boolean).join(". ");
  }
}
