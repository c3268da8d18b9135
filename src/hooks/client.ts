// What a hook is given to read other objects. It runs wherever the hook does, and the reconcile answers it.
import { messageOf } from "../common/errors.ts";
import { isObject, type JsonObject } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { HookClient, HookContext } from "./types.ts";

/** With a name it asks for one object, and without for a list. */
export interface HookQuery {
  kind: string;
  apiVersion?: string;
  namespace?: string;
  name?: string;
  labels?: Record<string, string>;
}

export type ReadObjects = (query: HookQuery) => Promise<KubeObject[]>;

export interface HookCross {
  readonly found: JsonObject;
  /** By name, why it can't be told what a read would give. */
  readonly unknown: Readonly<Record<string, string>>;
}

/** The other objects that one call may see. */
export interface HookView {
  readonly cross: HookCross;
  readonly read: ReadObjects;
}

/** For a call outside any reconcile. */
export const NO_VIEW: HookView = {
  cross: { found: {}, unknown: {} },
  read: () => Promise.reject(new Error("there is no cluster to read")),
};

/** No reconcile is left to answer, or to end the watch. */
export const ENDED = "the call that was given this client has ended";

/** Each may start a watch. */
const MOST_READS = 100;

/** Reading an unknown one throws. A hook that took it for "none" would have its children pruned. */
export function crossOf({ found, unknown }: HookCross): HookContext["cross"] {
  const cross = { ...found };
  for (const [name, reason] of Object.entries(unknown)) {
    Object.defineProperty(cross, name, {
      enumerable: false,
      get() {
        throw new Error(`Cannot read cross.${name}: ${reason}`);
      },
    });
  }
  return cross as HookContext["cross"];
}

export function clientOf(read: ReadObjects): HookClient {
  let reads = 0;
  async function ask(given: unknown, own: "name" | "labels"): Promise<KubeObject[]> {
    const query = checked(given, own);
    const { kind, namespace, name } = query;
    const subject = `${kind}${name ? ` "${name}"` : ""}${namespace ? ` in "${namespace}"` : ""}`;
    try {
      if (++reads > MOST_READS) throw new Error(`one call may read at most ${MOST_READS} times, so use a list`);
      return await read(query);
    } catch (error) {
      throw new Error(`Cannot ${name ? "get" : "list"} ${subject}: ${messageOf(error)}`);
    }
  }
  return {
    get: async (query) => (await ask(query, "name"))[0],
    list: (query) => ask(query, "labels"),
  } as HookClient;
}

/** A misspelt key or a missing value would widen the query. */
function checked(given: unknown, own: "name" | "labels"): HookQuery {
  function refuse(problem: string): never {
    throw new TypeError(`client.${own === "name" ? "get" : "list"} ${problem}`);
  }
  const keys = ["kind", own, "namespace", "apiVersion"];
  if (!isObject(given)) refuse(`takes one object, with ${keys.join(", ")}`);
  const unknown = Object.keys(given).find((key) => !keys.includes(key));
  if (unknown) refuse(`takes ${keys.join(", ")}, and not "${unknown}"`);
  const { labels, ...texts } = given;
  for (const key of keys.filter((key) => key !== "labels")) {
    const isLeftOut = texts[key] === undefined && key !== "kind" && key !== "name";
    if (!isLeftOut && (typeof texts[key] !== "string" || !texts[key])) refuse(`needs text for "${key}"`);
  }
  const values = isObject(labels) ? Object.values(labels) : [];
  if ("labels" in given && (values.length === 0 || values.some((value) => typeof value !== "string"))) {
    refuse('needs a map of one or more texts for "labels". Leave it out to list all');
  }
  return { ...given } as unknown as HookQuery;
}
