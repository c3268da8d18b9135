// Runs one test file.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { UserError } from "../../common/errors.ts";
import { type Json, jsonEqual } from "../../common/json.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { referencedName } from "../../katalog/files.ts";
import { nodeAt, type Origin, toJson } from "../../katalog/source.ts";
import { type CompiledKatalog, load } from "../../load/load.ts";
import { judge } from "./judge.ts";
import { diffOf, type Failure } from "./match.ts";
import { simulate } from "./simulate.ts";
import {
  readSnapshots,
  sameSnapshots,
  snapshotOf,
  snapshotPathOf,
  type Snapshots,
  writeSnapshots,
} from "./snapshots.ts";
import { type Case, readSuite, type Suite } from "./suite.ts";

export interface RunOptions {
  /** Writes snapshots in place of comparing them. */
  readonly update?: boolean;
  readonly offline?: boolean;
}

export interface CaseResult {
  readonly name: string;
  readonly origin: Origin;
  readonly failures: readonly Failure[];
}

export interface FileResult {
  readonly path: string;
  /** What kept its cases from running. */
  readonly errors: readonly Failure[];
  readonly cases: readonly CaseResult[];
  /** The snapshot file, if it was changed. */
  readonly updated?: string;
}

const DEFAULT_KATALOGS = ["katalog.yaml", "komposer.yaml"];

export async function runTestFile(path: string, options: RunOptions = {}): Promise<FileResult> {
  const diagnostics = new Diagnostics();
  const suite = await readSuite(path, diagnostics);
  const katalogs = new Map<string | undefined, CompiledKatalog | undefined>();
  for (const katalog of suite ? [suite.katalog, ...suite.cases.flatMap(({ before }) => before?.katalog ?? [])] : []) {
    if (katalogs.has(katalog?.text)) continue;
    const source = katalogOf({ katalog, origin: suite!.origin }, path, diagnostics);
    katalogs.set(katalog?.text, source ? await load([source], { offline: options.offline }, diagnostics) : undefined);
  }
  const compiled = katalogs.get(suite?.katalog?.text);
  if (!suite || !compiled || diagnostics.failed) {
    return { path, errors: diagnostics.all.filter(({ severity }) => severity === "error"), cases: [] };
  }

  const snapshotPath = snapshotPathOf(path);
  const { stored, faults } = await readSnapshots(snapshotPath);
  if (faults.length > 0 && !options.update) return { path, errors: faults, cases: [] };
  const next: Snapshots = new Map();
  const cases = await Array.fromAsync(suite.cases, async (test) => {
    const { name, origin } = test;
    const { failures, snapshot } = await runCase(
      compiled,
      test,
      test.before?.katalog && katalogs.get(test.before.katalog.text),
    );
    const wish = nodeAt(test.expect, "snapshot");
    if (!wish || !toJson(wish)) return { name, origin, failures };
    // What a failing case gives is not worth keeping.
    const kept = failures.length > 0 ? stored.get(name) : snapshot;
    if (kept !== undefined) next.set(name, kept);
    if (options.update || failures.length > 0) return { name, origin, failures };
    return { name, origin, failures: judgeSnapshot(wish.origin, snapshotPath, stored.get(name), snapshot) };
  });
  if (!options.update || (faults.length === 0 && sameSnapshots(stored, next))) return { path, errors: [], cases };
  await writeSnapshots(snapshotPath, next);
  return { path, errors: [], cases, updated: snapshotPath };
}

function katalogOf(
  { katalog, origin }: Omit<Suite, "cases">,
  path: string,
  diagnostics: Diagnostics,
): string | undefined {
  if (katalog && /^[a-z+]+:\/\//.test(katalog.text)) return katalog.text;
  const candidates = katalog ? [referencedName(katalog)] : DEFAULT_KATALOGS.map((name) => join(dirname(path), name));
  const found = candidates.find((candidate) => existsSync(candidate));
  if (found) return found;
  const names = candidates.map((candidate) => JSON.stringify(candidate)).join(" or ");
  diagnostics.error(katalog?.origin ?? origin, `There is no ${names}`, 'Set "katalog" to its path from this folder');
  return undefined;
}

/** It ends at the first step that fails, since the later ones build on that. */
async function runCase(
  compiled: CompiledKatalog,
  test: Case,
  earlier = compiled,
): Promise<{ failures: Failure[]; snapshot?: Json }> {
  const steps = [test, ...test.steps];
  let snapshot: Json | undefined;
  try {
    for await (const outcome of simulate(compiled, test, earlier)) {
      const failures = judge(compiled, steps[0]!, outcome);
      if (failures.length > 0) return { failures };
      snapshot ??= snapshotOf(outcome);
      steps.shift();
    }
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { failures: [{ origin: steps[0]!.origin, message: error.message }] };
  }
  return { failures: [], snapshot };
}

function judgeSnapshot(origin: Origin, path: string, stored: Json | undefined, actual: Json | undefined): Failure[] {
  if (stored === undefined) {
    return [{
      origin,
      message: `${JSON.stringify(path)} has no snapshot of this case`,
      hint: "Write it with --update",
    }];
  }
  if (jsonEqual(stored, actual)) return [];
  return [{
    origin,
    message: `The result differs from the snapshot in ${JSON.stringify(path)}`,
    hint: "If the change is intended, run with --update",
    diff: diffOf(stored, actual, { sortKeys: true }),
  }];
}
