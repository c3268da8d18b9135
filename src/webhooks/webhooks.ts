import { hostname } from "node:os";
import { type Clock, sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { jsonEqual, type JsonObject } from "../common/json.ts";
import { formatAddress } from "../common/listen.ts";
import type { Logger } from "../common/logger.ts";
import { MIB } from "../common/numbers.ts";
import { Semaphore } from "../common/semaphore.ts";
import type { Compiled } from "../compile/revision.ts";
import type { Metrics } from "../controller/metrics.ts";
import type { ConversionReport } from "../controller/view.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { ControlLoop } from "../engine/control-loop.ts";
import { EventRecorder } from "../engine/event-recorder.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { ClusterServices } from "../kube/client.ts";
import type { Connection } from "../kube/connect.ts";
import { hasCode } from "../kube/errors.ts";
import { groupKindOf, KEY_PREFIX, type Marks } from "../metadata/marks.ts";
import { configurationName, CONFIGURATIONS } from "../metadata/webhook-names.ts";
import type { Admission } from "./admission/mod.ts";
import type { AdmissionOptions } from "./admission/options.ts";
import { CertificateFiles } from "./certificate-files.ts";
import type { CertificateSource } from "./certificate-source.ts";
import { converterId } from "./conversion-record.ts";
import { answerConversion } from "./conversion-review.ts";
import { conversionSettings, CrdKeeper } from "./crd-keeper.ts";
import { type LeftOversOptions, serveLeftOvers } from "./left-overs.ts";
import { type ReviewRoute, ReviewServer } from "./review-server.ts";
import { DEFAULT_SCHEDULE, type Schedule } from "./rotation.ts";
import { ServedKind } from "./served-kind.ts";
import { checkReachable, listenAddressOf, type Target, targetOf, type WebhookSettings } from "./settings.ts";
import { SharedCertificates } from "./shared-certificates.ts";

/** The API server sends a whole list as one review. */
const MOST_CONVERSION_BYTES = 128 * MIB;
/** An object and its old state, each within the API server's 3 MiB. */
const MOST_ADMISSION_BYTES = 8 * MIB;
/** How long `update` waits for the search for left-over conversions. A slower one continues in the background. */
const LONGEST_SEARCH_WAIT_MS = 5000;
const PUBLISH_TIMEOUT_MS = 5000;
const PUBLISH_POLL_MS = 10;

export interface Served extends Compiled {
  /** Those of `conversions` that are no longer declared: they are answered, but no CRD is pointed at them. */
  leftOver?: Conversion[];
  /** Whether the Katalog asks for admission. The settings may too. */
  admission?: boolean;
}

export interface WebhooksOptions {
  settings: WebhookSettings;
  connection: Connection;
  clock: Clock;
  log: Logger;
  metrics: Metrics;
  marks: Marks;
  katalogName: string;
  /** Every namespace, if empty. */
  namespaces: readonly string[];
  schedule?: Partial<Schedule>;
}

/** Serves the webhooks and keeps the cluster pointed at them. It opens no port until something needs one. */
export class Webhooks {
  readonly #options: WebhooksOptions;
  /** What the parts have in common. */
  readonly #shared: ClusterServices & { fieldManager: string; converter: string };
  readonly #leftOvers: ControlLoop;
  readonly #events: EventRecorder;
  readonly #routes = new Map<string, ReviewRoute>();
  readonly #keepers = new Map<string, { keeper: CrdKeeper; stop: AbortController }>();
  readonly #closing = new AbortController();
  readonly #stopping = new AbortController();
  readonly #oneAtATime = new Semaphore(1);
  readonly #loops: Promise<void>[] = [];
  #served: Served = { revisions: [], conversions: [] };
  /** Conversions that the Katalog no longer declares, read back from the record on their CRDs. */
  #recorded: readonly Conversion[] = [];
  #searching: Promise<void> | undefined;
  #kinds: ReadonlyMap<string, ServedKind> = new Map();
  #endpoint: { server: ReviewServer; target: Target; certificates: CertificateSource } | undefined;
  /** The manager sets this. */
  revisionFor: AdmissionOptions["revisionFor"];
  #admission: Admission | undefined;
  #registration: ControlLoop | undefined;
  /** What the admission webhooks were last registered with. */
  #registered: JsonObject | undefined;

  constructor(options: WebhooksOptions) {
    const { connection: { client }, clock, log, marks } = options;
    const converter = converterId({ instance: marks.instance, katalog: options.katalogName });
    this.#options = options;
    this.#shared = { client, clock, log, fieldManager: `${marks.manager}-webhooks`, converter };
    this.#events = new EventRecorder({ ...this.#shared, controller: KEY_PREFIX + marks.manager, instance: hostname() });
    const leftOvers: LeftOversOptions = {
      ...this.#shared,
      entries: () => this.#served.revisions.map(({ entry }) => entry),
      isServed: (kind) => this.converts(kind),
      serve: (found, signal) => this.#oneAtATime.run(() => this.#serve([...this.#recorded, ...found], signal)),
    };
    const failure = "Cannot serve the conversions that CRDs still need and the Katalog no longer declares";
    this.#leftOvers = new ControlLoop({ clock, log, failure, pass: (signal) => serveLeftOvers(leftOvers, signal) });
    this.#routes.set("/convert", {
      mostBytes: MOST_CONVERSION_BYTES,
      answer: (review) => answerConversion(review, this.#kinds),
    });
  }

  get isOpen(): boolean {
    return this.#endpoint !== undefined;
  }

  /**
   * Swaps in a Katalog's conversions, all at once; a review under way finishes with those it began with.
   * The first Katalog that needs webhooks opens the server, and rejects if it can't.
   */
  async update(served: Served, signal: AbortSignal = this.#stopping.signal): Promise<void> {
    await this.#oneAtATime.run(async () => {
      this.#served = served;
      await this.#serve(this.#recorded, signal);
    });
    const reviewed = this.#leftOvers.wakeAndWait(LONGEST_SEARCH_WAIT_MS, signal);
    if (!this.#searching && !this.#admits) this.#loops.push(this.#withdrawAdmission());
    this.#searching ??= this.#leftOvers.run(this.#closing.signal);
    await reviewed;
  }

  /** The `spec.conversion` that a kind's CRD should have, if the kind is converted here. */
  conversionSettingsFor(kind: { group: string; kind: string }): JsonObject | undefined {
    return this.#isDeclared(groupKindOf(kind)) ? conversionSettings(this.#clientConfig("/convert")) : undefined;
  }

  /** Whether the kind's reviews are answered, whether its conversion is declared or left over. */
  converts(kind: { group: string; kind: string }): boolean {
    return this.#kinds.has(groupKindOf(kind));
  }

  report({ name }: Entry): ConversionReport | undefined {
    return this.#kinds.values().find(({ conversion }) => conversion.entries.some((entry) => entry.name === name))
      ?.report();
  }

  /** Waits, but not for long, until the cluster calls the webhooks. Whatever prevents that is logged. */
  async untilPublished(signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    const deadline = clock.now() + PUBLISH_TIMEOUT_MS;
    while (!this.#isPublished() && !signal.aborted && clock.now() < deadline) {
      await sleep(clock, PUBLISH_POLL_MS, signal);
    }
  }

  async close(): Promise<void> {
    // A search that is under way could still open the server.
    this.#closing.abort();
    await this.#searching;
    await this.#endpoint?.server.close();
    this.#stopping.abort();
    for (const { stop } of this.#keepers.values()) stop.abort();
    await Promise.all([...this.#loops, this.#events.close()]);
  }

  get #admits(): boolean {
    return !!(this.#options.settings.admission || this.#served.admission);
  }

  async #serve(recorded: readonly Conversion[], signal: AbortSignal): Promise<void> {
    const { clock, metrics } = this.#options;
    const conversions = new Map([...recorded, ...this.#served.conversions].map((one) => [groupKindOf(one), one]));
    const before = this.#kinds;
    this.#kinds = new Map([...conversions].map(([key, conversion]) => {
      const kind = before.get(key);
      kind?.useConversion(conversion);
      return [key, kind ?? new ServedKind(conversion, { clock, metrics, events: this.#events })];
    }));
    try {
      if (!this.#endpoint && (this.#admits || this.#kinds.size > 0)) await this.#open(signal);
      if (this.#admits && !this.#registration) await this.#addAdmission();
    } catch (error) {
      this.#kinds = before;
      throw error;
    }
    this.#recorded = recorded;
    this.#updateKeepers();
    this.#registration?.wake();
  }

  async #open(signal: AbortSignal): Promise<void> {
    const { settings, connection: { client, inPod, namespace }, log } = this.#options;
    const place = { inPod, namespace, server: client.server };
    checkReachable(settings, place);
    // An earlier run's configurations send reviews as soon as there is a certificate, so the routes must be ready.
    if (this.#admits) await this.#loadAdmission();
    const server = new ReviewServer(this.#routes, this.#options);
    const bound = await server.listen(listenAddressOf(settings, place));
    const target = targetOf(settings, bound, place);
    const certificates = this.#certificatesFor(target, server);
    try {
      await certificates.refresh(signal);
    } catch (error) {
      await server.close();
      throw error;
    }
    this.#endpoint = { server, target, certificates };
    this.#loops.push(certificates.run(this.#stopping.signal));
    log.info("Serving webhooks", { address: formatAddress(bound), reachedAt: target.description });
  }

  #certificatesFor({ host }: Target, server: ReviewServer): CertificateSource {
    const { settings: { tls }, connection: { namespace }, marks, katalogName } = this.#options;
    const common = { ...this.#shared, host, present: server.present.bind(server) };
    if (tls) return new CertificateFiles({ ...common, ...tls });
    return new SharedCertificates({
      ...common,
      namespace,
      instance: marks.instance,
      katalog: katalogName,
      schedule: { ...DEFAULT_SCHEDULE, ...this.#options.schedule },
      isPublished: () => this.#isPublished(),
      onBundle: () => {
        for (const { keeper } of this.#keepers.values()) keeper.wake();
        this.#registration?.wake();
      },
    });
  }

  async #loadAdmission(): Promise<Admission> {
    if (this.#admission) return this.#admission;
    const { connection: { client, namespace }, metrics } = this.#options;
    const { Admission } = await import("./admission/mod.ts");
    // With nothing to check, the configurations are deleted.
    const compiled = () => this.#admits ? this.#served : { revisions: [], conversions: [] };
    const admission = new Admission({
      ...this.#options,
      revisionFor: this.revisionFor,
      client,
      compiled,
      ownNamespace: namespace,
      registry: metrics,
    });
    for (const path of ["/validate", "/mutate"] as const) {
      this.#routes.set(path, { mostBytes: MOST_ADMISSION_BYTES, answer: (review) => admission.review(path, review) });
    }
    return this.#admission = admission;
  }

  async #addAdmission(): Promise<void> {
    const { registrar } = await this.#loadAdmission();
    this.#registration = new ControlLoop({
      ...this.#shared,
      failure: "Cannot register the admission webhooks",
      pass: async () => {
        const config = this.#clientConfig("/");
        await registrar.register((path) => this.#clientConfig(path));
        this.#registered = config;
        return undefined;
      },
    });
    this.#loops.push(...[registrar, this.#registration].map((loop) => loop.run(this.#stopping.signal)));
  }

  /** Deletes an earlier run's configurations, which would call a webhook that isn't there and so refuse every write. */
  async #withdrawAdmission(): Promise<void> {
    const { connection: { client }, log, marks, katalogName } = this.#options;
    const name = configurationName(marks.instance, katalogName);
    const { signal } = this.#closing;
    for (const resource of Object.values(CONFIGURATIONS)) {
      try {
        const stored = await client.get(resource, { name }, { signal });
        if (!stored || this.#admits) continue;
        await client.delete(resource, { name }, { resourceVersion: stored.metadata.resourceVersion, signal });
        log.warn(`Deleted ${resource.kind} "${name}", since admission is now off`);
      } catch (error) {
        if (signal.aborted || hasCode(error, 403, 409)) continue;
        log.warn(`Cannot look for the ${resource.kind} of an earlier run`, { error: messageOf(error) });
      }
    }
  }

  #updateKeepers(): void {
    for (const [key, { stop }] of this.#keepers) {
      if (this.#kinds.has(key)) continue;
      stop.abort();
      this.#keepers.delete(key);
    }
    for (const [key, kind] of this.#kinds) {
      this.#keepers.get(key)?.keeper.wake();
      if (this.#keepers.has(key) || this.#stopping.signal.aborted) continue;
      const stop = new AbortController();
      const keeper = new CrdKeeper({
        ...this.#shared,
        log: this.#shared.log.with({ converts: key }),
        conversion: () => kind.conversion,
        isDeclared: () => this.#isDeclared(key),
        clientConfig: () => this.#clientConfig("/convert"),
        refresh: (signal) => this.#endpoint!.certificates.refresh(signal),
        onCrd: (crd) => kind.useCrd(crd),
      });
      this.#keepers.set(key, { keeper, stop });
      this.#loops.push(keeper.run(stop.signal));
    }
  }

  #isDeclared(key: string): boolean {
    const isOfKind = (conversion: Conversion) => groupKindOf(conversion) === key;
    return this.#served.conversions.some(isOfKind) && !this.#served.leftOver?.some(isOfKind);
  }

  #clientConfig(path: string): JsonObject {
    const { target, certificates } = this.#endpoint!;
    return target.clientConfig(path, certificates.bundle);
  }

  #isPublished(): boolean {
    if (!this.#endpoint) return true;
    return this.#keepers.values().every(({ keeper }) => keeper.isRight) &&
      (!this.#registration || jsonEqual(this.#registered, this.#clientConfig("/")));
  }
}
