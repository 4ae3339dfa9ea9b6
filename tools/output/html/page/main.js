// Keeps what the reader has chosen, and has the parts drawn.

class Viewer {
  static layerOrder = ["footprint", "allocated", "in_use", "idle", "imported", "pinned", "managed"];

  constructor() {
    this.processPicker = /** @type {HTMLSelectElement} */ (byId("process"));
    this.placePicker = /** @type {HTMLSelectElement} */ (byId("place"));
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.table = new SiteTable();
    /** @type {Timeline | undefined} */
    this.timeline = undefined;
    /** @type {RoleChart | undefined} */
    this.roleChart = undefined;
    /** @type {Layer | undefined} */
    this.layer = undefined;
    /** @type {number | null} The moment that was clicked; null for the peak. */
    this.time = null;

    byId("verdict").textContent = job.verdict.trim();
    byId("verdict").classList.toggle("bad", !job.complete);
    const overview = /** @type {HTMLDetailsElement} */ (byId("job"));
    overview.hidden = job.overview === "";
    overview.open = job.processes.length <= 8;
    overview.children[0].textContent = `${countText(job.processes.length)} processes used CUDA. Pick one above.`;
    overview.children[1].textContent = job.overview;
    this.processPicker.append(...job.processes.map((process) => new Option(process.title)));
    this.processPicker.selectedIndex = job.worst;
    this.processPicker.addEventListener("change", () => this.showProcess());
    this.placePicker.addEventListener("change", () => this.showPlace());
    this.search.addEventListener("input", () => this.showMoment());
    byId("whole-card").addEventListener("change", () => this.showCharts(true));
    byId("to-peak").addEventListener("click", () => this.pick(null));
    byId("theme").addEventListener("click", () => {
      Viewer.setTheme(document.documentElement.dataset.theme !== "dark");
      this.showCharts(true);
    });
    addEventListener("resize", () => this.showCharts(true));
    Viewer.setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
    this.showProcess();
  }

  get process() {
    return job.processes[this.processPicker.selectedIndex];
  }

  /** @returns {Place} */
  get place() {
    return this.process.places[this.placePicker.selectedIndex] ?? { title: "", capacity: 0, layers: [], failures: [], parts: [] };
  }

  /** @param {boolean} dark */
  static setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light" : "Dark";
  }

  /** @param {number} share @param {string} [name] of its colour @returns {HTMLElement} */
  static meter(share, name) {
    const bar = make("i", "");
    bar.style.width = `${100 * Math.max(share, 0)}%`;
    if (name) bar.style.setProperty("--colour", `var(--${name})`);
    return make("div", "meter", bar);
  }

  showProcess() {
    const { title, story, findings, places } = this.process;
    document.title = `${title} - memtally`;
    byId("story").textContent = story;
    byId("findings").replaceChildren(...findings.split("\n\n").map((text) => text.trim()).filter(Boolean).map((text) => {
      const [heading, ...lines] = text.split("\n");
      return make("div", heading.startsWith("Out of") ? "finding fatal" : "finding", make("h2", "", heading), make("pre", "", lines.join("\n")));
    }));
    this.placePicker.replaceChildren(...places.map((place) => new Option(place.title)));
    this.placePicker.hidden = places.length === 0;
    this.showPlace();
  }

  showPlace() {
    const { layers, capacity, parts } = this.place;
    layers.sort((one, other) => Viewer.layerOrder.indexOf(one.name) - Viewer.layerOrder.indexOf(other.name));
    const highest = Math.max(0, ...layers.map((layer) => layer.peak));
    byId("figures").replaceChildren(...layers.map((layer) => make("div", "figure",
      make("span", "hint", `Peak ${layer.title}${layer.name === "footprint" ? ", as in nvidia-smi" : ""}`),
      make("b", "", (layer.estimated ? "~" : "") + bytesText(layer.peak)),
      Viewer.meter(layer.peak / (capacity || highest), layer.name),
      make("span", "hint", [capacity ? `${(100 * layer.peak / capacity).toFixed(1)}% of the card` : "",
                            layer.count === undefined ? "" : `${countText(layer.count)} allocations`].filter(Boolean).join(", ")))));
    if (layers.length === 0) byId("figures").append(job.complete ? "It took no memory." : "Its memory use is unknown.");

    const largest = Math.max(1, ...parts.map((part) => part[1]));
    byId("footprint").hidden = parts.length === 0;
    /** @type {HTMLTableElement} */ (byId("parts")).tBodies[0].replaceChildren(...parts.filter((part) => part[1] !== 0).map(([text, bytes, estimated]) =>
      make("tr", "", make("td", "", (estimated ? "~" : "") + bytesText(bytes)), make("td", "", Viewer.meter(bytes / largest)), make("td", "", job.texts[text]))));

    // Far below the capacity, a chart of the whole card would be a flat line.
    /** @type {HTMLInputElement} */ (byId("whole-card")).checked = highest > capacity / 4;
    byId("scale").hidden = capacity === 0;
    this.layer = layers.find((layer) => layer.name === "in_use") ?? layers.find((layer) => layer.sites);
    this.time = null;
    this.showCharts(false);
  }

  /** @param {boolean} keepsZoom */
  showCharts(keepsZoom) {
    const earlier = keepsZoom ? this.timeline?.plot.scales.x : undefined;
    this.timeline?.plot.destroy();
    byId("over-time").hidden = this.place.layers.length === 0;
    this.timeline = this.place.layers.length > 0 ? new Timeline(this.process, this.place, (time) => this.pick(time)) : undefined;
    this.roleChart?.plot.destroy();
    const roles = this.place.layers.find((layer) => layer.roles)?.roles;
    byId("by-role").hidden = !roles;
    this.roleChart = roles && this.timeline ? new RoleChart(roles, this.timeline.plot) : undefined;
    const { min, max } = earlier ?? this.timeline?.busyPart() ?? {};
    if (min !== undefined && max !== undefined) this.timeline?.plot.setScale("x", { min, max });
    this.showMoment();
  }

  /** @param {number | null} time */
  pick(time) {
    this.time = time;
    this.showMoment();
  }

  showMoment() {
    byId("stacks").hidden = byId("list").hidden = !this.layer;
    if (!this.layer) return;
    byId("layers").replaceChildren(...this.place.layers.filter((layer) => layer.sites).map((layer) => {
      const button = make("button", "", layer.title);
      button.setAttribute("aria-pressed", String(layer === this.layer));
      button.addEventListener("click", () => {
        this.layer = layer;
        this.showMoment();
      });
      return button;
    }));
    const snapshot = snapshotOf(this.layer, this.time);
    const search = this.search.value.trim().toLowerCase();
    byId("to-peak").hidden = snapshot.isPeak;
    this.timeline?.mark(snapshot.time);
    drawFlame(this.layer, snapshot, search);
    this.table.draw(this.layer, snapshot, search);
  }
}

/* exported viewer */
const viewer = new Viewer();
