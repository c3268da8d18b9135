import { Command, Option } from "commander";
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { describe, it } from "node:test";
import { SCRIPTS } from "../../src/cli/completion-scripts.ts";
import { shellWord } from "../../src/common/shell.ts";
import { levelsOf } from "../../src/cli/completion-tree.ts";
import { ork } from "./ork.ts";

const PATHS = "(paths)";

/** Checks what bash offers for the last word of each line. Words are split as readline splits them. */
function assertOffers(script, cases) {
  const calls = cases.map(([line]) => {
    const words = line.replace(/=$/, " =").replace(/=(?=.)/, " = ").split(" ");
    return `offers ${words.map(shellWord).join(" ")}`;
  });
  // `compopt` works only at a prompt, so its call is recorded instead.
  const input = `${script}
compopt() { fallback=; }
offers() {
  COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) fallback='${PATHS}'
  $(complete -p ork | sed 's/.*-F \\([^ ]*\\).*/\\1/')
  echo "\${COMPREPLY[*]}$fallback"
}
${calls.join("\n")}`;
  const printed = execFileSync("bash", ["--norc"], { input, encoding: "utf8" }).split("\n");
  assert.deepEqual(cases.map(([line], index) => [line, printed[index]]), cases);
}

describe("ork completion", () => {
  it("completes commands, flags and their values in bash", async () => {
    assertOffers((await ork(["completion", "bash"])).stdout, [
      ["ork val", "validate"],
      ["ork generate sch", "schema"],
      ["ork generate crds --out", "--output"],
      ["ork validate --file run --str", "--strict"],
      ["ork render -o ", "yaml json"],
      ["ork render --output=", "yaml json"],
      ["ork render --output=j", "json"],
      ["ork render --cr ", PATHS],
      ["ork init ", PATHS],
      ["ork run --context ", ""],
      ["ork run --admission --log-l", "--log-level"],
      ["ork completion ", "bash zsh fish"],
      ["ork help ini", "init"],
      ["ork rollout ", "status history pause resume approve undo help"],
      ["ork rollout status websites --time", "--timeout"],
    ]);
  });

  it("follows any command tree, leaves out what is hidden, and keeps odd text as text", () => {
    const program = new Command("ork");
    program.command("secret", { hidden: true });
    program.command("new").description("It's $(new)").command("deep")
      .addOption(new Option("--mode <mode>").choices(["it's", "$HOME", "*"]))
      .addOption(new Option("--more").hideHelp());
    assertOffers(SCRIPTS.bash(levelsOf(program)), [
      ["ork ", "new help"],
      ["ork new deep --mo", "--mode"],
      ["ork new deep --mode ", "it's $HOME *"],
    ]);
  });
});
