// Finds the CRDs that still call this runtime, though its Katalog no longer declares their conversion.
import type { Clock } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import { type Conversion, parseConversion } from "../conversion/conversion.ts";
import { schemasOf } from "../conversion/schema.ts";
import { namesAllowed } from "../rbac/review.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { crdResource, describeCrd } from "../crds/crd.ts";
import { CONVERTER_LABEL, recordedPaths } from "./conversion-record.ts";
import { ControlLoop } from "../engine/control-loop.ts";

/** How long to wait for a search. A slower one continues in the background. */
const LONGEST_WAIT_MS = 5000;

export interface LeftOversOptions {
  client: Client;
  clock: Clock;
  log: Logger;
  /** From `converterId`. */
  converter: string;
  entries(): readonly Entry[];
  isServed(kind: { group: string; kind: string }): boolean;
  serve(conversions: Conversion[], signal: AbortSignal): Promise<void>;
}

export class LeftOvers {
  readonly #options: LeftOversOptions;
  readonly #loop: ControlLoop;

  constructor(options: LeftOversOptions) {
    this.#options = options;
    this.#loop = new ControlLoop({
      ...options,
      failure: "Cannot serve the conversions that CRDs still need and the Katalog no longer declares",
      pass: (signal) => this.#search(signal),
    });
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#loop.run(signal);
  }

  /** Looks again, and waits a little for the result. It never rejects: a failure is logged and retried. */
  review(signal: AbortSignal): Promise<void> {
    return this.#loop.wakeAndWait(LONGEST_WAIT_MS, signal);
  }

  async #search(signal: AbortSignal): Promise<undefined> {
    const { log, converter, entries, isServed, serve } = this.#options;
    const found = (await this.#markedCrds(signal)).flatMap((object) => {
      const crd = describeCrd(object);
      const own = entries().filter(({ apiTypes }) => apiTypes.group === crd.group && apiTypes.kind === crd.kind);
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

  async #markedCrds(signal: AbortSignal): Promise<KubeObject[]> {
    const { client, converter } = this.#options;
    const resource = crdResource();
    try {
      return (await client.list(resource, { labelSelector: `${CONVERTER_LABEL}=${converter}`, signal })).items;
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
    }
    // An account may have been given only the CRDs that it converts, by name.
    const names = await namesAllowed("list", { group: resource.group, resource: resource.plural }, client, signal);
    const pages = names.map((name) => client.list(resource, { fieldSelector: `metadata.name=${name}`, signal }));
    return (await Promise.all(pages)).flatMap(({ items }) => items);
  }
}
