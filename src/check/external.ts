import type { ExternalCall } from "../compile/external.ts";
import { ANY, mapOf } from "../kube/field-type.ts";
import type { CheckContext } from "./context.ts";
import { ANSWER_TYPE, checkHttpCall } from "./http-call.ts";
import { type Shape, shapeOf, withMembers } from "./shape.ts";
import { checkGuard } from "./values.ts";

/** Compiling has reported the names that no call has. */
export function shapeOfAnswers(calls: readonly ExternalCall[]): Shape | undefined {
  const members = calls.map(({ name }) => [name, shapeOf(ANSWER_TYPE, `.external.${name}`)]);
  return calls.length > 0 ? withMembers(shapeOf(mapOf(ANY), ".external"), Object.fromEntries(members)) : undefined;
}

export function checkCalls(calls: readonly ExternalCall[], context: CheckContext): void {
  for (const call of calls) checkHttpCall(call, checkGuard(call.guard, context));
}
