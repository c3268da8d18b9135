import type { Command } from "commander";
import { UserError } from "../../common/errors.ts";
import type { Release } from "../../maintenance/release.ts";
import type { MaintenanceFlags } from "../maintenance.ts";
import { addOptions, examples, hostOptions } from "../options.ts";
import type { Terminal } from "../terminal.ts";
import { maintenanceOptions } from "./migrate.ts";

interface ReleaseFlags extends MaintenanceFlags {
  instance: string;
  namespace?: string[];
}

const MOST_NAMED = 5;

/** These are read and checked as `run` reads them. */
const SHARED_WITH_RUN: Readonly<Record<string, string>> = {
  instance: "the runtime whose marks to remove",
  namespace: "release only in these namespaces; repeatable or comma-separated",
};

export function addRelease(program: Command, terminal: Terminal): void {
  const shared = hostOptions().filter((option) => option.name() in SHARED_WITH_RUN);
  for (const option of shared) option.description = SHARED_WITH_RUN[option.name()]!;
  addOptions(program.command("release"), [...shared, ...maintenanceOptions()])
    .description("Remove Orkestra's finalizers and admission settings from a kind")
    .argument("<crd>", "the CRD's name, plural or kind, or an entry's name")
    .addHelpText("after", examples("ork release websites.demo.orkestra.io --dry-run"))
    .action((word: string, flags: ReleaseFlags) => run(word, flags, terminal));
}

async function run(word: string, flags: ReleaseFlags, terminal: Terminal): Promise<void> {
  const { release } = await import("../../maintenance/release.ts");
  const { maintain, reportFailures } = await import("../maintenance.ts");
  const { counted, formatData } = await import("../output.ts");
  const scope = { instance: flags.instance, namespaces: flags.namespace };
  const result = await maintain(
    word,
    { ...flags, forgivesKatalog: true },
    terminal,
    (kind, conversion, options) => release(kind, conversion, { ...options, ...scope }),
  );
  const { crd, dryRun, admission, released, objects, failures } = result;
  reportFailures(failures, "release", terminal);
  for (const remark of remarksOn(result)) terminal.say(remark);

  const removed = dryRun ? "Would remove" : "Removed";
  const where = flags.namespace ? ` in ${flags.namespace.join(", ")}` : "";
  const lines = [
    ...admission.map((configuration) => `${removed} ${crd}${where} from ${configuration}`),
    `${removed} the finalizers from ${released.length} of ${counted(objects, "object")} of ${crd}${where}`,
    ...result.conversion === "removed"
      ? [`${removed} the conversion webhook, since one version is served and stored`]
      : [],
  ];
  terminal.out.write(flags.output ? formatData(result, flags.output) : `${lines.join("\n")}\n`);
  if (failures.length > 0) throw new UserError(`${counted(failures.length, "object")} could not be released`);
  if (result.interrupted) throw new UserError("Interrupted. It is safe to run this again");
}

function* remarksOn(
  { crd, instance, dryRun, terminating, restored, otherInstances, conversion }: Release,
): Generator<string> {
  if (terminating.length > 0) {
    yield `note: Already being deleted, so their cleanup ${dryRun ? "would" : "will"} not run: ${some(terminating)}`;
  }
  if (restored.length > 0) {
    yield `warning: A runtime with the instance "${instance}" is still running, and has put its marks back on ` +
      `${some(restored)}. Stop it, or take the entry out of its Katalog, and run this again`;
  }
  for (const [other, count] of Object.entries(otherInstances)) {
    yield `note: The instance "${other}" has its finalizer on ${count} of the objects. To remove it, add --instance ${other}`;
  }
  if (conversion === "needed") {
    yield `note: The conversion webhook is left in place: switching it off before one version is served and stored ` +
      `loses data. Run "ork migrate ${crd}" while the runtime is up, drop the other versions, and release again`;
  }
  if (conversion === "foreign") yield "note: The conversion webhook is left in place, since Orkestra did not set it";
}

function some(names: readonly string[]): string {
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  return names.slice(0, MOST_NAMED).join(", ") + more;
}
