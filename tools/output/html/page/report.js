// The page for one job. Whenever a choice changes, all of it is drawn again from the address.
/* exported ReportPage */

class ReportPage {
  /** @param {ReportData} report */
  constructor(report) {
    this.report = report;
    const address = this.address = new Address(() => { this.drawing = this.draw(); });
    this.chart = new Chart(address);
    this.job = new JobSection(report, address);
    this.moment = new MomentSections(address);
    this.cache = new CacheSection();
    this.fit = new FitSection(address);
    this.processPicker = /** @type {HTMLSelectElement} */ (byId("process"));
    this.placePicker = /** @type {HTMLSelectElement} */ (byId("place"));
    this.wholeCard = /** @type {HTMLInputElement} */ (byId("whole-card"));
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    /** @type {View | undefined} */
    this.view = undefined;
    this.draws = 0;

    this.processPicker.append(...this.job.rows.map(({ process, index, flags }) => new Option([process.title, ...flags].join(", "), String(index))));
    this.processPicker.hidden = report.processes.length < 2;
    this.processPicker.addEventListener("change", () => address.go({ process: Number(this.processPicker.value) }));
    this.placePicker.addEventListener("change", () => address.go({ process: Number(this.processPicker.value), place: this.placePicker.selectedIndex }));
    this.wholeCard.addEventListener("change", () => address.adjust({ whole: Number(this.wholeCard.checked) }));
    this.search.addEventListener("input", () => address.adjust({ search: this.search.value }));
    startTheme(address.onChange);
    byId("state").textContent = report.state.trim();
    byId("state").className = report.isComplete ? "hint" : "bad";
    this.drawing = this.draw();
  }

  /** @param {Card} card */
  async showEvidence({ view, section }) {
    this.address.go(view);
    await this.drawing;
    const target = byId(byId(section).hidden ? "over-time" : section);
    target.scrollIntoView();
    target.focus({ preventScroll: true });
  }

  async draw() {
    const draw = ++this.draws;
    byId("page").ariaBusy = "true";
    const view = await viewOf(this.report, this.address);
    // A later choice may have been drawn while the blocks for this one were being read.
    if (draw !== this.draws) return;
    keepingFocus(() => {
      if (view.process !== this.view?.process) this.showProcess(view.process);
      if (view.place !== this.view?.place) this.showPlace(view);
      this.view = view;
      if (document.activeElement !== this.search) this.search.value = this.address.text("search");
      this.showPeaks(view);
      this.showTimeline(view);
      this.moment.show(view);
      this.cache.show(view);
      this.fit.show(view.place);
    });
    byId("page").ariaBusy = "false";
  }

  /** @param {ProcessData} process */
  showProcess(process) {
    document.title = `${process.title} - memtally`;
    byId("story").textContent = process.story;
    this.processPicker.value = String(this.report.processes.indexOf(process));
    this.placePicker.replaceChildren(...process.places.map((place) => new Option(place.title)));
    this.placePicker.hidden = process.places.length === 0;
    this.job.show(process);
    this.showVerdict(process);
    byId("advice").replaceChildren(...process.advice.map((card) => cardElement(card, () => this.showEvidence(card))));
    byId("finding-list").replaceChildren(...findingElements(process.findings));
    byId("findings").hidden = byId("finding-list").childElementCount === 0;
  }

  /** A verdict that blames one process is not shown under the name of another. @param {ProcessData} process */
  showVerdict(process) {
    const { processes, first, verdict } = this.report;
    const blamesOther = (processes[first].grows || processes[first].ranOut) && process !== processes[first];
    byId("verdict").replaceChildren(...(blamesOther ? process.verdict : verdict).map((card) => cardElement(card, () => this.showEvidence(card))));
    if (blamesOther) byId("verdict").append(make("p", "hint", "The job's verdict is about ", linkTo({ process: first }, "verdict", processes[first].title, () => this.address.go({ process: first })), "."));
  }

  /** @param {View} view */
  showPlace({ process, place }) {
    this.placePicker.selectedIndex = process.places.indexOf(place);
    const parts = place.parts.filter(([, bytes]) => bytes !== 0);
    const largest = Math.max(1, ...parts.map(([, bytes]) => bytes));
    byId("footprint").hidden = parts.length === 0;
    byId("parts").replaceChildren(...parts.map(([text, bytes, isEstimate]) =>
      make("li", "", bytesElement(bytes, !isEstimate), meter(bytes / largest, "footprint"), make("span", "", pageData.texts[text]))));
    byId("lacks").hidden = place.lacks.length === 0;
    byId("lack-list").replaceChildren(...place.lacks.map((text) => make("li", "", pageData.texts[text])));
  }

  /** @param {View} view */
  showPeaks({ process, place, lines, window }) {
    const peaks = lines.map((line) => line.peakIn(window));
    const scale = place.capacity || Math.max(...peaks.map(({ bytes }) => bytes));
    byId("peaks").replaceChildren(...lines.map((line, i) => {
      const { bytes, isExact } = peaks[i];
      const sites = line instanceof Layer ? line.sitesIn(window) : undefined;
      const notes = [
        place.capacity > 0 ? `${(100 * bytes / place.capacity).toFixed(1)}% of the card` : "",
        sites ? counted(sum(sites.map(({ count }) => count)), "allocation") : line instanceof Footprint ? "as in nvidia-smi" : "",
      ];
      const peak = make("div", "peak", make("span", "hint", `Peak ${line.title}${window.isWhole ? "" : ", in view"}`), bytesElement(bytes, isExact),
        meter(bytes / scale, line.name), make("span", "hint", notes.filter(Boolean).join(", ")));
      peak.dataset.layer = line.name;
      return peak;
    }));
    if (lines.length === 0) byId("peaks").append(process.isComplete ? "It took no memory." : "Its memory use is unknown.");
  }

  /** @param {View} view */
  showTimeline(view) {
    const { process, place, window: { from, to, isWhole }, layer } = view;
    byId("over-time").hidden = view.lines.length === 0;
    if (view.lines.length === 0) return;
    showChoices("colours", view.colourings.map((name) => ({ name, title: name })), view.colouring,
      (name) => this.address.adjust({ colour: name === "layer" ? "" : name, ...(name === "role" || name === "module" ? { layer: "in_use" } : {}) }));
    byId("scale").hidden = place.capacity === 0;
    this.wholeCard.checked = view.showsWholeCard;
    const [start, end] = [from, to].map((time) => secondsText(time, to - from));
    byId("window").textContent = [
      `From ${start} to ${end}${isWhole && to - from < process.to - process.from ? ", the busy part of the run" : ""}.`,
      !layer || layer.rowsFor(from, to) ? ""
        : `The page has single blocks only above the green marks, and figures with ~ are approximate. For the blocks in view, as far as they were kept, run: memtally report --html window.html --pid ${process.pid} --from ${start.replace(" ", "")} --to ${end.replace(" ", "")} FILE`,
      process.rangeCount > process.ranges.length ? `The longest ${countText(process.ranges.length)} of ${counted(process.rangeCount, "range")} are shown.` : "",
    ].filter(Boolean).join(" ");
    this.chart.show(timelineOf(view, this.address));
  }
}
