// Compares what a case expects with what happened.
import { asObject, getPath, type Json, jsonEqual } from "../../common/json.ts";
import { suggestion } from "../../common/suggest.ts";
import { declaredKind } from "../../compile/child-declaration.ts";
import { kindFinder } from "../../compile/known-kinds.ts";
import { convertOffline } from "../../conversion/offline.ts";
import { quote } from "../../katalog/diagnostics.ts";
import { itemsAt, nodeAt, type SourceNode, textAt, toJson } from "../../katalog/source.ts";
import { type KubeObject, splitApiVersion } from "../../kube/objects.ts";
import type { CompiledKatalog } from "../../load/load.ts";
import { conditionOf } from "../../metadata/conditions.ts";
import { judgeReach } from "./calls.ts";
import { judgeChanges } from "./judge-changes.ts";
import { judgeDeletion, judgeEvents, judgeMetrics } from "./judge-signals.ts";
import { closest, diffOf, type Failure, firstDifference, matches, pairUp, project } from "./match.ts";
import type { Outcome } from "./outcome.ts";
import type { Step } from "./suite.ts";

/** Judges everything but the snapshot. */
export function judge(compiled: CompiledKatalog, test: Step, outcome: Outcome): Failure[] {
  const { expect } = test;
  const denial = judgeDeletion(test, outcome) ?? judgeDenial(test, outcome);
  // Every other expectation would fail for the same cause.
  if (denial) return [denial];
  return [
    ...judgeChildren(nodeAt(expect, "children"), outcome),
    ...itemsAt(expect, "absent").flatMap((node) => judgeAbsence(node, compiled, outcome)),
    ...judgeChanges(expect, outcome),
    ...judgeReach(expect, outcome.reach, outcome.cleanupCalls),
    ...judgeStatus(nodeAt(expect, "status"), outcome),
    ...judgeMetrics(nodeAt(expect, "metrics"), compiled, outcome),
    ...judgeEvents(nodeAt(expect, "events"), outcome),
    ...judgeSteps(nodeAt(expect, "ran"), outcome),
    ...judgeWarnings(nodeAt(expect, "warnings"), outcome),
    ...judgeConversion(nodeAt(expect, "converted"), compiled, test.cr),
  ];
}

function judgeDenial({ expect, origin: caseOrigin, hook }: Step, { stall }: Outcome): Failure | undefined {
  const node = nodeAt(expect, "denied");
  const expected = node ? toJson(node) : false;
  const origin = node?.origin ?? caseOrigin;
  if (!stall) return expected ? { origin, message: "Expected a denial, but the CR was accepted" } : undefined;
  if (typeof expected === "string") {
    if (stall.message.includes(expected)) return undefined;
    return { origin, message: "The CR was denied for another reason", diff: diffOf(expected, stall.message) };
  }
  // The case has given that answer itself.
  if (stall.reason === "CallFailed" && !expected) return undefined;
  // A broken template must not pass for a rule at work.
  if (stall.reason === "RenderFailed" || stall.reason === "StatusUnsettled") {
    const needsHook = !hook && stall.message.includes(".hook");
    return {
      origin,
      message: stall.message,
      hint: needsHook ? 'Give "hook.values", or say "hook: run"' : undefined,
    };
  }
  return expected ? undefined : { origin, message: `The CR was denied: ${stall.message}` };
}

function compare(subject: string, node: SourceNode, expected: Json, actual: Json | undefined): Failure[] {
  const found = project(expected, actual);
  if (jsonEqual(expected, found)) return [];
  const path = firstDifference(expected, found);
  let place = node;
  for (const key of path) {
    place =
      (place.kind === "list" ? place.items[Number(key)] : place.kind === "map" && place.entries.get(key)?.value) ||
      place;
  }
  const message = `${subject} differs${path.length > 0 ? ` at ${path.join(".")}` : ""}`;
  return [{ origin: place.origin, message, diff: diffOf(expected, found) }];
}

