const SEGMENT = /\.?(?:([^.[\]\s\\*{}]+)|\[(\d+)\]|\["([^"]+)"\]|\['([^']+)'\])/y;
/** Longer than any real path, and short enough to follow by recursion. */
const MOST_SEGMENTS = 100;

/** Splits `spec.ports[0].name` or `data["a.b"]`. Undefined if the text isn't a path. */
export function parseFieldPath(text: string): string[] | undefined {
  const path: string[] = [];
  const segment = new RegExp(SEGMENT);
  while (segment.lastIndex < text.length) {
    const match = segment.exec(text);
    if (!match || path.length === MOST_SEGMENTS) return undefined;
    path.push(match.slice(1).find((part) => part !== undefined)!);
  }
  // Label and annotation keys hold dots, and nothing is nested below them.
  const key = path.findIndex((part, at) => /^(labels|annotations)$/.test(part) && path[at - 1] === "metadata") + 1;
  if (key > 0 && key < path.length) return [...path.slice(0, key), path.slice(key).join(".")];
  return path.length > 0 ? path : undefined;
}

export function startsWith(path: readonly string[], prefix: readonly string[]): boolean {
  return prefix.every((key, index) => path[index] === key);
}
