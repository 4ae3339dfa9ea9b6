// The shapes of the page's data, as the C++ files beside this folder write them, and of what its scripts pass around.
// Times are nanoseconds from the start of the process. A `TextIndex` is an index into PageData.texts.

type Canvas = CanvasRenderingContext2D;
type TextIndex = number;

interface PageData {
  texts: string[];
  /** Each node of the tree of stacks has three numbers: its parent, its text, and 1 if it is the user's own code. */
  nodes: number[];
  report?: ReportData;
  comparison?: ComparisonData;
}

interface ReportData {
  state: string;
  isComplete: boolean;
  verdict: Card[];
  /** This is the process with which the page opens. */
  first: number;
  gpus: string;
  roleNames: string[];
  processes: ProcessData[];
}

interface Card {
  tone: "bad" | "warning" | "good" | "plain" | "advice";
  text: string;
  /** These are the words of its link, the section that holds its evidence, and the choices that show it. */
  link: string;
  section: string;
  view: Choices;
}

interface ProcessData {
  title: string;
  story: string;
  ending: string;
  pid: number;
  rank: number | null;
  isLauncher: boolean;
  isComplete: boolean;
  failed: boolean;
  ranOut: boolean;
  /** This is empty for the process that the job's verdict is about. */
  verdict: Card[];
  grows: boolean;
  from: number;
  to: number;
  /** These are the times that count, or null if they are too many to list. */
  spans: [from: number, to: number][] | null;
  advice: Card[];
  findings: string;
  ranges: [start: number, end: number, name: TextIndex][];
  rangeCount: number;
  steps: [start: number, number: number][];
  stepCount: number;
  stretches: Stretch[];
  places: PlaceData[];
}

/** For this time, the page has every block. */
interface Stretch { from: number; to: number }

/** This is one GPU, or the memory that belongs to none. */
interface PlaceData {
  title: string;
  capacity: number;
  layers: LayerData[];
  failures: [time: number, title: TextIndex][];
  footprint: FootprintData | null;
  parts: [title: TextIndex, bytes: number, isEstimate: number][];
  hasCache: boolean;
  hasRoles: boolean;
  fit: { need: string; hasCache: boolean; estimated: boolean; options: FitOption[]; notes: string[] } | null;
  lacks: TextIndex[];
}

interface LayerData {
  name: string;
  title: string;
  peak: number;
  peakTime: number;
  /** The last of these stands for all sites that are not listed. */
  sites: [node: number, name: TextIndex, atPeak: number, total: number, count: number, live: number, rate: number][];
  /** For each stretch, this is the number of the element that holds its rows. */
  rows: number[];
  /** These three are the overview. They are empty if one stretch covers the whole run. */
  points: number[];
  moments: [from: number, fullest: number, isExact: number, changedSitesAndBytes: number[]][];
  roles: number[][];
}

interface FootprintData {
  peak: number;
  peakTime: number;
  estimated: boolean;
  buckets: [start: number, end: number, low: number, high: number, last: number][];
}

interface FitOption {
  setting: string;
  reserve: number;
  smallestCache: number;
  needs: number;
  failsBelow: number;
  likelyFrom: number | null;
  certainFrom: number | null;
}

interface ComparisonData {
  headline: string;
  scope: string;
  runs: { story: string; isComplete: boolean; shown: string; secondStep: number | null; to: number; lines: Record<string, number[] | undefined> }[];
  layers: ComparedLayer[];
  parts: [title: TextIndex, before: number, after: number][];
}

interface ComparedLayer {
  name: string;
  title: string;
  peaks: [before: number | null, after: number | null];
  sites: [node: number, name: TextIndex, figures: [peakBefore: number, peakAfter: number, totalBefore: number, totalAfter: number]][];
}

/** These are the keys of the page's address, which docs/page.md describes. */
interface Choices {
  process?: number;
  place?: number;
  layer?: string;
  colour?: string;
  from?: number;
  to?: number;
  at?: number;
  search?: string;
  hide?: string;
  whole?: number;
  card?: string;
  measure?: string;
}

interface View {
  process: ProcessData;
  place: PlaceData;
  layers: Layer[];
  lines: (Layer | Footprint)[];
  /** This is the layer whose sites and blocks are listed. */
  layer: Layer | undefined;
  colourings: string[];
  colouring: string;
  window: TimeWindow;
  /** This is the marked moment: the one that was picked, or else the layer's peak in the window. */
  time: number;
  isPicked: boolean;
  moment: Moment | undefined;
  showsWholeCard: boolean;
  isSought: (site: Site) => boolean;
}

/** The chart shows `from` to `to`. Figures are for the spans, or for the whole run. */
interface TimeWindow { from: number; to: number; spans: [number, number][]; isWhole: boolean }

/** Blocks of one kind differ only in size, address and time. A role of -1 is not known. */
interface Kind { site: number; role: number; module: TextIndex; stream: number; capture: number; isSegment: boolean; isMapped: boolean }
interface Site { index: number; node: number; name: string; atPeak: number; total: number; count: number; live: number; rate: number }
interface Figure { bytes: number; isExact: boolean }
interface Peak extends Figure { time: number }
/** The level is first at its highest at `time`, after so many `events`. */
interface Extent { low: number; high: number; time: number; events: number }
/** `bytes` has a figure for each site. */
interface Moment { time: number; isExact: boolean; bytes: number[]; rows?: Rows; blocks: number[] }
interface SegmentBlock { kind: Kind; offset: number; size: number }
interface Segment { kind: Kind; address: number; size: number; used: number; blocks: SegmentBlock[] }
interface JobRow { process: ProcessData; index: number; flags: string[]; peak: number }
interface ComparedRow { name: string; node: number; before: number; after: number }

interface Series { name: string; title: string; colour: string; canHide: boolean; at: (time: number) => Figure | undefined }

interface ChartContent {
  from: number;
  to: number;
  /** The chart cannot be zoomed out past these. */
  limits: [number, number];
  marked: number;
  highest: number;
  /** This many pixels are kept free above the plot. */
  headroom: number;
  series: Series[];
  paint: (canvas: Canvas, area: PlotArea) => void;
  describe: (time: number, area: PlotArea, level: number | undefined) => string;
  /** Returns the time of the next event, or of the one before. */
  neighbour: (time: number, direction: number) => number;
}

interface FlameNode { id: number; name: string; width: number; figures: number[]; parent: FlameNode | undefined; children: FlameNode[] }
interface FlameStyle { title: string; hint: string; describe: (frame: FlameNode) => string; colourOf: (frame: FlameNode) => string }

/** A column without a key cannot be sorted by, and one without a cell shows its key. */
interface Column<Row> { title: string; isText?: boolean; key?: (row: Row) => number | string; cell?: (row: Row) => string | Node }
