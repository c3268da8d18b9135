// /validate and /mutate, and their registration with the API server.
import type { JsonObject } from "../../common/json.ts";
import { Stall } from "../../expression/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { AdmissionPath } from "../../metadata/webhook-names.ts";
import { Catalog } from "./catalog.ts";
import { isExempt } from "./exemptions.ts";
import type { GuardedEntry, GuardedKind } from "./guarded-kinds.ts";
import { jsonPatch } from "./json-patch.ts";
import { type Change, type Decision, formatReview, parseReview } from "./messages.ts";
import { mutated } from "./mutation.ts";
import type { AdmissionOptions } from "./options.ts";
import { Registrar } from "./registrar.ts";
import { RenderLimiter } from "./render-limiter.ts";
import { judge } from "./validation.ts";

export class Admission {
  readonly #options: AdmissionOptions;
  readonly #catalog: Catalog;
  readonly #limiter: RenderLimiter;
  readonly registrar: Registrar;

  constructor(options: AdmissionOptions) {
    this.#options = options;
    this.#catalog = new Catalog(options);
    this.#limiter = new RenderLimiter(options.clock);
    this.registrar = new Registrar(options, this.#catalog);
  }

  /** Answers an AdmissionReview. A malformed one is a `UserError`. */
  async review(path: AdmissionPath, review: JsonObject): Promise<JsonObject> {
    const { uid, operation, change } = parseReview(review);
    const guarded = change && !isExempt(change) && await this.#catalog.guardOf(change.object);
    if (!guarded) return formatReview(uid, {});
    const decision = await this.#decide(path, this.#asServed(guarded, change.object), change);
    this.#options.registry.countAdmission(guarded.resource.kind, operation, resultOf(decision));
    return formatReview(uid, decision);
  }

  /** A CR that a rollout hasn't reached is judged by the revision that will reconcile it. */
  #asServed(guarded: GuardedKind, object: KubeObject): GuardedKind {
    const served = ({ revision }: GuardedEntry) => this.#options.revisionFor?.(revision.entry.name, object) ?? revision;
    return {
      ...guarded,
      entries: guarded.entries.map((entry) => entry.writes ? { ...entry, revision: served(entry) } : entry),
    };
  }

  async #decide(path: AdmissionPath, guarded: GuardedKind, change: Change): Promise<Decision> {
    const { object } = change;
    const home = object.kind === "Namespace" ? object.metadata.name : object.metadata.namespace;
    if (guarded.exemptNamespaces.includes(home ?? "")) return {};
    const { marks, namespaces } = this.#options;
    const scope = { marks, namespaces: namespaces?.length ? namespaces : undefined };
    try {
      if (path === "/mutate") return { patch: jsonPatch(object, mutated(guarded, object)) };
      return await this.#catalog.withKinds((findKind) => judge(guarded, change, { ...scope, findKind }, this.#limiter));
    } catch (error) {
      if (error instanceof Stall) return { denials: [error.message] };
      throw error;
    }
  }
}

function resultOf({ denials, patch }: Decision): string {
  return denials?.length ? "denied" : patch?.length ? "mutated" : "allowed";
}
