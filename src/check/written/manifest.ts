// The draft of a child's manifest. It takes the steps of `renderManifest`, with holes in place of a CR.
import { asObject, type Json, type JsonObject, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type { ChildDeclaration } from "../../compile/child-declaration.ts";
import type { Expansion } from "../../compile/shorthands/shorthand.ts";
import { AwaitsHook, RenderError } from "../../expression/errors.ts";
import { type MapValue, partOf } from "../../expression/expression.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { draftOf, HOLE, loosened, overlay } from "./draft.ts";
import { typeOfKind } from "./faults.ts";

export interface Sketch {
  /** Of one object, the later laid over the earlier. */
  readonly declarations: readonly ChildDeclaration[];
  readonly kind: KindInfo | undefined;
  /** Something else may supply what they lack. */
  readonly isPartial: boolean;
  /** It defaults to a sibling, and the entry declares none. */
  readonly isAlone: boolean;
  /** Fields of a shorthand whose absence has been reported. */
  readonly reported: readonly string[];
}

/** By the kind of a shorthand: its field that defaults to a sibling, and the kinds that the sibling may be. */
export const DEFAULT_SIBLINGS: Readonly<Record<string, readonly [field: string, ...kinds: string[]]>> = {
  Ingress: ["serviceName", "Service"],
  RoleBinding: ["roleRef", "Role"],
  ClusterRoleBinding: ["roleRef", "ClusterRole"],
  HorizontalPodAutoscaler: ["scaleTargetRef", "Deployment", "StatefulSet"],
};
const SOURCE = { type: HOLE, data: { [HOLE]: HOLE } } as unknown as KubeObject;

/** Throws a `RenderError` where a shorthand refuses its fields. */
export function draftManifest(sketch: Sketch, present: readonly MapValue[]): JsonObject {
  const { declarations, kind, isPartial } = sketch;
  const type = typeOfKind(kind);
  const isMixed = declarations.some(({ shorthand }) => !shorthand);
  const bodies = (isMixed ? declarations.map((one) => [one]) : [declarations]).map((group) => {
    // Only in a patch does a null remove anything.
    const fields = group.map(({ body, shorthand }) => draftOf(body, shorthand?.type ?? type, present))
      .map((body): Json => mergeOver({}, asObject(body))).reduce(overlay);
    return group[0]!.shorthand ? expand(group, asObject(fields), sketch) : fields;
  });
  const patches = declarations.flatMap(({ patch }) => patch ? [draftOf(patch, type, present)] : []);
  const merged = [...bodies, ...patches].reduce(overlay);
  const manifest = asObject(isPartial ? loosened(merged) : merged);
  return kind?.resource.hasStatus ? withPath(manifest, ["status"], undefined) : manifest;
}

function expand(
  group: readonly ChildDeclaration[],
  written: JsonObject,
  { isPartial, isAlone, reported }: Sketch,
): Json {
  const child = group.at(-1)!;
  const fields = { ...Object.fromEntries(reported.map((key) => [key, HOLE])), ...written };
  const metadata = { labels: fields.labels, annotations: fields.annotations };
  const [, kind] = DEFAULT_SIBLINGS[child.shorthand!.kind] ?? [];
  const context: Expansion = {
    name: HOLE,
    namespace: HOLE,
    ownerHash: HOLE,
    siblings: isAlone || !kind ? [] : [{ apiVersion: HOLE, kind, name: HOLE, isWorkload: false }],
    // With these, a sibling that isn't found is awaited, and no fault.
    possibleSiblings: isAlone ? undefined : [],
    source: group.some(({ source }) => source) ? SOURCE : undefined,
    fail(field, problem) {
      throw isPartial
        ? new AwaitsHook()
        : new RenderError(partOf(child.body, [field]) ?? { ...child, field: `${child.field}.${field}` }, problem);
    },
  };
  try {
    return { metadata, ...child.shorthand!.expand?.(fields, context) };
  } catch (error) {
    if (!(error instanceof AwaitsHook)) throw error;
    return { metadata, [HOLE]: HOLE };
  }
}
