import { shortHash } from "../../common/hash.ts";
import { silentLogger } from "../../common/logger.ts";
import { Informer } from "../../engine/informer.ts";
import type { ClusterServices } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { RECORDS } from "../../metadata/record.ts";
import { ROLLOUT_KEY, ROLLOUT_KIND_LABEL } from "../../metadata/rollout.ts";

interface WatchOptions extends ClusterServices {
  /** `plural.group` */
  resource: string;
  /** Every namespace unless given. */
  namespace: string | undefined;
  signal: AbortSignal;
}

/** Shows a kind's states to `isDone` at each change, until it says so or the signal aborts. It outlasts outages. */
export async function watchRollouts(options: WatchOptions, isDone: (objects: KubeObject[]) => boolean): Promise<void> {
  const { resource, namespace, signal, log } = options;
  const ending = new AbortController();
  const stop = AbortSignal.any([signal, ending.signal]);
  let failure: unknown;
  function look(): void {
    if (stop.aborted) return;
    try {
      const { state, store } = informer;
      if (state.phase === "broken" && hasCode(state.error, 403)) throw state.error;
      if (informer.synced && isDone([...store.values()])) ending.abort();
    } catch (error) {
      failure = error;
      ending.abort();
    }
  }
  const informer = new Informer({
    ...options,
    log: silentLogger,
    resource: RECORDS,
    namespaces: namespace ? [namespace] : undefined,
    labelSelector: `${ROLLOUT_KEY},${ROLLOUT_KIND_LABEL}=${shortHash(resource)}`,
    onChange: look,
    onState(state) {
      look();
      if (stop.aborted || state.phase !== "broken") return;
      log.warn(`Cannot watch the rollout, and will keep trying: ${state.error.message}`);
    },
  });
  await informer.run(stop);
  if (failure) throw failure;
}
