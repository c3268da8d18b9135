// The snapshots of one test file, which are kept beside it.
import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { messageOf, UserError } from "../../common/errors.ts";
import { asObject, entriesOf, isObject, type Json, jsonEqual } from "../../common/json.ts";
import { toYamlText } from "../../common/yaml.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { readData } from "../../katalog/objects.ts";
import type { Failure } from "./match.ts";
import type { Outcome } from "./outcome.ts";

const HEADER = "# Written by `ork test --update`.\n";

export type Snapshots = Map<string, Json>;

export function snapshotPathOf(testPath: string): string {
  return `${testPath.replace(/(\.test)?\.ya?ml$/, "")}.snap.yaml`;
}

export function snapshotOf({ children, status, warnings, stall }: Outcome): Json {
  // A position changes with the current folder and with every edit above it. The status would only repeat the message.
  const result = stall ? { denied: stall.message.replace(/ \([^\n]*?:\d+:\d+\): /, ": ") } : { children, status };
  return { ...result, warnings: warnings.length > 0 ? [...warnings] : undefined };
}

export async function readSnapshots(path: string): Promise<{ stored: Snapshots; faults: Failure[] }> {
  const diagnostics = new Diagnostics();
  const data = existsSync(path) ? await readData(path, diagnostics) : null;
  if (data !== null && !isObject(data)) {
    diagnostics.error(undefined, `${JSON.stringify(path)} must be a map of snapshots`);
  }
  const faults = diagnostics.all.filter(({ severity }) => severity === "error");
  return { stored: new Map(entriesOf(asObject(data))), faults };
}

export function sameSnapshots(a: Snapshots, b: Snapshots): boolean {
  return a.size === b.size && [...a].every(([name, snapshot]) => jsonEqual(snapshot, b.get(name)));
}

export async function writeSnapshots(path: string, snapshots: Snapshots): Promise<void> {
  const parts = [...snapshots].map(([name, snapshot]) => toYamlText({ [name]: snapshot }));
  try {
    await (parts.length > 0 ? writeFile(path, HEADER + parts.join("\n")) : rm(path, { force: true }));
  } catch (error) {
    throw new UserError(`Cannot write ${JSON.stringify(path)}: ${messageOf(error)}`);
  }
}
