import type { Command } from "commander";
import { examples } from "../options.ts";
import type { Terminal } from "../terminal.ts";
import { addGenerateBundle } from "./generate-bundle.ts";
import { addGenerateCrd } from "./generate-crd.ts";
import { addGenerateRbac } from "./generate-rbac.ts";
import { addGenerateSchema } from "./generate-schema.ts";

const SUBCOMMANDS = [addGenerateCrd, addGenerateRbac, addGenerateBundle, addGenerateSchema];

export function addGenerate(program: Command, terminal: Terminal): void {
  const generate = program.command("generate")
    .description("Print manifests that are derived from a Katalog")
    .addHelpText("after", examples("ork generate crd --file katalog.yaml"));
  for (const add of SUBCOMMANDS) add(generate, terminal);
}
