// `pause`, `resume`, `reconcile`, `rerun` and `operate`: the commands on one CR.
import { type Command, InvalidArgumentError, Option } from "commander";
import { UserError } from "../../common/errors.ts";
import { harmless } from "../../katalog/diagnostics.ts";
import type { ClusterTarget } from "../../kube/find-access.ts";
import { keyOf, nameOfKey, type ObjectName } from "../../kube/objects.ts";
import type { Target } from "../../tools/one-cr/target.ts";
import { addOptions, clusterOptions, examples, type FileFlags, katalogCommand, parseNamespace } from "../options.ts";
import { durationOption } from "../replica-options.ts";
import type { Terminal } from "../terminal.ts";
import { runtimeOptions } from "./release.ts";

interface Flags extends FileFlags, ClusterTarget {
  namespace?: string;
  instance?: string;
  timeout: number;
  all?: boolean;
}

/** A pause holds whether or not a runtime is there to see it, so it isn't worth a long wait. */
const CONFIRMATION_MS = 5_000;
const ANSWER_MS = 30_000;

export function addOneCrCommands(program: Command, terminal: Terminal): void {
  function add(name: string, description: string, work: (target: Target, command: Command) => Promise<void>): Command {
    const asks = name !== "pause" && name !== "resume";
    const instance = runtimeOptions({ instance: "the runtime to ask, if several manage the CR" });
    const command = addOptions(katalogCommand(program, name), [
      new Option("-n, --namespace <name>", "the CR's namespace, in place of NAMESPACE/").argParser(parseNamespace),
      durationOption("--timeout", "how long to wait for the runtime", asks ? ANSWER_MS : CONFIRMATION_MS),
      ...asks ? instance.map((option) => option.default(undefined)) : [],
      ...clusterOptions(),
    ]);
    return command.description(description)
      .argument("<crd>", "the CRD's name, plural or kind, or an entry's name")
      .argument("<cr>", "NAMESPACE/NAME, or NAME for a cluster-scoped kind", parseName)
      .action(() => withTarget(command, terminal, (target) => work(target, command)));
  }
  add("pause", "Stop the runtime from changing one CR and its children", (target) => pause(target, true, terminal))
    .addHelpText("after", examples("ork pause websites shop/blog"));
  add("resume", "Let the runtime work on a paused CR again", (target) => pause(target, false, terminal))
    .addHelpText("after", examples("ork resume websites shop/blog"));
  add("reconcile", "Have one CR reconciled now, and say how it stands", (target) => reconcile(target, terminal))
    .addHelpText("after", examples("ork reconcile websites shop/blog"));
  add("rerun", "Run a CR's finished or failed Job again", (target, command) => rerun(target, command, terminal))
    .argument("<child>", "the Job's id in the Katalog, or its name")
    .option("--all", "run every Job of an id that has forEach")
    .addHelpText("after", examples("ork rerun databases shop/orders migrate"));
  const operate = add("operate", "Run, retry or abandon one of a CR's operations", async (target, command) => {
    await (await import("../operate.ts")).operate(target, command, terminal);
  }).argument("<operation>", "the operation's name in the Katalog");
  const actions = {
    retry: "run a failed operation again, with the same parameters",
    abandon: "stop its run, or drop its failure or its wait",
    skip: "count a change or a rotation as done, without running it",
  };
  addOptions(operate, [
    new Option("--set <name=value>", "a parameter for its steps; may be repeated").conflicts(Object.keys(actions))
      .argParser((text, earlier: string[] = []) => [...earlier, parseAssignment(text)]),
    ...Object.entries(actions).map(([action, description]) =>
      new Option(`--${action}`, description).conflicts(Object.keys(actions).filter((other) => other !== action))
    ),
    new Option("--wait", "wait for the run to end, and fail if it does; for an hour unless --timeout is given"),
  ]).addHelpText(
    "after",
    examples(
      "ork operate postgres shop/db backup --set label=first --wait",
      "ork operate postgres shop/db upgrade --retry",
    ),
  );
}

function parseAssignment(text: string): string {
  if (text.indexOf("=") < 1) throw new InvalidArgumentError("Use NAME=VALUE");
  return text;
}

function parseName(text: string): ObjectName {
  if (!/^([^/\s]+\/)?[^/]+$/.test(text) || /(^|\/)\.\.?$/.test(text)) {
    throw new InvalidArgumentError("Use NAMESPACE/NAME, or NAME for a cluster-scoped kind");
  }
  const { name, namespace } = nameOfKey(text);
  return { name, namespace: namespace && parseNamespace(namespace) };
}

async function withTarget(
  command: Command,
  terminal: Terminal,
  work: (target: Target) => Promise<void>,
): Promise<void> {
  const flags = command.opts<Flags>();
  const [word, { name, namespace = flags.namespace }] = command.processedArgs as [string, ObjectName];
  if (flags.namespace && flags.namespace !== namespace) {
    command.error(`error: The CR is given in "${namespace}", but --namespace is "${flags.namespace}"`);
  }
  const { withServedKind } = await import("../maintenance.ts");
  const { findCr } = await import("../../tools/one-cr/target.ts");
  await withServedKind(word, flags, terminal, async (kind, services) => {
    const cr = await findCr(services.client, kind.resource, { name, namespace });
    await work({ ...services, kind, cr, instance: flags.instance, timeoutMs: flags.timeout });
  });
}

function subjectOf({ cr }: Target): string {
  return harmless(`${cr.kind} ${keyOf(cr.metadata)}`);
}

async function pause(target: Target, paused: boolean, terminal: Terminal): Promise<void> {
  const { setPaused } = await import("../../tools/one-cr/pause.ts");
  const { isPaused } = await import("../../metadata/requests.ts");
  const doubt = await setPaused(target, paused);
  const subject = subjectOf(target);
  const isNews = isPaused(target.cr) !== paused;
  const [done, already] = paused ? ["Paused", "was paused already"] : ["Resumed", "was not paused"];
  terminal.out.write(isNews ? `${done} ${subject}\n` : `${subject} ${already}\n`);
  if (doubt) terminal.say(`note: ${doubt}`);
}

async function reconcile(target: Target, terminal: Terminal): Promise<void> {
  const { ask } = await import("../../tools/one-cr/ask.ts");
  const answer = await ask(target);
  const subject = subjectOf(target);
  if (answer === "gone") return terminal.out.write(`${subject} has been deleted\n`);
  const { state, message = "" } = answer;
  if (state === "stalled") throw new UserError(`Reconciled ${subject}, which is stalled: ${message}`);
  if (state === "retrying") throw new UserError(`The reconcile of ${subject} failed, and will be retried: ${message}`);
  const standing = state === "ready" ? "ready" : `not ready yet: ${harmless(message)}`;
  terminal.out.write(`Reconciled ${subject}, which is ${standing}\n`);
}

async function rerun(target: Target, command: Command, terminal: Terminal): Promise<void> {
  const { rerun } = await import("../../tools/one-cr/rerun.ts");
  const { jobs, delay } = await rerun(target, command.processedArgs[2], !!command.opts<Flags>().all);
  for (const job of jobs) {
    terminal.out.write(`Job ${harmless(keyOf(job))} ${job.hasStarted ? "has started again" : "will run again"}\n`);
  }
  if (delay) terminal.say(`note: ${delay}`);
}
