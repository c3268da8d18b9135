const STAGES = ["alpha", "beta", undefined];

/** The plural that Kubernetes' own tools would guess. */
export function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  if (/[^aeiou]y$/.test(name)) return `${name.slice(0, -1)}ies`;
  return /(s|x|z|ch|sh)$/.test(name) ? `${name}es` : `${name}s`;
}

/** Kubernetes' order of preference: v2, v1, v2beta1, v1beta2, v1alpha1, and then any other name by alphabet. */
export function compareVersions(a: string, b: string): number {
  const [first, second] = [rankOf(a), rankOf(b)];
  const difference = first.map((part, index) => second[index]! - part).find((part) => part !== 0);
  return difference ?? (a < b ? -1 : Number(a > b));
}

function rankOf(version: string): number[] {
  const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
  return major === undefined ? [-1, 0, 0] : [STAGES.indexOf(stage), Number(major), Number(minor)];
}
