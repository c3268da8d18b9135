import type { Outcome } from "../engine/workers.ts";
import { hasCode } from "../kube/errors.ts";
import { keyOf, type KubeObject, nameOfKey } from "../kube/objects.ts";
import { groupKindOfObject, JOB } from "../plan/marks.ts";
import { childKey } from "../plan/slots.ts";
import { converge, Reported, reportFailure } from "./converge.ts";
import { finalize } from "./finalize.ts";
import { foreignFinalizers, hasOurFinalizer } from "./finalizers.ts";
import type { Memory } from "./memory.ts";
import { type Context, Pass } from "./pass.ts";
import { isOutdated } from "./refusals.ts";
import { recordOf } from "./state.ts";
import { refersTo } from "./ties.ts";

/** After losing a race, the watch normally requeues the CR well before this. */
const OUTDATED_RETRY_MS = 1_000;

/** Reconciles the objects of one entry, by key. */
export class Reconciler {
  readonly #context: Context;
  readonly #memories = new Map<string, { uid: string | undefined; memory: Memory }>();
  readonly #departed = new Set<string>();

  constructor(context: Context) {
    this.#context = context;
  }

  async reconcile(key: string, signal: AbortSignal): Promise<Outcome> {
    const cr = this.#context.store.get(key);
    try {
      if (cr) return await this.#runPass(cr, signal);
      this.#memories.delete(key);
      if (this.#departed.has(key)) await this.#release(key, signal);
      return { result: "done" };
    } catch (thrown) {
      const error = thrown instanceof Reported ? thrown.cause : thrown;
      const isGone = hasCode(error, 404) && !!cr && error.message.includes(`"${cr.metadata.name}" not found`);
      return isOutdated(error) || isGone
        ? { result: "requeue", afterMs: OUTDATED_RETRY_MS }
        : { result: "retry", error };
    } finally {
      this.#context.observer.endPass(key);
    }
  }

  /** Notes an object that is no longer in the cache. With a selector, it may have left the selection and still exist. */
  noteDeparture(cr: KubeObject): boolean {
    const { plan, marks } = this.#context;
    const isSelective = plan.entry.labelSelector || plan.entry.fieldSelector;
    const needsRelease = !!isSelective && plan.manages && hasOurFinalizer(cr, marks, plan.entry.finalizers);
    if (needsRelease) this.#departed.add(keyOf(cr.metadata));
    return needsRelease;
  }

  /** Notes a child's deletion. A Job may be cleaned up before any pass has seen how it ended. */
  noteChildGone(key: string, child: KubeObject): void {
    const cr = this.#context.store.get(key);
    if (!cr) return;
    const reference = child.metadata.ownerReferences?.find((candidate) => refersTo(cr, candidate));
    const isOfThisCr = reference
      ? reference.uid === cr.metadata.uid
      : (child.metadata.creationTimestamp ?? "") > (cr.metadata.creationTimestamp ?? "");
    if (!isOfThisCr) return;
    const memory = this.#memoryOf(cr);
    if (memory.removed?.delete(child.metadata.uid)) return;
    const groupKind = groupKindOfObject(child);
    if (groupKind === JOB) (memory.goneJobs ??= new Map()).set(keyOf(child.metadata), recordOf(child));
    else (memory.deleted ??= new Set()).add(childKey(groupKind, child.metadata));
  }

  async #runPass(cr: KubeObject, signal: AbortSignal): Promise<Outcome> {
    const pass = new Pass(this.#context, cr, this.#memoryOf(cr), signal);
    this.#departed.delete(pass.key);
    try {
      if (!cr.metadata.deletionTimestamp) await converge(pass);
      else if (this.#context.plan.manages) await finalize(pass);
    } catch (error) {
      if (await reportFailure(pass, error)) throw error;
    }
    return pass.requeueAfterMs === undefined ? { result: "done" } : { result: "requeue", afterMs: pass.requeueAfterMs };
  }

  #memoryOf({ metadata }: KubeObject): Memory {
    const known = this.#memories.get(keyOf(metadata));
    if (known && known.uid === metadata.uid) return known.memory;
    const memory = {};
    this.#memories.set(keyOf(metadata), { uid: metadata.uid, memory });
    return memory;
  }

  /** A CR that left the selection keeps its children, but nothing would ever remove our finalizer from it. */
  async #release(key: string, signal: AbortSignal): Promise<void> {
    const { client, marks, plan, log } = this.#context;
    const { resource } = this.#context.kind();
    const cr = await client.get(resource, nameOfKey(key), { signal });
    if (cr && !this.#context.store.get(key) && hasOurFinalizer(cr, marks, plan.entry.finalizers)) {
      const finalizers = foreignFinalizers(cr, marks, plan.entry.finalizers);
      const patch = { metadata: { resourceVersion: cr.metadata.resourceVersion, finalizers } };
      await client.patch(resource, cr.metadata, patch, { fieldManager: marks.manager, signal });
      log.info("It left the selection, so it keeps its children and loses the finalizer", { object: key });
    }
    this.#departed.delete(key);
  }
}
