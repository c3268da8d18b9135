import type { Command } from "commander";
import { mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, UserError } from "../../common/errors.ts";
import type { FileResult, RunOptions } from "../../tools/test/run.ts";
import { counted } from "../../common/numbers.ts";
import { examples, offlineOption, type OutputFormat, outputOption } from "../options.ts";
import type { Terminal } from "../terminal.ts";

interface TestFlags extends RunOptions {
  junit?: string;
  output?: OutputFormat;
}

export function addTest(program: Command, terminal: Terminal): void {
  program.command("test")
    .description("Run a Katalog's *.test.yaml files, without a cluster")
    .argument("[path...]", "test files, or folders to search; the current folder unless given")
    .option("--update", "write the snapshots in place of comparing them")
    .option("--junit <file>", "also write the results as JUnit XML")
    .addOption(offlineOption())
    .addOption(outputOption("print the results as data"))
    .addHelpText("after", examples("ork test", "ork test katalogs --junit results.xml"))
    .action((paths: string[], flags: TestFlags) => test(paths.length > 0 ? paths : ["."], flags, terminal));
}

async function test(paths: readonly string[], flags: TestFlags, terminal: Terminal): Promise<void> {
  const { findTestFiles } = await import("../../tools/test/discover.ts");
  const { asData, asJunit, asText, totalsOf } = await import("../../tools/test/report.ts");
  const { runTestFile } = await import("../../tools/test/run.ts");
  const { formatData } = await import("../output.ts");
  if (flags.junit !== undefined) await checkReplaceable(flags.junit);
  const results: FileResult[] = [];
  for (const path of await findTestFiles(paths)) {
    const result = await runTestFile(path, flags);
    results.push(result);
    if (!flags.output) terminal.out.write(asText(result));
  }
  if (flags.output) terminal.out.write(formatData(asData(results), flags.output));
  if (flags.junit !== undefined) await writeReport(flags.junit, asJunit(results));

  const { passed, failed, broken } = totalsOf(results);
  const problems = [
    ...failed > 0 ? [`${failed} of ${counted(passed + failed, "case")} failed`] : [],
    ...broken > 0 ? [`${counted(broken, "file")} could not run`] : [],
  ];
  if (problems.length > 0) throw new UserError(problems.join(", and "));
  if (!flags.output) terminal.out.write(`\n${counted(passed, "case")} passed\n`);
}

/** In `ork test --junit a.test.yaml`, the test file is taken for the report's. */
async function checkReplaceable(path: string): Promise<void> {
  const found = await stat(path).catch(() => undefined);
  const text = found?.isFile() && !path.startsWith("/dev/") ? await readFile(path, "utf8").catch(() => "") : "";
  if (/^\s*(<|$)/.test(text)) return;
  throw new UserError(`--junit would overwrite ${JSON.stringify(path)}, which is not XML. Name a file for the report`);
}

async function writeReport(path: string, text: string): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text);
  } catch (error) {
    throw new UserError(`Cannot write ${JSON.stringify(path)}: ${messageOf(error)}`);
  }
}
