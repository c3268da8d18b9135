import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { afterTest } from "../support/cleanup.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { useOperator } from "../support/operator.ts";

export const TIMINGS = { leaseDurationMs: 3000, renewDeadlineMs: 2000, retryPeriodMs: 200 };
/** So long that only a release can explain a takeover, and a busy machine costs nobody its Lease. */
export const PATIENT = { leaseDurationMs: 120_000, renewDeadlineMs: 100_000 };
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

/** `useOperator`, plus replicas that each have a fault proxy of their own. */
export async function useReplicas(cluster, kinds = ["App"]) {
  const proxies = [];
  const op = await useOperator(cluster);
  afterTest(async () => {
    await op.stop();
    await Promise.all(proxies.map((proxy) => proxy.stop()));
  });
  await Promise.all(kinds.map((kind) => op.crd(kind)));
  const entries = kinds.map((kind) => op.entry(childNamed(kind.toLowerCase()), kind));
  return Object.assign(op, {
    entries,
    async replica(identity, { entries: own = entries, election, token, prepare, ...options } = {}) {
      const proxy = await startFaultProxy(cluster, { token });
      proxies.push(proxy);
      prepare?.(proxy);
      const { runtime, stop } = await op.start(own, {
        alongside: true,
        kubeconfig: proxy.kubeconfig,
        election: { namespace: op.namespace, shard: false, identity, ...TIMINGS, ...election },
        ...options,
      });
      const reports = () => runtime.operators().map((operator) => operator.report());
      return {
        runtime,
        proxy,
        stop,
        reports,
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

/** Waits for more renewals, which is how these tests let time pass. */
export function renewals({ proxy }, count = 3) {
  const goal = proxy.matching(LEASE_WRITES).length + count;
  return eventually(() => proxy.matching(LEASE_WRITES).length >= goal);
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
