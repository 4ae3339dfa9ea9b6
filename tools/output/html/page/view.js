// Turns the choices in an address into what the page shows. A choice that is missing or makes no sense gets its default.
/* exported viewOf, siteSearch */

/** @type {Map<PlaceData, Promise<Layer[]>>} */
const loadedLayers = new Map();

/** @param {ProcessData} process @param {PlaceData} place @returns {Promise<Layer[]>} outermost first */
function layersOf(process, place) {
  const order = ["allocated", "in_use", "imported", "pinned", "managed"];
  const layers = loadedLayers.get(place) ?? Promise.all(place.layers
    .toSorted((one, other) => order.indexOf(one.name) - order.indexOf(other.name)).map((layer) => Layer.load(layer, process)));
  loadedLayers.set(place, layers);
  return layers;
}

/** @param {ProcessData} process @returns {PlaceData} the GPU on which it allocated most */
function fullestPlace({ places }) {
  /** @param {PlaceData} place */
  const size = (place) => place.layers.find((layer) => layer.name === "allocated")?.peak ?? 0;
  const nowhere = { title: "", capacity: 0, layers: [], failures: [], footprint: null, parts: [], hasCache: false, hasRoles: false, fit: null, lacks: [] };
  return places.toSorted((one, other) => size(other) - size(one) || other.layers.length - one.layers.length)[0] ?? nowhere;
}

/** @param {ProcessData} process @param {[number, number] | undefined} zoom @param {[number, number]} opening @returns {TimeWindow} */
function windowOf(process, zoom, opening) {
  const [from, to] = zoom ?? opening;
  /** @type {[number, number][]} */
  const spans = (process.spans ?? []).filter(([start, end]) => start <= to && end >= from).map(([start, end]) => [Math.max(start, from), Math.min(end, to)]);
  return { from, to: Math.max(to, from + 1), spans: spans.length > 0 ? spans : [[from, to]], isWhole: !zoom || (from === process.from && to === process.to) };
}

/** @param {string} search @returns {(site: {name: string, node: number}) => boolean} */
function siteSearch(search) {
  const sought = search.trim().toLowerCase();
  return (site) => sought === "" || [site.name, ...stackOf(site.node).map(frameName)].some((text) => text.toLowerCase().includes(sought));
}

/** @param {ReportData} report @param {Address} address @returns {Promise<View>} */
async function viewOf(report, address) {
  const process = report.processes[address.number("process") ?? -1] ?? report.processes[report.first];
  const place = process.places[address.number("place") ?? -1] ?? fullestPlace(process);
  const layers = await layersOf(process, place);
  /** @param {string} name */
  const layerNamed = (name) => layers.find((layer) => layer.name === name);
  const layer = layerNamed(address.text("layer")) ?? layerNamed("in_use") ?? layers.at(0);
  const footprint = place.footprint && new Footprint(place.footprint, layerNamed("allocated"));

  const kinds = layerNamed("in_use")?.stretches.flatMap((rows) => rows.kinds) ?? [];
  const colourings = ["layer", ...(place.hasRoles ? ["role"] : []), ...(kinds.some((kind) => kind.module !== 0) ? ["module"] : []), ...(layer ? ["site"] : [])];
  const wanted = address.text("colour");
  const colouring = colourings.includes(wanted) && (wanted === "site" || layer?.name === "in_use") ? wanted : "layer";

  const picked = address.picked(process.from, process.to);
  const [busyFrom, busyTo] = busyPart(process, place, layers);
  const isPickedElsewhere = picked !== undefined && (picked < busyFrom || picked > busyTo);
  const window = windowOf(process, address.zoom(process.from, process.to), isPickedElsewhere ? [process.from, process.to] : [busyFrom, busyTo]);
  const time = picked ?? (layer ?? footprint)?.peakIn(window).time ?? process.to;
  const lines = [...(footprint ? [footprint] : []), ...layers];
  // Far below the card's size, a chart of the whole card would be a flat line.
  const isNearlyFull = lines.some((line) => line.data.peak > place.capacity / 2);
  return {
    process, place, layers, lines, layer, colourings, colouring, window, time,
    isPicked: picked !== undefined,
    moment: layer?.momentAt(time, picked === undefined),
    showsWholeCard: place.capacity > 0 && (address.number("whole") ?? Number(isNearlyFull)) === 1,
    isSought: siteSearch(address.text("search")),
  };
}
