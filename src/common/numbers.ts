/** A whole number in groups of three digits. `toLocaleString` would load megabytes of locale data for a comma. */
export function withCommas(value: number): string {
  return `${value}`.replace(/\B(?=(\d{3})+$)/g, ",");
}
