// Renders a chart with the real `helm template`, which is given only local files and so never sees a credential.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import process from "node:process";
import { codeOf, messageOf } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { MIB } from "../../common/numbers.ts";
import { toYamlText } from "../../common/yaml.ts";
import { quote } from "../../katalog/diagnostics.ts";
import type { Environment } from "../../kube/access.ts";
import { SourceError } from "./download.ts";
import { assumedCapabilities } from "./helm-capabilities.ts";
import { type ChartContext, obtainChart } from "./helm-chart.ts";
import type { ChartSource } from "./helm-packages.ts";
import { hasOutsideSchema } from "./helm-schemas.ts";
import { complaint, inScratchFolder, runProgram } from "./program.ts";

const RELEASE = "orkestra";
const MOST_OUTPUT_BYTES = 32 * MIB;
const LONGEST_RENDER_SECONDS = 60;

export interface ChartImport extends ChartSource {
  values: JsonObject;
  /** Absolute paths. Later ones win, and `values` wins over them all. */
  valueFiles: readonly string[];
}

/** Gives the folder of the chart's own files, and its templates' output. */
export async function renderChart(source: ChartImport, context: ChartContext) {
  const values = [...await Promise.all(source.valueFiles.map(readValues)), toYamlText(source.values)];
  const folder = await obtainChart(source, context);
  const { kubeVersion, apiVersions } = await (context.capabilities?.() ?? assumedCapabilities(folder));
  const output = await inScratchFolder(async (scratch) => {
    // Helm splits the name of a values file at commas and may take it for a URL, so it gets copies.
    const copies = values.map((_, index) => `ork-values-${index}.yaml`);
    await Promise.all(values.map((text, index) => writeFile(join(scratch, copies[index]!), text)));
    const flags = ["--namespace=default", "--skip-tests", ...copies.map((name) => `--values=${name}`)];
    // One flag each, since the system limits the length of an argument.
    flags.push(`--kube-version=${kubeVersion}`, ...[...new Set(apiVersions)].map((name) => `--api-versions=${name}`));
    if (await hasOutsideSchema(folder)) flags.push("--skip-schema-validation");
    const { ok, stdout, stderr } = await runHelm(["template", ...flags, "--", RELEASE, folder], scratch, context);
    if (ok) return stdout.toString();
    const cause = stderr.replace(/^[^]*?^Error: /m, "").replace(/^Use --debug flag.*/m, "")
      .replace(/ork-values-(\d+)\.yaml/g, (_, index) => source.valueFiles[Number(index)] ?? '"values"');
    throw new SourceError(`helm failed: ${complaint(cause)}`);
  });
  return { folder, templates: splitTemplates(output) };
}

async function readValues(path: string): Promise<string> {
  try {
    return await readFile(path, "utf8");
  } catch (error) {
    const code = codeOf(error);
    const cause = code === "ENOENT" ? "does not exist" : `cannot be read: ${code ?? messageOf(error)}`;
    throw new SourceError(`the values file ${quote(path)} ${cause}`);
  }
}

async function runHelm(args: readonly string[], scratch: string, { env, signal }: ChartContext) {
  const deadline = AbortSignal.timeout(LONGEST_RENDER_SECONDS * 1000);
  try {
    return await runProgram("helm", args, {
      cwd: scratch,
      env: isolated({ ...process.env, ...env }, scratch),
      signal: AbortSignal.any([signal, deadline]),
      mostOutputBytes: MOST_OUTPUT_BYTES,
    });
  } catch (error) {
    if (signal.aborted || !deadline.aborted) throw error;
    throw new SourceError(`helm did not finish within ${LONGEST_RENDER_SECONDS} seconds`);
  }
}

/** Without the user's repositories, plugins and kubeconfig, a chart sees only what it is given. */
function isolated(env: Environment, scratch: string): Environment {
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !/^(?:HELM_|KUBERNETES_)/.test(name))),
    HELM_CACHE_HOME: join(scratch, "cache"),
    HELM_CONFIG_HOME: join(scratch, "config"),
    HELM_DATA_HOME: join(scratch, "data"),
    KUBECONFIG: join(scratch, "no-cluster"),
  };
}

/** Helm sorts documents by kind, so those of one template are gathered again. */
function splitTemplates(output: string): { name: string; text: string }[] {
  const [, ...parts] = output.split(/^---\r?\n# Source: (.*)\r?\n/m);
  const documents = new Map<string, string[]>();
  for (let index = 0; index < parts.length; index += 2) {
    const name = parts[index]!.replace(/[\0-\x1f\x7f-\x9f]/g, "?");
    documents.set(name, [...documents.get(name) ?? [], parts[index + 1]!]);
  }
  return [...documents].map(([name, texts]) => ({ name, text: texts.join("---\n") }));
}
