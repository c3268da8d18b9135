// A CR may pick an object in another namespace only if that is marked as offered. Otherwise it could read any Secret.
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { type Place, RenderError } from "../expression/errors.ts";
import type { Value } from "../expression/expression.ts";
import { OFFERED_KEY, OFFERED_TO_KEY } from "../metadata/marks.ts";
import { matchesAny } from "./namespace-rules.ts";
import type { Subject } from "./candidates.ts";

/** Whether the CR's author can influence a value. The CR's uid and its own namespace don't count. */
export function isChosen(value: Value | undefined): boolean {
  return !!value?.reads.some(([root, key]) =>
    root !== "vars" && !(root === "metadata" && (key === "namespace" || key === "uid"))
  );
}

type Reader = Pick<Subject, "entry" | "cr">;

/** Whether a CR may read an object that it has picked itself. */
export function mayChoose(object: KubeObject, reader: Reader): boolean {
  const { namespace } = object.metadata;
  return !namespace || namespace === reader.cr.metadata.namespace || isOffered(object, reader);
}

export function isOffered({ kind, metadata }: KubeObject, { entry, cr: { metadata: { namespace } } }: Reader): boolean {
  const marks = [metadata.labels, metadata.annotations];
  const offeredTo = marks.flatMap((map) => map?.[OFFERED_TO_KEY]?.split(",") ?? []).map((text) => text.trim());
  const listed = entry.offered.map((glob) => glob.split("/").length === 2 ? `*/${glob}` : glob);
  return marks.some((map) => map?.[OFFERED_KEY] === "true") ||
    offeredTo.some((text) => text.endsWith("*") ? namespace?.startsWith(text.slice(0, -1)) : text === namespace) ||
    matchesAny(listed, `${kind}/${keyOf(metadata)}`);
}

export function notOffered({ kind, metadata }: KubeObject, place: Place, cr: KubeObject): RenderError {
  const problem = `${kind} ${keyOf(metadata)} is not offered to this ${cr.kind}. ` +
    `Its owner can label it ${OFFERED_KEY}=true, or the Katalog can list it in "offered"`;
  return new RenderError(place, problem, "NotOffered");
}
