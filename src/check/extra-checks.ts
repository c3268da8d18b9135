// Slower checks that only `ork validate` runs. They give warnings and notes, never errors.
import { type FindKind, indexByKind } from "../compile/known-kinds.ts";
import type { Compiled } from "../compile/revision.ts";
import { checkConversion } from "../conversion/check.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { SourceObject } from "../katalog/objects.ts";
import { splitApiVersion } from "../kube/objects.ts";
import { OfflineCluster } from "../render/offline.ts";
import { runPipeline } from "../render/pipeline.ts";
import { SchemaRefusal } from "../render/stored.ts";
import { describeKind, kindsNamed } from "./kinds.ts";

export function runExtraChecks(
  { revisions, conversions }: Compiled,
  samples: readonly SourceObject[],
  findKind: FindKind,
  diagnostics: Diagnostics,
): void {
  // Running a Katalog that has errors would only repeat them in other words.
  if (diagnostics.failed) return;
  const reported = new Set(diagnostics.all.map(({ origin }) => origin));
  for (const { query, origin } of revisions.flatMap(kindsNamed)) {
    if (findKind(query) || reported.has(origin)) continue;
    const message = `The schema of ${describeKind(query)} is unknown, so its fields are not checked`;
    diagnostics.note(origin, message, 'Add "schema" or "crdFile" to its entry, or use --cluster');
  }
  const cluster = new OfflineCluster({ revisions, conversions });
  for (const sample of samples) checkSample(sample, cluster, diagnostics);
  const objects = samples.map(({ object }) => object);
  const samplesOf = indexByKind(objects, ({ apiVersion, kind }) => ({ ...splitApiVersion(apiVersion), kind }));
  for (const conversion of conversions) {
    checkConversion(conversion, samplesOf({ group: conversion.group, kind: conversion.kind }), diagnostics);
  }
}

/** Tries the Katalog on one of its own sample CRs. */
function checkSample({ object, node }: SourceObject, cluster: OfflineCluster, diagnostics: Diagnostics): void {
  if (!cluster.revisionFor(object)) return;
  const { revision, world } = cluster.prepare(object, []);
  const subject = `The sample ${object.kind} "${object.metadata.name}"`;
  let admission = runPipeline(revision, object, world);
  if (admission.denial instanceof SchemaRefusal) {
    for (const violation of admission.denial.violations) {
      diagnostics.warning(node.origin, `${subject} doesn't fit its CRD: ${violation}`);
    }
    // Carry on as if the server had taken it, so that one run shows every fault.
    admission = runPipeline(revision, admission.stored, { ...world, apiServer: undefined });
  }
  const { stall } = admission.render({ is: "not run" });
  if (stall) diagnostics.warning(node.origin, `${subject} would be Stalled. ${stall.message}`);
}
