export const MIB = 2 ** 20;

/** A whole number in groups of three digits. `toLocaleString` would load megabytes of locale data for a comma. */
export function withCommas(value: number): string {
  return `${value}`.replace(/\B(?=(\d{3})+$)/g, ",");
}

/** The first `most` names, and how many more of `count` there are. */
export function someOf(names: readonly string[], most: number, count = names.length): string {
  return names.slice(0, most).join(", ") + (count > most ? ` and ${count - most} more` : "");
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}
