// Finds the CRDs that still call this runtime, though its Katalog no longer declares their conversion.
import { type Conversion, parseConversion } from "../conversion/conversion.ts";
import { schemasOf } from "../conversion/schema.ts";
import { describeCrd } from "../crds/crd.ts";
import { entriesOfKind } from "../crds/crds.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { ClusterServices } from "../kube/client.ts";
import { CRDS } from "../kube/discovery.ts";
import { ignoring } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { selectorOfName } from "../kube/paths.ts";
import { targetOf } from "../rbac/needs.ts";
import { namesAllowed } from "../rbac/review.ts";
import { CONVERTER_LABEL, recordedPaths } from "./conversion-record.ts";

export interface LeftOversOptions extends ClusterServices {
  /** From `converterId`. */
  converter: string;
  entries(): readonly Entry[];
  isServed(kind: { group: string; kind: string }): boolean;
  serve(conversions: Conversion[], signal: AbortSignal): Promise<void>;
}

export async function serveLeftOvers(options: LeftOversOptions, signal: AbortSignal): Promise<undefined> {
  const { log, converter, entries, isServed, serve } = options;
  const found = (await markedCrds(options, signal)).flatMap((object) => {
    const crd = describeCrd(object);
    const own = entriesOfKind(entries(), crd);
    // With one version nothing is converted, unless the Katalog is about to add another.
    const isCalled = [object, ...own.map((entry) => entry.crd)].some((crd) => crd && schemasOf(crd).size > 1);
    const paths = isCalled && !isServed(crd) && recordedPaths(converter, object);
    return paths ? [{ name: crd.name, conversion: parseConversion(paths, crd, own) }] : [];
  });
  if (found.length === 0) return;
  await serve(found.map(({ conversion }) => conversion), signal);
  for (const { name } of found) {
    log.warn(
      "The Katalog no longer declares a CRD's conversion, so the last one is served until the CRD has one version",
      { name },
    );
  }
}

async function markedCrds({ client, converter }: LeftOversOptions, signal: AbortSignal): Promise<KubeObject[]> {
  const labelSelector = `${CONVERTER_LABEL}=${converter}`;
  const marked = await client.list(CRDS, { labelSelector, signal }).catch(ignoring(403));
  if (marked) return marked.items;
  // An account may have been given only the CRDs that it converts, by name.
  const names = await namesAllowed("list", targetOf(CRDS), client, signal);
  const pages = names.map((name) => client.list(CRDS, { fieldSelector: selectorOfName(name), signal }));
  return (await Promise.all(pages)).flatMap(({ items }) => items);
}
