/** The earliest of the times after which something wants another look, if any does. */
export function soonest(...times: readonly (number | undefined)[]): number | undefined {
  const wanted = times.filter((ms) => ms !== undefined);
  return wanted.length > 0 ? Math.min(...wanted) : undefined;
}
