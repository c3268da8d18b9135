const GO_UNIT_MS = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };
const UNIT_MS: Record<string, number> = { ...GO_UNIT_MS, d: 864e5, y: 365 * 864e5 };
const LONGEST_MS = 2 ** 63 / 1e6;

/** Milliseconds in a Go duration such as `1m30s`, with `d` and `y` too. Undefined if it isn't one or is negative. */
export function parseDuration(text: string): number | undefined {
  if (text === "0") return 0;
  const term = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h|d|y)/y;
  let total = 0;
  do {
    const match = term.exec(text);
    if (!match) return undefined;
    total += Number(match[1]) * UNIT_MS[match[2]!]!;
  } while (term.lastIndex < text.length);
  return total <= LONGEST_MS ? total : undefined;
}

export function formatDuration(ms: number): string {
  if (ms > 0 && ms < 1000) return `${Number(ms.toFixed(3))}ms`;
  const hours = Math.floor(ms / 36e5);
  const minutes = Math.floor(ms % 36e5 / 6e4);
  const seconds = Number((ms % 6e4 / 1e3).toFixed(3));
  return `${hours ? `${hours}h` : ""}${minutes ? `${minutes}m` : ""}${seconds ? `${seconds}s` : ""}` || "0s";
}

const AGE_UNITS = [["d", 86_400], ["h", 3600], ["m", 60]] as const;

/** How long ago a timestamp was, in its largest unit, much as kubectl shows it. */
export function formatAge(timestamp: string | undefined, now: Date): string {
  const seconds = Math.max(0, (now.getTime() - Date.parse(timestamp ?? "")) / 1000);
  const [unit, size] = AGE_UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return Number.isNaN(seconds) ? "" : `${Math.floor(seconds / size)}${unit}`;
}
