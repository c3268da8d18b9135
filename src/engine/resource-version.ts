const DIGITS = /^\d+$/;

export function isOrdered(version: string | undefined): version is string {
  return version !== undefined && DIGITS.test(version);
}

/** Whether `a` is known to be later than `b`. Only integers have an order, and they may be past 2^53. */
export function isLater(a: string | undefined, b: string | undefined): boolean {
  if (!isOrdered(a) || !isOrdered(b)) return false;
  return a.length === b.length ? a > b : a.length > b.length;
}

/** Whether `position` is known to be at or past `version`. */
export function hasReached(position: string | undefined, version: string | undefined): boolean {
  return position !== undefined && (position === version || isLater(position, version));
}
