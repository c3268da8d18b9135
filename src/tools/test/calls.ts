// The answers that a case gives to an entry's calls, and what it expects of its requests and its patches.
import * as z from "zod";
import { UserError } from "../../common/errors.ts";
import {
  asObject,
  asText,
  getKey,
  type Json,
  type JsonObject,
  jsonObjectIn,
  stringifyJson,
} from "../../common/json.ts";
import { suggestion } from "../../common/suggest.ts";
import type { Revision } from "../../compile/revision.ts";
import { itemsAt, nodeAt, type SourceNode, toJson } from "../../katalog/source.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Facts } from "../../reconcile/decide/facts.ts";
import { answerOf, failureOf } from "../../render/http-answer.ts";
import { renderCleanup, type Rendering } from "../../render/render.ts";
import type { World } from "../../render/world.ts";
import { closest, diffOf, type Failure, matches, pairUp, project } from "./match.ts";

export const ANSWERS = z.record(
  z.string(),
  z.strictObject({
    status: z.number().int().optional(),
    body: z.string().optional(),
    json: z.unknown().optional(),
    error: z.string().optional(),
  }),
);

/** A call that `given` doesn't answer waits. */
export function answering({ calls }: Revision, given: JsonObject = {}, all: readonly Revision[]): World["answerTo"] {
  const names = all.flatMap((revision) => revision.calls).map(({ name }) => name);
  const unknown = Object.keys(given).find((name) => !names.includes(name));
  if (unknown && calls.length > 0) {
    throw new UserError(`No call is named "${unknown}". ${suggestion(unknown, names) ?? ""}`.trim());
  }
  return ({ call }) => {
    if (!getKey(given, call.name)) return undefined;
    const { status = call.expectedStatus[0] ?? 200, body, json, error } = asObject(given[call.name]);
    if (error) return failureOf(call, asText(error));
    return answerOf(call, Number(status), json === undefined ? asText(body) : stringifyJson(json));
  };
}

/** What a CR does beyond its children. */
export interface Reach {
  readonly calls: readonly JsonObject[];
  readonly patches: readonly JsonObject[];
}

export function reachOf({ calls, patches }: Rendering): Reach {
  return { calls: requestsIn(calls), patches: patches.wanted.map(({ manifest }) => manifest) };
}

export function cleanupCallsOf({ revision, world }: Facts, cr: KubeObject): JsonObject[] {
  return requestsIn(renderCleanup(revision, cr, world).calls.filter(({ call }) => call.isOnDelete));
}

function requestsIn(calls: Rendering["calls"]): JsonObject[] {
  return calls.flatMap(({ call: { name }, request }) =>
    request ? [{ name, ...request, json: jsonObjectIn(request.body ?? "") }] : []
  );
}

export function judgeReach(
  expect: SourceNode | undefined,
  { calls, patches }: Reach,
  cleanupCalls: () => readonly JsonObject[],
): Failure[] {
  return [
    ...judgeList(nodeAt(expect, "calls"), () => calls, "The calls differ"),
    ...judgeList(nodeAt(expect, "patches"), () => patches, "The patches differ"),
    ...judgeList(nodeAt(expect, "onDelete", "calls"), cleanupCalls, "When the CR is deleted, the calls differ"),
  ];
}

/** The list is all that there is, in any order, and each of its items a part of one. */
function judgeList(list: SourceNode | undefined, find: () => readonly JsonObject[], message: string): Failure[] {
  if (!list) return [];
  const [expected, actual] = [itemsAt(list).map(toJson), find()];
  const partners = pairUp(expected, actual, matches);
  if (expected.length === actual.length && !partners.includes(undefined)) return [];
  const unmatched = expected.filter((_, index) => partners[index] === undefined);
  const found = actual.map((one, index): Json => {
    const near = unmatched.find((wanted) => closest(wanted, [...actual]) === one);
    return expected[partners.indexOf(index)] ?? (near ? project(near, one) ?? one : one);
  });
  return [{ origin: list.origin, message, diff: diffOf(expected, found) }];
}
