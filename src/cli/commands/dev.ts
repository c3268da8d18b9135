import type { Command } from "commander";
import { addOptions, examples, runAndDevOptions, type RuntimeFlags, withVariables } from "../options.ts";
import type { Terminal } from "../terminal.ts";

export function addDev(program: Command, terminal: Terminal): void {
  addOptions(program.command("dev"), withVariables(runAndDevOptions()))
    .description("Run a Katalog on a throwaway local control plane, with its CRDs and sample CRs applied")
    .addHelpText("after", examples("ork dev --file katalogs/website/katalog.yaml"))
    .action(async (flags: RuntimeFlags) => {
      const { develop } = await import("../dev/develop.ts");
      await develop(flags, terminal);
    });
}
