import type { Clock } from "../../common/clock.ts";
import { formatDuration } from "../../common/duration.ts";
import { asList, asObject, getPath, jsonEqual, type JsonObject, withPath } from "../../common/json.ts";
import type { Logger } from "../../common/logger.ts";
import type { Conversion } from "../../conversion/conversion.ts";
import { Informer } from "../../engine/informer.ts";
import { findBuiltinKinds } from "../../kube/builtin-kinds.ts";
import type { Client } from "../../kube/client.ts";
import { Discovery } from "../../kube/discovery.ts";
import { hasCode } from "../../kube/errors.ts";
import type { ApiResource, KubeObject } from "../../kube/objects.ts";
import { Standoff, Upkeep } from "./upkeep.ts";

const DISCOVERY_INTERVAL_MS = 2000;

export interface CrdKeeperOptions {
  client: Client;
  clock: Clock;
  log: Logger;
  fieldManager: string;
  conversion(): Conversion;
  /** If not, a CRD that still calls here only gets new CA bundles, and any other is left alone. */
  isDeclared(): boolean;
  /** Without a `caBundle`, the CRD's is left alone. */
  clientConfig(): JsonObject;
  /** Brings `clientConfig` up to date. */
  refresh(signal: AbortSignal): Promise<void>;
  onCrd(crd: KubeObject): void;
}

/** A CRD's `spec.conversion`. */
export function conversionSettings(clientConfig: JsonObject): JsonObject {
  return { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
}

/** Watches one kind's CRD, and keeps its conversion settings pointing here. */
export class CrdKeeper {
  readonly #options: CrdKeeperOptions;
  readonly #resource: ApiResource = findBuiltinKinds({ kind: "CustomResourceDefinition" })[0]!.resource;
  readonly #upkeep: Upkeep;
  readonly #standoff: Standoff;
  readonly #discovery: Discovery;
  #watch: { name: string; informer: Informer; done: Promise<void> } | undefined;
  /** The settings that the CRD was last seen to have right. */
  #held: JsonObject | undefined;
  #isUndiscovered = false;
  #warned = false;

  constructor(options: CrdKeeperOptions) {
    const { client, clock, log } = options;
    this.#options = options;
    this.#standoff = new Standoff(clock);
    this.#discovery = new Discovery({ client, clock, log });
    this.#upkeep = new Upkeep({
      clock,
      log,
      failure: "Cannot set the CRD's conversion settings",
      pass: (signal) => this.#pass(signal),
    });
  }

  /** Whether the CRD has the present settings, or needs none. */
  get isRight(): boolean {
    if (!this.#watch) return this.#isUndiscovered;
    const crd = this.#crd;
    return this.#watch.informer.state.phase === "watching" && (!crd || hasSettings(crd, this.#options.clientConfig()));
  }

  /** The CRD, if there is one to keep right. */
  get #crd(): KubeObject | undefined {
    const { isDeclared, clientConfig } = this.#options;
    const crd = this.#watch?.informer.store.get(this.#watch.name);
    if (!crd || !this.#isOurKind(crd)) return undefined;
    return isDeclared() || hasSettings(crd, withPath(clientConfig(), ["caBundle"], undefined)) ? crd : undefined;
  }

  wake(): void {
    this.#upkeep.wake();
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#upkeep.run(signal);
    await this.#watch?.done;
  }

  async #pass(signal: AbortSignal): Promise<number | undefined> {
    const { client, log, fieldManager, clientConfig, refresh } = this.#options;
    if (!this.#watch && !await this.#startWatch(signal)) return DISCOVERY_INTERVAL_MS;
    const crd = this.#crd;
    if (!crd) return this.#held = undefined;
    if (!hasSettings(crd, clientConfig())) {
      if (this.#isUndone && this.#standoff.waitMs > 0) return this.#standOff(crd);
      // Another replica may have published a bundle that this one hasn't heard of yet.
      await refresh(signal);
    }
    const wanted = clientConfig();
    if (!hasSettings(crd, wanted)) {
      const { name, resourceVersion } = crd.metadata;
      const isRepair = this.#isUndone;
      // A merge patch can't bring back a deleted CRD, as an apply would.
      const conversion = conversionSettings({ url: null, service: null, ...wanted });
      const patch = { metadata: { resourceVersion }, spec: { conversion } };
      try {
        const written = await client.patch(this.#resource, { name }, patch, { fieldManager, signal });
        this.#observe(this.#watch!.informer.store.remember(written));
      } catch (error) {
        if (hasCode(error, 404)) return undefined;
        throw error;
      }
      if (isRepair) this.#standoff.countRepair();
      log.info(`${isRepair ? "Restored" : "Set"} a CRD's conversion settings`, { name });
    }
    this.#held = wanted;
    this.#warned = false;
    return undefined;
  }

  /** Whether a difference is another writer's doing, rather than a change in what is wanted. */
  get #isUndone(): boolean {
    return jsonEqual(this.#held, this.#options.clientConfig());
  }

  #standOff(crd: KubeObject): number {
    const { waitMs } = this.#standoff;
    if (!this.#warned) {
      const managers = (crd.metadata.managedFields ?? [])
        .filter(({ fieldsV1 }) => getPath(fieldsV1, ["f:spec", "f:conversion"])).map(({ manager }) => manager);
      this.#options.log.warn(
        "Something else keeps changing a CRD's conversion settings: take them out of its manifest, or stop it",
        {
          name: crd.metadata.name,
          managers: [...new Set(managers)].join(", "),
          retryIn: formatDuration(Math.ceil(waitMs / 1000) * 1000),
        },
      );
    }
    this.#warned = true;
    return waitMs;
  }

  async #startWatch(signal: AbortSignal): Promise<boolean> {
    const { client, clock, log } = this.#options;
    const { group, kind, crd, entries } = this.#options.conversion();
    const plural = getPath(crd, ["spec", "names", "plural"]) ??
      entries.find(({ apiTypes }) => apiTypes.plural)?.apiTypes.plural ??
      (await this.#discovery.find({ group, kind }, signal))?.resource.plural;
    this.#isUndiscovered = !plural;
    if (!plural) return false;
    const name = `${plural}.${group}`;
    const informer = new Informer({
      client,
      clock,
      log,
      resource: this.#resource,
      fieldSelector: `metadata.name=${name}`,
      onChange: (_, after) => this.#observe(after),
    });
    this.#watch = { name, informer, done: informer.run(signal) };
    return true;
  }

  #observe(crd: KubeObject | undefined): void {
    if (crd && this.#isOurKind(crd)) this.#options.onCrd(crd);
    this.wake();
  }

  #isOurKind(crd: KubeObject): boolean {
    return getPath(crd, ["spec", "names", "kind"]) === this.#options.conversion().kind;
  }
}

function hasSettings(crd: KubeObject, wanted: JsonObject): boolean {
  const { clientConfig, conversionReviewVersions } = asObject(getPath(crd, ["spec", "conversion", "webhook"]));
  const live = asObject(clientConfig);
  return asList(conversionReviewVersions)[0] === "v1" && jsonEqual(live, { caBundle: live.caBundle, ...wanted });
}
