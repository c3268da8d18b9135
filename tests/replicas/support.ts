import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { DEFAULT_TIMINGS } from "../../src/api/replicas.ts";
import { systemClock } from "../../src/common/clock.ts";
import { connect } from "../../src/kube/connect.ts";
import { afterTest } from "../support/cleanup.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { useOperator } from "../support/operator.ts";
import { leaseTime } from "./lease-time.ts";

export const TIMINGS = DEFAULT_TIMINGS;
/** So long that only a release can explain a takeover. */
export const PATIENT = { leaseDurationMs: 86_400_000, renewDeadlineMs: 80_000_000 };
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
  const clients = [];
  const time = leaseTime();
  const op = await useOperator(cluster);
  afterTest(async () => {
    await op.stop();
    for (const client of clients) client.close();
    await Promise.all(proxies.map((proxy) => proxy.stop()));
  });
  await Promise.all(kinds.map((kind) => op.crd(kind)));
  const entries = kinds.map((kind) => op.entry(childNamed(kind.toLowerCase()), kind));
  return Object.assign(op, {
    entries,
    pass: time.pass,
    /** Lets this many renewals fall due. */
    renewals: (count = 3) => time.pass(count * TIMINGS.retryPeriodMs),
    /** Lets time pass until `check` holds. */
    inTime: (check) => eventually(() => op.renewals(1).then(check)),
    async replica(identity, { entries: own = entries, election, token, prepare, transportClock, ...options } = {}) {
      const proxy = await startFaultProxy(cluster, { token });
      proxies.push(proxy);
      prepare?.(proxy);
      const services = { clock: transportClock ?? systemClock, log: op.log };
      const connection = await connect({ kubeconfig: proxy.kubeconfig }, services);
      clients.push(connection.client);
      const leaseWatch = { isStalled: false, seen: 0 };
      const { runtime, stop } = await op.start(own, {
        alongside: true,
        connection: { ...connection, dedicatedClient: () => time.follow(connection.dedicatedClient(), leaseWatch) },
        election: { namespace: op.namespace, shard: false, identity, clock: time.clock, ...TIMINGS, ...election },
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
        working: () => runtime.operators().filter(({ started }) => started).map(({ name }) => name),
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
