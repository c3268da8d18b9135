import { type Command, Option } from "commander";
import { UserError } from "../../common/errors.ts";
import { counted } from "../../common/numbers.ts";
import type { MaintenanceFlags } from "../maintenance.ts";
import { addOptions, examples, runAndDevOptions, runtimeNamespaceOption } from "../options.ts";
import type { Terminal } from "../terminal.ts";
import { maintenanceOptions } from "./migrate.ts";

interface PlanFlags extends MaintenanceFlags {
  instance: string;
  namespace?: string[];
  runtimeNamespace?: string;
  exitCode?: boolean;
}

/** Ends `plan --exit-code` with a code of its own. It is an answer, not a failure. */
export class ChangesFound extends Error {}

/** These are read and checked as `run` and `migrate` read them. */
const BORROWED: Readonly<Record<string, string>> = {
  instance: "the runtime whose children to compare",
  namespace: "plan only these namespaces; repeatable or comma-separated",
  concurrency: "how many CRs to plan at once",
};

export function addPlan(program: Command, terminal: Terminal): void {
  const options = [
    ...maintenanceOptions().filter((option) => option.name() !== "dry-run"),
    ...runAndDevOptions().filter((option) => option.name() in BORROWED),
    runtimeNamespaceOption(),
    new Option("--exit-code", "exit with 3 if anything would change"),
  ];
  for (const option of options) {
    option.description = BORROWED[option.name()] ?? option.description;
  }
  addOptions(program.command("plan"), options)
    .description(
      "Show what running a Katalog would change in a cluster, and change nothing",
    )
    .addHelpText(
      "after",
      examples("ork plan --file katalog.yaml", "ork plan --exit-code -o json"),
    )
    .action((flags: PlanFlags) => run(flags, terminal));
}

async function run(flags: PlanFlags, terminal: Terminal): Promise<void> {
  const { systemClock: clock } = await import("../../common/clock.ts");
  const { silentLogger: log } = await import("../../common/logger.ts");
  const { Diagnostics } = await import("../../katalog/diagnostics.ts");
  const { connect } = await import("../../kube/connect.ts");
  const { formatPreview } = await import("../../tools/plan/format.ts");
  const { preview } = await import("../../tools/plan/preview.ts");
  const { checkServed } = await import("../../check/served.ts");
  const { compileKatalog } = await import("../inputs.ts");
  const { formatData } = await import("../output.ts");

  const diagnostics = new Diagnostics();
  const compiled = await compileKatalog(flags, diagnostics, flags);
  if (diagnostics.failed) terminal.report(diagnostics);
  const { client } = await connect(flags, { clock, log });
  const { instance, namespace: namespaces, runtimeNamespace, concurrency } = flags;
  const options = { client, clock, instance, namespaces, runtimeNamespace, concurrency };
  const result = await checkServed(compiled, { client, clock }, diagnostics).then(() => {
    terminal.report(diagnostics);
    return preview(compiled.katalog, compiled.revisions, options);
  }).finally(() => client.close());
  terminal.out.write(
    flags.output ? formatData(result, flags.output) : formatPreview(result),
  );
  const failed = result.groups.flatMap(({ action, objects }) => action === "fail" ? objects : []);
  if (failed.length > 0) {
    throw new UserError(
      `The plan is incomplete: ${counted(failed.length, "object")} failed`,
    );
  }
  if (flags.exitCode && result.changes) throw new ChangesFound();
}
