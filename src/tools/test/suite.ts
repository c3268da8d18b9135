// Reads a test file.
import * as z from "zod";
import { formatTime } from "../../common/calendar.ts";
import { UserError } from "../../common/errors.ts";
import { asObject, type JsonObject } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import { recover } from "../../expression/errors.ts";
import { readDuration, readTime } from "../../expression/time.ts";
import { conform } from "../../katalog/conform.ts";
import { type Diagnostics, quote } from "../../katalog/diagnostics.ts";
import { readReferenced, readSource } from "../../katalog/files.ts";
import { parseObjects } from "../../katalog/objects.ts";
import {
  itemsAt,
  nodeAt,
  type Origin,
  type ScalarNode,
  type SourceNode,
  textAt,
  toJson,
} from "../../katalog/source.ts";
import { parseDocuments } from "../../katalog/yaml.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { groupKindOfObject } from "../../metadata/marks.ts";
import { childKey } from "../../render/candidates.ts";
import { ANSWERS } from "./calls.ts";

export interface Situation {
  readonly cr: KubeObject;
  readonly observed: readonly KubeObject[];
  /** What stands in for the hook's result. */
  readonly hook?: { values?: JsonObject; resources?: JsonObject[]; status?: JsonObject };
  /** The hook is to be called for it. */
  readonly runsHook?: boolean;
  /** By the name of the call. */
  readonly external?: JsonObject;
  /** In milliseconds since 1970. */
  readonly now: number;
  /** How the Jobs and calls of operations end, by the step's name. */
  readonly results?: JsonObject;
  /** A request for an operation, as the annotation has it. */
  readonly operate?: string;
  /** What a step lays over the status that the CR has come to. */
  readonly statusPatch?: JsonObject;
}

export interface Step extends Situation {
  readonly origin: Origin;
  readonly expect?: SourceNode;
}

export interface Case extends Step {
  readonly name: string;
  /** What it doesn't give is the same as in the case. */
  readonly before?: Situation & { readonly katalog?: ScalarNode };
  /** What one doesn't give is the same as in the one before. */
  readonly steps: readonly Step[];
}

export interface Suite {
  readonly origin: Origin;
  readonly katalog?: ScalarNode;
  readonly cases: readonly Case[];
}

function oneOrMany(item: z.ZodType): z.ZodType {
  return z.union([item, z.array(item)]);
}

const DEFAULT_TIME = Date.UTC(2000, 0, 1);

const TEXT = z.string().min(1, "some text");
const MAP = z.record(z.string(), z.unknown());
const TEXT_MAP = z.record(z.string(), z.string()).optional();
const OBJECT_OR_PATH = z.union([
  z.looseObject({
    apiVersion: TEXT,
    kind: TEXT,
    metadata: z.looseObject({ name: TEXT, namespace: TEXT.optional(), labels: TEXT_MAP, annotations: TEXT_MAP }),
  }),
  TEXT,
]);

const RESULT = z.union([
  z.enum(["succeeded", "failed", "running"]),
  z.strictObject({
    failed: z.boolean().optional(),
    message: z.unknown().optional(),
    status: z.number().optional(),
    body: z.unknown().optional(),
  }),
]);

const SITUATION = {
  operate: TEXT.optional(),
  results: z.record(z.string(), oneOrMany(RESULT)).optional(),
  cr: OBJECT_OR_PATH,
  now: TEXT.optional(),
  external: ANSWERS.optional(),
  observed: oneOrMany(OBJECT_OR_PATH).optional(),
  hook: z.union([
    z.enum(["run"]),
    z.strictObject({ values: MAP.optional(), resources: z.array(MAP).optional(), status: MAP.optional() }),
  ]).optional(),
};
const CHANGES = z.array(
  z.strictObject({ kind: TEXT.optional(), name: TEXT.optional(), namespace: TEXT.optional(), reason: TEXT.optional() }),
).optional();

