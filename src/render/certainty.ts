// Tells what is known of other objects from what merely isn't there yet. Only the first may cost a child.
import { entriesOf, getPath, isObject, withPath } from "../common/json.ts";
import { Pending } from "../expression/errors.ts";
import { recover, RenderError } from "../expression/errors.ts";
import { holds, mayBeUnknown, type Scope } from "../expression/evaluate.ts";
import type { Condition, Path, Value } from "../expression/expression.ts";
import { isKubeObject, reportingFor, STATUS_FUNCTIONS } from "../expression/functions.ts";
import type { KubeObject } from "../kube/objects.ts";
import { groupKindOfObject, OWNER_KEY, ownerOf } from "../metadata/marks.ts";
import { unreadiness } from "../metadata/readiness.ts";

/** Kinds that have no `status`, because all of the object is one. */
const REPORTS = ["/Endpoints", "discovery.k8s.io/EndpointSlice", "coordination.k8s.io/Lease"];

/** Whether the object or list behind a `.cross` path is as the cluster has it, or is known not to exist. */
export function isCrossKnown([, key]: Path, { unknownCross }: Scope): boolean {
  return key === undefined ? !unknownCross?.size : !unknownCross?.has(key);
}

/** Whether the value at a path, or the lack of one, is more than a passing state. */
export function isCertain(path: Path, scope: Scope): boolean {
  const { data } = scope;
  if (!mayBeUnknown(path, data)) return true;
  // A field that an answer lacks may be one that the server has left out by mistake.
  if (path[0] === "external") {
    return !isInDoubt(path, scope) && (getPath(data, path) !== undefined || !getPath(data, path.slice(0, 2)));
  }
  const isCross = path[0] === "cross";
  if (isCross ? !isCrossKnown(path, scope) : path[0] !== "children") return false;
  if (getPath(data, path) !== undefined) return true;
  const object = getPath(data, path.slice(0, 2)) ?? null;
  // A sibling that is missing will be made again.
  if (!isKubeObject(object)) return isCross;
  if (path[2] !== "status") return true;
  // Controllers leave out what is empty, so a finished report that lacks the field says that there is none.
  const report = getPath(data, path.slice(0, -1));
  return path.length > 3 && isObject(report) && entriesOf(report).length > 0 && !awaitsReport(path, scope);
}

/** Whether a field is missing from the status of an object that isn't ready, which may yet report it. */
export function awaitsReport(path: Path, { data, budget }: Scope): boolean {
  const object = getPath(data, path.slice(0, 2)) ?? null;
  return path[2] === "status" && getPath(data, path) === undefined && isKubeObject(object) &&
    !!unreadiness(object, reportingFor(object, budget));
}

/** Whether a false condition says that a child isn't wanted. One on a sibling, or on a status, only says "not yet". */
export function isDecisive(condition: Condition, scope: Scope): boolean {
  return condition.reads.every((path) => {
    if (!mayBeUnknown(path, scope.data)) return true;
    if (path[0] === "external") return !isInDoubt(path, scope);
    if (path[0] !== "cross" || !isCrossKnown(path, scope)) return false;
    const found = [getPath(scope.data, path.slice(0, 2)) ?? []].flat().filter(isKubeObject);
    if (found.length === 0) return true;
    const { hash } = ownerOf(scope.data as KubeObject);
    const isSiblingOrReport = (object: KubeObject) =>
      object.metadata.labels?.[OWNER_KEY] === hash || REPORTS.includes(groupKindOfObject(object));
    return !found.some(isSiblingOrReport) && !mayReadStatus(condition, path) && !wantsAbsence(condition, path, scope);
  });
}

/** The child may be what brought the object about, and pruning it would then start a loop. */
function wantsAbsence(condition: Condition, path: Path, scope: Scope): boolean {
  if (path.length !== 2) return false;
  const data = withPath(scope.data, path, Array.isArray(getPath(scope.data, path)) ? [] : undefined);
  // Without its `for`, whose time must not start on what is only supposed.
  return recover(() => holds({ ...condition, lasting: undefined }, { ...scope, data }), RenderError, () => false);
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

/** Whether a path leads into the answer of a call, and what is there, or isn't, may be a passing state. */
export function isInDoubt([root, name, part]: Path, { data, doubtedCalls, needsHook }: Scope): boolean {
  if (root !== "external" && root !== undefined) return false;
  if (name === undefined) return !!doubtedCalls?.size;
  const answer = getPath(data, ["external", name]);
  // A proxy's error page may come with any status.
  const isNotJson = part === "json" && !!answer && getPath(answer, ["json"]) === undefined;
  return isNotJson || !!doubtedCalls?.has(name) || !!needsHook?.([["external", name]]);
}

/** Set where contents would be made from the body of a call that has failed, and they take no account of its `error`. */
export function awaitedSuccess(reads: readonly Path[], scope: Scope): Pending | undefined {
  const isHandled = (call: string | undefined) =>
    reads.some(([root, name, part]) => root === "external" && name === call && part === "error");
  const path = reads.find((path) => path[2] !== "status" && isInDoubt(path, scope) && !isHandled(path[1]));
  return path && new Pending(`a good answer to the call "${path[1] ?? [...scope.doubtedCalls!][0]}"`);
}
