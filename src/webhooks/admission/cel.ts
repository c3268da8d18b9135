// Pieces of the CEL that the API server evaluates before it calls a webhook. An error there would refuse the request,
// so nothing is read without a check that it exists.

export function celValue(value: string | readonly string[]): string {
  return JSON.stringify(value);
}

/** What is at `path` in `root`, or `fallback`. */
export function celField(root: string, path: readonly string[], fallback: string): string {
  const checks: string[] = [];
  let value = root;
  for (const key of path) {
    checks.push(`${celValue(key)} in ${value}`);
    value += `[${celValue(key)}]`;
    checks.push(`${value} != null`);
  }
  return `(${checks.join(" && ")} ? ${value} : dyn(${fallback}))`;
}
