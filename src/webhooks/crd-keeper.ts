import { formatDuration } from "../common/duration.ts";
import { asList, asObject, getPath, jsonEqual, type JsonObject } from "../common/json.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { ControlLoop, RepairBackoff } from "../engine/control-loop.ts";
import { Informer } from "../engine/informer.ts";
import type { ClusterServices } from "../kube/client.ts";
import { CRDS, Discovery } from "../kube/discovery.ts";
import { hasCode, ignoring } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { selectorOfName } from "../kube/paths.ts";
import { addressOf, hasMarks, recordedPaths, type RecordMarks, recordMarks } from "./conversion-record.ts";

const DISCOVERY_INTERVAL_MS = 2000;

interface CrdKeeperOptions extends ClusterServices {
  fieldManager: string;
  /** From `converterId`. */
  converter: string;
  conversion(): Conversion;
  /** Whether the Katalog declares the conversion. If not, the CRD is updated only while it points here. */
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

/** Watches one kind's CRD, and keeps its conversion settings pointing here and its record of the paths current. */
export class CrdKeeper {
  readonly #options: CrdKeeperOptions;
  readonly #loop: ControlLoop;
  readonly #repairs: RepairBackoff;
  readonly #recordRepairs: RepairBackoff;
  readonly #discovery: Discovery;
  #watch: { name: string; informer: Informer; done: Promise<void> } | undefined;
  /** The last settings that the CRD was seen to have correctly. */
  #lastCorrect: JsonObject | undefined;
  /** The record that the CRD last had, or was sent. */
  #recorded: RecordMarks | undefined;
  #wasEverCorrect = false;
  #isUndiscovered = false;
  #warned = false;

  constructor(options: CrdKeeperOptions) {
    this.#options = options;
    this.#repairs = new RepairBackoff(options.clock);
    this.#recordRepairs = new RepairBackoff(options.clock);
    this.#discovery = new Discovery(options);
    const failure = "Cannot set the CRD's conversion settings";
    this.#loop = new ControlLoop({ ...options, failure, pass: (signal) => this.#pass(signal) });
  }

