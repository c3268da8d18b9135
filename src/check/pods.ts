// What is known of the pods that `enrich` adds to a workload.
import { builtinType } from "../kube/builtin-kinds-types.ts";
import { listOf, objectOf, STRING, typeAt } from "../kube/field-type.ts";
import { fieldsOf } from "../compile/shorthands/shorthand.ts";
import { type Shape, shapeOf, withMembers } from "./shape.ts";

const METADATA = ["name", "namespace", "uid", "labels", "creationTimestamp", "deletionTimestamp"];

/** `one` is another object. A Pod needs no `enrich` to be counted. */
export function withPodsShape(one: Shape, { kind, showsPods }: { kind?: string; showsPods?: boolean }): Shape {
  if (!showsPods) return { ...one, lacksPods: kind !== "Pod" && kind !== undefined };
  const type = objectOf({
    apiVersion: STRING,
    kind: STRING,
    metadata: objectOf(fieldsOf("meta.v1.ObjectMeta", ...METADATA)),
    spec: objectOf({ nodeName: STRING }),
    status: typeAt(builtinType("core.v1.Pod"), ["status"])!,
  });
  const element = { ...shapeOf(type, `${one.name}.pods[]`), isOtherObject: true };
  return withMembers(one, { pods: { ...shapeOf(listOf(type), `${one.name}.pods`), element } });
}

/** Whether it is certain to be one or more objects whose pods aren't known. */
export function lacksPods(shape: Shape): boolean {
  return shape.choices?.every(lacksPods) ?? (!!shape.lacksPods || (!!shape.element && lacksPods(shape.element)));
}
