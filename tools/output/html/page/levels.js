// An amount of memory that changes in steps. Times are whole nanoseconds from the start of the process.
/* exported Levels */

class Levels {
  /** @param {Float64Array} times @param {Float64Array} levels The level after the first n events is at index n. */
  constructor(times, levels) {
    this.times = times;
    this.levels = levels;
  }

  /** @param {number[]} points Each has the time since the one before, and its level. @returns {Levels} */
  static ofPoints(points) {
    const [times, levels] = [new Float64Array(points.length / 2), new Float64Array(points.length / 2 + 1)];
    for (let i = 0, time = 0; i < times.length; ++i) {
      times[i] = time += points[2 * i];
      levels[i + 1] = points[2 * i + 1];
    }
    return new Levels(times, levels);
  }

  /** @param {number} time @returns {number} how many events have happened by then */
  eventsBy(time) {
    return countUpTo(this.times, time);
  }

  /** @param {number} time @returns {number} */
  at(time) {
    return this.levels[this.eventsBy(time)];
  }

  /** As in `report --from --to`, both ends count, and so does the level with which the window begins.
   * @param {number} from @param {number} to @returns {Extent} */
  extent(from, to) {
    const { times, levels } = this;
    const first = this.eventsBy(from - 1);
    let [low, events] = [levels[first], first];
    for (let i = first; i < times.length && times[i] <= to; ++i) {
      if (levels[i + 1] > levels[events]) events = i + 1;
      if (levels[i + 1] < low) low = levels[i + 1];
    }
    return { low, high: levels[events], time: events === first ? from : times[events - 1], events };
  }
}
