// What `ork operate` does and says.
import type { Command } from "commander";
import { UserError } from "../common/errors.ts";
import { asText } from "../common/json.ts";
import { harmless } from "../katalog/diagnostics.ts";
import { ACTIONS, parseParameter } from "../metadata/operate.ts";
import { awaitRun, checkFollowable, sendOrder } from "../tools/one-cr/operate.ts";
import { describeCr, type Target } from "../tools/one-cr/target.ts";
import type { Terminal } from "./terminal.ts";

type Flags = Partial<Record<typeof ACTIONS[number] | "wait", boolean>> & { set?: string[] };

const WAIT_MS = 60 * 60_000;
const DONE = { run: "Requested", retry: "Requested a retry of", abandon: "Abandoned", skip: "Skipped" };

export async function operate(target: Target, command: Command, terminal: Terminal): Promise<void> {
  const flags = command.opts<Flags>();
  const action = ACTIONS.find((action) => flags[action]);
  const operation: string = command.processedArgs[2];
  const order = { operation, action, parameters: Object.fromEntries((flags.set ?? []).map(parseParameter)) };
  const say = (text: string) => terminal.out.write(`${harmless(text)}\n`);
  if (flags.wait) checkFollowable(target);
  const runs = await sendOrder(target, order);
  say(`${DONE[action ?? "run"]} "${operation}" for ${describeCr(target.cr)}`);
  if (!flags.wait) return;

  const timeoutMs = command.getOptionValueSource("timeout") === "default" ? WAIT_MS : target.timeoutMs;
  const run = await awaitRun({ ...target, timeoutMs }, order, runs, say);
  if (!run) return;
  const subject = `Run ${run.run} of "${operation}"`;
  if (run.result === "Succeeded") return say(`${subject} succeeded`);
  const where = run.step ? ` at step "${run.step}"` : "";
  if (run.result === "Abandoned") throw new UserError(`${subject} was abandoned${where}`);
  throw new UserError(`${subject} failed${where}: ${harmless(asText(run.message))}`);
}
