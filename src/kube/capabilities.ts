import { systemClock as clock } from "../common/clock.ts";
import { asText, getKey } from "../common/json.ts";
import { silentLogger as log } from "../common/logger.ts";
import { connect } from "./connect.ts";
import { readServedVersions } from "./discovery-versions.ts";
import type { ClusterTarget } from "./find-access.ts";
import { apiVersionOf } from "./objects.ts";

/** What a chart is told about a cluster. */
export interface Capabilities {
  kubeVersion: string;
  /** Such as `apps/v1` and `apps/v1/Deployment`. */
  apiVersions: string[];
}

/** Over a connection of its own, since a Katalog is loaded before any other is opened. */
export async function readCapabilities(target: ClusterTarget): Promise<Capabilities> {
  const { client } = await connect(target, { clock, log });
  try {
    const [version, served] = await Promise.all([client.read("/version"), readServedVersions(client)]);
    const apiVersions = served.flatMap((one) => {
      const name = apiVersionOf(one);
      return [name, ...(one.resources ?? []).map(({ kind }) => `${name}/${kind}`)];
    });
    return { kubeVersion: asText(getKey(version, "gitVersion")), apiVersions };
  } finally {
    client.close();
  }
}
