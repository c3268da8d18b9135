import type { Command } from "commander";
import { examples } from "../options.ts";
import type { Terminal } from "../terminal.ts";
import { addGenerateBundle } from "./generate-bundle.ts";
import { addGenerateCrd } from "./generate-crd.ts";
import { addGenerateRbac } from "./generate-rbac.ts";

export function addGenerate(program: Command, terminal: Terminal): void {
  const generate = program.command("generate")
    .description("Print manifests that are derived from a Katalog")
    .addHelpText("after", examples("ork generate crd --file katalog.yaml"));
  for (const add of [addGenerateCrd, addGenerateRbac, addGenerateBundle]) add(generate, terminal);
  generate.command("schema")
    .description("Print the JSON Schema of Katalogs and Komposers, for editors")
    .addHelpText("after", examples("ork generate schema > katalog.schema.json"))
    .action(async () => {
      const { editorSchemaText } = await import("../../tools/generate/editor-schema/mod.ts");
      terminal.out.write(editorSchemaText());
    });
}
