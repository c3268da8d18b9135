// Usage: deno task test [--node] [FILE or FOLDER…], or deno task test --serve
import { mkdir, readdir, stat, symlink, writeFile } from "node:fs/promises";
import { delimiter, join, relative } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";
import { whenAborted } from "../src/common/clock.ts";
import { codeOf, messageOf, UserError } from "../src/common/errors.ts";
import { shellWord } from "../src/common/shell.ts";
import type { ControlPlane } from "../src/tools/local-cluster/control-plane.ts";
import { startSandbox } from "../src/tools/local-cluster/sandbox.ts";
import { buildProgram } from "./build/dist.ts";
import { type Batch, batchesOf, RUNTIME_DEPENDENT } from "./test/batches.ts";
import { findTestPrograms } from "./test/programs.ts";
import { runBatches } from "./test/run.ts";

async function main(signal: AbortSignal): Promise<number> {
  const { values, positionals } = parseArgs({
    options: { node: { type: "boolean", default: false }, serve: { type: "boolean", default: false } },
    allowPositionals: true,
  });
  const batches = values.serve ? [] : await chooseBatches(positionals, values.node);
  const programs = await findTestPrograms(signal);
  // The Go programs take a third of the suite's CPU, and much of that goes on collecting garbage.
  process.env.GOGC ??= "400";
  process.env.GOMEMLIMIT ??= "2GiB";
  const plane = await startSandbox({ signal, progress: (message) => console.error(message), auditLog: true });
  try {
    const { clusterFile, bin } = await share(plane, programs);
    const died = new AbortController();
    plane.exited.then((reason) => {
      console.error(`The shared control plane failed: ${reason}`);
      died.abort();
    });
    const stop = AbortSignal.any([signal, died.signal]);
    if (values.serve) {
      console.log(`export ORK_TEST_CLUSTER=${shellWord(clusterFile)} PATH=${shellWord(bin)}:"$PATH"`);
      await whenAborted(stop);
      return signal.aborted ? 0 : 1;
    }
    const env = {
      ORK_TEST_CLUSTER: clusterFile,
      PATH: `${bin}${delimiter}${process.env.PATH ?? ""}`,
      // Tests start `ork` hundreds of times, and the bundle starts several times faster than the source.
      ORK_TEST_BUNDLE: await buildProgram(plane.directory),
      // Each batch under Node would strip the types of the same source again.
      NODE_COMPILE_CACHE: join(plane.directory, "compile-cache"),
    };
    const { passed, failed } = await runBatches(batches, { bin, directory: plane.directory, env, signal: stop });
    console.log(`${passed} passed, ${failed} failed`);
    return failed === 0 ? 0 : 1;
  } finally {
    await plane.stop();
  }
}

async function chooseBatches(paths: readonly string[], underNode: boolean): Promise<Batch[]> {
  const files = await testFiles(paths.length > 0 ? paths : ["tests"]);
  if (underNode) return batchesOf({ deno: [], node: files });
  return batchesOf({ deno: files, node: paths.length > 0 ? [] : await testFiles(RUNTIME_DEPENDENT) });
}

async function testFiles(paths: readonly string[]): Promise<string[]> {
  const files: string[] = [];
  for (const path of paths) {
    const found = await stat(path).catch(() => undefined);
    if (!found) throw new UserError(`No such test file or folder: "${path}"`);
    if (!found.isDirectory()) files.push(path);
    else {
      const names = (await readdir(path, { recursive: true })).filter((name) => name.endsWith(".test.ts"));
      if (names.length === 0) throw new UserError(`"${path}" holds no *.test.ts file`);
      files.push(...names.sort().map((name) => join(path, name)));
    }
  }
  return [...new Set(files.map((file) => relative(".", file)))];
}

/** Writes what test files need to find the cluster, and one folder that holds exactly the chosen programs. */
async function share(plane: ControlPlane, programs: Record<string, string>) {
  const clusterFile = join(plane.directory, "cluster.json");
  await writeFile(clusterFile, JSON.stringify(plane), { mode: 0o600 });
  const bin = join(plane.directory, "bin");
  await mkdir(bin);
  for (const [name, path] of Object.entries(programs)) await symlink(path, join(bin, name));
  return { clusterFile, bin };
}

const interrupt = new AbortController();
for (const name of ["SIGINT", "SIGTERM"] as const) {
  process.on(name, () => interrupt.abort(new UserError("Interrupted")));
}
process.exit(
  await main(interrupt.signal).catch((error) => {
    const expected = error instanceof UserError || codeOf(error)?.startsWith("ERR_PARSE_ARGS");
    console.error(expected ? messageOf(error) : error);
    return 1;
  }),
);
