import { Command, CommanderError } from "commander";
import process from "node:process";
import { messageOf, UserError } from "../common/errors.ts";
import { VERSION } from "../common/version.ts";
import { addCompletion } from "./commands/completion.ts";
import { addCompose } from "./commands/compose.ts";
import { addConvert } from "./commands/convert.ts";
import { addDev } from "./commands/dev.ts";
import { addEval } from "./commands/eval.ts";
import { addGenerate } from "./commands/generate.ts";
import { addInit } from "./commands/init.ts";
import { addLock } from "./commands/lock.ts";
import { addMigrate } from "./commands/migrate.ts";
import { addOneCrCommands } from "./commands/one-cr.ts";
import { addPlan, ChangesFound } from "./commands/plan.ts";
import { addPrune } from "./commands/prune.ts";
import { addPush } from "./commands/push.ts";
import { addRelease } from "./commands/release.ts";
import { addRender } from "./commands/render.ts";
import { addRollout } from "./commands/rollout.ts";
import { addRun } from "./commands/run.ts";
import { addStatus } from "./commands/status.ts";
import { addTest } from "./commands/test.ts";
import { addValidate } from "./commands/validate.ts";
import { examples } from "./options.ts";
import { Terminal } from "./terminal.ts";

const COMMANDS = [
  addInit,
  addRun,
  addDev,
  addStatus,
  addValidate,
  addTest,
  addRender,
  addPlan,
  addRollout,
  addConvert,
  addEval,
  addCompose,
  addLock,
  addPush,
  addGenerate,
  addOneCrCommands,
  addMigrate,
  addPrune,
  addRelease,
  addCompletion,
];

const SUCCESS = 0;
const FAILURE = 1;
const WRONG_USAGE = 2;
const CHANGES_FOUND = 3;

/** Runs `ork`, and gives its exit code once all its output is written. */
export async function main(args: readonly string[]): Promise<number> {
  const terminal = new Terminal();
  let code = SUCCESS;
  try {
    dropEmptyVariables();
    await createProgram(terminal).parseAsync(args, { from: "user" });
  } catch (error) {
    code = report(error, terminal);
  }
  const failure = await terminal.out.flush();
  if (failure) code = report(new UserError(`Cannot write the output: ${failure.message}`), terminal);
  await terminal.err.flush();
  return code;
}

function createProgram(terminal: Terminal): Command {
  const program = new Command("ork")
    .description("Runs Kubernetes operators that are declared in YAML")
    .version(VERSION)
    .exitOverride()
    .showHelpAfterError("Add --help for usage")
    .configureOutput({ writeOut: (text) => terminal.out.write(text), writeErr: (text) => terminal.err.write(text) })
    .addHelpText("after", examples("ork dev --file katalog.yaml", "ork help render"));
  for (const add of COMMANDS) add(program, terminal);
  return program;
}

/** A manifest often sets a variable to nothing to mean that it isn't set. */
function dropEmptyVariables(): void {
  for (const [name, value] of Object.entries(process.env)) {
    if (name.startsWith("ORK_") && value === "") delete process.env[name];
  }
}

function report(error: unknown, terminal: Terminal): number {
  if (error instanceof ChangesFound) return CHANGES_FOUND;
  // Commander has already printed its message, the help or the version.
  if (error instanceof CommanderError) return error.exitCode === 0 ? SUCCESS : WRONG_USAGE;
  const detail = error instanceof Error && !(error instanceof UserError) ? error.stack : undefined;
  terminal.say(`error: ${detail ?? messageOf(error)}`);
  return FAILURE;
}
