import type { Command } from "commander";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { examples } from "../options.ts";
import type { Terminal } from "../terminal.ts";

export function addEval(program: Command, terminal: Terminal): void {
  program.command("eval")
    .description("Print one template's text, with no newline added")
    .argument("<template>", "a Go template; put -- before one that starts with a hyphen")
    .option("--data <path>", "a YAML or JSON file for the template to read, or - for standard input")
    .addHelpText("after", examples(`ork eval '{{ .spec.image | upper }}' --data cr.yaml`))
    .action((source: string, flags: { data?: string }) => evaluate(source, flags.data, terminal));
}

async function evaluate(source: string, dataFile: string | undefined, terminal: Terminal): Promise<void> {
  const { readData } = await import("../../katalog/objects.ts");
  const { compileKatalogTemplate } = await import("../../expression/functions.ts");
  const { RenderBudget } = await import("../../expression/render-budget.ts");
  const { Timeline } = await import("../../expression/timeline.ts");
  const { TemplateError } = await import("../../template/mod.ts");
  const diagnostics = new Diagnostics();
  const data = dataFile === undefined ? {} : await readData(dataFile, diagnostics);
  let text = "";
  try {
    const template = compileKatalogTemplate(source);
    if (!diagnostics.failed) text = template.text(data, new RenderBudget({ timeline: new Timeline(Date.now()) }));
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    diagnostics.error({ file: { name: "template", text: source, directory: "" }, offset: error.offset }, error.message);
  }
  terminal.report(diagnostics);
  terminal.out.write(text);
}
