// What was live at one instant, by stack.
/* exported snapshotOf, drawFlame */

/** @param {Layer} layer @param {number | null} time null for the peak @returns {Snapshot} */
function snapshotOf(layer, time) {
  const sites = layer.sites ?? [];
  if (time === null) return { time: layer.peakTime, isPeak: true, isExact: true, bytes: sites.map((site) => site[2]) };
  const snapshot = { time, isPeak: false, isExact: true, bytes: sites.map(() => 0) };
  for (const [from, fullest, isExact, changes] of layer.moments ?? []) {
    if (from > time) break;
    for (let i = 0; i < changes.length; i += 2) snapshot.bytes[changes[i]] = changes[i + 1];
    Object.assign(snapshot, { time: fullest, isExact: isExact === 1 });
  }
  return snapshot;
}

/** @param {Layer} layer @param {Snapshot} snapshot @param {string} search in lower case */
function drawFlame(layer, snapshot, search) {
  const rowHeight = 21;
  /** @type {FlameNode} */
  const root = { name: "", value: 0, own: false, children: [] };
  const known = new Map([[0, root]]);
  let depth = 0;
  (layer.sites ?? []).forEach(([innermost], i) => {
    if (!snapshot.bytes[i]) return;
    const stack = stackOf(innermost).reverse();
    depth = Math.max(depth, stack.length);
    root.value += snapshot.bytes[i];
    stack.reduce((parent, id) => {
      const node = known.get(id) ?? { name: job.texts[job.nodes[id * 3 + 1]], value: 0, own: job.nodes[id * 3 + 2] === 1, children: [] };
      if (!known.has(id)) parent.children.push(node);
      known.set(id, node);
      node.value += snapshot.bytes[i];
      return node;
    }, root);
  });
  const total = root.value;
  root.name = `${bytesText(total)} ${layer.title}`;
  byId("moment").textContent = `${snapshot.isExact ? "" : "About "}${root.name} at ${snapshot.isPeak ? "the peak, " : ""}${secondsText(snapshot.time)}`;
  byId("flame").replaceChildren();
  if (total === 0) return;

  const [own, library, match] = [colour("own"), colour("library"), colour("match")];
  /** @param {string | null} text */
  const describe = (text) => { byId("frame").textContent = text || "Your own lines are orange. Click a frame to widen it."; };
  const chart = flamegraph()
    .width(byId("flame").clientWidth).height((depth + 1) * rowHeight).cellHeight(rowHeight).minFrameSize(1)
    .transitionDuration(0).inverted(true)
    .sort((one, other) => other.data.value - one.data.value)
    .label(({ data }) => `${data.name}: ${bytesText(data.value)}, ${(100 * data.value / total).toFixed(1)}%`)
    .setColorMapper(({ data }) => (search && data.name.toLowerCase().includes(search) ? match : data.own ? own : library))
    .setDetailsHandler(describe);
  d3.select(byId("flame")).datum(root).call(chart);
  // Frames would otherwise grow from nothing at each keystroke.
  for (const frame of byId("flame").querySelectorAll("g")) frame.querySelector("rect")?.setAttribute("width", frame.getAttribute("width") ?? "0");
  describe(null);
}
