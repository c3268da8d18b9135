import { type Clock, sleep } from "../common/clock.ts";
import { UserError } from "../common/errors.ts";
import { jsonEqual, type JsonObject } from "../common/json.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { Converter } from "../conversion/converter.ts";
import { schemasOf } from "../conversion/schema.ts";
import type { EventRecorder } from "../engine/event-recorder.ts";
import { type KubeObject, splitApiVersion } from "../kube/objects.ts";
import type { Metrics } from "../controller/metrics.ts";
import type { ConversionReport } from "../controller/view.ts";

const LONGEST_HOLD_MS = 5000;
/** The API server may use a CRD's new version a moment before the watch shows it. */
const WATCH_LAG_MS = 500;
const HOLD_STEP_MS = 20;
const RECENT_CONVERSIONS = 1000;

export interface KindServices {
  clock: Clock;
  metrics: Metrics;
  events: Pick<EventRecorder, "record">;
}

/** One kind's converter, which follows the Katalog and the live CRD, and its figures. */
export class ServedKind {
  readonly #services: KindServices;
  readonly #recentMs: number[] = [];
  #conversion: Conversion;
  #live: JsonObject | undefined;
  /** Undefined until a schema is known, which is needed to give values their types. */
  #converter: Converter | undefined;
  #total = 0;
  #failures = 0;
  #totalMs = 0;

  constructor(conversion: Conversion, services: KindServices) {
    this.#services = services;
    this.#conversion = conversion;
    this.#rebuild();
  }

  get conversion(): Conversion {
    return this.#conversion;
  }

  useConversion(conversion: Conversion): void {
    this.#conversion = conversion;
    this.#rebuild();
  }

  useCrd(crd: JsonObject): void {
    const isSame = this.#live && jsonEqual(schemasIn(this.#live), schemasIn(crd));
    this.#live = crd;
    if (!isSame) this.#rebuild();
  }

  /** Waits briefly for the schema of `version`, rather than convert without it. */
  async converterTo(version: string): Promise<Converter | undefined> {
    const { clock } = this.#services;
    const start = clock.now();
    while (!this.#converter?.versions.has(version)) {
      if (clock.now() - start >= (this.#live ? WATCH_LAG_MS : LONGEST_HOLD_MS)) break;
      await sleep(clock, HOLD_STEP_MS);
    }
    return this.#converter;
  }

  /** Converts one object and records the metrics. Throws a `UserError` if it can't. */
  convert(converter: Converter | undefined, object: KubeObject, to: string): KubeObject {
    const { clock, metrics } = this.#services;
    const { kind } = this.#conversion;
    const start = clock.now();
    let failed = true;
    try {
      if (!converter) throw new UserError(`The CRD of ${kind} has not been read yet: the runtime's log says why`);
      const converted = converter.convert(object, to);
      if (converted.problems.length > 0) this.#reportProblems(object, converted.problems);
      failed = false;
      return converted.object;
    } finally {
      const ms = clock.now() - start;
      this.#recentMs[this.#total++ % RECENT_CONVERSIONS] = ms;
      this.#totalMs += ms;
      if (failed) this.#failures++;
      const from = labelOf(splitApiVersion(object.apiVersion).version, converter);
      metrics.countConversion({ kind, from, to: labelOf(to, converter) }, failed, ms);
    }
  }

  report(): ConversionReport {
    const recent = this.#recentMs.toSorted((a, b) => a - b);
    return {
      enabled: true,
      total: this.#total,
      success: this.#total - this.#failures,
      failures: this.#failures,
      avgLatencyMs: rounded(this.#totalMs / Math.max(this.#total, 1)),
      p95LatencyMs: rounded(recent[Math.ceil(recent.length * 0.95) - 1] ?? 0),
    };
  }

  #rebuild(): void {
    const crd = this.#live ?? this.#conversion.crd;
    this.#converter = crd && new Converter(this.#conversion, crd);
    this.#services.metrics.addConversion(this.#conversion.kind, [...this.#converter?.versions.keys() ?? [], "unknown"]);
  }

  #reportProblems(object: KubeObject, problems: readonly string[]): void {
    const { metrics, events } = this.#services;
    metrics.conversionProblems.inc({ kind: this.#conversion.kind }, problems.length);
    // Without a uid it is a draft or one manager's part of an object, and an Event would have nothing to refer to.
    if (!object.metadata.uid || !object.metadata.name) return;
    for (const note of problems) {
      events.record(object, { type: "Warning", reason: "ConversionProblem", action: "Convert", note, once: true });
    }
  }
}

function schemasIn(crd: JsonObject): JsonObject {
  return Object.fromEntries(schemasOf(crd));
}

/** Unknown versions share one label, so that callers can't create unlimited metric series. */
function labelOf(version: string, converter: Converter | undefined): string {
  return converter?.versions.has(version) ? version : "unknown";
}

function rounded(ms: number): number {
  return Math.round(ms * 10_000) / 10_000;
}
