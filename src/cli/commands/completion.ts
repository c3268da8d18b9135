import { Argument, type Command } from "commander";
import { SCRIPTS } from "../completion-scripts.ts";
import { levelsOf } from "../completion-tree.ts";
import { examples } from "../options.ts";
import type { Terminal } from "../terminal.ts";

export function addCompletion(program: Command, terminal: Terminal): void {
  program.command("completion")
    .description("Print a script that completes ork's commands and flags in a shell")
    .addArgument(new Argument("<shell>", "the shell").choices(Object.keys(SCRIPTS)))
    .addHelpText("after", examples("ork completion fish | source", 'eval "$(ork completion bash)"'))
    .action((shell: keyof typeof SCRIPTS) => terminal.out.write(SCRIPTS[shell](levelsOf(program))));
}
