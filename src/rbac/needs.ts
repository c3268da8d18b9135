import type { Origin } from "../katalog/source.ts";

/** The runtime's settings that affect which permissions it needs. */
export interface RunSettings {
  /** The runtime's own namespace, which holds its account and its certificates. */
  ownNamespace: string;
  /** Every namespace, if there are none. */
  namespaces?: readonly string[];
  instance?: string;
  installCrds?: boolean;
  admission?: boolean;
  /** Whether the webhooks' certificate comes from files. */
  hasCertificate?: boolean;
  election?: { namespace: string; shard: boolean };
  /** Whether it watches Leases in all namespaces, to stand by if the same Katalog already runs in another. */
  watchesAllLeases?: boolean;
}

/** Some namespaces, or undefined for the whole cluster. */
export type Reach = readonly string[] | undefined;

export interface Target {
  readonly group: string;
  /** A plural, which may be followed by a slash and a subresource. */
  readonly resource: string;
  /** Any object unless given. */
  readonly name?: string;
}

/** One verb on one resource in one place. */
export interface Need extends Target {
  readonly verb: string;
  /** The whole cluster unless given. */
  readonly namespace?: string;
  /** What asks for it, as in `entry "website"`. */
  readonly reason: string;
  readonly origin?: Origin;
  /** The runtime tries it, and has another way if it is refused. */
  readonly isOptional?: boolean;
}

export type Cause = Pick<Need, "reason" | "origin" | "isOptional">;

export const WATCH = ["list", "watch"];
export const RBAC_GROUP = "rbac.authorization.k8s.io";

export function targetOf({ group, plural }: { group: string; plural: string }, name?: string): Target {
  return { group, resource: plural, name };
}

export function needs(verbs: readonly string[], target: Target, reach: Reach, cause: Cause): Need[] {
  return (reach ?? [undefined]).flatMap((namespace) => verbs.map((verb) => ({ ...target, verb, namespace, ...cause })));
}

function keyOfNeed({ verb, group, resource, name, namespace }: Need): string {
  return JSON.stringify([verb, group, resource, name, namespace]);
}

/** Each need once, and none that a wider one includes. */
export function withoutRepeats(all: readonly Need[]): Need[] {
  const byKey = new Map<string, Need>();
  for (const need of all) {
    const known = byKey.get(keyOfNeed(need));
    if (!known || (known.isOptional && !need.isOptional)) byKey.set(keyOfNeed(need), need);
  }
  return [...byKey.values()].filter((need) =>
    [{ name: undefined }, { namespace: undefined }, { name: undefined, namespace: undefined }]
      .map((wider) => byKey.get(keyOfNeed({ ...need, ...wider })))
      .every((wider) => !wider || wider === need || (wider.isOptional && !need.isOptional))
  );
}
