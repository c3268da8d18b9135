// What the commands of `ork rollout` share: from a word and the flags to one kind and its stored rollout.
import { systemClock as clock } from "../../common/clock.ts";
import { UserError } from "../../common/errors.ts";
import type { Revision } from "../../compile/revision.ts";
import { chooseWriter } from "../../compile/writer.ts";
import { findServedKind } from "../../crds/find-kind.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import type { Entry } from "../../katalog/katalog.ts";
import type { Client, ClusterServices } from "../../kube/client.ts";
import { connect } from "../../kube/connect.ts";
import type { ClusterTarget } from "../../kube/find-access.ts";
import { type ApiResource, type KubeObject, resourceName } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import type { CompiledKatalog } from "../../load/load.ts";
import { kindResolver } from "../../rbac/kinds.ts";
import { type Expected, expectedOf } from "../../tools/rollout/expected.ts";
import {
  chooseRollout,
  explainAbsence,
  listRollouts,
  type Runtime,
  stateIn,
  type StoredRollout,
} from "../../tools/rollout/find.ts";
import { loadKatalogIfAny, logTo } from "../maintenance.ts";
import type { FileFlags, OutputFormat } from "../options.ts";
import type { Terminal } from "../terminal.ts";

export interface RolloutFlags extends FileFlags, ClusterTarget {
  instance: string;
  namespace?: string[];
  katalog?: string;
  runtimeNamespace?: string;
  output?: OutputFormat;
}

export interface Target {
  readonly client: Client;
  /** `plural.group` */
  readonly resource: string;
  /** Undefined if the cluster doesn't serve it. */
  readonly kind?: ApiResource;
  readonly runtime: Runtime;
  /** Every state that was listed. */
  readonly objects: readonly KubeObject[];
  /** Only a `--file` sets it. The folder's Katalog may be any draft. */
  readonly expected?: Expected;
}

export async function withTarget<T>(
  word: string,
  flags: RolloutFlags,
  terminal: Terminal,
  work: (target: Target) => Promise<T>,
): Promise<T> {
  const compiled = await loadKatalogIfAny(flags, terminal);
  const given = flags.file && compiled;
  const { instance, namespace: namespaces, runtimeNamespace, katalog = given?.katalog.name } = flags;
  const log = logTo(terminal);
  const { client } = await connect(flags, { clock, log });
  try {
    const objects = await listRollouts(client, runtimeNamespace);
    const { resource, kind } = await resolve(word, { client, clock, log }, compiled?.katalog.entries ?? [], objects);
    const expected = given && await expectedOf(writerOf(given, resource, kind));
    const runtime = { instance, katalog, namespaces, runtimeNamespace };
    return await work({ client, resource, kind: kind?.resource, runtime, objects, expected });
  } finally {
    client.close();
  }
}

export function requireRollout({ objects, resource, runtime }: Target): StoredRollout {
  const found = chooseRollout(objects, resource, runtime);
  if (!found) throw new UserError(explainAbsence(objects, resource, runtime));
  return found;
}

/** The states know their entries' names, and the Katalog names a kind whose CRD is still to be installed. */
async function resolve(
  word: string,
  services: ClusterServices,
  entries: readonly Entry[],
  objects: readonly KubeObject[],
): Promise<{ resource: string; kind?: KindInfo }> {
  const find = async (name: string) => {
    const kind = await findServedKind(services, name, entries);
    return { resource: resourceName(kind.resource), kind };
  };
  try {
    return await find(word);
  } catch (error) {
    const known = [
      ...objects.flatMap((object) => stateIn(object) ?? [])
        .flatMap(({ resource, revisions }) => revisions.map(({ entry }) => ({ resource, name: entry }))),
      ...entries.map((entry) => ({ resource: resourceOf(entry, entries), name: entry.name })),
    ].filter(({ resource, name }) => [name, resource, resource?.split(".")[0]].includes(word));
    const [resource, other] = new Set(known.map(({ resource }) => resource));
    if (!resource || other) throw error;
    return await find(resource).catch(() => ({ resource }));
  }
}

function resourceOf({ apiTypes, node }: Entry, entries: readonly Entry[], served?: ApiResource): string | undefined {
  const kind = kindResolver(entries, served ? [served] : [], new Diagnostics())(apiTypes, node.origin);
  return kind && resourceName(kind);
}

function writerOf({ katalog, revisions }: CompiledKatalog, resource: string, kind?: KindInfo): Revision {
  const ofKind = revisions.filter(({ entry }) => resourceOf(entry, katalog.entries, kind?.resource) === resource);
  const writer = chooseWriter(ofKind, kind?.storageVersion);
  if (writer) return writer;
  const problem = ofKind.length > 0
    ? `only observes ${resource}, so it has no rollout`
    : `has no entry for ${resource}`;
  throw new UserError(`The Katalog "${katalog.name}" ${problem}`);
}
