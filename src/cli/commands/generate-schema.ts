import type { Command } from "commander";
import { examples } from "../options.ts";
import type { Terminal } from "../terminal.ts";

export function addGenerateSchema(generate: Command, terminal: Terminal): void {
  generate.command("schema")
    .description("Print the JSON Schema of Katalogs and Komposers, for editors")
    .addHelpText("after", examples("ork generate schema > katalog.schema.json"))
    .action(async () => {
      const { editorSchemaText } = await import("../../tools/generate/editor-schema/mod.ts");
      terminal.out.write(editorSchemaText());
    });
}
