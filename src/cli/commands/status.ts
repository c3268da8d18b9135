import { type Command, InvalidArgumentError, Option } from "commander";
import process from "node:process";
import { sleep, systemClock } from "../../common/clock.ts";
import { UserError } from "../../common/errors.ts";
import { silentLogger } from "../../common/logger.ts";
import { DEFAULT_PORT, examples, type OutputFormat, outputOption } from "../options.ts";
import { formatData } from "../output.ts";
import { stopSignal } from "../signals.ts";
import type { Question } from "../status/read.ts";
import type { Terminal } from "../terminal.ts";

const DEFAULT_URL = `http://127.0.0.1:${DEFAULT_PORT}`;
const REFRESH_MS = 1000;
const CLEAR_SCREEN = "\x1b[H\x1b[2J";

type StatusFlags = Question & { watch?: boolean; output?: OutputFormat };

export function addStatus(program: Command, terminal: Terminal): void {
  const url = new Option("--url <url>", "where the runtime's routes are").env("ORK_URL").argParser(parseUrl);
  program.command("status")
    .description("Show a running runtime's operators, one operator's CRs, or one CR's children")
    .argument("[crd]", "an entry's name")
    .argument("[name]", "a CR: NAMESPACE/NAME, or a name that only one has")
    .addOption(url.default(new URL(DEFAULT_URL), DEFAULT_URL))
    .option("-w, --watch", "keep showing it as it changes")
    .option("--search <text>", "list only CRs with this in their namespace or name")
    .option("--limit <count>", "list at most this many CRs, failing ones first", Number, 50)
    .addOption(outputOption("print the routes' answers"))
    .addHelpText("after", "\nORK_TOKEN is a Kubernetes token, for routes that want one before they show CRs.")
    .addHelpText("after", examples("ork status --watch", "ork status website default/hello"))
    .action((crd: string | undefined, name: string | undefined, flags) => status({ ...flags, crd, name }, terminal));
}

function parseUrl(text: string): URL {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.username) {
    throw new InvalidArgumentError(`Use a URL such as ${DEFAULT_URL}`);
  }
  return url;
}

async function status(flags: StatusFlags, terminal: Terminal): Promise<void> {
  const { ask } = await import("../status/read.ts");
  const isScreen = process.stdout.isTTY === true && !flags.output;
  async function look(): Promise<string> {
    const { data, lines } = await ask({ ...flags, token: process.env.ORK_TOKEN });
    return flags.output ? formatData(data, flags.output) : `${lines(isScreen && terminal.color).join("\n")}\n`;
  }
  let shown = await look();
  const redraws = flags.watch && isScreen;
  terminal.out.write(redraws ? CLEAR_SCREEN + shown : shown);
  if (!flags.watch) return;

  const stop = stopSignal(silentLogger);
  const separator = redraws ? CLEAR_SCREEN : flags.output === "yaml" ? "---\n" : "\n";
  while (!terminal.out.isClosed) {
    await sleep(systemClock, REFRESH_MS, stop);
    if (stop.aborted) return;
    const latest = await look().catch((error) => error instanceof UserError ? error : Promise.reject(error));
    const text = typeof latest === "string" ? latest : `error: ${latest.message}. Still trying`;
    if (text !== shown && typeof latest === "string") terminal.out.write(separator + text);
    else if (text !== shown) terminal.say(text);
    shown = text;
  }
}
