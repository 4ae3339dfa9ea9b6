// The single blocks of one layer, for one stretch of a run.
/* exported Rows */

/** row_encoding.cpp writes these columns of varints, and then deflates them:
 * - the numbers of kinds, blocks and events;
 * - the six fields of each Kind;
 * - each block's kind;
 * - each block's size, then each one's address, then each one's padding, as zigzag differences from the last block of that kind;
 * - each event's time since the one before;
 * - each event's action: 0 takes the next block, and n frees the nth last that was taken. */
class Rows {
  /** @param {number} index of the element that holds them @param {Stretch} stretch @returns {Promise<Rows>} */
  static async load(index, stretch) {
    const letters = atob(byId(`rows-${index}`).textContent ?? "");
    const packed = new Uint8Array(letters.length);
    for (let i = 0; i < packed.length; ++i) packed[i] = letters.charCodeAt(i);
    const unpacked = new Response(packed).body?.pipeThrough(new DecompressionStream("deflate"));
    return new Rows(new Uint8Array(await new Response(unpacked).arrayBuffer()), stretch);
  }

  /** @param {Uint8Array} bytes @returns {(count: number) => Float64Array} a function that reads the next column */
  static columnReader(bytes) {
    let at = 0;
    return (count) => {
      const column = new Float64Array(count);
      for (let i = 0; i < count; ++i) {
        // JavaScript's shifts have only 32 bits, so this multiplies.
        let [number, weight] = [0, 1];
        for (; bytes[at] >= 128; weight *= 128) number += (bytes[at++] - 128) * weight;
        column[i] = number + bytes[at++] * weight;
      }
      return column;
    };
  }

  /** @param {Uint8Array} bytes @param {Stretch} stretch */
  constructor(bytes, stretch) {
    this.from = stretch.from;
    this.to = stretch.to;
    const read = Rows.columnReader(bytes);
    const [kinds, blocks, events] = read(3);
    /** @type {Kind[]} */
    this.kinds = Array.from({ length: kinds }, () => {
      const [site, role, module, stream, capture, segment] = read(6);
      return { site, role: role - 1, module, stream, capture, isSegment: segment !== 0, isMapped: segment === 2 };
    });
    this.kindIndices = new Uint32Array(read(blocks));
    this.sizes = this.addUp(read(blocks));
    this.addresses = this.addUp(read(blocks));
    this.paddings = this.addUp(read(blocks));

    /** For each event, this is the block that it takes, or the complement of the block that it frees. */
    this.eventBlocks = new Int32Array(events);
    /** For each block, these are the indices of its two events. */
    this.takenBy = new Uint32Array(blocks);
    this.freedBy = new Uint32Array(blocks).fill(events);
    this.line = this.replay(read(events), read(events));
  }

  /** @param {Float64Array} column of differences, which is overwritten @returns {Float64Array} */
  addUp(column) {
    const latest = new Float64Array(this.kinds.length);
    for (let i = 0; i < column.length; ++i) {
      const half = Math.floor(column[i] / 2);
      column[i] = latest[this.kindIndices[i]] += 2 * half === column[i] ? half : -half - 1;
    }
    return column;
  }

  /** @param {Float64Array} times holds the delays at first. @param {Float64Array} actions @returns {Levels} */
  replay(times, actions) {
    const levels = new Float64Array(times.length + 1);
    for (let event = 0, taken = 0; event < times.length; ++event) {
      if (event > 0) times[event] += times[event - 1];
      const takes = actions[event] === 0;
      const block = takes ? taken++ : taken - actions[event];
      (takes ? this.takenBy : this.freedBy)[block] = event;
      this.eventBlocks[event] = takes ? block : ~block;
      levels[event + 1] = levels[event] + (takes ? this.sizes[block] : -this.sizes[block]);
    }
    return new Levels(times, levels);
  }

  /** @param {number} block @returns {Kind} */
  kindOf(block) {
    return this.kinds[this.kindIndices[block]];
  }

  /** @param {number} block @returns {[number, number | undefined]} when it was taken, and when it was freed if it was */
  lifeOf(block) {
    return [this.line.times[this.takenBy[block]], this.line.times[this.freedBy[block]]];
  }

  /** @param {number} events @param {number} [lastEvents]
   * @returns {number[]} the blocks that are live after that many events, or at any point up to the second count */
  liveAfter(events, lastEvents = events) {
    const live = [];
    for (let block = 0; block < this.sizes.length && this.takenBy[block] < lastEvents; ++block) {
      if (this.freedBy[block] >= events) live.push(block);
    }
    return live;
  }
}
