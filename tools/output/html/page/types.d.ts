// The data that html.cpp writes. Times are nanoseconds from the process's start; texts are indices into Job.texts.

type SiteRow = [node: number, location: number, peakBytes: number, peakCount: number, totalBytes: number,
                totalCount: number, liveBytes: number, bytesPerSecond: number];
/** `changes` are pairs of a site and its bytes, where those differ from the moment before. */
type MomentRow = [from: number, time: number, isExact: number, changes: number[]];

interface Layer {
  name: string;
  title: string;
  /** Pairs of the time since the point before, and bytes. */
  points: number[];
  peak: number;
  peakTime: number;
  estimated?: boolean;
  total?: number;
  count?: number;
  sites?: SiteRow[];
  moments?: MomentRow[];
  /** Each row is a time, and then the bytes of each of Job.roleNames from that time on. */
  roles?: number[][];
}

interface Place {
  title: string;
  capacity: number;
  layers: Layer[];
  failures: [time: number, text: number][];
  parts: [text: number, bytes: number, estimated: number][];
}

interface RecordedProcess {
  title: string;
  story: string;
  from: number;
  to: number;
  findings: string;
  ranges: [start: number, length: number, name: number][];
  rangeCount: number;
  places: Place[];
}

interface Job {
  verdict: string;
  complete: boolean;
  worst: number;
  /** Empty for one process. */
  overview: string;
  processes: RecordedProcess[];
  roleNames: string[];
  texts: string[];
  /** Triples of a parent, a text, and 1 for the user's own code. Node 0 is the root. */
  nodes: number[];
}

/** What each site of a layer holds at one instant. */
interface Snapshot {
  time: number;
  isPeak: boolean;
  isExact: boolean;
  bytes: number[];
}

interface FlameNode {
  name: string;
  value: number;
  own: boolean;
  children: FlameNode[];
}

// The libraries, as their bundles define them.
type Plot = import("uplot");
declare const d3: { select(element: Element): { datum(root: FlameNode): { call(chart: FlameChart): void } } };
declare function flamegraph(): FlameChart;
interface FlameChart {
  width(pixels: number): this;
  height(pixels: number): this;
  cellHeight(pixels: number): this;
  minFrameSize(pixels: number): this;
  transitionDuration(milliseconds: number): this;
  inverted(on: boolean): this;
  sort(order: (one: { data: FlameNode }, other: { data: FlameNode }) => number): this;
  label(text: (node: { data: FlameNode }) => string): this;
  setColorMapper(colour: (node: { data: FlameNode }) => string): this;
  setDetailsHandler(show: (text: string | null) => void): this;
}
