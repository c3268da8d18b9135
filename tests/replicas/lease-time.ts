import { setImmediate } from "node:timers/promises";
import { eventually } from "../support/eventually.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

/**
 * Virtual time for Leases on a real API server. It stands still while a request is under way or a watch is behind, so
 * a slow machine costs no replica its Lease.
 */
export function leaseTime() {
  const clock = new VirtualClock(1, Date.now());
  const requests = new Set();
  const watches = new Set();
  /** The last resourceVersion written, by namespace, and under `undefined` in any. */
  const written = new Map();

  const isBehind = ({ namespace, seen, state }) => !state.isStalled && seen < (written.get(namespace) ?? 0);

  async function settle() {
    for (;;) {
      await setImmediate();
      if (requests.size > 0) await Promise.allSettled(requests);
      else if (watches.values().some(isBehind)) await eventually(() => !watches.values().some(isBehind));
      else return;
    }
  }

  function track(request) {
    requests.add(request);
    return request.finally(() => requests.delete(request));
  }

  function noteWrite(lease) {
    const { namespace, resourceVersion } = lease.metadata;
    for (const key of [namespace, undefined]) {
      written.set(key, Math.max(written.get(key) ?? 0, Number(resourceVersion)));
    }
    return lease;
  }

  return {
    clock,
    pass: (ms) => clock.advance(ms, settle),

    /** The client, with time waiting for it, but not for its watches while `state.isStalled`. It keeps `state.seen`. */
    follow: (client, state = {}) => ({
      get: (...args) => track(client.get(...args)),
      list: (...args) => track(client.list(...args)),
      delete: (...args) => track(client.delete(...args)),
      create: (...args) => track(client.create(...args).then(noteWrite)),
      replace: (...args) => track(client.replace(...args).then(noteWrite)),
      watch(resource, options, onEvent) {
        const watch = { namespace: options.namespace, seen: Number(options.resourceVersion), state };
        watches.add(watch);
        return client.watch(resource, options, (event) => {
          state.seen = watch.seen = Number(event.object.metadata.resourceVersion);
          onEvent(event);
        }).finally(() => watches.delete(watch));
      },
      close: () => client.close(),
    }),
  };
}
