const KEY = /\.?(?:([^.[\]\s\\*{}]+)|\[(\d+)\]|\["([^"]+)"\]|\['([^']+)'\])/gy;

/** The keys of a path that names one field. Undefined for anything else, such as a JSONPath with a filter. */
export function pathKeys(text: string): string[] | undefined {
  const matches = [...text.matchAll(KEY)];
  if (matches.map(([whole]) => whole).join("") !== text) return undefined;
  return matches.map((match) => match.slice(1).find((key) => key !== undefined)!);
}
