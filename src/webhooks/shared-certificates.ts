import { UserError } from "../common/errors.ts";
import { Semaphore } from "../common/semaphore.ts";
import { ControlLoop, RepairBackoff } from "../engine/control-loop.ts";
import { Informer } from "../engine/informer.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import type { KubeObject } from "../kube/objects.ts";
import { selectorOfName } from "../kube/paths.ts";
import { retryOnConflict } from "../kube/retry.ts";
import { certificateSecretName, type SecretOwner } from "../metadata/webhook-names.ts";
import type { CertificateSource, SourceOptions } from "./certificate-source.ts";
import {
  authoritiesOf,
  type Certificates,
  readCertificates,
  ROTATE_ANNOTATION,
  secretOf,
} from "./certificate-store.ts";
import { advance, firstCertificates, hasExpired, type RotationInput, type Schedule } from "./rotation.ts";

const SECRETS = builtinResource("Secret");
const LONGEST_CHECK_INTERVAL_MS = 60 * 60_000;

interface Options extends SourceOptions, SecretOwner {
  namespace: string;
  fieldManager: string;
  schedule: Schedule;
  /** Whether everything that calls the webhooks has been given the present bundle. */
  isPublished(): boolean;
  onBundle(): void;
}

/** A CA and a leaf in one Secret. Any replica may renew them, and resourceVersion conflicts let only one succeed. */
export class SharedCertificates implements CertificateSource {
  readonly #options: Options;
  readonly #name: string;
  readonly #oneAtATime = new Semaphore(1);
  readonly #loop: ControlLoop;
  readonly #repairs: RepairBackoff;
  /** When each CA of the bundle was first seen to be published. */
  #publishedAt = new Map<string, number>();
  #known: Certificates | undefined;
  #presented: Certificates | undefined;
  #seenVersion: string | undefined;

  constructor(options: Options) {
    this.#options = options;
    this.#name = certificateSecretName(options);
    this.#repairs = new RepairBackoff(options.clock);
    this.#loop = new ControlLoop({
      ...options,
      failure: "Cannot look after the webhook certificates",
      pass: (signal) => this.refresh(signal).then(() => this.#nextCheckMs()),
    });
  }

  get bundle(): string | undefined {
    return this.#known && authoritiesOf(this.#known).join("");
  }

  async refresh(signal: AbortSignal): Promise<void> {
    try {
      await this.#oneAtATime.run(() => retryOnConflict(() => this.#sync(signal), [404, 409]));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const secret = `${this.#options.namespace}/${this.#name}`;
      throw new UserError(`Cannot keep the webhook certificates in the Secret "${secret}": ${error.message}`);
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    const informer = new Informer({
      ...this.#options,
      resource: SECRETS,
      namespaces: [this.#options.namespace],
      fieldSelector: selectorOfName(this.#name),
      onChange: (_, after) => {
        if (!after || after.metadata.resourceVersion !== this.#seenVersion) this.#loop.wake();
      },
    });
    await Promise.all([informer.run(signal), this.#loop.run(signal)]);
  }

  async #sync(signal: AbortSignal): Promise<void> {
    const { client, log, namespace } = this.#options;
    const live = await client.get(SECRETS, { name: this.#name, namespace }, { signal });
    const stored = live && readCertificates(live);
    const isRepair = !stored && this.#known !== undefined;
    if (isRepair && this.#repairs.waitMs > 0) {
      return log.warn("Something else keeps deleting or changing the certificates' Secret", { name: this.#name });
    }
    this.#notePublication();
    const input = this.#input(live);
    const wanted = await advance(stored ?? this.#known ?? await firstCertificates(input), input);
    this.#seenVersion = live?.metadata.resourceVersion;
    if (wanted !== stored || input.request !== undefined) {
      await this.#write(wanted, live, signal);
      if (isRepair) this.#repairs.countRepair();
      log.info(describeChange(stored, wanted, isRepair), { namespace, secret: this.#name });
      if (![undefined, "leaf", "ca"].includes(input.request)) {
        log.warn(`The annotation ${ROTATE_ANNOTATION} takes "leaf" or "ca"`, { got: input.request });
      }
    }
    this.#adopt(wanted, input);
  }

  async #write(certificates: Certificates, live: KubeObject | undefined, signal: AbortSignal): Promise<void> {
    const { client, fieldManager } = this.#options;
    const secret = secretOf(certificates, this.#options, live);
    const written = await client[live ? "replace" : "create"](SECRETS, secret, { fieldManager, signal });
    this.#seenVersion = written.metadata.resourceVersion;
  }

  #input(live: KubeObject | undefined): RotationInput {
    const { clock, host, schedule } = this.#options;
    return {
      now: clock.date().getTime(),
      host,
      schedule,
      request: live?.metadata.annotations?.[ROTATE_ANNOTATION],
      presentedBy: this.#presented?.authority.certificatePem,
      isTrusted: (authority) => clock.now() - (this.#publishedAt.get(authority) ?? Infinity) >= schedule.settleMs,
    };
  }

  #notePublication(): void {
    const { clock, isPublished } = this.#options;
    const authorities = this.#known && isPublished() ? authoritiesOf(this.#known) : [];
    this.#publishedAt = new Map(authorities.map((pem) => [pem, this.#publishedAt.get(pem) ?? clock.now()]));
  }

  #adopt(certificates: Certificates, { now, isTrusted }: RotationInput): void {
    const [before, presented, issuer] = [this.bundle, this.#presented, certificates.authority.certificatePem];
    this.#known = certificates;
    const isSafe = !presented || presented.authority.certificatePem === issuer || isTrusted(issuer) ||
      hasExpired(presented.leaf, now) || hasExpired(presented.authority, now);
    if (isSafe && presented?.leaf.certificatePem !== certificates.leaf.certificatePem) {
      this.#options.present(certificates.leaf);
      this.#presented = certificates;
    }
    if (this.bundle === before) return;
    this.#options.onBundle();
    // A `refresh` from outside the loop may have started a rotation, which the loop must now schedule.
    if (before) this.#loop.wake();
  }

  #nextCheckMs(): number {
    const { settleMs, leafLifeMs, overlapMs } = this.#options.schedule;
    const isWaiting = this.#known?.next || this.#known?.leaf.certificatePem !== this.#presented?.leaf.certificatePem;
    const routine = Math.min(leafLifeMs / 10, overlapMs, LONGEST_CHECK_INTERVAL_MS);
    return Math.min(isWaiting ? settleMs / 4 : routine, this.#repairs.waitMs || Infinity);
  }
}

function describeChange(before: Certificates | undefined, after: Certificates, isRepair: boolean): string {
  if (!before) return isRepair ? "Restored the webhook certificates' Secret" : "Made the webhook certificates";
  if (before.authority !== after.authority) return "Changed over to the new webhook CA";
  if (before.next !== after.next) return "Made a new webhook CA, which will sign once it is trusted";
  return before.leaf !== after.leaf ? "Renewed the webhook certificate" : "Updated the webhook certificates' Secret";
}
