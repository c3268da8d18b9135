// Tells what is known of other objects from what merely isn't there yet. Only the first may cost a child.
import { entriesOf, getPath, isObject } from "../common/json.ts";
import { mayBeUnknown, type Scope } from "../expression/evaluate.ts";
import type { Condition, Path, Value } from "../expression/expression.ts";
import { isKubeObject, STATUS_FUNCTIONS } from "../expression/functions.ts";
import { unreadiness } from "../metadata/readiness.ts";

/** Whether the object or list behind a `.cross` path is as the cluster has it, or is known not to exist. */
export function isCrossKnown([, key]: Path, { unknownCross }: Scope): boolean {
  return key === undefined ? !unknownCross?.size : !unknownCross?.has(key);
}

/** Whether the value at a path, or the lack of one, is more than a passing state. */
export function isCertain(path: Path, scope: Scope): boolean {
  const { data } = scope;
  if (!mayBeUnknown(path, data)) return true;
  const isCross = path[0] === "cross";
  if (isCross ? !isCrossKnown(path, scope) : path[0] !== "children") return false;
  if (getPath(data, path) !== undefined) return true;
  const object = getPath(data, path.slice(0, 2)) ?? null;
  // A sibling that is missing will be made again.
  if (!isKubeObject(object)) return isCross;
  if (path[2] !== "status") return true;
  // Controllers leave out what is empty, so a finished report that lacks the field says that there is none.
  const report = getPath(data, path.slice(0, -1));
  return path.length > 3 && isObject(report) && entriesOf(report).length > 0 && !unreadiness(object);
}

/** Whether a false condition says that a child isn't wanted. One on a sibling, or on a status, only says "not yet". */
export function isDecisive(condition: Condition, scope: Scope): boolean {
  return condition.reads.every((path) => {
    if (!mayBeUnknown(path, scope.data)) return true;
    if (path[0] !== "cross" || !isCrossKnown(path, scope)) return false;
    const found = getPath(scope.data, path.slice(0, 2)) ?? [];
    return (Array.isArray(found) && found.length === 0) || !mayReadStatus(condition, path);
  });
}

function mayReadStatus({ subject, tests }: Condition, path: Path): boolean {
  const isWhole = path.length <= 2;
  return path.includes("status") || [subject, ...tests.map(({ operand }) => operand)].some((value) => {
    if (value?.kind !== "template" && value?.kind !== "path") return false;
    // What a variable makes of a whole object can't be seen from here.
    if (isWhole && value.liveAliases.some(([root]) => root === "vars")) return true;
    return value.kind === "path"
      ? value.path.includes("status")
      : /\bstatus\b/.test(value.template.source) || !value.template.calls.isDisjointFrom(STATUS_FUNCTIONS);
  });
}

/** The one path that a loop goes through, if it is certain that nothing is there. */
export function missingListOf(over: Value, scope: Scope): Path | undefined {
  const [path, ...others] = over.reads.filter(([root]) => root !== "vars");
  if (!path || others.length > 0 || over.kind === "list") return undefined;
  return getPath(scope.data, path) === undefined && isCertain(path, scope) ? path : undefined;
}
