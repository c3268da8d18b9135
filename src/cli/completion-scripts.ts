// Each script first walks the words before the cursor to find the command, and then offers what may follow it.
import { shellWord } from "../common/shell.ts";
import type { Level, Values } from "./completion-tree.ts";

export const SCRIPTS = { bash, zsh, fish };

function fishWord(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}

/** Each way to type a subcommand, and the level that it leads to. */
function moves(levels: readonly Level[]): { typed: string[]; path: string }[] {
  return levels.flatMap(({ path, commands }) =>
    commands.map(({ name, aliases }) => ({
      typed: [name, ...aliases].map((word) => `${path} ${word}`),
      path: `${path} ${name}`,
    }))
  );
}

/** The arms of a `case` on the level and a word. */
function moveArms(levels: readonly Level[]): string {
  return moves(levels).map(({ typed, path }) => `      ${typed.map(shellWord).join("|")}) level=${shellWord(path)} ;;`)
    .join("\n");
}

/** The arms of a `case` on the level and the word before the cursor. */
function valueArms(levels: readonly Level[], offer: (values: Values) => string): string {
  return levels.flatMap(({ path, flags }) =>
    flags.flatMap(({ names, values }) =>
      values ? `    ${names.map((name) => shellWord(`${path} ${name}`)).join("|")}) ${offer(values)}; return ;;` : []
    )
  ).join("\n");
}

function bash(levels: readonly Level[]): string {
  function offer(values: Values): string {
    // With no reply, `-o default` has bash complete paths.
    return values === "path" ? ":" : `_ork_offer ${values === "text" ? "" : values.map(shellWord).join(" ")}`.trim();
  }
  const arms = levels.map(({ path, commands, flags, operands }) => {
    const words = offer(commands.length > 0 ? commands.map(({ name }) => name) : operands);
    const names = offer(flags.flatMap((flag) => flag.names));
    return `    ${shellWord(path)}) if [[ $current == -* ]]; then ${names}; else ${words}; fi ;;`;
  });
  return `_ork_offer() {
  local word
  for word; do [[ $word == "$current"* ]] && COMPREPLY+=("$word"); done
  compopt +o default 2>/dev/null
  return 0
}

_ork() {
  local level=ork index current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD - 1]}
  COMPREPLY=()
  # bash splits --flag=value into three words.
  if [[ $current == = ]]; then current=; elif [[ $previous == = ]]; then previous=\${COMP_WORDS[COMP_CWORD - 2]}; fi
  for ((index = 1; index < COMP_CWORD; index++)); do
    case "$level \${COMP_WORDS[index]}" in
${moveArms(levels)}
    esac
  done
  case "$level $previous" in
${valueArms(levels, offer)}
  esac
  case $level in
${arms.join("\n")}
  esac
}

complete -o default -F _ork ork
`;
}

function zsh(levels: readonly Level[]): string {
  function offer(values: Values): string {
    return values === "path" ? "_files" : values === "text" ? ":" : `compadd -- ${values.map(shellWord).join(" ")}`;
  }
  function describe(pairs: string[][]): string {
    return `choices=(${pairs.map((pair) => shellWord(pair.join(":"))).join(" ")}); _describe ork choices`;
  }
  const arms = levels.map(({ path, commands, flags, operands }) => {
    const names = describe(flags.flatMap(({ names, description }) => names.map((name) => [name, description])));
    const words = commands.length > 0
      ? describe(commands.map(({ name, description }) => [name, description]))
      : offer(operands);
    return `    ${shellWord(path)})\n      if [[ $PREFIX == -* ]]; then ${names}\n      else ${words}; fi ;;`;
  });
  return `#compdef ork

_ork() {
  local level=ork word previous=\${words[CURRENT - 1]}
  local -a choices
  if [[ $PREFIX == --*=* ]]; then previous=\${PREFIX%%=*}; compset -P 1 '*='; fi
  for word in "\${(@)words[2,CURRENT - 1]}"; do
    case "$level $word" in
${moveArms(levels)}
    esac
  done
  case "$level $previous" in
${valueArms(levels, offer)}
  esac
  case $level in
${arms.join("\n")}
  esac
}

# Loaded from fpath, this file is itself the function that zsh calls.
if [[ $funcstack[1] == _ork ]]; then _ork "$@"; else compdef _ork ork; fi
`;
}

function fish(levels: readonly Level[]): string {
  const arms = moves(levels).map(({ typed, path }) =>
    `      case ${typed.map(fishWord).join(" ")}\n        set level ${fishWord(path)}`
  );
  function offer(values: Values): string {
    return values === "path" ? "-F" : values === "text" ? "-f" : `-f -a ${fishWord(values.join(" "))}`;
  }
  const rules = levels.flatMap(({ path, commands, flags, operands }) =>
    [
      offer(operands),
      ...commands.map(({ name, description }) => `-a ${fishWord(name)} -d ${fishWord(description)}`),
      ...flags.map(({ names, description, values }) => {
        const spelled = names.map((name) => name.startsWith("--") ? `-l ${name.slice(2)}` : `-s ${name.slice(1)}`);
        return `${spelled.join(" ")} -d ${fishWord(description)}${values ? ` -r ${offer(values)}` : ""}`;
      }),
    ].map((rule) => `complete -c ork -n ${fishWord(`__ork_at ${path}`)} ${rule}`)
  );
  return `function __ork_at
  set -l level ork
  for word in (commandline -opc)[2..-1]
    switch "$level $word"
${arms.join("\n")}
    end
  end
  test "$level" = "$argv"
end

complete -c ork -e
${rules.join("\n")}
`;
}
