// Finds the kind that a user means by one word.
import { UserError } from "../common/errors.ts";
import { asList, getPath } from "../common/json.ts";
import { nearest } from "../common/suggest.ts";
import type { Entry } from "../katalog/katalog.ts";
import { findBuiltinKinds } from "../kube/builtin-kinds.ts";
import { type Client, listObjects } from "../kube/client.ts";
import { CRDS } from "../kube/discovery.ts";
import type { ApiResource } from "../kube/objects.ts";
import { type Crd, describeCrd } from "./crd.ts";

export type FoundKind = { crd: Crd; builtin?: undefined } | { crd?: undefined; builtin: ApiResource };

/** `word` is an entry's name, or a kind's plural, singular, short name or kind, with or without its group. */
export async function findKind(client: Client, word: string, entries: readonly Entry[]): Promise<FoundKind> {
  const types = entries.find(({ name }) => name === word)?.apiTypes;
  const name = (types ? types.plural ?? types.kind ?? word : word.split(".")[0]!).toLowerCase();
  const group = types ? types.group : word.includes(".") ? word.slice(word.indexOf(".") + 1) : undefined;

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

  if (types) throw new UserError(`The cluster has no CRD for the entry "${word}"`);
  const known = [...entries, ...crds].map((item) => item.name);
  const close = nearest(word, [...known, ...crds.flatMap(namesOf)]);
  throw new UserError(`The cluster has no CRD "${word}"${close ? `. Did you mean "${close}"?` : ""}`);
}

function namesOf({ object, plural, kind }: Crd): string[] {
  const singular = getPath(object, ["spec", "names", "singular"]) ?? plural;
  const short = asList(getPath(object, ["spec", "names", "shortNames"]));
  return [plural, kind.toLowerCase(), singular, ...short].map(String);
}
