// /validate and /mutate, and their registration with the API server.
import type { JsonObject } from "../../common/json.ts";
import { Stall } from "../../expression/errors.ts";
import { Catalog } from "./catalog.ts";
import { isExempt } from "./exemptions.ts";
import type { GuardedKind } from "./guarded-kinds.ts";
import { jsonPatch } from "./json-patch.ts";
import { type Change, type Decision, formatReview, parseReview } from "./messages.ts";
import { mutated } from "./mutation.ts";
import type { AdmissionPath } from "../../metadata/webhook-names.ts";
import type { AdmissionOptions } from "./options.ts";
import { type ClientConfig, Registrar } from "./registrar.ts";
import { RenderLimiter } from "./render-limiter.ts";
import { judge } from "./validation.ts";

export interface Admission {
  /** Answers an AdmissionReview. A malformed one is a `UserError`. */
  review(path: AdmissionPath, review: JsonObject): Promise<JsonObject>;
  /** Creates or corrects the webhook configurations. Where `clientConfig` gives no `caBundle`, the stored one stays. */
  register(clientConfig: ClientConfig): Promise<void>;
  /** Keeps the registration right until `signal` aborts, and then leaves it in place. */
  run(signal: AbortSignal): Promise<void>;
}

export function createAdmission(options: AdmissionOptions): Admission {
  const { marks, registry } = options;
  const namespaces = options.namespaces?.length ? options.namespaces : undefined;
  const catalog = new Catalog(options);
  const limiter = new RenderLimiter(options.clock);
  const registrar = new Registrar(options, catalog);

  async function decide(path: AdmissionPath, guarded: GuardedKind, change: Change): Promise<Decision> {
    const { object } = change;
    const home = object.kind === "Namespace" ? object.metadata.name : object.metadata.namespace;
    if (guarded.exemptNamespaces.includes(home ?? "")) return {};
    try {
      if (path === "/mutate") return { patch: jsonPatch(object, mutated(guarded, object)) };
      return await catalog.withKinds((findKind) => judge(guarded, change, { marks, namespaces, findKind }, limiter));
    } catch (error) {
      if (error instanceof Stall) return { denials: [error.message] };
      throw error;
    }
  }

  return {
    async review(path, review) {
      const { uid, operation, change } = parseReview(review);
      const guarded = change && !isExempt(change) && await catalog.guardOf(change.object);
      if (!guarded) return formatReview(uid, {});
      const decision = await decide(path, guarded, change);
      registry.countAdmission(guarded.resource.kind, operation, resultOf(decision));
      return formatReview(uid, decision);
    },
    register: (clientConfig) => registrar.register(clientConfig),
    run: (signal) => registrar.run(signal),
  };
}

function resultOf({ denials, patch }: Decision): string {
  return denials?.length ? "denied" : patch?.length ? "mutated" : "allowed";
}
