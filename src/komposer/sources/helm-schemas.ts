// Helm loads any URL or local file that a schema for values refers to, which would get round the lock and --offline.
import { readdir, readFile, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { entriesOf, isObject, type Json, jsonObjectIn } from "../../common/json.ts";
import { Unpacking } from "./archive.ts";

const SCHEMA_FILE = "values.schema.json";
const DEEPEST_PACKAGE = 8;
const REFERENCE_KEY = /^\$(?:ref|dynamicRef|recursiveRef)$/;
const BUILT_IN_DRAFT = /^https?:\/\/json-schema\.org\/(?:draft-0[467]\/|draft\/(?:2019-09|2020-12)\/)?schema#?$/;

/** Whether a schema of the chart, or of one that it depends on, needs more than itself. */
export async function hasOutsideSchema(folder: string): Promise<boolean> {
  const dependencies = await readdir(join(folder, "charts")).catch(() => []);
  for (const path of [SCHEMA_FILE, ...dependencies.map((name) => join("charts", name))].map((it) => join(folder, it))) {
    const found = await stat(path).catch(() => undefined);
    if (found?.isDirectory() && await hasOutsideSchema(path)) return true;
    if (found?.isFile() && await reachesOut(path, await readFile(path), 0)) return true;
  }
  return false;
}

async function reachesOut(path: string, content: Uint8Array, depth: number): Promise<boolean> {
  if (basename(path) === SCHEMA_FILE) return refersOut(jsonObjectIn(content));
  if (!/(?:^|[/\\])charts[/\\][^/\\]+\.tgz$/.test(path)) return false;
  if (depth === DEEPEST_PACKAGE) return true;
  const unpacking = new Unpacking();
  await unpacking.addArchive(content);
  for (const [name, file] of unpacking.finish()) if (await reachesOut(name, file, depth + 1)) return true;
  return false;
}

function refersOut(schema: Json | undefined): boolean {
  if (Array.isArray(schema)) return schema.some(refersOut);
  return isObject(schema) && entriesOf(schema).some(([key, value]) => {
    if (typeof value !== "string") return refersOut(value);
    return key === "$schema" ? !BUILT_IN_DRAFT.test(value) : REFERENCE_KEY.test(key) && !value.startsWith("#");
  });
}
