import { type Command, InvalidArgumentError, Option } from "commander";
import { UserError } from "../../common/errors.ts";
import { counted } from "../../common/numbers.ts";
import type { Migration } from "../../tools/migrate/migrate.ts";
import type { MaintenanceFlags } from "../maintenance.ts";
import { addOptions, clusterOptions, examples, fileOption, offlineOption, outputOption } from "../options.ts";
import type { Terminal } from "../terminal.ts";

const DEFAULT_CONCURRENCY = 8;
const HIGHEST_CONCURRENCY = 64;

/** The options that `migrate` and `release` share. */
export function maintenanceOptions(): Option[] {
  return [
    fileOption(),
    offlineOption(),
    new Option("--dry-run", "say what would be done, and change nothing"),
    new Option("--concurrency <count>", "how many objects to write at once").default(DEFAULT_CONCURRENCY)
      .argParser(parseConcurrency),
    outputOption("print the result as data"),
    ...clusterOptions(),
  ];
}

export function addMigrate(program: Command, terminal: Terminal): void {
  addOptions(program.command("migrate"), maintenanceOptions())
    .description("Rewrite a CRD's stored objects at its storage version")
    .argument("<crd>", "the CRD's name, plural or kind, or an entry's name")
    .addHelpText("after", examples("ork migrate websites.demo.orkestra.io --dry-run"))
    .action((word: string, flags: MaintenanceFlags) => run(word, flags, terminal));
}

function parseConcurrency(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= HIGHEST_CONCURRENCY) return Number(text);
  throw new InvalidArgumentError(`Use a whole number from 1 to ${HIGHEST_CONCURRENCY}`);
}

async function run(word: string, flags: MaintenanceFlags, terminal: Terminal): Promise<void> {
  const { migrate } = await import("../../tools/migrate/migrate.ts");
  const { maintain, reportFailures } = await import("../maintenance.ts");
  let hadConversion = false;
  const strict = { ...flags, needsValidKatalog: true };
  const migration = await maintain(word, strict, terminal, ({ crd }, conversion, options) => {
    if (!crd) throw new UserError(`Cannot migrate "${word}": it is built into Kubernetes, and has no CRD`);
    hadConversion = !!conversion;
    return migrate(crd, conversion, options);
  });
  reportFailures(migration.failures, "rewrite", terminal);
  for (const remark of remarksOn(migration, hadConversion)) terminal.say(remark);

  const { crd, storageVersion, dryRun, objects, rewritten, repaired, complete, failures } = migration;
  const [rewrote, fixed] = dryRun ? ["Would rewrite", "repair"] : ["Rewrote", "repaired"];
  const summary = `${rewrote} ${rewritten} of ${counted(objects, "object")} of ${crd} at ${storageVersion}, ` +
    `and ${fixed} the managedFields of ${repaired}`;
  terminal.print(migration, flags.output, complete ? [summary, describeTrim(migration)] : [summary]);
  if (complete) return;
  const problem = failures.length > 0 ? `${counted(failures.length, "object")} could not be rewritten` : "Interrupted";
  throw new UserError(`${problem}, so storedVersions is left as it was. It is safe to run this again`);
}

function describeTrim({ dryRun, storageVersion, storedVersionsBefore }: Migration): string {
  const dropped = storedVersionsBefore.filter((version) => version !== storageVersion).join(", ");
  if (!dropped) return `Only ${storageVersion} is stored`;
  return `${dryRun ? "Would remove" : "Removed"} ${dropped} from storedVersions`;
}

function* remarksOn({ unownedFields, oldWriters, dryRun }: Migration, hadConversion: boolean): Generator<string> {
  if (unownedFields.length > 0) {
    const hint = hadConversion ? "" : ". If any was renamed, --file with the Katalog lets its owner follow it";
    yield `note: These fields ${
      dryRun ? "would have" : "have"
    } no owner any more, since the storage version lacks them: ` +
      `${unownedFields.join(", ")}${hint}`;
  }
  for (const { manager, version } of oldWriters) {
    yield `warning: "${manager}" still writes ${version}. Move it to the storage version, ` +
      `and run this again before you drop ${version}`;
  }
}
