import { type Command, InvalidArgumentError, Option } from "commander";
import type { ListenAddress } from "../common/listen.ts";
import type { LogFormat, LogLevel } from "../manager/logging.ts";
import { brokenNameRule } from "../manager/names.ts";
import { DEFAULT_WEBHOOK_PORT } from "../webhooks/settings.ts";

export interface FileFlags {
  file?: string[];
  offline?: boolean;
}

export type OutputFormat = "yaml" | "json";

export interface PrintFlags extends FileFlags {
  output: OutputFormat;
}

export interface RuntimeFlags extends FileFlags {
  /** Undefined leaves the choice to the command. */
  listen?: ListenAddress;
  namespace?: string[];
  instance: string;
  logLevel: LogLevel;
  logFormat?: LogFormat;
  webhookListen?: ListenAddress;
  admission?: boolean;
}

export const DEFAULT_PORT = 8080;

export function examples(...lines: string[]): string {
  return `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

export function addOptions(command: Command, options: readonly Option[]): Command {
  return options.reduce((result, option) => result.addOption(option), command);
}

/** Gives each option its variable: `--log-level` gets `ORK_LOG_LEVEL`. */
export function withVariables(options: readonly Option[]): Option[] {
  return options.map((option) => option.env(`ORK_${option.name().toUpperCase().replaceAll("-", "_")}`));
}

export function repeatable(flags: string, description: string): Option {
  return new Option(flags, `${description}; repeatable`).argParser((path, previous: string[] = []) => {
    if (path === "") throw new InvalidArgumentError("Give a path");
    return [...previous, path];
  });
}

/** A flag that is off unless given. For a plain flag, Commander reads a variable set to "false" as on. */
export function switchOption(flag: string, description: string): Option {
  return new Option(`${flag} [boolean]`, description).preset("true").argParser(parseBoolean);
}

export function fileOption(): Option {
  return repeatable(
    "-f, --file <path>",
    "a Katalog or Komposer: a path, a URL, or - for standard input; katalog.yaml unless given",
  );
}

export function offlineOption(): Option {
  return switchOption("--offline", "take remote imports from the cache only");
}

/** Adds a command that reads a Katalog. */
export function katalogCommand(parent: Command, name: string): Command {
  return parent.command(name).addOption(fileOption()).addOption(offlineOption());
}

export function crOption(): Option {
  return repeatable("--cr <path>", "a file of CRs, or - for standard input").makeOptionMandatory();
}

export function outputOption(description: string): Option {
  return new Option("-o, --output <format>", description).choices(["yaml", "json"]);
}

/** Standard input can be read only once. */
export function checkOneStdin(command: Command, ...paths: (readonly string[] | undefined)[]): void {
  if (paths.flat().filter((path) => path === "-").length > 1) command.error('error: Only one file can be "-"');
}

/** The options of every command that reaches a cluster. */
export function clusterOptions(): Option[] {
  return [
    new Option("--kubeconfig <path>", "the kubeconfig; otherwise KUBECONFIG, ~/.kube/config or the pod's account"),
    new Option("--context <name>", "the kubeconfig context; otherwise the current one"),
  ];
}

/** For the commands that look for a stored rollout. */
export function runtimeNamespaceOption(): Option {
  return new Option("--runtime-namespace <name>", "where the runtime runs and keeps its rollouts; otherwise anywhere")
    .argParser(parseNamespace);
}

export function runAndDevOptions(): Option[] {
  return [
    fileOption(),
    offlineOption(),
    new Option("--listen <host:port>", `where to serve the routes; 127.0.0.1:${DEFAULT_PORT} outside a pod`)
      .argParser(parseListen),
    new Option("-n, --namespace <names>", "watch only these namespaces; repeatable or comma-separated")
      .argParser(collectNamespaces),
    new Option("--instance <name>", "tells apart runtimes that share a cluster").default("default")
      .argParser((name) => checkName("instance", name)),
    new Option("--log-level <level>", "the least level to log").choices(["debug", "info", "warn", "error"])
      .default("info"),
    new Option("--log-format <format>", "how to write logs").choices(["text", "json"]),
    new Option("--webhook-listen <host:port>", `where to serve the webhooks; port ${DEFAULT_WEBHOOK_PORT} for run`)
      .argParser(parseListen),
    switchOption("--admission", "also apply the validation and mutation rules as objects are written"),
  ];
}

/** Takes `host:port`, `[ipv6]:port`, `:port` for every interface, or a bare port on loopback. */
export function parseListen(text: string): ListenAddress {
  const match = /^(?:(?:\[([0-9a-f:.]+)\]|([\w.-]*)):)?(\d{1,5})$/i.exec(text);
  if (!match || Number(match[3]) > 65535) {
    throw new InvalidArgumentError(`Use HOST:PORT with a port from 0 to 65535, such as 127.0.0.1:${DEFAULT_PORT}`);
  }
  const host = match[1] ?? match[2] ?? "127.0.0.1";
  return { host: host || "0.0.0.0", port: Number(match[3]) };
}

function parseBoolean(text: string): boolean {
  if (/^(true|1|yes|on)$/i.test(text)) return true;
  if (/^(false|0|no|off)$/i.test(text)) return false;
  throw new InvalidArgumentError("Use true or false");
}

export function parseNamespace(name: string): string {
  return checkName("namespace", name.trim());
}

function collectNamespaces(text: string, previous: string[] = []): string[] {
  const names = text.split(",").map(parseNamespace);
  return [...new Set([...previous, ...names])];
}

function checkName(what: "instance" | "namespace", name: string): string {
  const rule = brokenNameRule(what, name);
  if (rule) throw new InvalidArgumentError(`Use ${rule}, not "${name}"`);
  return name;
}