  /** Whether the CRD has the present settings, or needs none. */
  get isRight(): boolean {
    if (!this.#watch) return this.#isUndiscovered;
    const crd = this.#crd;
    if (this.#watch.informer.state.phase !== "watching") return false;
    return !crd || (hasSettings(crd, this.#options.clientConfig()) && jsonEqual(this.#recorded, this.#marks));
  }

  get #marks(): RecordMarks {
    const { converter, conversion, clientConfig } = this.#options;
    return recordMarks(converter, conversion(), clientConfig());
  }

  /** The CRD, if it exists and this runtime is responsible for its conversion. */
  get #crd(): KubeObject | undefined {
    const { isDeclared, clientConfig, converter } = this.#options;
    const crd = this.#watch?.informer.store.get(this.#watch.name);
    if (!crd || !this.#isOurKind(crd)) return undefined;
    // After a restart, this runtime may be at another address than the one that it recorded.
    const wasOurs = !this.#wasEverCorrect && recordedPaths(converter, crd) !== undefined;
    return isDeclared() || wasOurs || hasSettings(crd, addressOf(clientConfig())) ? crd : undefined;
  }

  wake(): void {
    this.#loop.wake();
  }

  async run(signal: AbortSignal): Promise<void> {
    await this.#loop.run(signal);
    await this.#watch?.done;
  }

  async #pass(signal: AbortSignal): Promise<number | undefined> {
    const { log, clientConfig, refresh } = this.#options;
    if (!this.#watch && !await this.#startWatch(signal)) return DISCOVERY_INTERVAL_MS;
    let crd = this.#crd;
    if (!crd) return this.#lastCorrect = undefined;
    if (!hasSettings(crd, clientConfig())) {
      if (this.#isUndone && this.#repairs.waitMs > 0) return this.#postponeRepair(crd);
      // Another replica may have published a bundle that this one hasn't heard of yet.
      await refresh(signal);
    }
    const wanted = clientConfig();
    if (!hasSettings(crd, wanted)) {
      const [before, isRepair] = [crd, this.#isUndone];
      const spec = { conversion: conversionSettings({ url: null, service: null, ...wanted }) };
      // The record names the address, so they change together, unless the annotations have no room for it.
      crd = await this.#patch(before, { metadata: this.#marks, spec }, signal).catch((error) => {
        if (!hasCode(error, 422)) throw error;
        return this.#patch(before, { spec }, signal);
      });
      if (!crd) return undefined;
      if (isRepair) this.#repairs.countRepair();
      log.info(`${isRepair ? "Restored" : "Set"} a CRD's conversion settings`, { name: crd.metadata.name });
    }
    this.#lastCorrect = wanted;
    this.#wasEverCorrect = true;
    this.#warned = false;
    return await this.#keepRecord(crd, signal);
  }

  async #keepRecord(crd: KubeObject, signal: AbortSignal): Promise<number | undefined> {
    const marks = this.#marks;
    const isRepair = jsonEqual(this.#recorded, marks);
    try {
      if (hasMarks(crd, marks) || !this.#options.isDeclared()) return undefined;
      // Replicas with different Katalogs undo each other's record during a rollout.
      const { waitMs } = this.#recordRepairs;
      if (isRepair && waitMs > 0) return waitMs;
      await this.#patch(crd, { metadata: marks }, signal);
      if (isRepair) this.#recordRepairs.countRepair();
      return undefined;
    } finally {
      this.#recorded = marks;
    }
  }

  /** Undefined if the CRD has gone. A merge patch can't bring it back, as an apply would. */
  async #patch(crd: KubeObject, changes: JsonObject, signal: AbortSignal): Promise<KubeObject | undefined> {
    const { client, fieldManager } = this.#options;
    const { name, resourceVersion } = crd.metadata;
    const patch = { ...changes, metadata: { ...asObject(changes.metadata), resourceVersion } };
    const written = await client.patch(CRDS, { name }, patch, { fieldManager, signal }).catch(ignoring(404));
    if (written) this.#observe(this.#watch!.informer.store.remember(written));
    return written;
  }

  /** True if the wanted settings are unchanged, so that any difference was made by another writer. */
  get #isUndone(): boolean {
    return jsonEqual(this.#lastCorrect, this.#options.clientConfig());
  }

  #postponeRepair(crd: KubeObject): number {
    const { waitMs } = this.#repairs;
    if (!this.#warned) {
      const managers = (crd.metadata.managedFields ?? [])
        .filter(({ fieldsV1 }) => getPath(fieldsV1, ["f:spec", "f:conversion"])).map(({ manager }) => manager);
      const retryIn = formatDuration(Math.ceil(waitMs / 1000) * 1000);
      this.#options.log.warn(
        "Something else keeps changing a CRD's conversion settings: take them out of its manifest, or stop it",
        { name: crd.metadata.name, managers: [...new Set(managers)].join(", "), retryIn },
      );
    }
    this.#warned = true;
    return waitMs;
  }

  async #startWatch(signal: AbortSignal): Promise<boolean> {
    const { group, kind, crd, entries } = this.#options.conversion();
    const plural = getPath(crd, ["spec", "names", "plural"]) ??
      entries.find(({ apiTypes }) => apiTypes.plural)?.apiTypes.plural ??
      (await this.#discovery.find({ group, kind }, signal))?.resource.plural;
    this.#isUndiscovered = !plural;
    if (!plural) return false;
    const name = `${plural}.${group}`;
    const watch = { ...this.#options, resource: CRDS, fieldSelector: selectorOfName(name) };
    const informer = new Informer({ ...watch, onChange: (_, after) => this.#observe(after) });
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
