// The colour of each kind of slice. The theme sets how light and how vivid they are.

/** @typedef {[hue: number, saturation: number]} Tint */

/** @type {Record<Kind, { title: string, tint: Tint }>} */
export const KINDS = {
  kernel: { title: "Kernel", tint: [218, 80] },
  untimed: { title: "Untimed launches", tint: [245, 55] },
  stall: { title: "Stall", tint: [350, 80] },
  to_device: { title: "Copy to device", tint: [172, 52] },
  to_host: { title: "Copy to host", tint: [28, 85] },
  on_device: { title: "Copy on device", tint: [192, 55] },
  memset: { title: "Memset", tint: [325, 45] },
  acc_data: { title: "OpenACC data", tint: [2, 72] },
  acc_compute: { title: "OpenACC compute", tint: [128, 46] },
  acc_implicit_wait: { title: "Implicit wait", tint: [52, 82] },
  acc_wait: { title: "Explicit wait", tint: [292, 55] },
  call: { title: "Driver call", tint: [218, 20] },
  overhead: { title: "warplens itself", tint: [35, 16] },
  step: { title: "Step", tint: [150, 25] },
  critical: { title: "Critical path", tint: [12, 85] },
  throttled: { title: "Throttled", tint: [42, 90] },
  range: { title: "Range", tint: [260, 40] },
  mark: { title: "Mark", tint: [260, 60] },
  executing: { title: "Executing", tint: [140, 46] },
  waiting: { title: "Waiting", tint: [8, 52] },
  mem_wait: { title: "Waiting for memory", tint: [42, 82] },
  initializing: { title: "Initializing", tint: [208, 45] },
  shutdown: { title: "Shutting down", tint: [270, 22] },
};

/**
 * A canvas cannot read variables, and must be given the theme's values.
 * @param {Tint} tint
 */
export function shade([hue, saturation], lightness = "var(--slice)", vividness = "var(--vivid)") {
  // At one lightness, blues look darker than yellows.
  const lift = (0.07 * saturation * Math.cos(((hue - 250) * Math.PI) / 180)).toFixed(1);
  return `hsl(${hue} calc(${saturation}% * ${vividness}) calc(${lightness} + ${lift}%))`;
}

/** @param {Kind} kind */
export const kindColor = (kind) => shade(KINDS[kind].tint);

/** @type {Map<string, number>} */
const turns = new Map();
const GOLDEN_RATIO = 0.618034;

/**
 * Kernels differ within the blues, and a range keeps the hue that the program gave it. Each new
 * name gets a hue far from those before it.
 * @param {DrawnLabel} label
 * @returns {Tint}
 */
export function tintOf({ kind, name, color }) {
  if (color !== undefined) return tintOfRgb(color);
  if (kind !== "kernel" && kind !== "range") return KINDS[kind].tint;
  const turn = turns.get(name) ?? (0.35 + turns.size * GOLDEN_RATIO) % 1;
  turns.set(name, turn);
  return kind === "kernel" ? [200 + 56 * turn, 78] : [360 * turn, 38];
}

/**
 * @param {number} rgb
 * @returns {Tint}
 */
function tintOfRgb(rgb) {
  const [red, green, blue] = [rgb >> 16, (rgb >> 8) & 255, rgb & 255];
  const angle = Math.atan2(Math.sqrt(3) * (green - blue), 2 * red - green - blue);
  const chroma = (Math.max(red, green, blue) - Math.min(red, green, blue)) / 255;
  return [Math.round((angle * 180) / Math.PI), Math.round(62 * Math.sqrt(chroma))];
}
