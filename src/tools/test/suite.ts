// Reads a test file.
import * as z from "zod";
import { asObject, type JsonObject } from "../../common/json.ts";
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

export interface Situation {
  readonly cr: KubeObject;
  readonly observed: readonly KubeObject[];
  /** What stands in for the hook's result. */
  readonly hook?: { values?: JsonObject; resources?: JsonObject[]; status?: JsonObject };
}

export interface Case extends Situation {
  readonly name: string;
  readonly origin: Origin;
  /** What it doesn't give is the same as in the case. */
  readonly before?: Situation & { readonly katalog?: ScalarNode };
  readonly expect: SourceNode;
}

export interface Suite {
  readonly origin: Origin;
  readonly katalog?: ScalarNode;
  readonly cases: readonly Case[];
}

function oneOrMany(item: z.ZodType): z.ZodType {
  return z.union([item, z.array(item)]);
}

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

const SITUATION = {
  cr: OBJECT_OR_PATH,
  observed: oneOrMany(OBJECT_OR_PATH).optional(),
  hook: z.strictObject({ values: MAP.optional(), resources: z.array(MAP).optional(), status: MAP.optional() })
    .optional(),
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
  converted: MAP.optional(),
  snapshot: z.boolean().optional(),
  created: CHANGES,
  updated: CHANGES,
  pruned: CHANGES,
  held: CHANGES,
  kept: CHANGES,
  onDelete: z.strictObject({ created: CHANGES, deleted: CHANGES, kept: CHANGES }).optional(),
});

const SUITE = z.strictObject({
  katalog: TEXT.optional(),
  cases: z.array(z.strictObject({
    name: TEXT,
    ...SITUATION,
    before: z.strictObject({ ...SITUATION, cr: OBJECT_OR_PATH.optional(), katalog: TEXT.optional() }).optional(),
    expect: EXPECT.describe(`any of ${Object.keys(EXPECT.shape).join(", ")}`),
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
  const [expect, earlier] = [nodeAt(node, "expect")!, nodeAt(node, "before")];
  const now = { observed: [], ...await readSituation(node, diagnostics) } as Situation;
  checkExpectations(expect, diagnostics);
  for (const list of earlier ? [] : ["pruned", "kept"].flatMap((key) => nodeAt(expect, key) ?? [])) {
    diagnostics.error(
      list.origin,
      'Nothing can be pruned or kept without "before"',
      "Give the CR or Katalog that made it",
    );
  }
  const katalog = nodeAt(earlier, "katalog") as ScalarNode | undefined;
  const before = earlier && { ...now, ...await readSituation(earlier, diagnostics), katalog };
  if (!diagnostics.failed && before && identityOf(before.cr) !== identityOf(now.cr)) {
    const hint = "Give both the same kind, name and namespace";
    diagnostics.error(earlier.origin, 'The CR of "before" is another object than that of the case', hint);
  }
  return { ...now, name, origin: node.origin, before, expect };
}

function identityOf(cr: KubeObject): string {
  return childKey(groupKindOfObject(cr), { namespace: "default", ...cr.metadata });
}

/** Only the parts that `node` gives. */
async function readSituation(node: SourceNode, diagnostics: Diagnostics): Promise<Partial<Situation>> {
  const [cr, hook] = [nodeAt(node, "cr"), nodeAt(node, "hook")];
  const crs = cr ? await objectsOf(cr, diagnostics) : [];
  if (crs.length > 1) diagnostics.error(cr!.origin, `A case takes one CR, but this file has ${crs.length} objects`);
  const observed: KubeObject[] = [];
  for (const item of itemsAt(node, "observed")) observed.push(...await objectsOf(item, diagnostics));
  return {
    ...cr && { cr: crs[0] },
    ...nodeAt(node, "observed") && { observed },
    ...hook && { hook: asObject(toJson(hook)) },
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
  const { absent, status, snapshot, converted: conversion, onDelete, ...others } = asObject(toJson(expect));
  const fields = Object.keys({ ...asObject(status), ...asObject(conversion), ...asObject(onDelete), ...others }).filter(
    (key) => key !== "to",
  );
  if (fields.length === 0 && !snapshot && !(Array.isArray(absent) && absent.length > 0)) {
    diagnostics.error(expect.origin, "The case expects nothing", `Give any of ${Object.keys(EXPECT.shape).join(", ")}`);
  }
}
