// Compiles `operatorBox.operations`.
import { parseDuration } from "../../common/duration.ts";
import { startsWith } from "../../common/field-path.ts";
import { shortHash } from "../../common/hash.ts";
import { canonicalJson } from "../../common/json.ts";
import { checkWritten, readScheduleText } from "../../expression/check-time.ts";
import type { Compiler } from "../../expression/compiler.ts";
import { CHILD_OPTIONS } from "../../katalog/shape/children.ts";
import { ACTIONS } from "../../katalog/shape/operations.ts";
import { entriesAt, itemsAt, type MapNode, nodeAt, type SourceNode, textAt, toJson } from "../../katalog/source.ts";
import { scalar, withKey, withoutKeys } from "../../katalog/tree.ts";
import { linkChildren } from "../child-graph.ts";
import { compileChild } from "../children.ts";
import { compileHttpCall } from "../http/call.ts";
import { belowStatus } from "../status.ts";
import { type Action, allSteps, type Operation, type Step, stepReads, type Trigger } from "./operation.ts";

const PARAMETERS = ["operation", "parameters"];

export function compileOperations(box: SourceNode | undefined, compiler: Compiler): Operation[] {
  return itemsAt(box, "operations").flatMap((node) => {
    const name = textAt(node, "name");
    return name ? [compileOperation(node, name, compiler)] : [];
  });
}

function compileOperation(node: SourceNode, name: string, compiler: Compiler): Operation {
  const field = `operations.${name}`;
  const [steps = [], onFailure = []] = ["steps", "onFailure"].map((list) =>
    itemsAt(node, list).flatMap((step) => compileStep(step, `${field}.${list}`, compiler) ?? [])
  );
  const reads = allSteps({ steps, onFailure }).flatMap(stepReads);
  const named = reads.filter((path) => startsWith(path, PARAMETERS)).map((path) => path[2]!);
  return {
    ...{ name, field, origin: node.origin, steps, onFailure },
    trigger: compileTrigger(nodeAt(node, "trigger"), `${field}.trigger`, compiler),
    guard: compiler.guard(node, field),
    holds: itemsAt(node, "holds").map((id) => textAt(id)!),
    parameters: reads.some((path) => startsWith(PARAMETERS, path)) ? undefined : [...new Set(named)],
    digest: shortHash(canonicalJson(["steps", "onFailure"].map((list) => itemsAt(node, list).map(toJson)))),
  };
}

function compileTrigger(node: SourceNode | undefined, field: string, compiler: Compiler): Trigger | undefined {
  const [change, schedule, rotation] = ["change", "schedule", "rotation"].map((key) => nodeAt(node, key));
  if (change) {
    const path = compiler.path(change);
    return path && { is: "change", path, field, origin: change.origin };
  }
  if (schedule) {
    checkWritten(schedule, readScheduleText, compiler.diagnostics);
    return { is: "schedule", schedule: compiler.value(schedule, `${field}.schedule`), field, origin: schedule.origin };
  }
  if (rotation) return { is: "rotation", id: textAt(rotation)!, field, origin: rotation.origin };
  return node && { is: "when", conditions: compiler.conditions(node, "when", field), field, origin: node.origin };
}

function compileStep(node: SourceNode, list: string, outer: Compiler): Step | undefined {
  const name = textAt(node, "name");
  const field = `${list}.${name}`;
  const forEach = outer.loop(node, "forEach", field);
  const compiler = outer.within(forEach);
  const action = name && compileAction(node, field, compiler);
  if (!action) return undefined;
  const retries = nodeAt(node, "retries");
  if (retries && action.is !== "job" && action.is !== "http") {
    compiler.diagnostics.error(retries.origin, 'Only a "job" or "http" step can be retried', 'Raise its "timeout"');
  }
  return {
    ...{ ...action, name, field, origin: node.origin, forEach },
    guard: compiler.guard(node, field),
    timeoutMs: parseDuration(textAt(node, "timeout") ?? ""),
    retries: Number(textAt(retries) ?? 0),
  };
}

function compileAction(step: SourceNode, stepField: string, compiler: Compiler): Action | undefined {
  const key = ACTIONS.find((key) => nodeAt(step, key));
  if (key === "until") return { is: key, conditions: compiler.conditions(step, key, stepField) };
  const [node, field, contents] = [key && nodeAt(step, key), `${stepField}.${key}`, compiler.withNow()];
  if (!node || node.kind !== "map") return undefined;
  if (key === "job") return compileJob(node, field, contents);
  if (key === "http") {
    const call = compileHttpCall(node, field, contents);
    return call && { is: key, call };
  }
  if (key === "set") {
    const [child, patch] = [textAt(node, "child"), contents.valueAt(node, "patch", field)];
    if (!patch) compiler.diagnostics.error(node.origin, 'Field "set" needs "patch"');
    return child && patch ? { is: key, child, patch, only: compiler.valueAt(node, "name", field) } : undefined;
  }
  const fields = [...entriesAt(node)].flatMap(([text, { keyOrigin, value }]) => {
    const path = compiler.path(scalar(keyOrigin, text));
    return path ? [{ path: belowStatus(path), value: contents.value(value, `${field}.${text}`) }] : [];
  });
  return { is: "status", fields };
}

function compileJob(written: MapNode, field: string, compiler: Compiler): Action | undefined {
  const isRefused = (key: string) => key === "name" || CHILD_OPTIONS.includes(key);
  for (const [key, { keyOrigin }] of [...written.entries].filter(([key]) => isRefused(key))) {
    const hint = ["when", "anyOf", "forEach"].includes(key) ? 'Put it on the step, beside "job"' : undefined;
    compiler.diagnostics.error(keyOrigin, `A step's Job takes no "${key}"`, hint);
  }
  const expiry = nodeAt(written, "patch", "spec", "ttlSecondsAfterFinished");
  if (expiry) {
    const message = "A step's Job must stay until its result has been read";
    compiler.diagnostics.error(expiry.origin, message, "Remove this. The Job goes when the operation next runs");
  }
  const node = withoutKeys(written, isRefused);
  // A second pod would do the step's work again, which is for `retries` to decide.
  const once = nodeAt(node, "backoffLimit") ? node : withKey(node, "backoffLimit", scalar(node.origin, 0));
  const [job] = linkChildren(compileChild(once, "jobs", field, "operation", compiler), compiler.diagnostics).children;
  return job && { is: "job", job };
}
