import type { Command } from "commander";
import { UserError } from "../../common/errors.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { keyOf } from "../../kube/objects.ts";
import {
  checkOneStdin,
  examples,
  type FileFlags,
  fileOption,
  offlineOption,
  type OutputFormat,
  outputOption,
  repeatable,
} from "../options.ts";
import type { Terminal } from "../terminal.ts";

interface RenderFlags extends FileFlags {
  cr: string[];
  observed?: string[];
  output: OutputFormat;
}

export function addRender(program: Command, terminal: Terminal): void {
  program.command("render")
    .description("Print the children of each CR, without a cluster")
    .addOption(fileOption())
    .addOption(offlineOption())
    .addOption(repeatable("--cr <path>", "a file of CRs, or - for standard input").makeOptionMandatory())
    .addOption(repeatable("--observed <path>", "a file of live objects, for templates that read them"))
    .addOption(outputOption("YAML documents, or a JSON List").default("yaml"))
    .addHelpText("after", examples("ork render --cr cr.yaml", "kubectl get websites -o yaml | ork render --cr -"))
    .action((flags: RenderFlags, command: Command) => {
      checkOneStdin(command, flags.file, flags.cr, flags.observed);
      return render(flags, terminal);
    });
}

async function render(flags: RenderFlags, terminal: Terminal): Promise<void> {
  const { renderOffline } = await import("../../render/offline.ts");
  const { servedBy } = await import("../../tools/test/api-server.ts");
  const { compileKatalog, readAllObjects } = await import("../inputs.ts");
  const { formatManifests } = await import("../output.ts");
  const { reportDiagnostics } = await import("../report.ts");
  const diagnostics = new Diagnostics();
  const { revisions, conversions } = await compileKatalog(flags, diagnostics);
  const crs = await readAllObjects(flags.cr, diagnostics);
  const observed = (await readAllObjects(flags.observed ?? [], diagnostics)).map(({ object }) => object);
  if (crs.length === 0 && !diagnostics.failed) diagnostics.warning(undefined, "There is no CR to render");
  reportDiagnostics(diagnostics, terminal);

  const failures = new Diagnostics();
  const manifests = crs.flatMap(({ object, node }) => {
    const subject = `${object.kind} "${keyOf(object.metadata)}"`;
    try {
      const convert = servedBy(conversions, (problem) => terminal.say(`note: ${subject}: ${problem}`));
      const rendered = renderOffline(revisions, object, observed, convert);
      for (const note of rendered.notes) terminal.say(`note: ${subject}: ${note}`);
      return rendered.manifests;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      failures.error(node.origin, `Cannot render ${subject}: ${error.message}`);
      return [];
    }
  });
  // Nothing is printed after a failure, so that a pipe into kubectl never applies half.
  reportDiagnostics(failures, terminal);
  terminal.out.write(formatManifests(manifests, flags.output));
}
