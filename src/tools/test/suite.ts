// Reads a test file.
import * as z from "zod";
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
import { asObject, type JsonObject } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";

export interface Case {
  readonly name: string;
  readonly origin: Origin;
  readonly cr: KubeObject;
  readonly observed: readonly KubeObject[];
  /** What stands in for the hook's result. */
  readonly hook?: { values?: JsonObject; resources?: JsonObject[]; status?: JsonObject };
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

const EXPECT = z.strictObject({
  // Maps, since a null in them is an expectation too.
  children: z.array(MAP).optional(),
  absent: z.array(z.strictObject({ kind: TEXT, name: TEXT.optional() })).optional(),
  status: MAP.optional(),
  denied: z.union([z.boolean(), TEXT]).optional(),
  warnings: oneOrMany(TEXT).optional(),
  converted: MAP.optional(),
  snapshot: z.boolean().optional(),
});

const SUITE = z.strictObject({
  katalog: TEXT.optional(),
  cases: z.array(z.strictObject({
    name: TEXT,
    cr: OBJECT_OR_PATH,
    observed: oneOrMany(OBJECT_OR_PATH).optional(),
    hook: z.strictObject({ values: MAP.optional(), resources: z.array(MAP).optional(), status: MAP.optional() })
      .optional(),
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
  const crNode = nodeAt(node, "cr")!;
  const crs = await objectsOf(crNode, diagnostics);
  if (crs.length > 1) diagnostics.error(crNode.origin, `A case takes one CR, but this file has ${crs.length} objects`);
  const observed: KubeObject[][] = [];
  for (const item of itemsAt(node, "observed")) observed.push(await objectsOf(item, diagnostics));
  const hook = nodeAt(node, "hook");
  const expect = nodeAt(node, "expect")!;
  checkExpectations(expect, diagnostics);
  return {
    name,
    origin: node.origin,
    cr: crs[0]!,
    observed: observed.flat(),
    hook: hook && asObject(toJson(hook)),
    expect,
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
  const { absent, status, snapshot, converted: conversion, ...others } = asObject(toJson(expect));
  const fields = Object.keys({ ...asObject(status), ...asObject(conversion), ...others }).filter((key) => key !== "to");
  if (fields.length === 0 && !snapshot && !(Array.isArray(absent) && absent.length > 0)) {
    diagnostics.error(expect.origin, "The case expects nothing", `Give any of ${Object.keys(EXPECT.shape).join(", ")}`);
  }
}
