import type { Json } from "../common/json.ts";
import type { Gate } from "../compile/rules.ts";
import type { Converted } from "../conversion/converter.ts";
import type { KindQuery } from "../kube/builtin-kinds.ts";
import type { KubeObject, ObjectMeta, ObjectName } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { Meter } from "../template/mod.ts";
import type { Secrecy } from "../expression/evaluate.ts";
import type { Timeline } from "../expression/timeline.ts";
import type { Ledger } from "../metadata/ledger.ts";
import { KEY_PREFIX, type Marks } from "../metadata/marks.ts";
import type { HttpAnswer, Question } from "./http-answer.ts";

export interface ObjectQuery {
  namespace?: string;
  name?: string;
  labels?: Record<string, string>;
  /** The object that controls them, and the key of a label that they all have. Only a cluster can answer this. */
  controller?: { uid: string; label?: string };
}

/** What a render may know of the cluster, for one CR. It is backed by caches, or offline by files. */
export interface World {
  readonly marks: Marks;
  /** The CR's own kind. */
  readonly kind: KindInfo;
  /** Set where the runtime works in these namespaces only. */
  readonly namespaces?: readonly string[];
  /** Counts a render's steps, and may throw to stop an expensive one. */
  readonly meter?: Meter;
  /** Set where a render's messages are shown to people who may not read Secrets. */
  readonly secrecy?: Secrecy;
  readonly timeline: Timeline;
  /** Where the CR's operations stand. Without it, none has ever run. */
  ledger?(): Ledger;
  /** Has templates see each field whose change is waiting as it was before. */
  readonly showsSettled?: boolean;
  /** The time, in milliseconds since 1970. Without it, whatever fails after a while has failed. */
  now?(): number;
  /** Set where the CR comes from a file, so that no real server has defaulted, checked or converted it. */
  readonly apiServer?: ApiServer;
  /** Undefined if the kind isn't installed. */
  findKind(query: KindQuery): KindInfo | undefined;
  /** The object of that name, if it is this CR's child. */
  child(kind: KindInfo, name: ObjectName): KubeObject | undefined;
  /** Objects that belong to someone else. */
  read(kind: KindInfo, query: ObjectQuery): KubeObject[];
  /** Set where no controller makes a workload's pods. */
  podsOf?(workload: KubeObject): KubeObject[];
  /** Undefined for a call that this World doesn't make. It may throw `Pending`. */
  answerTo?(question: Question): HttpAnswer | undefined;
  /** Whether this runtime writes the kind's status, so that an object with none isn't ready yet. */
  reportsStatus(kind: KindInfo): boolean;
  /** The same object in another version of its kind, where that can be known. */
  inVersion?(object: KubeObject, kind: KindInfo): KubeObject | undefined;
  /** The gates of the revision that serves a CR, which a rollout may not have reached. */
  gatesOver?(object: KubeObject): readonly Gate[] | undefined;
  /** A denied CR as its rules last accepted it, where that is known. Read through `reader`, which records the reads. */
  lastAccepted?(object: KubeObject, reader: Pick<World, "read">): KubeObject | undefined;
}

/** What an API server would know of a CR's kind. */
export interface ApiServer {
  /** The OpenAPI schema of the object's own version, if the Katalog has it. */
  schemaOf(object: KubeObject): Json | undefined;
  convert(object: KubeObject, version: string): Converted;
}

export function matchesQuery({ metadata }: KubeObject, { name, namespace, labels = {} }: ObjectQuery): boolean {
  return (name === undefined || metadata.name === name) &&
    (namespace === undefined || metadata.namespace === namespace) &&
    Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value);
}

/** The CR without the runtime's bookkeeping, so that copying its labels or annotations to a child just works. */
export function asSeenByTemplates(cr: KubeObject): KubeObject {
  const { managedFields: _, ...metadata }: ObjectMeta = cr.metadata;
  for (const field of ["labels", "annotations"] as const) {
    const kept = Object.entries(metadata[field] ?? {}).filter(([key]) => !key.includes(KEY_PREFIX));
    if (kept.length > 0) metadata[field] = Object.fromEntries(kept);
    else delete metadata[field];
  }
  return { ...cr, metadata };
}
