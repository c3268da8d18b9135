// Finds the kind that a user means by one word.
import { UserError } from "../common/errors.ts";
import { asList, getPath } from "../common/json.ts";
import { nearest } from "../common/suggest.ts";
import type { Entry } from "../katalog/katalog.ts";
import { findBuiltinKinds } from "../kube/builtin-kinds.ts";
import { type Client, type ClusterServices, listObjects } from "../kube/client.ts";
import { readServedVersions } from "../kube/discovery-versions.ts";
import { CRDS, Discovery } from "../kube/discovery.ts";
import { ignoring } from "../kube/errors.ts";
import type { ApiResource } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { type Crd, describeCrd } from "./crd.ts";

export type FoundKind = { crd: Crd; builtin?: undefined } | { crd?: undefined; builtin: ApiResource };

/** `word` is an entry's name, or a kind's plural, singular, short name or kind, with or without its group. */
export async function findKind(client: Client, word: string, entries: readonly Entry[]): Promise<FoundKind> {
  const { name, group, isEntry } = partsOf(word, entries);

  // A full name needs no right to list every CRD.
  const exact = group && name ? await client.get(CRDS, { name: `${name}.${group}` }) : undefined;
  if (exact) return { crd: describeCrd(exact) };

  const crds = await Array.fromAsync(listObjects(client, CRDS), describeCrd);
  const matching = crds.filter((crd) => (group === undefined || crd.group === group) && namesOf(crd).includes(name));
  const builtin = findBuiltinKinds(group === undefined ? {} : { group }).map(({ resource }) => resource)
    .find(({ plural, kind }) => plural === name || kind.toLowerCase() === name);
  const choices = [...builtin ? [`${builtin.plural}.${builtin.group}`] : [], ...matching.map((crd) => crd.name)];
  if (choices.length > 1) throw new UserError(`"${word}" names several kinds. Use one of: ${choices.join(", ")}`);
  if (matching[0]) return { crd: matching[0] };
  if (builtin) return { builtin };

  if (isEntry) throw new UserError(`The cluster has no CRD for the entry "${word}"`);
  const known = [...entries, ...crds].map((item) => item.name);
  const close = nearest(word, [...known, ...crds.flatMap(namesOf)]);
  throw new UserError(`The cluster has no CRD "${word}"${close ? `. Did you mean "${close}"?` : ""}`);
}

/** As `findKind`, in a version that is served. Without the right to read CRDs, it goes by what anyone may discover. */
export async function findServedKind(
  services: ClusterServices,
  word: string,
  entries: readonly Entry[],
): Promise<KindInfo> {
  const found = await findKind(services.client, word, entries).catch(ignoring(403));
  const resource = found
    ? found.builtin ?? [found.crd.storage, ...found.crd.versions].find(({ served }) => served)?.resource
    : await discovered(services.client, word, entries);
  const kind = resource && await new Discovery(services).find(resource);
  if (!kind) throw new UserError(`The cluster serves no kind "${word}"`);
  return kind;
}

async function discovered(client: Client, word: string, entries: readonly Entry[]): Promise<ApiResource | undefined> {
  const { name, group } = partsOf(word, entries);
  const matching = (await readServedVersions(client)).flatMap(({ resources }) => resources ?? [])
    .filter((one) => (group ?? one.group) === one.group && [one.plural, one.kind.toLowerCase()].includes(name));
  const choices = [...new Set(matching.map(({ plural, group }) => `${plural}.${group}`))];
  if (choices.length > 1) throw new UserError(`"${word}" names several kinds. Use one of: ${choices.join(", ")}`);
  return matching[0];
}

function partsOf(word: string, entries: readonly Entry[]): { name: string; group?: string; isEntry: boolean } {
  const types = entries.find(({ name }) => name === word)?.apiTypes;
  const name = (types ? types.plural ?? types.kind ?? word : word.split(".")[0]!).toLowerCase();
  const group = types ? types.group : word.includes(".") ? word.slice(word.indexOf(".") + 1) : undefined;
  return { name, group, isEntry: !!types };
}

function namesOf({ object, plural, kind }: Crd): string[] {
  const singular = getPath(object, ["spec", "names", "singular"]) ?? plural;
  const short = asList(getPath(object, ["spec", "names", "shortNames"]));
  return [plural, kind.toLowerCase(), singular, ...short].map(String);
}