const EXPECT = z.strictObject({
  // Maps, since a null in them is an expectation too.
  children: z.array(MAP).optional(),
  absent: z.array(z.strictObject({ kind: TEXT, name: TEXT.optional() })).optional(),
  status: MAP.optional(),
  denied: z.union([z.boolean(), TEXT]).optional(),
  warnings: oneOrMany(TEXT).optional(),
  deleted: z.boolean().optional(),
  ran: z.array(TEXT).optional(),
  metrics: MAP.optional(),
  events: z.array(
    z.strictObject({ reason: TEXT, type: z.enum(["Normal", "Warning"]).optional(), message: TEXT.optional() }),
  )
    .optional(),
  calls: z.array(MAP).optional(),
  patches: z.array(MAP).optional(),
  converted: MAP.optional(),
  snapshot: z.boolean().optional(),
  created: CHANGES,
  updated: CHANGES,
  pruned: CHANGES,
  held: CHANGES,
  kept: CHANGES,
  onDelete: z.strictObject({ created: CHANGES, deleted: CHANGES, kept: CHANGES, calls: z.array(MAP).optional() })
    .optional(),
});

const ANY_OF = `Give any of ${Object.keys(EXPECT.shape).join(", ")}`;

const SUITE = z.strictObject({
  katalog: TEXT.optional(),
  cases: z.array(z.strictObject({
    name: TEXT,
    ...SITUATION,
    before: z.strictObject({ ...SITUATION, cr: OBJECT_OR_PATH.optional(), katalog: TEXT.optional() }).optional(),
    expect: EXPECT.optional(),
    steps: z.array(z.strictObject({
      ...SITUATION,
      cr: OBJECT_OR_PATH.optional(),
      patch: MAP.optional(),
      expect: EXPECT.omit({ snapshot: true }).optional(),
    })).optional(),
  })),
});

/** Undefined if the file has faults, which are then in `diagnostics`. */
export async function readSuite(path: string, diagnostics: Diagnostics): Promise<Suite | undefined> {
  const file = await readSource(path, diagnostics);
  if (!file) return undefined;
  const [document, second] = parseDocuments(file, "katalog", diagnostics).documents;
  if (second) diagnostics.error(second.origin, "Expected one document, but a second starts here");
  const root = document && conform(SUITE, document, "A test file", diagnostics);
  if (diagnostics.failed) return undefined;
  const origin = root?.origin ?? { file, offset: 0 };
  const nodes = itemsAt(root, "cases");
  if (nodes.length === 0) diagnostics.error(origin, "The file has no cases");
  const names = new Set<string>();
  const cases: Case[] = [];
  for (const node of nodes) {
    const name = textAt(node, "name")!;
    if (names.has(name)) diagnostics.error(node.origin, `Another case is also named ${quote(name)}`);
    names.add(name);
    cases.push(await readCase(node, name, diagnostics));
  }
  return diagnostics.failed ? undefined : { origin, katalog: nodeAt(root, "katalog") as ScalarNode, cases };
}

async function readCase(node: SourceNode, name: string, diagnostics: Diagnostics): Promise<Case> {
  const [expect, earlier] = [nodeAt(node, "expect"), nodeAt(node, "before")];
  const start = timeOf(earlier, DEFAULT_TIME, diagnostics);
  const time = timeOf(node, start, diagnostics);
  const own = { observed: [], ...await readSituation(node, diagnostics), now: time } as Situation;
  const expectations = [node, ...itemsAt(node, "steps")].flatMap((part) => nodeAt(part, "expect") ?? []);
  if (expectations.length === 0) {
    diagnostics.error(node.origin, 'A case needs "expect", in itself or in a step', ANY_OF);
  }
  for (const one of expectations) checkExpectations(one, diagnostics);
  for (const list of earlier ? [] : ["pruned", "kept"].flatMap((key) => nodeAt(expect, key) ?? [])) {
    diagnostics.error(
      list.origin,
      'Nothing can be pruned or kept without "before"',
      "Give the CR or Katalog that made it",
    );
  }
  const katalog = nodeAt(earlier, "katalog") as ScalarNode | undefined;
  const isEarlier = nodeAt(earlier, "now") || textAt(node, "now")?.startsWith("+");
  const before = earlier &&
    {
      ...own,
      results: undefined,
      ...await readSituation(earlier, diagnostics),
      now: isEarlier ? start : time,
      katalog,
    };
  if (before) checkFollows(before, own, { at: earlier, subject: '"before"' }, diagnostics);
  const steps: Step[] = [];
  for (const item of diagnostics.failed ? [] : itemsAt(node, "steps")) {
    steps.push(await readStep(item, steps.at(-1) ?? own, diagnostics));
  }
  return { ...own, name, origin: node.origin, before, expect, steps };
}

