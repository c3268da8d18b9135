import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { DEFAULT_TIMINGS, watchRivals } from "../../src/manager/replicas.ts";
import { systemClock } from "../../src/common/clock.ts";
import { LEASES } from "../../src/engine/leases.ts";
import { microTime } from "../../src/kube/objects.ts";
import { connect } from "../../src/kube/connect.ts";
import { leaderLease } from "../../src/election/lease-marks.ts";
import { afterTest } from "../support/cleanup.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { useOperator } from "../support/operator.ts";
import { leaseTime } from "./lease-time.ts";

export const TIMINGS = DEFAULT_TIMINGS;
/** So long that only a release can explain a takeover. */
export const PATIENT = { leaseDurationMs: 86_400_000, renewDeadlineMs: 80_000_000 };
export const LEASE_VERBS = ["get", "list", "watch", "create", "update"];
export const LEASE_WRITES = { resource: "leases", method: ["POST", "PUT"] };

export function childNamed(suffix) {
  return `
    operatorBox:
      onReconcile:
        configMaps:
          - { name: "{{ .metadata.name }}-${suffix}", data: { v: "{{ .spec.v }}" } }`;
}

export function isWork({ method, resource }) {
  return method !== "GET" && resource !== "leases";
}

/** `useOperator`, plus replicas that each have a fault proxy of their own. Their Leases' time moves only by `pass`. */
export async function useReplicas(cluster, kinds = ["App"]) {
  const proxies = [];
  const closables = [];
  const time = leaseTime();
  const op = await useOperator(cluster);
  afterTest(async () => {
    await op.stop();
    for (const closable of closables) closable.close();
    await Promise.all(proxies.map((proxy) => proxy.stop()));
  });
  await Promise.all(kinds.map((kind) => op.crd(kind)));
  const entries = kinds.map((kind) => op.entry(childNamed(kind.toLowerCase()), kind));

  async function rivalsOf(
    connection,
    leaseWatch,
    { place, election, name = "test", instance = op.instance, namespaces },
  ) {
    const rivals = watchRivals(
      { leaderElect: election !== false, leaseNamespace: election?.namespace },
      { ...connection, inPod: place === "pod", client: time.follow(connection.client, leaseWatch) },
      { scope: { katalog: name, instance, namespaces }, clock: time.clock, log: op.log },
    );
    closables.unshift(rivals);
    await rivals.whenClear(() => Promise.resolve(), AbortSignal.timeout(60_000));
    return rivals;
  }

  return Object.assign(op, {
    entries,
    pass: time.pass,
    /** Lets this many renewals fall due. */
    renewals: (count = 3) => time.pass(count * TIMINGS.retryPeriodMs),
    /** Lets time pass until `check` holds. */
    inTime: (check) => eventually(() => op.renewals(1).then(check)),
    /** Writes a Lease as a leader of release 0.1.0 does, and gives ways to renew and release it. */
    async foreignLeader(namespace, { skewMs = 0 } = {}) {
      const name = leaderLease({ katalog: "test", instance: op.instance });
      const annotations = {
        "orkestra.orkspace.io/election": `test/${op.instance}`,
        "orkestra.orkspace.io/kinds": "*",
        "orkestra.orkspace.io/namespaces": "*",
      };
      const client = time.follow(op.client);
      let lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name, namespace, annotations } };
      async function write(holderIdentity, leaseDurationSeconds) {
        const renewTime = microTime(new Date(time.clock.date().getTime() + skewMs));
        const spec = { holderIdentity, leaseDurationSeconds, renewTime };
        lease = await client[lease.spec ? "replace" : "create"](LEASES, { ...lease, spec });
        await time.pass(0);
      }
      await op.apply({ kind: "Namespace", metadata: { name: namespace } });
      await write("pod-1", 15);
      const renew = (holder = "pod-1") => write(holder, 15);
      return {
        reason: `"pod-1" leads for the Katalog "test", with the Lease ${namespace}/${name}`,
        renew,
        release: () => write("", 1),
        async leadFor(ms) {
          for (let passed = 0; passed < ms; passed += 5000) await time.pass(5000).then(() => renew());
        },
      };
    },
    /** With `place`, "pod" or "laptop", it looks for rivals as a hosted runtime does. `election` may be false. */
    async replica(
      identity,
      { entries: own = entries, election, token, prepare, transportClock, place, ...options } = {},
    ) {
      const proxy = await startFaultProxy(cluster, { token, namespace: op.namespace });
      proxies.push(proxy);
      prepare?.(proxy);
      const services = { clock: transportClock ?? systemClock, log: op.log };
      const connection = await connect({ kubeconfig: proxy.kubeconfig }, services);
      closables.push(connection.client);
      const leaseWatch = { isStalled: false, seen: 0 };
      const rivals = place && await rivalsOf(connection, leaseWatch, { place, election, ...options });
      const { runtime, stop } = await op.start(own, {
        alongside: true,
        connection: { ...connection, dedicatedClient: () => time.follow(connection.dedicatedClient(), leaseWatch) },
        rivals,
        election: election === false
          ? undefined
          : { namespace: op.namespace, shard: false, identity, clock: time.clock, ...TIMINGS, ...election },
        ...options,
      });
      const reports = () => runtime.operators().map((operator) => operator.report());
      return {
        runtime,
        proxy,
        stop,
        reports,
        /** Resolves once whatever it has sent so far has reached its proxy. */
        flush: () => connection.client.read("/version"),
        lastSeenVersion: () => leaseWatch.seen,
        stallLeaseWatch() {
          leaseWatch.isStalled = true;
          proxy.delayWatchEvents({ resource: "leases" });
        },
        working: () => runtime.operators().filter(({ isWorking }) => isWorking).map(({ name }) => name),
        is: (state) => eventually(() => assert.deepEqual([...new Set(reports().map(({ state }) => state))], [state])),
        async changes(change) {
          const { text } = await runtime.metrics();
          return Number(new RegExp(`orkestra_leadership_changes_total{change="${change}"} (\\d+)`).exec(text)[1]);
        },
      };
    },
    lease: () => waitFor(async () => (await op.list("Lease"))[0]),
    /** Sets a CR's value, and waits until its child has it. */
    async converges(v, kind = "App") {
      await op.put("a", { v }, { kind });
      await op.until("ConfigMap", `a-${kind.toLowerCase()}`, ({ data }) => data.v === v);
    },
  });
}

