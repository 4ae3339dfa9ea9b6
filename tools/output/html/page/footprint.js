// The footprint at any time. It is kept in buckets, and within one it follows the allocated layer, as in narrow.cpp.
/* exported Footprint */

class Footprint {
  /** @param {FootprintData} data @param {Layer | undefined} allocated */
  constructor(data, allocated) {
    this.data = data;
    this.name = "footprint";
    this.title = "footprint";
    this.allocated = allocated;
    this.starts = data.buckets.map(([start]) => start);
  }

  /** @param {number} time @returns {Figure} */
  at(time) {
    const [, end, low, high, last] = this.data.buckets[countUpTo(this.starts, time) - 1] ?? [0, 0, 0, 0, 0];
    const allocated = this.allocated?.at(time).bytes ?? 0;
    const bytes = time >= end ? last : Math.min(high, low + allocated);
    return { bytes, isExact: !this.data.estimated && (time >= end || low === high) };
  }

  /** @param {number} from @param {number} to @param {number} [swing] is the most that was allocated in that time. @returns {Extent} */
  extent(from, to, swing = this.allocated?.extent(from, to).high ?? 0) {
    const { buckets } = this.data;
    const extent = { low: this.at(from).bytes, high: 0, time: from, events: 0 };
    for (let i = Math.max(countUpTo(this.starts, from) - 1, 0); i < buckets.length && buckets[i][0] <= to; ++i) {
      const [start, end, , high, last] = buckets[i];
      const within = end < from ? 0 : from <= start && end <= to ? high : Math.min(high, buckets[i][2] + swing);
      const bytes = Math.max(within, end <= to ? last : 0);
      if (bytes > extent.high) Object.assign(extent, { high: bytes, time: Math.max(start, from) });
      if (end <= to) extent.low = Math.min(extent.low, last);
    }
    return extent;
  }

  /** @param {TimeWindow} window @returns {Peak} */
  peakIn(window) {
    const { peak, peakTime, estimated } = this.data;
    if (window.isWhole || window.spans.some(([from, to]) => from <= peakTime && peakTime <= to)) return { bytes: peak, time: peakTime, isExact: !estimated };
    const swing = this.allocated?.peakIn(window).bytes ?? 0;
    const { high, time } = window.spans.map(([from, to]) => this.extent(from, to, swing)).reduce((most, each) => (each.high > most.high ? each : most));
    return { bytes: high, time, isExact: false };
  }
}
