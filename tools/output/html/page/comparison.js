// The page that compares two runs: their timelines overlaid, and what changed by stack and by site.
/* exported ComparisonPage */

class ComparisonPage {
  static runNames = ["before", "after"];

  /** @param {ComparisonData} comparison */
  constructor(comparison) {
    this.comparison = comparison;
    const address = this.address = new Address(() => keepingFocus(() => this.draw()));
    this.chart = new Chart(address);
    this.flame = new Flame();
    /** @type {Table<ComparedRow>} */
    this.sites = new Table("sites", 3);
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.search.addEventListener("input", () => address.adjust({ search: this.search.value }));
    startTheme(address.onChange);

    document.title = "Two runs compared - memtally";
    byId("story").textContent = "Two runs compared";
    byId("verdict").append(make("div", "card", make("p", "headline", comparison.headline), ...comparison.runs.map(({ story, isComplete }, i) =>
      make("p", isComplete ? "" : "bad", `${i === 0 ? "Before" : "After"}: ${story.trim()}`)), make("p", "", comparison.scope)));
    byId("peaks").append(...comparison.layers.map(({ name, title, peaks: [before, after] }) => {
      const peak = make("div", "peak", make("span", "hint", `Peak ${title}`), before === null || after === null ? "unknown" : ComparisonPage.change(after - before),
        make("span", "hint", ...[before, after].flatMap((bytes, i) => [bytes === null ? "unknown" : bytesElement(bytes), i === 0 ? " before, " : " after"])));
      peak.dataset.layer = name;
      return peak;
    }));
    for (const id of ["over-time", "moment", "site-list"]) byId(id).hidden = comparison.layers.length === 0;
    for (const id of ["process", "place", "scale", "to-peak"]) byId(id).hidden = true;
    byId("colours-label").textContent = "Layer";
    byId("footprint").hidden = comparison.parts.length === 0;
    /** @type {Table<ComparedRow>} */ (new Table("changed-parts", 3)).show(
      ComparisonPage.columns({ title: "Part", isText: true, key: ({ name }) => name }),
      comparison.parts.map(([text, before, after]) => ({ name: pageData.texts[text], node: 0, before, after })));
    this.draw();
    byId("page").ariaBusy = "false";
  }

  /** @param {number} bytes @returns {HTMLElement} */
  static change(bytes) {
    const element = bytesElement(bytes);
    if (bytes > 0) element.prepend("+");
    element.className = bytes > 0 ? "bad" : bytes < 0 ? "good" : "";
    return element;
  }

  /** @param {Column<ComparedRow>} first @returns {Column<ComparedRow>[]} */
  static columns(first) {
    return [first, bytesColumn("Before", ({ before }) => before), bytesColumn("After", ({ after }) => after),
      { title: "Change", key: ({ before, after }) => Math.abs(after - before), cell: ({ before, after }) => ComparisonPage.change(after - before) }];
  }

  draw() {
    const { layers } = this.comparison;
    const shared = layers.filter(({ peaks }) => !peaks.includes(null));
    const layer = layers.find(({ name }) => name === this.address.text("layer")) ??
      ["in_use", "allocated"].map((name) => shared.find((each) => each.name === name)).find(Boolean) ?? layers.at(0);
    if (!layer) return;
    if (document.activeElement !== this.search) this.search.value = this.address.text("search");
    showChoices("colours", layers, layer.name, (name) => this.address.adjust({ layer: name }));
    this.chart.show(this.overlayOf(layer));
    byId("moment").hidden = byId("site-list").hidden = layer.sites.length === 0;
    this.showSites(layer);
  }

