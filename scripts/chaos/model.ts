// What katalog.yaml should make, written out by hand so that a fault in rendering can't vouch for itself.
import { Buffer } from "node:buffer";
import { asList, asObject, getKey, getPath, type Json } from "../../src/common/json.ts";
import type { ApiResource, KubeObject } from "../../src/kube/objects.ts";
import { resource } from "../bench/support/resources.ts";

export const HOME = "chaos";
export const ELSEWHERE = "chaos-elsewhere";
export const ENTRIES = ["site", "vault", "task"] as const;
export type EntryName = typeof ENTRIES[number];

/** The values of the CRs' label `ring`. */
export const RINGS = [0, 1, 2];

export type Spec = { revision: string; pages?: string[] };
/** The CRs that should exist. A name is `<entry>-<number>`, is never used again, and starts each child's name. */
export type Model = ReadonlyMap<string, Spec>;

export const CR_KINDS: Record<EntryName, ApiResource> = {
  site: resource("chaos.orkestra.io", "Site"),
  vault: resource("chaos.orkestra.io", "Vault"),
  task: resource("chaos.orkestra.io", "Task"),
};
export const ONCE_KINDS = [resource("", "Secret"), resource("batch", "Job")];
export const CONFIG_MAPS = resource("", "ConfigMap");
export const ALL_KINDS = [
  ...Object.values(CR_KINDS),
  ...ONCE_KINDS,
  CONFIG_MAPS,
  resource("apps", "Deployment"),
];

export function ownerOf(name: string): string | undefined {
  return /^[a-z]+-\d+/.exec(name)?.[0];
}

export function entryOf(name: string): EntryName | undefined {
  return ENTRIES.find((entry) => ownerOf(name)?.startsWith(`${entry}-`));
}

export function ringOf(cr: string): number {
  return Number(cr.split("-")[1]) % RINGS.length;
}

/** Reads the name of the child that each of editions.ts' Katalogs adds. */
export function stampOf(name: string): { cr: string; edition: number } | undefined {
  const [, cr, edition] = /^([a-z]+-\d+)-e(\d+)$/.exec(name) ?? [];
  return cr ? { cr, edition: Number(edition) } : undefined;
}

export function idOf({ kind, metadata }: KubeObject): string {
  return `${kind} ${metadata.namespace}/${metadata.name}`;
}

/** The content of every CR and child that should exist, by id. `edition` is the number of a good one. */
export function expectedObjects(model: Model, edition?: number): Map<string, Json> {
  const expected = new Map<string, Json>();
  for (const [name, spec] of model) {
    const entry = entryOf(name)!;
    const { revision, pages = [] } = spec;
    expected.set(`${CR_KINDS[entry].kind} ${HOME}/${name}`, spec);
    if (edition) expected.set(`ConfigMap ${HOME}/${name}-e${edition}`, { revision });
    if (entry === "site") {
      expected.set(`Deployment ${HOME}/${name}`, { replicas: 0, images: [`site:${revision}`] });
      for (const page of pages) expected.set(`ConfigMap ${HOME}/${name}-${page}`, { page, revision });
    } else if (entry === "vault") {
      expected.set(`Secret ${HOME}/${name}`, { passwordLength: 24 });
      expected.set(`ConfigMap ${ELSEWHERE}/${name}`, { revision });
    } else {
      expected.set(`Job ${HOME}/${name}`, { images: ["task:1"] });
      expected.set(`ConfigMap ${HOME}/${name}`, { revision });
    }
  }
  return expected;
}

/** The part of a live object that its template decides. */
export function contentOf(object: KubeObject): Json {
  const images = asList(getPath(object, ["spec", "template", "spec", "containers"]))
    .map((container) => getKey(container, "image") ?? null);
  switch (object.kind) {
    case "Deployment":
      return { replicas: getKey(object.spec, "replicas"), images };
    case "Job":
      return { images };
    case "Secret":
      return { passwordLength: Buffer.from(String(getKey(object.data, "password") ?? ""), "base64").length };
    default:
      return asObject(object.kind === "ConfigMap" ? object.data : object.spec);
  }
}