/** The token of an account that may do only this, and only in one namespace. */
export async function accountFor(cluster, op, namespace, leaseVerbs) {
  const metadata = { name: "ork", namespace };
  const rules = [
    { apiGroups: ["", op.group, "events.k8s.io"], resources: ["*"], verbs: ["*"] },
    { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: leaseVerbs },
  ];
  await op.apply({ kind: "ServiceAccount", metadata });
  await op.apply({ kind: "Role", metadata, rules });
  const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "ork" };
  await op.apply({ kind: "RoleBinding", metadata, roleRef, subjects: [{ kind: "ServiceAccount", ...metadata }] });
  const as = `--as=system:serviceaccount:${namespace}:ork`;
  await eventually(() => cluster.kubectl(["auth", "can-i", "watch", "leases", as, `--namespace=${namespace}`]));
  return (await cluster.kubectl(["create", "token", "ork", `--namespace=${namespace}`])).stdout.trim();
}

/** Gives each replica an `intercept`. Passes are drawn out, so that two replicas at work on one entry would be seen. */
export function clashDetector() {
  const active = new Set();
  const clashes = [];
  const as = (replica) => async ({ crd, signal }, next) => {
    const pass = { replica, crd, signal };
    for (const other of active) {
      if (other.crd === crd && other.replica !== replica && !other.signal.aborted) {
        clashes.push([crd, replica, other.replica]);
      }
    }
    active.add(pass);
    try {
      await delay(250);
      return await next();
    } finally {
      active.delete(pass);
    }
  };
  return { as, clashes };
}
