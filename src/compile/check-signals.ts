// Refuses metrics that would collide on /metrics, and metrics and Events that could show a Secret's value.
import { type Path, type Templated, templatesIn, type Value } from "../expression/expression.ts";
import { STATUS_FUNCTIONS } from "../expression/functions.ts";
import { type Diagnostics, locate } from "../katalog/diagnostics.ts";
import { readsOf } from "../template/reads.ts";
import type { Revision } from "./revision.ts";
import { Sensitivity } from "./sensitivity.ts";
import type { DeclaredMetric } from "./signals.ts";

/** These tell how an object stands, and give nothing of its contents. */
const ABOUT_OBJECTS: ReadonlySet<string> = new Set([...STATUS_FUNCTIONS, "resourceExists"]).difference(
  new Set(["labelSelector"]),
);

export function checkSignals(revisions: readonly Revision[], diagnostics: Diagnostics): void {
  checkNames(revisions, diagnostics);
  for (const revision of revisions) checkSecrets(revision, diagnostics);
}

function checkNames(revisions: readonly Revision[], diagnostics: Diagnostics): void {
  const taken = new Map<string, { revision: Revision; metric: DeclaredMetric }[]>();
  for (const revision of revisions) {
    for (const metric of revision.signals.metrics) {
      const earlier = taken.get(metric.name) ?? [];
      const first = earlier.find((other) => !takeTurns(other.revision, revision));
      if (!first) taken.set(metric.name, [...earlier, { revision, metric }]);
      else {
        const message = `There is already a metric named "${metric.name}", at ${locate(first.metric.origin)}`;
        diagnostics.error(metric.origin, message, "Rename or remove one of them");
      }
    }
  }
}

/** Of the entries that manage versions of one kind, only the one that writes gives series. */
function takeTurns(a: Revision, b: Revision): boolean {
  const [one, other] = [a.entry.apiTypes, b.entry.apiTypes];
  return a !== b && a.manages && b.manages && !!one.kind && one.kind === other.kind && one.group === other.group;
}

function checkSecrets(revision: Revision, diagnostics: Diagnostics): void {
  const { metrics, events } = revision.signals;
  const shown = [...metrics.flatMap(({ value, labels }) => [value, labels]), ...events.map(({ message }) => message)];
  for (const value of secretsShownBy(shown, revision)) {
    const hint = "Read only a Secret's name, and of a child that is made from one only its status";
    diagnostics.error(value.origin, `${value.field} reads a Secret, and metrics and Events aren't kept secret`, hint);
  }
}

/** The parts of these values that could give a Secret's contents. */
export function secretsShownBy(values: readonly (Value | undefined)[], revision: Revision): Value[] {
  const parts = values.flatMap((value): Value[] => value?.kind === "path" ? [value] : templatesIn(value));
  return parts.filter((part) =>
    Sensitivity.of(revision).isSensitive(part.kind === "template" ? { ...part, reads: contentReads(part) } : part)
  );
}

/** What the template reads, but for the objects of which it only asks how they stand. */
function contentReads({ template, reads }: Templated): Path[] {
  const rest = readsOf({ ...template.tree, body: withoutObjects(template.tree.body) }).map((path) => path.join("\n"));
  const asked = template.reads.filter((path) => !rest.includes(path.join("\n")));
  // By identity, since a variable that the template reads may read the same path for its contents.
  return reads.filter((path) => !asked.includes(path));
}

/** A copy of a part of a template's tree, in which those functions have no arguments that are plain fields. */
function withoutObjects<T>(node: T): T {
  if (Array.isArray(node)) return node.map(withoutObjects) as T;
  if (typeof node !== "object" || node === null) return node;
  const copy = Object.fromEntries(Object.entries(node).map(([key, part]) => [key, withoutObjects(part)]));
  if (copy.kind !== "call" || !ABOUT_OBJECTS.has(copy.name)) return copy as T;
  return { ...copy, args: copy.args.filter(({ kind }: { kind: string }) => kind !== "field") } as T;
}
