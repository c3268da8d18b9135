import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { describe, it } from "node:test";
import { inState } from "../runtime/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { assertAtMost, assertFollowsChanges, converged, electionIn, untilRenewed } from "./support.ts";

const cluster = await useCluster();

async function issueToken({ namespace }) {
  return (await cluster.kubectl(["create", "token", "ork", "-n", namespace])).stdout.trim();
}

/** A runtime that reads a ServiceAccount's token from a file, as it does in a pod. */
async function withTokenFile() {
  let tokenFile, old;
  const op = await converged(cluster, async (op) => {
    const { namespace, proxy: { server, caPem } } = op;
    await op.apply({ kind: "ServiceAccount", metadata: { name: "ork" } });
    await op.apply({
      kind: "RoleBinding",
      metadata: { name: "ork" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", name: "ork", namespace }],
    });
    const kubeconfig = join(dirname(op.proxy.kubeconfig), "with-token-file");
    await writeFile(tokenFile = `${kubeconfig}.token`, old = await issueToken(op));
    await writeFile(
      kubeconfig,
      JSON.stringify({
        clusters: [{ name: "test", cluster: { server, "certificate-authority-data": btoa(caPem) } }],
        users: [{ name: "test", user: { tokenFile } }],
        contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace } }],
        "current-context": "test",
      }),
    );
    return { kubeconfig, namespaces: [namespace], election: electionIn(op) };
  });
  const fresh = await issueToken(op);
  assert.notEqual(fresh, old);
  const hasOldToken = ({ headers }) => headers.authorization === `Bearer ${old}`;
  op.proxy.requests.length = 0;
  return {
    op,
    swap: () => writeFile(tokenFile, fresh),
    refuseOld() {
      op.proxy.answer(hasOldToken, 401, { reason: "Unauthorized", message: "Unauthorized" });
      op.proxy.endWatches(hasOldToken);
    },
  };
}

async function assertRecovers(op) {
  await assertFollowsChanges(op, "b");
  await untilRenewed(op);
  await eventually(() => op.proxy.openWatches({ resource: "leases" }).length > 0);
  assert.deepEqual((await op.list("Lease")).map(({ spec }) => spec.leaseTransitions ?? 0), [0]);
}

describe("a swapped token file", () => {
  it("is read at the first refusal, by requests, watches and the Lease", async () => {
    const { op, swap, refuseOld } = await withTokenFile();
    await swap();
    refuseOld();
    await assertRecovers(op);
    assert.notDeepEqual(op.proxy.matching({ status: 401 }), []);
    assertAtMost(op.proxy.matching({ status: 401 }), 5);
    assertAtMost(op.proxy.matching({ verb: "list" }), 0);
  });

  it("ends an outage that began before it, in which health says why and the retries slow down", async () => {
    const { op, swap, refuseOld } = await withTokenFile();
    refuseOld();
    await inState(op, "app", "degraded", /Unauthorized/);
    const refused = () => op.proxy.matching({ verb: "watch", resource: "apps", status: 401 });
    await eventually(() => refused().length >= 4);
    await swap();
    const [first, , , fourth] = refused();
    assert.ok(fourth.at - first.at >= 1000);
    await assertRecovers(op);
  });
});
