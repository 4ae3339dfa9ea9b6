// The content of the chart for one GPU, or for the host's memory, of one process.
/* exported timelineOf, busyPart */

/** @param {View} view @param {Address} address @returns {ChartContent} */
function timelineOf(view, address) {
  const { process, place, layer, window: { from, to } } = view;
  const marks = new Marks(process, place);
  const bands = layer && view.colouring !== "layer" ? new Bands(new Groups(layer, view.colouring, view.isSought), from, to) : undefined;
  // The footprint would leave the bands only a part of the height.
  const lines = bands && !view.showsWholeCard ? view.layers : view.lines;
  const shown = lines.filter((line) => Chart.isShown(address, line.name));
  const highest = Math.max(...[...shown, ...(bands ? [bands.layer] : [])].map((line) => line.extent(from, to).high));
  // The bands have all the hues, so the lines beside them are grey. The banded layer has no line.
  /** @param {Layer | Footprint} line */
  const colourOf = (line) => (!bands || line.name === "footprint" ? line.name : line === bands.layer ? "card" : "text");
  return {
    from, to,
    limits: [process.from, process.to],
    marked: view.time,
    highest: Math.max(highest, view.showsWholeCard ? place.capacity : 0),
    headroom: marks.headroom,
    series: [...lines.map((line) => ({ name: line.name, title: line.title, colour: colourOf(line), canHide: true, at: line.at.bind(line) })), ...bands?.series() ?? []],
    paint(canvas, area) {
      const extents = shown.map((line) => area.columns().map(([start, end]) => line.extent(start, end)));
      shown.forEach((line, i) => area.fillUnder(canvas, extents[i].map(({ high }) => high), `${colour(colourOf(line))}${bands ? "10" : "22"}`));
      bands?.paint(canvas, area);
      shown.forEach((line, i) => line === bands?.layer || area.drawLine(canvas, extents[i], colour(colourOf(line))));
      marks.paint(canvas, area);
    },
    describe: (time, area, level) => [...marks.describe(time, area), ...(bands && level !== undefined ? bands.describe(time, level, area) : [])].join(". "),
    neighbour(time, direction) {
      const line = layer?.lineFor(time);
      return line?.times[direction > 0 ? line.eventsBy(time) : line.eventsBy(time - 1) - 1] ?? time;
    },
  };
}

/** A long start, such as Python's imports, would leave little room for the work.
 * @param {ProcessData} process @param {PlaceData} place @param {Layer[]} layers
 * @returns {[number, number]} the time that a chart shows at first, which holds every peak and refusal */
function busyPart(process, place, layers) {
  const whole = /** @type {[number, number]} */ ([process.from, process.to]);
  const times = layers.map((layer) => layer.lineFor(...whole).times).reduce((most, each) => (each.length > most.length ? each : most), new Float64Array());
  const telling = [...layers.map((layer) => layer.data.peakTime), ...place.failures.map(([time]) => time), ...(place.footprint ? [place.footprint.peakTime] : [])];
  // Of many events, the few stragglers at either end are left out.
  const stragglers = times.length < 500 ? 0 : Math.floor(times.length / 40);
  const from = Math.min(times[stragglers], ...telling);
  const to = Math.max(times[times.length - 1 - stragglers], ...telling);
  const margin = Math.round((to - from) / 10);
  return margin > 0 && to - from < (process.to - process.from) / 2 ? [Math.max(process.from, from - margin), Math.min(process.to, to + margin)] : whole;
}
