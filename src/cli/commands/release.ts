import { type Command, Option } from "commander";
import { counted, someOf } from "../../common/numbers.ts";
import type { PassOptions } from "../../tools/release/pass-rollouts.ts";
import type { Release } from "../../tools/release/release.ts";
import type { RolloutChanges } from "../../tools/release/rollouts.ts";
import type { MaintenanceFlags } from "../maintenance.ts";
import { addOptions, examples, parseNamespace, runAndDevOptions, runtimeNamespaceOption } from "../options.ts";
import type { Terminal } from "../terminal.ts";
import { maintenanceOptions } from "./migrate.ts";

type ReleaseFlags = MaintenanceFlags & {
  instance: string;
  to?: string;
  toNamespace?: string;
  runtimeNamespace?: string;
};

const MOST_NAMED = 5;

/** Options that are read and checked as `run` reads them, each with a description of its own. */
export function runtimeOptions(descriptions: Readonly<Record<string, string>>): Option[] {
  const shared = runAndDevOptions().filter((option) => option.name() in descriptions);
  for (const option of shared) option.description = descriptions[option.name()]!;
  return shared;
}

export function addRelease(program: Command, terminal: Terminal): void {
  addOptions(program.command("release"), [
    new Option("--to <katalog>", "hand the objects to the Katalog of this name instead, and remove nothing"),
    new Option(
      "--to-namespace <name>",
      "where that Katalog's runtime runs; otherwise in the same place, or its bundle's",
    )
      .argParser(parseNamespace),
    ...runtimeOptions({
      instance: "the runtime whose marks to remove",
      namespace: "release only in these namespaces; repeatable or comma-separated",
    }),
    runtimeNamespaceOption(),
    ...maintenanceOptions(),
  ])
    .description("Remove Orkestra's finalizers, admission and protection from a kind, or hand it to another Katalog")
    .argument("<crd>", "the CRD's name, plural or kind, or an entry's name")
    .addHelpText("after", examples("ork release websites.demo.orkestra.io --dry-run", "ork release websites --to shop"))
    .action((word: string, flags: ReleaseFlags, command: Command) => {
      if (flags.to?.trim() === "") command.error("error: --to needs a Katalog's name");
      if (flags.toNamespace && !flags.to) command.error("error: --to-namespace needs --to");
      return flags.to ? handOver(word, flags.to, flags, terminal) : run(word, flags, terminal);
    });
}

async function handOver(word: string, to: string, flags: ReleaseFlags, terminal: Terminal): Promise<void> {
  const { transfer } = await import("../../tools/release/transfer.ts");
  const { maintain, reportFailures, requireComplete } = await import("../maintenance.ts");
  const { ownNamespaceOf } = await import("../../tools/generate/bundle/namespace.ts");
  const { instance, runtimeNamespace, toNamespace } = flags;
  // A bundle's own namespace is named for its Katalog.
  const bundleOf = (katalog: string) => ownNamespaceOf(katalog, instance, undefined);
  const destinationOf: PassOptions["destinationOf"] = ({ katalog, namespace }) =>
    toNamespace ?? (namespace === bundleOf(katalog) ? bundleOf(to) : namespace);
  const result = await maintain(word, flags, terminal, ({ crd, builtin }, _, options) => {
    return transfer(crd ? crd.storage.resource : builtin, to, { ...options, runtimeNamespace, destinationOf });
  });
  const { crd, dryRun, transferred, objects, failures } = result;
  reportFailures(failures, "hand over", terminal);
  const count = `${transferred.length} of ${counted(objects, "object")} of ${crd}`;
  const handed = [count, ...reportRollouts(result, terminal)];
  terminal.print(
    result,
    flags.output,
    handed.map((what) => `${dryRun ? "Would hand" : "Handed"} ${what} to the Katalog "${to}"`),
  );
  requireComplete(result, "handed over");
}

async function run(word: string, flags: ReleaseFlags, terminal: Terminal): Promise<void> {
  const { release } = await import("../../tools/release/release.ts");
  const { maintain, reportFailures, requireComplete } = await import("../maintenance.ts");
  const result = await maintain(word, flags, terminal, (kind, conversion, options) => {
    return release(kind, conversion, { ...options, runtimeNamespace: flags.runtimeNamespace });
  });
  const { crd, dryRun, admission, released, objects, conversion, failures } = result;
  reportFailures(failures, "release", terminal);
  for (const remark of remarksOn(result)) terminal.say(remark);

  const removed = dryRun ? "Would remove" : "Removed";
  const where = flags.namespace ? ` in ${flags.namespace.join(", ")}` : "";
  const lines = [
    ...admission.map((configuration) => `${removed} ${crd}${where} from ${configuration}`),
    `${removed} the finalizers from ${released.length} of ${counted(objects, "object")} of ${crd}${where}`,
    ...reportRollouts(result, terminal).map((what) => `${removed} ${what}`),
  ];
  if (conversion === "removed") lines.push(`${removed} the conversion webhook, since one version is served and stored`);
  terminal.print(result, flags.output, lines);
  requireComplete(result, "released");
}

/** Warns of those that are left, and names the others. */
function reportRollouts({ rollouts, rolloutsLeft }: RolloutChanges, terminal: Terminal): string[] {
  for (const { object, reason } of rolloutsLeft) {
    terminal.say(`warning: The rollout "${object}" is left in place: ${reason}`);
  }
  return rollouts.map((object) => `the rollout ${object} and its revisions`);
}

function* remarksOn(release: Release): Generator<string> {
  const { crd, instance, dryRun, terminating, restored, anchored, otherInstances, conversion } = release;
  for (const { object, reason } of anchored) yield `warning: "${object}" may not be deleted with its CR: ${reason}`;
  if (terminating.length > 0) {
    const names = someOf(terminating, MOST_NAMED);
    yield `note: Already being deleted, so their cleanup ${dryRun ? "would" : "will"} not run: ${names}`;
  }
  if (restored.length > 0) {
    yield `warning: A runtime with the instance "${instance}" is still running, and has put its marks back on ` +
      `${someOf(restored, MOST_NAMED)}. Stop it, or take the entry out of its Katalog, and run this again`;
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
