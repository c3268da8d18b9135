import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../common/duration.ts";
import {
  addOptions,
  clusterOptions,
  examples,
  fileOption,
  offlineOption,
  outputOption,
  runtimeNamespaceOption,
} from "../options.ts";
import type { StatusFlags } from "../rollout/status.ts";
import type { Verb } from "../rollout/steer.ts";
import type { RolloutFlags } from "../rollout/target.ts";
import type { Terminal } from "../terminal.ts";
import { runtimeOptions } from "./release.ts";

const EDITS: Record<Verb, string> = {
  pause: "Start no further wave, of this revision or a later one, until resumed",
  resume: "End a pause, go on past the CRs that halted the rollout, or try an undone revision again",
  approve: "Let the rollout delete or recreate the children that it has listed",
  undo: "Take the CRs back to the last good revision, until the Katalog changes",
};

export function addRollout(program: Command, terminal: Terminal): void {
  const rollout = program.command("rollout")
    .description("Follow and steer the waves in which a changed Katalog reaches its CRs")
    .addHelpText("after", examples("ork rollout status websites --watch", "ork rollout undo websites"));

  subcommand(rollout, "status", "Show how far the rollout has come", [
    new Option("-w, --watch", "wait until it is complete, halted or undone by a failure"),
    new Option("--timeout <duration>", "watch, and fail after this long; 0 is for ever").argParser(parseTimeout)
      .implies({ watch: true }),
    outputOption("print the status as data"),
  ], "--file katalog.yaml --watch --timeout 15m").action(async (word: string, flags: StatusFlags) => {
    await (await import("../rollout/status.ts")).showStatus(word, flags, terminal);
  });

  subcommand(rollout, "history", "List the revisions, and how many CRs each serves", [
    outputOption("print the revisions as data"),
  ]).action(async (word: string, flags: RolloutFlags) => {
    await (await import("../rollout/history.ts")).showHistory(word, flags, terminal);
  });

  for (const [verb, description] of Object.entries(EDITS)) {
    subcommand(rollout, verb, description).action(async (word: string, flags: RolloutFlags) => {
      await (await import("../rollout/steer.ts")).steer(verb as Verb, word, flags, terminal);
    });
  }
}

function subcommand(rollout: Command, name: string, description: string, own: Option[] = [], example = ""): Command {
  const file = fileOption();
  file.description = "the Katalog that is meant: a path, a URL, or - for standard input; repeatable";
  return addOptions(rollout.command(name), [
    ...own,
    file,
    offlineOption(),
    ...runtimeOptions({
      instance: "the runtime's --instance",
      namespace: "the runtime's whole --namespace, where several runtimes have the kind",
    }),
    new Option("--katalog <name>", "the name of the runtime's Katalog, where several have the kind"),
    runtimeNamespaceOption(),
    ...clusterOptions(),
  ])
    .description(description)
    .argument("<crd>", "the CRD's name, plural or kind, or an entry's name")
    .addHelpText("after", examples(`ork rollout ${name} websites.demo.orkestra.io ${example}`.trim()));
}

function parseTimeout(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError("Use a duration such as 90s or 15m");
  return ms;
}
