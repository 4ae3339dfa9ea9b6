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
    const { buckets, peak, peakTime, estimated } = this.data;
    const [start, end, low, high, last] = buckets[countUpTo(this.starts, time) - 1] ?? [0, 0, 0, 0, 0];
    if (time === peakTime && time < end) return { bytes: peak, isExact: !estimated };
    const allocated = this.allocated?.at(time).bytes ?? 0;
    const sincePeak = start <= peakTime && peakTime < time ? last : 0;
    const bytes = time >= end ? last : Math.max(Math.min(high, low + allocated), sincePeak);
    return { bytes, isExact: !estimated && (time >= end || low === high) };
  }

  /** @param {number} from @param {number} to @returns {Extent} */
  extent(from, to) {
    const { peak, peakTime } = this.data;
    const extent = this.extentOfBuckets(from, to, this.allocated?.extent(from, to).high ?? 0);
    return from <= peakTime && peakTime <= to ? { ...extent, high: peak, time: peakTime } : { ...extent, high: Math.max(extent.high, this.at(to).bytes) };
  }

  /** @param {number} from @param {number} to @param {number} swing is the most that was allocated in that time. @returns {Extent} */
  extentOfBuckets(from, to, swing) {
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
    const { high, time } = window.spans.map(([from, to]) => this.extentOfBuckets(from, to, swing)).reduce((most, each) => (each.high > most.high ? each : most));
    return { bytes: Math.max(high, this.at(window.spans[window.spans.length - 1][1]).bytes), time, isExact: false };
  }
}