async function readStep(node: SourceNode, last: Situation, diagnostics: Diagnostics): Promise<Step> {
  const { cr = { ...last.cr, status: undefined }, ...given } = await readSituation(node, diagnostics);
  const { status, ...patch } = asObject(nodeAt(node, "patch") && toJson(nodeAt(node, "patch")!));
  const step = {
    ...last,
    ...given,
    results: { ...last.results, ...given.results },
    cr: mergeOver(cr, patch) as KubeObject,
    statusPatch: status === undefined ? undefined : asObject(status),
    now: timeOf(node, last.now, diagnostics),
    origin: node.origin,
    expect: nodeAt(node, "expect"),
  };
  checkFollows(last, step, { at: node, subject: "this step" }, diagnostics);
  return step;
}

/** `now` is a time, or with "+" a duration after `last`. */
function timeOf(parent: SourceNode | undefined, last: number, diagnostics: Diagnostics): number {
  const text = textAt(parent, "now");
  if (!text) return last;
  return recover(() => text.startsWith("+") ? last + readDuration(text.slice(1)) : readTime(text)!, UserError, () => {
    const message = `Expected a time such as 2030-01-31T09:00:00Z, or a duration such as +5m, got ${quote(text)}`;
    diagnostics.error(nodeAt(parent, "now")!.origin, message);
    return last;
  });
}

function checkFollows(
  first: Situation,
  second: Situation,
  { at: { origin }, subject }: { at: SourceNode; subject: string },
  diagnostics: Diagnostics,
): void {
  if (diagnostics.failed) return;
  if (identityOf(first.cr) !== identityOf(second.cr)) {
    const hint = "Give both the same kind, name and namespace";
    diagnostics.error(origin, `The CR of ${subject} is another object than that of the case`, hint);
  }
  if (second.now < first.now) {
    diagnostics.error(origin, `The time goes back, from ${formatTime(first.now)} to ${formatTime(second.now)}`);
  }
}

function identityOf(cr: KubeObject): string {
  return childKey(groupKindOfObject(cr), { namespace: "default", ...cr.metadata });
}

/** Only the parts that `node` gives. */
async function readSituation(node: SourceNode, diagnostics: Diagnostics): Promise<Partial<Situation>> {
  const [cr, hook, external] = ["cr", "hook", "external"].map((key) => nodeAt(node, key));
  const crs = cr ? await objectsOf(cr, diagnostics) : [];
  if (crs.length > 1) diagnostics.error(cr!.origin, `A case takes one CR, but this file has ${crs.length} objects`);
  const observed: KubeObject[] = [];
  for (const item of itemsAt(node, "observed")) observed.push(...await objectsOf(item, diagnostics));
  return {
    ...cr && { cr: crs[0] },
    ...nodeAt(node, "observed") && { observed },
    ...hook && { hook: asObject(toJson(hook)), runsHook: hook.kind === "scalar" },
    ...nodeAt(node, "results") && { results: asObject(toJson(nodeAt(node, "results")!)) },
    operate: textAt(node, "operate"),
    ...external && { external: asObject(toJson(external)) },
  };
}

async function objectsOf(node: SourceNode, diagnostics: Diagnostics): Promise<KubeObject[]> {
  if (node.kind !== "scalar") return [toJson(node) as KubeObject];
  const file = await readReferenced(node, diagnostics);
  const objects = file && parseObjects(file, diagnostics);
  if (objects?.length === 0) diagnostics.error(node.origin, `There are no objects in ${quote(node.text)}`);
  return objects?.map(({ object }) => object) ?? [];
}

function checkExpectations(expect: SourceNode, diagnostics: Diagnostics): void {
  for (const child of itemsAt(expect, "children").filter((child) => !textAt(child, "kind"))) {
    diagnostics.error(child.origin, 'An expected child needs "kind"');
  }
  const converted = nodeAt(expect, "converted");
  if (converted && !textAt(converted, "to")) {
    diagnostics.error(converted.origin, 'Field "converted" needs "to"', "to: the version to convert to");
  }
  const { absent, status, snapshot, converted: conversion, onDelete, metrics, ...others } = asObject(toJson(expect));
  const fields = Object.keys({
    ...asObject(status),
    ...asObject(conversion),
    ...asObject(onDelete),
    ...asObject(metrics),
    ...others,
  }).filter(
    (key) => key !== "to",
  );
  if (fields.length === 0 && !snapshot && !(Array.isArray(absent) && absent.length > 0)) {
    diagnostics.error(expect.origin, "The case expects nothing", ANY_OF);
  }
}
