import { mapPooled } from "../common/pool.ts";

/** One CR with 1,000 children mustn't take all that the API server can give. */
export const MOST_REQUESTS_AT_ONCE = 16;

/** Pure code can't wait, so whatever isn't there yet throws this, and the code is run again once it has loaded. */
export class NotLoaded extends Error {
  readonly load: (signal: AbortSignal) => Promise<unknown>;

  constructor(load: (signal: AbortSignal) => Promise<unknown>) {
    super("A cache is still loading");
    this.load = load;
  }
}

export async function whenLoaded<T>(compute: () => T, signal: AbortSignal): Promise<T> {
  for (;;) {
    signal.throwIfAborted();
    try {
      return compute();
    } catch (error) {
      if (!(error instanceof NotLoaded)) throw error;
      await error.load(signal);
    }
  }
}

/** As `flatMap`, but what the items lack is loaded together, so that 1,000 items don't cost 1,000 new starts. */
export function flatMapLoaded<T, R>(items: readonly T[], compute: (item: T) => readonly R[]): R[] {
  const missing: NotLoaded[] = [];
  const results = items.flatMap((item) => {
    try {
      return compute(item);
    } catch (error) {
      if (!(error instanceof NotLoaded)) throw error;
      missing.push(error);
      return [];
    }
  });
  if (missing.length === 0) return results;
  throw new NotLoaded((signal) => mapPooled(missing, MOST_REQUESTS_AT_ONCE, ({ load }) => load(signal)));
}

/** The first result that isn't undefined. It loads for a few items at a time, and for none after those that gave it. */
export function firstLoaded<T, R>(items: readonly T[], compute: (item: T) => R | undefined): R | undefined {
  for (let start = 0; start < items.length; start += MOST_REQUESTS_AT_ONCE) {
    const found = flatMapLoaded(items.slice(start, start + MOST_REQUESTS_AT_ONCE), (item) => [compute(item)]);
    const first = found.find((result) => result !== undefined);
    if (first !== undefined) return first;
  }
  return undefined;
}
