import { type Command, InvalidArgumentError } from "commander";
import { parseTime } from "../../common/calendar.ts";
import { UserError } from "../../common/errors.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import type { Katalog } from "../../katalog/katalog.ts";
import { keyOf, type KubeObject, splitApiVersion } from "../../kube/objects.ts";
import {
  checkOneStdin,
  crOption,
  examples,
  katalogCommand,
  outputOption,
  type PrintFlags,
  repeatable,
} from "../options.ts";
import type { Terminal } from "../terminal.ts";

interface RenderFlags extends PrintFlags {
  cr: string[];
  observed?: string[];
  now?: number;
}

export function addRender(program: Command, terminal: Terminal): void {
  katalogCommand(program, "render")
    .description("Print the children of each CR, without a cluster")
    .addOption(crOption())
    .addOption(repeatable("--observed <path>", "a file of live objects, for templates that read them"))
    .option("--now <time>", "the time to render at, such as 2030-01-31T09:00:00Z", parseNow)
    .addOption(outputOption("YAML documents, or a JSON List").default("yaml"))
    .addHelpText("after", examples("ork render --cr cr.yaml", "kubectl get websites -o yaml | ork render --cr -"))
    .action((flags: RenderFlags, command: Command) => {
      checkOneStdin(command, flags.file, flags.cr, flags.observed);
      return render(flags, terminal);
    });
}

function parseNow(text: string): number {
  const time = parseTime(text);
  if (time === undefined) throw new InvalidArgumentError("Expected a time such as 2030-01-31T09:00:00Z.");
  return time;
}

async function render(flags: RenderFlags, terminal: Terminal): Promise<void> {
  const { notesOn, OfflineCluster } = await import("../../render/offline.ts");
  const { runPipeline } = await import("../../render/pipeline.ts");
  const { notesBeyondChildren, notesOnOperations } = await import("../render-notes.ts");
  const { notesOnCalls, notesOnPatches } = await import("../../render/call-notes.ts");
  const { compileKatalog, readAllObjects } = await import("../inputs.ts");
  const diagnostics = new Diagnostics();
  const compiled = await compileKatalog(flags, diagnostics);
  const given = await readAllObjects(flags.cr, diagnostics);
  const live = await readAllObjects(flags.observed ?? [], diagnostics);
  if (given.length === 0 && !diagnostics.failed) diagnostics.warning(undefined, "There is no CR to render");
  terminal.report(diagnostics);

  const cluster = new OfflineCluster(compiled);
  // Applying the file would create its other objects too. If it has no CR at all, each object is reported.
  const hasCr = given.some(({ object }) => cluster.revisionFor(object));
  const { crs = [], others = [] } = Object.groupBy(
    given,
    ({ object }) => !hasCr || cluster.revisionFor(object) || isMistakenCr(object, compiled.katalog) ? "crs" : "others",
  );
  const observed = [...live, ...others].map(({ object }) => object);
  const note = (object: KubeObject, text: string) => terminal.say(`note: ${titleOf(object)}: ${text}`);
  for (const { object } of others) note(object, "No entry is for it, so it counts as observed");

  const failures = new Diagnostics();
  const manifests = crs.flatMap(({ object, node }) => {
    try {
      const { revision, world } = cluster.prepare(object, observed, flags.now);
      const admission = runPipeline(revision, object, world);
      for (const warning of admission.warnings) note(object, `Warning: ${warning}`);
      const hook = { is: "not run" } as const;
      const { rendering, stall } = admission.render(hook);
      if (stall) throw stall;
      const notes = [
        ...notesOnCalls(rendering),
        ...notesOnPatches(rendering),
        ...notesOn(rendering),
        ...notesOnOperations({ revision, world, admission, hook }, rendering),
        ...notesBeyondChildren(revision, rendering.scope),
      ];
      for (const text of notes) note(object, text);
      return rendering.children.flatMap(({ desired }) => desired?.manifest ?? []);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      failures.error(node.origin, `Cannot render ${titleOf(object)}: ${error.message}`);
      return [];
    }
  });
  // Nothing is printed after a failure, so that a pipe into kubectl never applies half.
  terminal.report(failures);
  terminal.printManifests(manifests, flags.output);
}

function titleOf({ kind, metadata }: KubeObject): string {
  return `${kind} "${keyOf(metadata)}"`;
}

/** An object with an entry's kind, or in the group of one of the Katalog's CRDs, is most likely a mistyped CR. */
function isMistakenCr({ apiVersion, kind }: KubeObject, { entries }: Katalog): boolean {
  const { group } = splitApiVersion(apiVersion);
  return entries.some(({ apiTypes, crd }) => apiTypes.kind === kind || (crd && apiTypes.group === group));
}
