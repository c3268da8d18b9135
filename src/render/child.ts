import type { JsonObject } from "../common/json.ts";
import type { ChildOptions } from "../compile/child-declaration.ts";
import { keyOf } from "../kube/objects.ts";
import { INSTANCE_LABEL } from "../metadata/marks.ts";
import type { Candidate, Target } from "./candidates.ts";
import type { CertificateRequest } from "./certificates.ts";
import type { Desired, Ownership } from "./desired.ts";
import type { Restart } from "./restarts.ts";
import type { Rotation } from "./rotation.ts";
import type { SpecInputs } from "./spec-inputs.ts";

export const SELECTED_INSTANCE = ["spec", "selector", "matchLabels", INSTANCE_LABEL];

export interface Child extends Target {
  /** The declarations behind it: two where both blocks render it. */
  readonly candidates: readonly Candidate[];
  readonly options: ChildOptions;
  readonly ownership: Ownership;
  /** Absent while it waits for a value, and for a `once` child that exists, unless that is due to be rotated. */
  readonly desired?: Desired;
  /** What `set` steps lay over it, and its manifest without them. */
  readonly patches?: readonly JsonObject[];
  readonly unpatched?: Desired;
  readonly waitingFor?: string;
  /** What it waits for is a hook that has not run. */
  readonly awaitsHook?: boolean;
  /** Set on a child that is never updated, other than a Job, if it takes anything from the CR's spec. */
  readonly specInputs?: SpecInputs;
  /** Set on a Secret whose rotation or renewal is to begin or end. */
  readonly rotation?: Rotation;
  readonly certificate?: CertificateRequest;
  readonly restart?: Restart;
  /** Whether its claim templates are set only at creation. */
  readonly fixesClaims: boolean;
  /** Keys of the children that must be ready first. */
  readonly after: readonly string[];
  /** Keys of the children whose values it reads. */
  readonly inputs: readonly string[];
}

export function describe({ kind, name }: Pick<Target, "kind" | "name">): string {
  return `${kind.resource.kind} ${keyOf(name)}`;
}

export function isAuthority({ candidates }: Pick<Child, "candidates">): boolean {
  return candidates.some(({ declaration }) => declaration.isAuthority);
}

/** An adopted object is retained, unless the Katalog says `retain: false`. */
export function isRetained(candidates: readonly Candidate[], isAdopted: boolean): boolean {
  const declared = candidates.map(({ declaration }) => declaration.options.retain);
  return declared.includes(true) || (isAdopted && !declared.includes(false));
}
