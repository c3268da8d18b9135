export interface Counts {
  passed: number;
  failed: number;
}

/** Counts each `it` in a JUnit report. Deno also lists suites as cases, which count only if they fail by themselves. */
export function countResults(xml: string): Counts {
  const cases = xml.split("<testcase ").slice(1).map((text) => ({
    name: /name="([^"]*)"/.exec(text)?.[1] ?? "",
    failed: /<(failure|error)\b/.test(text),
    skipped: text.includes("<skipped"),
  }));
  const counts = { passed: 0, failed: 0 };
  for (const { name, failed, skipped } of cases) {
    const prefix = `${name} &gt; `;
    const steps = cases.filter((other) => other.name.startsWith(prefix));
    if (failed && !steps.some((step) => step.failed)) counts.failed++;
    if (!failed && !skipped && steps.length === 0) counts.passed++;
  }
  return counts;
}
