import { type Command, Option } from "commander";
import type { MaintenanceFlags } from "../maintenance.ts";
import { addOptions, examples } from "../options.ts";
import type { Terminal } from "../terminal.ts";
import { maintenanceOptions } from "./migrate.ts";
import { runtimeOptions } from "./release.ts";

type PruneFlags = MaintenanceFlags & { all?: boolean };

export function addPrune(program: Command, terminal: Terminal): void {
  addOptions(program.command("prune"), [
    new Option("--all", "delete what is left over of every CR"),
    ...runtimeOptions({
      instance: "the runtime whose children they are",
      namespace: "only for CRs in these namespaces; repeatable or comma-separated",
    }),
    ...maintenanceOptions().filter((option) => option.name() !== "concurrency"),
  ])
    .description("List or delete the children that are left over because they can't be made again")
    .argument("<crd>", "the CRD's name, plural or kind, or an entry's name")
    .argument("[names...]", "the CRs whose left-over children to delete")
    .addHelpText("after", examples("ork prune websites", "ork prune websites blog --namespace shop"))
    .action((word: string, names: string[], flags: PruneFlags, command: Command) => {
      if (flags.all && names.length > 0) command.error("error: give either names or --all");
      return run(word, names, flags, terminal);
    });
}

async function run(word: string, names: string[], flags: PruneFlags, terminal: Terminal): Promise<void> {
  const { pruneLeftOver } = await import("../../tools/prune/prune.ts");
  const { maintain, reportFailures, requireComplete } = await import("../maintenance.ts");
  const isChosen = !!flags.all || names.length > 0;
  const settings = { ...flags, dryRun: flags.dryRun || !isChosen };
  const result = await maintain(word, settings, terminal, ({ crd, builtin }, _, options) => {
    return pruneLeftOver(crd ? crd.storage.resource : builtin, { ...options, names });
  });
  const { crd, dryRun, leftOver, failures, unchecked } = result;
  reportFailures(failures, "delete", terminal);
  for (const { object, reason } of unchecked) terminal.say(`warning: Cannot look for left-over ${object}: ${reason}`);

  const verb = !isChosen ? "Left over:" : dryRun ? "Would delete" : "Deleted";
  const lines = leftOver.map(({ kind, name, owner }) => `${verb} ${kind} ${name}, of ${owner}`).sort();
  if (lines.length + failures.length === 0) lines.push(`Nothing of ${crd} is left over`);
  else if (!isChosen) lines.push("To delete them, add the names of their CRs, or --all");
  terminal.print(result, flags.output, lines);
  requireComplete(result, "deleted");
}
