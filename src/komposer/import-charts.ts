import { join } from "node:path";
import { asObject } from "../common/json.ts";
import { itemsAt, nodeAt, type SourceNode, textAt, toJson } from "../katalog/source.ts";
import { shownUrl } from "./import-files.ts";
import {
  credentialsOf,
  expand,
  type Imported,
  type Importing,
  isRemoteRepository,
  isTrusted,
  localPath,
  splitCredentials,
} from "./importing.ts";
import { isInside } from "./references.ts";

/** A chart's other templates, such as its CRDs, can be slow to parse and past the limits of a Katalog. */
const MAY_BE_OURS = /orkestra\.(?:orkspace|konductor)\.io\/v|katalog|komposer|motif|\bcrds["']?\s*:/i;

/** One item of `imports.helm`. */
export async function importChart(source: SourceNode, importing: Importing): Promise<Imported[]> {
  const { renderChart } = await import("./sources/helm.ts");
  const from = source.origin.file;
  const { url, credentials } = splitCredentials(expand(nodeAt(source, "repo")!, importing), importing);
  const isLocal = !isRemoteRepository(url);
  const repo = isLocal ? localPath(url.replace(/^file:\/\//, ""), from) : url;
  const valueFiles = itemsAt(source, "valueFiles").map((file) => localPath(textAt(file)!, file.origin.file));
  const [chart, version, path] = ["chart", "version", "path"].map((key) => textAt(source, key));
  const values = nodeAt(source, "values");
  const base = join(repo, path ?? "");
  const places = [base, ...chart ? [join(base, chart), join(base, `${chart}-${version}.tgz`)] : []];
  // Before rendering, so that the repair of a broken chart is noticed too.
  if (!from.remote) { for (const input of [...valueFiles, ...isLocal ? places : []]) importing.inputs.add(input); }
  const { folder, templates } = await renderChart({
    repo,
    chart,
    version,
    path,
    values: asObject(values && toJson(values)),
    valueFiles,
    credentials: credentialsOf(source, importing) ?? credentials,
  }, importing);
  // A package is unpacked elsewhere.
  const remote = isLocal
    ? from.remote && { ...from.remote, root: isInside(repo, folder) ? from.remote.root : folder }
    : { root: folder, trusted: isTrusted(source) };
  const label = `${shownUrl(url).replace(/\/$/, "")}${version ? `@${version}` : ""}`;
  return templates.filter(({ text }) => MAY_BE_OURS.test(text)).map(({ name, text }) => ({
    file: { name: `${label}/${name} (rendered)`, text, directory: folder, remote },
    identity: `${folder} ${name}`,
    isIndirect: true,
  }));
}
