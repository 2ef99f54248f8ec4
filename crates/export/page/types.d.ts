// The data that src/html writes into the page.

interface SourceLine {
  file: string;
  line: number;
}

/** Something large, or why the page lacks it. */
type Part<T> = T | "not_recorded" | "too_large";

interface ReportData {
  version: string;
  summary: Summary;
  process_names: Record<number, string>;
  findings: Finding[];
  all_clear: string[];
  /** For each finding, whether the timeline shows it. */
  has_place: boolean[];
  kernels: Kernel[];
  motion: Motion[];
  code: Record<number, Code | undefined>;
  files: SourceFile[];
  left_out: string[];
}

interface Summary {
  command: string[];
  emulated: boolean;
  processes: number;
  devices: string[];
  launches: number;
  estimated_launches: number;
  copies: number;
  copied_bytes: number;
  memsets: number;
  time: {
    wall_ns: number | null;
    captured_ns: number | null;
    gpu_busy_ns: number | null;
    kernels_ns: number | null;
    copies_ns: number | null;
    memsets_ns: number | null;
    driver_ns: number | null;
    overhead_ns: number | null;
    other_host_ns: number | null;
    calls: CallTotal[];
  };
  unfinished: Unfinished[];
  ranges: RangeTotal[];
  tasks: Task[];
  oddities: Record<string, number>;
  missing: string[];
}

interface Unfinished {
  process: number;
  call: string | null;
  duration_ns: number;
  kernel: string | null;
  is_in_graph: boolean;
}

interface CallTotal {
  name: string;
  count: number;
  total_ns: number;
}

interface Finding {
  kind: string;
  process: number;
  kernel: string | null;
  short_kernel: string;
  location: SourceLine | null;
  other_locations: SourceLine[];
  address: string | null;
  title: string;
  evidence: string;
  advice: string;
  saving_ns: number | null;
  estimated: boolean;
}

interface Kernel {
  process: number;
  name: string;
  short_name: string;
  launches: number;
  probed_launches: number;
  time: {
    timed_launches: number;
    estimated_launches: number;
    total_ns: number;
    typical_ns: number;
    estimated: boolean;
    includes_probes: boolean;
  } | null;
  shapes: number;
  grid: number[];
  block: number[];
  registers: number | null;
  shared_bytes: number | null;
  local_bytes: number | null;
  occupancy: number | null;
  requested_gb_per_s: number | null;
  metrics: Metrics | null;
  metrics_estimated: boolean | null;
  uncounted: string[];
  probes: ProbeFigures[];
}

type Metrics = Record<string, number | undefined>;

interface ProbeFigures {
  name: string;
  sampled: boolean;
  kind: string;
  value?: number | null;
  total?: number;
  count?: number;
  buckets?: Record<string, number>;
  location?: SourceLine | null;
}

interface Code {
  lines: LineCost[];
  balance: { blocks: number[]; cycles: number[] } | null;
  ptx: Part<{ locations: SourceLine[]; lines: [string, number | null][] }>;
}

interface LineCost {
  location: SourceLine;
  share: number;
  wasted: number;
  active_lanes: number | null;
  metrics: Metrics;
}

interface SourceFile {
  path: string;
  source: Part<{ text: string; is_newer: boolean }>;
  host: Record<number, { count: number; total_ns: number }>;
}

interface Motion {
  process: number;
  location: SourceLine | null;
  address: string | null;
  variable: string | null;
  implicit: boolean;
  predicted: boolean;
  copies: number;
  to_device_bytes: number;
  to_host_bytes: number;
}

interface RangeTotal {
  domain: string | null;
  name: string | null;
  count: number;
  host_ns: number | null;
  launches: number;
  gpu_ns: number | null;
  estimated: boolean;
  includes_probes: boolean;
  is_task_state: boolean;
}

interface Task {
  process: number;
  name: string;
  threads: number;
  items: number;
  initializing: number;
  executing: number;
  waiting: number;
  waiting_for_memory: number;
  shutting_down: number;
  longest_queue: number | null;
  queue: (number | null)[];
}

interface TimelineData {
  duration_ns: number;
  slices: number;
  undrawn: number;
  untimed: number;
  exact: Stretch | null;
  rows: RowData[];
  labels: Label[];
  places: ({ labels: number[]; example: [number, number] | null; pause: Stretch | null } | null)[];
}

/** A start and an end, in nanoseconds. */
type Stretch = [number, number];

interface RowData {
  process: number;
  name: string;
  note: string;
  bands: [string, LaneData[]][];
  queue: [number, number][];
}

interface LaneData {
  gap: number[];
  length: number[];
  label: number[];
  link: number[];
  value: string[];
  count: number[];
  alike: number[];
  busy: number[];
}

interface Label {
  kind: string;
  name: string;
  subject?: string;
  /** An index into the report's kernels. */
  kernel?: number;
  color?: number;
  location?: SourceLine;
  address?: string;
  facts?: [string, string][];
  probed?: true;
  count: number;
  total_ns: number;
}
