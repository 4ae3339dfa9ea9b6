// All processes of a job at a glance, with those that stand out first.
/* exported JobSection, processLink */

class JobSection {
  /** A peak stands out if it is this many times the median, among at least so many processes. */
  static outlier = 1.1;
  static fewestForMedian = 3;

  /** @param {ReportData} report @param {Address} address */
  constructor(report, address) {
    this.address = address;
    const workers = report.processes.filter((process) => !process.isLauncher);
    this.measures = [["in_use", "in use"], ["allocated", "allocated"], ["footprint", "footprint"]].map(([name, title]) => {
      const peaks = workers.map((process) => JobSection.peakOf(process, name)).filter(Boolean).sort((one, other) => one - other);
      return { name, title, count: peaks.length, median: peaks[Math.floor((peaks.length - 1) / 2)] };
    }).filter(({ count }) => count > 0);
    this.endings = Map.groupBy(workers, ({ ending }) => ending);
    this.workerCount = workers.length;
    /** The strip shows the innermost layer that most processes have. */
    this.drawn = this.measures.find(({ count }) => 2 * count > workers.length) ?? this.measures[0];
    /** @type {JobRow[]} */
    this.rows = report.processes.map((process, index) => ({ process, index, flags: this.flagsOf(process), peak: JobSection.peakOf(process, this.drawn?.name) }))
      .sort((one, other) => (one.process.rank ?? Infinity) - (other.process.rank ?? Infinity) || one.index - other.index);
    /** @type {Table<JobRow>} */
    this.table = new Table("processes", -1, 6);
    byId("job").hidden = report.processes.length < 2;
    byId("job-title").textContent = counted(report.processes.length, "process");
    byId("gpus").textContent = report.gpus.trim();
  }

  /** @param {ProcessData} process @param {string | undefined} name of a layer @returns {number} its peak on the fullest GPU */
  static peakOf({ places }, name) {
    return Math.max(0, ...places.map((place) => (name === "footprint" ? place.footprint : place.layers.find((layer) => layer.name === name))?.peak ?? 0));
  }

  /** Only the allocated layer is measured in every process. @param {{name: string, title: string}} measure @returns {Column<JobRow>} */
  static peakColumn({ name, title }) {
    /** @param {JobRow} row */
    const key = ({ process }) => JobSection.peakOf(process, name);
    return { title: `Peak ${title}`, key, cell: (row) => (key(row) > 0 || name === "allocated" ? bytesElement(key(row)) : "unknown") };
  }

  /** @param {ProcessData} process @returns {string[]} */
  flagsOf(process) {
    /** @param {{name: string, median: number}} measure */
    const ratio = ({ name, median }) => JobSection.peakOf(process, name) / median;
    const high = this.measures.find((measure) => measure.count >= JobSection.fewestForMedian && ratio(measure) >= JobSection.outlier);
    // If most processes were killed alike, as at a time limit, that makes none of them stand out.
    const endedOddly = process.failed && 2 * (this.endings.get(process.ending)?.length ?? 0) <= this.workerCount;
    return [
      process.ranOut ? "ran out of memory" : endedOddly ? process.ending : "",
      process.grows ? "keeps growing" : "",
      high ? `${ratio(high).toFixed(1)}x the median ${high.title}` : "",
      process.isComplete ? "" : "incomplete",
    ].filter(Boolean);
  }

  /** @param {ProcessData} chosen */
  show(chosen) {
    if (byId("job").hidden) return;
    const highest = Math.max(1, ...this.rows.map(({ peak }) => peak));
    const flagged = this.rows.filter(({ flags }) => flags.length > 0);
    byId("strip").replaceChildren(...this.rows.map(({ process, index, flags, peak }) => {
      const bar = make("i", `${flags.length > 0 ? "flagged" : ""} ${process === chosen ? "chosen" : ""}`);
      bar.style.setProperty("--share", `${100 * peak / highest}%`);
      bar.title = [process.title, bytesText(peak), ...flags].join(", ");
      bar.addEventListener("click", () => this.address.go({ process: index }));
      return bar;
    }));
    byId("strip").ariaLabel = byId("job-note").textContent = (this.drawn ? `Each bar is a process's peak ${this.drawn.title}. ` : "") +
      (flagged.length === 0 ? "None stands out." : `${countText(flagged.length)} ${flagged.length === 1 ? "stands" : "stand"} out, in red.`);
    /** @param {JobRow} row */
    const urgency = ({ process, flags }) => 8 * Number(process.ranOut) + 4 * Number(process.grows) + flags.length;
    this.table.show([
      { title: "Process", isText: true, key: ({ process }) => process.title, cell: ({ process, index }) => processLink(this.address, index, process === chosen) },
      ...this.measures.map(JobSection.peakColumn),
      { title: "Notes", isText: true, key: urgency, cell: ({ process, flags }) => (flags.length > 0 ? make("b", "bad", flags.join(", ")) : process.ending) },
    ], this.rows.toSorted((one, other) => urgency(other) - urgency(one) || other.peak - one.peak));
  }
}

/** @param {Address} address @param {number} index @param {boolean} isChosen @returns {HTMLElement} */
function processLink(address, index, isChosen) {
  const link = linkTo({ process: index }, `process ${index}`, pageData.report?.processes[index].title ?? "", () => address.go({ process: index }));
  link.ariaCurrent = String(isChosen);
  return link;
}
