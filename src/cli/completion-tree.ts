import type { Argument, Command, Option } from "commander";

/** What a flag's value or an argument may be: one of some words, a path, or text that can't be guessed. */
export type Values = readonly string[] | "path" | "text";

interface Flag {
  /** Such as `-f` and `--file`. */
  readonly names: readonly string[];
  readonly description: string;
  /** Undefined if the next word is not the flag's value. */
  readonly values?: Values;
}

/** One command or subcommand, and what may follow it. */
export interface Level {
  /** Such as `ork generate crd`. */
  readonly path: string;
  readonly commands: readonly { name: string; aliases: readonly string[]; description: string }[];
  readonly flags: readonly Flag[];
  readonly operands: Values;
}

const PATH_PLACEHOLDER = /path|file|folder|dir/i;

/** The command and all those below it, as their help shows them. */
export function levelsOf(command: Command, path = command.name()): Level[] {
  const help = command.createHelp();
  const visible = help.visibleCommands(command);
  const own = visible.filter((sub) => command.commands.includes(sub));
  const operands = command.registeredArguments.map((argument) => valuesOf(argument, argument.name()));
  const level: Level = {
    path,
    commands: visible.map((sub) => ({ name: sub.name(), aliases: sub.aliases(), description: sub.description() })),
    flags: help.visibleOptions(command).map(flagOf),
    operands: operands.find((values) => values !== "text") ?? "text",
  };
  const below = visible.flatMap((sub): Level[] => {
    const subPath = `${path} ${sub.name()}`;
    if (own.includes(sub)) return levelsOf(sub, subPath);
    // This is commander's own `help`, which takes the name of another command.
    return [{ path: subPath, commands: [], flags: [], operands: own.map((other) => other.name()) }];
  });
  return [level, ...below];
}

function flagOf(option: Option): Flag {
  return {
    names: [option.short, option.long].filter((name) => name !== undefined),
    description: option.description,
    values: option.required ? valuesOf(option, option.flags.slice(option.flags.indexOf("<"))) : undefined,
  };
}

function valuesOf({ argChoices }: Option | Argument, placeholder: string): Values {
  return argChoices ?? (PATH_PLACEHOLDER.test(placeholder) ? "path" : "text");
}
