// What is known of `.rotation`, on a Secret that ages and in its own contents.
import type { ChildDeclaration } from "../compile/child-declaration.ts";
import { BOOLEAN, INTEGER, objectOf, STRING } from "../kube/field-type.ts";
import type { CheckContext } from "./context.ts";
import { type Shape, shapeOf, withMembers } from "./shape.ts";

export function withRotationShape(one: Shape, { ages }: { ages?: boolean }): Shape {
  const type = objectOf({ count: INTEGER, at: STRING, inProgress: BOOLEAN, expiresAt: STRING });
  return ages ? withMembers(one, { rotation: shapeOf(type, `${one.name}.rotation`) }) : one;
}

export function contextOfContents({ ages, tls }: ChildDeclaration, context: CheckContext): CheckContext {
  const { root } = context;
  const isTaken = root.members?.has("rotation") || (root.type.type === "object" && root.type.fields.has("rotation"));
  if (!ages || tls || isTaken) return context;
  return { ...context, root: withMembers(root, { rotation: shapeOf(objectOf({ count: INTEGER }), ".rotation") }) };
}
