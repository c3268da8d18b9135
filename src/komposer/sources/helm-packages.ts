// Downloads packaged charts. `helm pull` would need the credentials, and sends them to other ports of the same host.
import { asList, asObject, jsonObjectIn } from "../../common/json.ts";
import { MIB } from "../../common/numbers.ts";
import { quote } from "../../katalog/diagnostics.ts";
import type { Environment } from "../../kube/access.ts";
import { MOST_UNPACKED_BYTES, Unpacking, writeFiles } from "./archive.ts";
import { type Credentials, type Download, largerThan, SourceError } from "./download.ts";
import { type Release, releasesIn } from "./helm-index/releases.ts";
import { urlKey } from "./http.ts";
import { layersOf, verifyDigest } from "./oci/manifest.ts";
import { parseReference } from "./oci/reference.ts";
import { Repository } from "./oci/repository.ts";
import { request, type RequestOptions, statusError } from "./request.ts";

export const CHART_FILE = "Chart.yaml";
const CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const MOST_INDEX_BYTES = 32 * MIB;
const LISTED_VERSIONS = 5;

export interface ChartSource {
  /** A chart repository, `oci://`, a Git URL, a package's URL, or an absolute path. */
  repo: string;
  chart?: string;
  version?: string;
  path?: string;
  credentials?: Credentials;
}

/** A package holds one folder, which becomes the root. */
export async function unpackChart(archive: Uint8Array, into: string): Promise<void> {
  const unpacking = new Unpacking();
  await unpacking.addArchive(archive);
  const files = [...unpacking.finish()];
  const [manifest] = files.find(([path]) => path.replace(/^[^/]+\//, "") === CHART_FILE) ?? [];
  if (!manifest) throw new SourceError(`the package has no ${CHART_FILE}`);
  const root = manifest.slice(0, -CHART_FILE.length);
  const inside = files.filter(([path]) => path.startsWith(root));
  await writeFiles(new Map(inside.map(([path, content]) => [path.slice(root.length), content])), into);
}

export function packagedChart({ repo, credentials }: ChartSource, env: Environment): Download {
  return {
    key: `helm+${urlKey(repo)}`,
    async fetch(into, signal) {
      await unpackChart(await get(new URL(repo), { credentials, env, signal, limit: MOST_UNPACKED_BYTES }), into);
    },
  };
}

export function repositoryChart({ repo, chart, version, credentials }: ChartSource, env: Environment): Download {
  if (!chart) throw new SourceError('name the chart under "chart" or, in a Git repository, its folder under "path"');
  const indexUrl = new URL(repo);
  const base = indexUrl.pathname.replace(/\/+$/, "");
  indexUrl.pathname = base;
  const key = `helm+${urlKey(indexUrl.href)}#${chart}@${version ?? "*"}`;
  indexUrl.pathname = `${base}/index.yaml`;
  return {
    key,
    async fetch(into, signal) {
      const index = await get(indexUrl, { credentials, env, signal, limit: MOST_INDEX_BYTES }, "for index.yaml, ");
      const release = await choose(await releasesIn(index, chart, signal), version);
      const written = release.url;
      if (written.startsWith("oci://")) return await ociChart({ repo: written }, env).fetch(into, signal);
      const url = written && URL.parse(written, indexUrl.href);
      if (!url || !/^https?:$/.test(url.protocol)) throw new SourceError("index.yaml gives no http(s) URL for it");
      const isSameOrigin = url.origin === indexUrl.origin;
      url.username = url.password = "";
      if (isSameOrigin) url.search ||= indexUrl.search;
      const options = { credentials: isSameOrigin ? credentials : undefined, env, signal, limit: MOST_UNPACKED_BYTES };
      const [, hex] = /^(?:sha256:)?([\da-f]{64})$/.exec(release.digest.toLowerCase()) ?? [];
      const digest = hex && `sha256:${hex}`;
      const archive = await get(url, { ...options, digest }, "for the package, ");
      if (digest) verifyDigest(archive, digest, "the package");
      await unpackChart(archive, into);
    },
  };
}

export function ociChart({ repo, chart, version, credentials }: ChartSource, env: Environment): Download {
  // A tag can't hold the "+" of a version, so Helm writes "_".
  const pin = version ? `${version.includes(":") ? "@" : ":"}${version.replaceAll("+", "_")}` : "";
  const reference = `${repo.replace(/\/$/, "")}${chart ? `/${chart}` : ""}${pin}`;
  const parsed = parseReference(reference);
  if (!parsed.tag && !parsed.digest) throw new SourceError('a chart in an OCI registry needs a "version"');
  return {
    key: `helm+${reference}`,
    async fetch(into, signal) {
      const repository = new Repository(parsed, { credentials, env, signal, actions: "pull" });
      const manifest = await repository.getManifest();
      const wanted = asList(jsonObjectIn(manifest)?.layers).map(asObject).find((it) => it.mediaType === CHART_LAYER);
      const layer = layersOf(manifest).find(({ digest }) => digest === wanted?.digest);
      if (!layer) throw new SourceError("the artifact is not a Helm chart");
      if (layer.size > MOST_UNPACKED_BYTES) throw largerThan(MOST_UNPACKED_BYTES);
      await unpackChart(await repository.getBlob(layer), into);
    },
  };
}

async function get(url: URL, options: RequestOptions, what = ""): Promise<Uint8Array> {
  const reply = await request(url, options);
  if (reply.status === 200) return reply.body;
  const { message, transient } = statusError(reply);
  throw new SourceError(what + message, { transient });
}

/** As in Helm: that very version, or else the highest in the range, which leaves out pre-releases unless it names one. */
async function choose(releases: Release[], wanted: string | undefined): Promise<Release> {
  const { default: semver } = await import("semver");
  const versions = releases.map(({ version }) => version);
  const range = (wanted ?? "*").replaceAll(",", " ");
  const chosen = wanted && versions.includes(wanted) ? wanted : semver.maxSatisfying(versions, range, { loose: true });
  if (chosen) return releases[versions.indexOf(chosen)]!;
  const known = versions.slice(0, LISTED_VERSIONS).map(quote).join(", ") +
    (versions.length > LISTED_VERSIONS ? ", …" : "");
  throw new SourceError(`the chart has no ${wanted ? `version ${quote(wanted)}` : "stable version"}; it has ${known}`);
}