  /** Runs take different times to start and to warm up. So they are made to meet at their second step, or else at their first memory.
   * @param {ComparedLayer} layer @returns {ChartContent} */
  overlayOf(layer) {
    const hasSteps = this.comparison.runs.every(({ secondStep }) => secondStep !== null);
    const marks = this.comparison.runs.map(({ lines, secondStep, to }) => {
      const start = Math.min(to, ...Object.values(lines).map((points) => points?.[0] ?? to));
      return { start, meeting: hasSteps ? Number(secondStep) : start };
    });
    const meeting = Math.max(...marks.map((mark) => mark.meeting - mark.start));
    const runs = this.comparison.runs.map(({ lines, to }, i) => {
      const shift = meeting - marks[i].meeting;
      const line = Levels.ofPoints(lines[layer.name] ?? []);
      line.times.forEach((time, k) => { line.times[k] = time + shift; });
      return { name: ComparisonPage.runNames[i], line, length: to + shift };
    });
    const last = Math.max(1, ...runs.map(({ length }) => length));
    const firstPeak = Math.min(...runs.map(({ line }) => line.extent(0, last).time));
    const [from, to] = this.address.zoom(0, last) ?? [Math.max(0, Math.round(Math.min(meeting, firstPeak) - (last - meeting) / 3)), last];
    const shown = runs.filter(({ name }, i) => layer.peaks[i] !== null && Chart.isShown(this.address, name));
    const which = this.comparison.runs.map((run) => run.shown).filter(Boolean).join(" and ");
    byId("window").textContent = `The runs are shifted so that their ${hasSteps ? "second steps" : "first allocations"} meet, at ${secondsText(meeting)}.${which ? ` The lines are those of ${which}.` : ""}` +
      (layer.peaks.includes(null) ? " This layer was not measured in both runs, so its sites cannot be compared." : "");
    return {
      from, to, limits: [0, last], headroom: 0,
      marked: this.address.picked(0, last) ?? runs[1].line.extent(from, to).time,
      highest: Math.max(...shown.map(({ line }) => line.extent(from, to).high)),
      series: runs.map(({ name, line, length }, i) => ({
        name, title: name, colour: name, canHide: true,
        at: (time) => (layer.peaks[i] === null ? undefined : { bytes: time <= length ? line.at(time) : 0, isExact: false }),
      })),
      paint(canvas, area) {
        for (const { name, line, length } of shown) {
          const extents = area.columns().filter(([start]) => start <= length).map(([start, end]) => line.extent(start, end));
          area.fillUnder(canvas, extents.map(({ high }) => high), `${colour(name)}30`);
          area.drawLine(canvas, extents, colour(name));
        }
      },
      describe: () => "",
      neighbour: (time, direction) => runs[1].line.times[direction > 0 ? runs[1].line.eventsBy(time) : runs[1].line.eventsBy(time - 1) - 1] ?? time,
    };
  }

  /** @param {ComparedLayer} layer */
  showSites(layer) {
    const measures = [{ name: "peak", title: "at the peak" }, { name: "total", title: "in total" }];
    const isTotal = this.address.text("measure") === "total";
    const measure = measures[Number(isTotal)];
    showChoices("layers", measures, measure.name, (name) => this.address.adjust({ measure: name }));
    const rows = layer.sites.map(([node, name, figures]) => ({ node, name: pageData.texts[name], before: figures[isTotal ? 2 : 0], after: figures[isTotal ? 3 : 1] }))
      .filter(({ before, after }) => before + after > 0).sort((one, other) => other.after - one.after);
    byId("moment-title").textContent = `What changed, ${layer.title} ${measure.title}`;
    // A site is as wide as the larger of its two figures, so that one that is gone still shows.
    this.flame.show(rows.map(({ node, before, after }) => ({ node, width: Math.max(before, after), figures: [before, after] })), {
      title: "all sites",
      hint: "Red grew, and blue shrank.",
      describe: ({ figures: [before, after] }) => (before === after ? `${bytesText(after)}, unchanged` : `${ComparisonPage.change(after - before).textContent}, from ${bytesText(before)} to ${bytesText(after)}`),
      colourOf: ({ width, figures: [before, after] }) =>
        `color-mix(in srgb, var(--${after > before ? "grew" : "shrank"}) ${before === after ? 0 : 25 + 75 * Math.abs(after - before) / width}%, var(--grid))`,
    });
    const found = rows.filter(siteSearch(this.address.text("search")));
    byId("sites-note").textContent = `${counted(found.length, "site")}, ${layer.title} ${measure.title}.`;
    this.sites.show(ComparisonPage.columns({ title: "Site", isText: true, key: ({ name }) => name, cell: ({ name, node }) => stackCell(name, node) }), found);
  }
}
