// Slower checks that only `ork validate` runs. They give warnings and notes, never errors.
import { checkConversion } from "../conversion/check.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { SourceObject } from "../katalog/objects.ts";
import { splitApiVersion } from "../kube/objects.ts";
import { checkSample } from "./check-samples.ts";
import { type FindKind, indexByKind } from "../compile/known-kinds.ts";
import { OfflineCluster } from "../render/offline.ts";
import { describeKind, kindsNamed } from "./kinds.ts";
import type { Compiled } from "../compile/revision.ts";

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
    diagnostics.note(
      origin,
      `The schema of ${describeKind(query)} is unknown, so its fields are not checked`,
      'Add "schema" or "crdFile" to its entry, or use --cluster',
    );
  }
  const cluster = new OfflineCluster({ revisions, conversions });
  for (const sample of samples) checkSample(sample, cluster, diagnostics);
  const objects = samples.map(({ object }) => object);
  const samplesOf = indexByKind(objects, ({ apiVersion, kind }) => ({ ...splitApiVersion(apiVersion), kind }));
  for (const conversion of conversions) {
    checkConversion(conversion, samplesOf({ group: conversion.group, kind: conversion.kind }), diagnostics);
  }
}