function titleOf(kind: Json | undefined, name: Json | undefined): string {
  return name === undefined ? `${kind}` : `${kind} ${quote(`${name}`)}`;
}

function listOf(children: readonly KubeObject[]): string {
  return children.map(({ kind, metadata }) => titleOf(kind, metadata.name)).join(", ") || "nothing";
}

function judgeChildren(list: SourceNode | undefined, { children, notes }: Outcome): Failure[] {
  const nodes = itemsAt(list);
  if (list && nodes.length === 0 && children.length > 0) {
    return [{ origin: list.origin, message: `Expected no children, but got ${listOf(children)}` }];
  }
  const partners = pairUp(nodes.map(toJson), children, matches);
  const spare = children.filter((_, index) => !partners.includes(index));
  return nodes.filter((_, index) => partners[index] === undefined).flatMap((node) => {
    const expected = asObject(toJson(node));
    const name = getPath(expected, ["metadata", "name"]);
    const named = spare.filter((child) => child.kind === expected.kind && (!name || child.metadata.name === name));
    const child = closest(expected, named);
    if (child) return compare(titleOf(child.kind, child.metadata.name), node, expected, child);
    const hint = [`Rendered: ${listOf(children)}`, ...notes].join(". ");
    return [{ origin: node.origin, message: `No child is ${titleOf(expected.kind, name)}`, hint }];
  });
}

function judgeAbsence(node: SourceNode, { revisions, katalog }: CompiledKatalog, { children }: Outcome): Failure[] {
  const [kind, name] = [textAt(node, "kind")!, textAt(node, "name")];
  const present = children.filter((child) => child.kind === kind && (!name || child.metadata.name === name));
  if (present.length > 0) {
    return [{ origin: node.origin, message: `Expected no ${listOf(present)}, but it is rendered` }];
  }
  // A misspelt kind would be absent forever.
  const declared = revisions.flatMap((revision) => revision.children).map((child) => declaredKind(child)?.kind);
  const mayBeAny = declared.includes(undefined) || katalog.entries.some(({ hooks }) => hooks);
  if (mayBeAny || declared.includes(kind) || kindFinder(revisions)({ kind })?.resource.kind === kind) return [];
  const hint = suggestion(kind, new Set(declared.filter((known) => known !== undefined)));
  return [{ origin: node.origin, message: `Neither Kubernetes nor the Katalog has the kind ${quote(kind)}`, hint }];
}

function judgeStatus(node: SourceNode | undefined, { status }: Outcome): Failure[] {
  const ready = conditionOf({ status }, "Ready");
  const hint = ready?.status === "False" ? `The CR is not ready: ${ready.message}` : undefined;
  return node ? compare("The status", node, toJson(node), status).map((failure) => ({ ...failure, hint })) : [];
}

function judgeSteps(list: SourceNode | undefined, { ran, status }: Outcome): Failure[] {
  const hint = getPath(status, ["operations", "current", "message"])?.toString();
  return list
    ? compare("The list of steps that ran", list, toJson(list), [...ran]).map((one) => ({ ...one, hint }))
    : [];
}

function judgeWarnings(list: SourceNode | undefined, { warnings }: Outcome): Failure[] {
  if (!list) return [];
  const expected = itemsAt(list).map((node) => textAt(node)!);
  const partners = pairUp(expected, warnings, (part, warning) => warning.includes(part));
  if (expected.length === warnings.length && !partners.includes(undefined)) return [];
  const found = warnings.map((warning, index) => expected[partners.indexOf(index)] ?? warning);
  return [{ origin: list.origin, message: "The warnings differ", diff: diffOf(expected, found) }];
}

function judgeConversion(node: SourceNode | undefined, { conversions }: CompiledKatalog, cr: KubeObject): Failure[] {
  if (!node) return [];
  const { to, ...expected } = asObject(toJson(node));
  const { object } = convertOffline(conversions, cr, splitApiVersion(`${to}`).version);
  return compare(`The CR in ${to}`, node, expected, object);
}
