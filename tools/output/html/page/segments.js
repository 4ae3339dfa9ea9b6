// Works out which blocks in use lie in which segments of a cache.
/* exported segmentsOf, isPinned */

/** @param {Moment} allocated @param {Moment} inUse @returns {Segment[]} by address */
function segmentsOf({ rows, blocks }, inUse) {
  const used = inUse.rows;
  if (!rows || !used) return [];
  /** @type {Segment[]} */
  const segments = [];
  for (const block of blocks.filter((each) => rows.kindOf(each).isSegment).sort((one, other) => rows.addresses[one] - rows.addresses[other])) {
    const [kind, address, size] = [rows.kindOf(block), rows.addresses[block], rows.sizes[block]];
    const last = segments.at(-1);
    if (kind.isMapped && last?.kind.isMapped && last.address + last.size === address) last.size += size;
    else segments.push({ kind, address, size, used: 0, blocks: [] });
  }
  const starts = segments.map((segment) => segment.address);
  for (const block of inUse.blocks.toSorted((one, other) => used.addresses[one] - used.addresses[other])) {
    const [kind, address, size] = [used.kindOf(block), used.addresses[block], used.sizes[block]];
    const segment = segments[countUpTo(starts, address) - 1];
    if (!segment || address >= segment.address + segment.size) continue;
    segment.blocks.push({ kind, offset: address - segment.address, size });
    segment.used += size;
  }
  return segments;
}

/** A cache gives a segment back only when all of it is free, unless it is mapped page by page.
 * @param {Segment} segment @returns {boolean} whether a few blocks keep it, though it is mostly idle */
function isPinned({ kind, size, used, blocks }) {
  const fewBlocks = 8;
  return !kind.isMapped && blocks.length > 0 && blocks.length <= fewBlocks && used <= size / 4;
}
