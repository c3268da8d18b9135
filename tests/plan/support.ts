import assert from "node:assert/strict";
import { systemClock as clock } from "../../src/common/clock.ts";
import { silentLogger as log } from "../../src/common/logger.ts";
import { connect } from "../../src/kube/connect.ts";
import { formatPreview } from "../../src/tools/plan/format.ts";
import { preview } from "../../src/tools/plan/preview.ts";
import { compile, katalogOf } from "../support/operator.ts";

export function assertOnlyDryRuns(requests) {
  const real = requests.filter(({ method, query }) => method !== "GET" && query.dryRun !== "All");
  assert.deepEqual(real.map(({ method, path }) => `${method} ${path}`), []);
  assert.deepEqual(
    requests.filter(({ resource }) => ["events", "leases"].includes(resource)),
    [],
  );
}

/** Plans through the proxy, with the runtime stopped, and checks each time that nothing was written. */
export async function planOf(op, entries, { directory, ...options } = {}) {
  await op.stop();
  const { katalog, revisions } = await compile(
    /^apiVersion:/m.test([entries].flat()[0]) ? entries : katalogOf(...[entries].flat()),
    directory,
  );
  const { client } = await connect({ kubeconfig: op.proxy.kubeconfig }, { clock, log });
  const start = op.proxy.requests.length;
  const result = await preview(katalog, revisions, { client, clock, instance: op.instance, concurrency: 4, ...options })
    .finally(() => client.close());
  const requests = op.proxy.requests.slice(start);
  assertOnlyDryRuns(requests);
  const short = (name) => name?.replace(`${op.namespace}/`, "");
  const findings = result.groups.flatMap(({ objects }) => objects);
  return {
    ...result,
    requests,
    text: formatPreview(result),
    lines: findings.map(({ action, kind, name }) => `${action} ${kind} ${short(name)}`).sort(),
    of: (kind, name) => findings.find((finding) => finding.kind === kind && short(finding.name) === name),
  };
}
