// A webhook configuration that outlives its runtime refuses every write. So the runtime's ClusterRole owns it, and the
// garbage collector takes it away with the installation.
import { getPath } from "../../common/json.ts";
import { builtinResource } from "../../kube/builtin-kinds.ts";
import type { Client } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { apiVersionOf, type ObjectMeta, type OwnerReference } from "../../kube/objects.ts";

const ACCOUNT_PREFIX = "system:serviceaccount:";
const WHO_AM_I = builtinResource("SelfSubjectReview");

/** Gives a lookup of the ClusterRole that `ork generate` printed for this account. It finds none for other users. */
export function ownerFinder(client: Client): () => Promise<OwnerReference | undefined> {
  const resource = builtinResource("ClusterRole");
  /** The ClusterRole's name. Undefined until it is looked up, and empty if there is no such role. */
  let name: string | undefined;
  return async () => {
    try {
      const wanted = name ?? await accountOf(client);
      const role = wanted ? await client.get(resource, { name: wanted }) : undefined;
      name = wanted;
      return role && { apiVersion: role.apiVersion, kind: role.kind, name, uid: role.metadata.uid! };
    } catch (error) {
      if (!hasCode(error, 403, 404)) throw error;
      name ??= "";
      return undefined;
    }
  };
}

/** `NAMESPACE:NAME`, which is also the name of the account's roles. Empty for a user that is no ServiceAccount. */
async function accountOf(client: Client): Promise<string> {
  const review = { apiVersion: apiVersionOf(WHO_AM_I), kind: WHO_AM_I.kind, metadata: {} as ObjectMeta };
  const user = String(getPath(await client.create(WHO_AM_I, review), ["status", "userInfo", "username"]));
  return user.startsWith(ACCOUNT_PREFIX) ? user.slice(ACCOUNT_PREFIX.length) : "";
}
