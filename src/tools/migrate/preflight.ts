// What must hold before objects are rewritten, because a rewrite can't be undone.
import { createHash } from "node:crypto";
import { type Clock, sleep } from "../../common/clock.ts";
import { UserError } from "../../common/errors.ts";
import { asList, getKey } from "../../common/json.ts";
import { someOf } from "../../common/numbers.ts";
import type { Conversion } from "../../conversion/conversion.ts";
import { type Crd, schemaOfVersion } from "../../crds/crd.ts";
import { fieldsWithoutRoom } from "../../crds/stored-data/room.ts";
import type { Client } from "../../kube/client.ts";
import { ignoring } from "../../kube/errors.ts";

const ADOPTION_TIMEOUT_MS = 15_000;
const POLL_INTERVAL_MS = 100;
const MOST_FIELDS_NAMED = 5;

export function checkMigratable(crd: Crd, conversion: Conversion | undefined): void {
  const { storage } = crd;
  if (crd.object.metadata.deletionTimestamp) throw refusal(crd, "it is being deleted, along with all of its objects");
  if (!storage.served) throw refusal(crd, `its storage version "${storage.name}" is not served`);
  if (conversion?.storageVersion && conversion.storageVersion !== storage.name) {
    const clash = `the Katalog's storage version is "${conversion.storageVersion}", and the CRD's is "${storage.name}"`;
    throw refusal(crd, `${clash}. Update the CRD first, as "ork run --install-crds" does`);
  }
  if (crd.hasWebhook) return;
  for (const version of crd.storedVersions.filter((name) => name !== storage.name)) {
    const lost = fieldsWithoutRoom(schemaOfVersion(crd, version), storage.schema);
    const hint = 'Start "ork run" with a Katalog that declares the conversion, and try again';
    if (lost.length > 0) {
      const fields = someOf(lost, MOST_FIELDS_NAMED);
      throw refusal(crd, `it has no conversion webhook, so ${fields} of ${version} would be lost. ${hint}`);
    }
    if (conversion?.paths.some(({ spec, status }) => spec || status)) {
      throw refusal(crd, `it has no conversion webhook, so the Katalog's paths would not be applied. ${hint}`);
    }
  }
}

export function refusal({ name }: Crd, problem: string): UserError {
  return new UserError(`Cannot migrate "${name}": ${problem}`);
}

/** For a moment after a CRD changes, the API server still stores the old version. Discovery tells which it uses. */
export async function untilStorageAdopted(crd: Crd, client: Client, clock: Clock): Promise<void> {
  const { group, kind, plural, storage } = crd;
  const wanted = createHash("sha256").update(`${group}/${storage.name}/${kind}`).digest().toString("base64", 0, 8);
  for (const start = clock.now(); clock.now() - start < ADOPTION_TIMEOUT_MS; await sleep(clock, POLL_INTERVAL_MS)) {
    const listed = await client.read(`/apis/${group}/${storage.name}`).catch(ignoring(404));
    const resource = asList(getKey(listed, "resources")).find((candidate) => getKey(candidate, "name") === plural);
    if (resource && (getKey(resource, "storageVersionHash") ?? wanted) === wanted) return;
  }
  throw refusal(crd, `after ${ADOPTION_TIMEOUT_MS / 1000} s the API server still does not store "${storage.name}"`);
}
