import { jsonEqual } from "../../common/json.ts";
import { usesOnDelete } from "../../compile/needs.ts";
import type { Revision } from "../../compile/revision.ts";
import { isBuiltinGroup } from "../../kube/builtin-kinds.ts";
import type { WriteOptions } from "../../kube/client.ts";
import { ApiError } from "../../kube/errors.ts";
import { keyOf, type KubeObject, resourceName } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { type Marks, type Owner, ownerOf } from "../../metadata/marks.ts";
import { Mask } from "../../metadata/mask.ts";
import { isPaused } from "../../metadata/requests.ts";
import { formatState, parseState, readState, type State } from "../../metadata/state.ts";
import type { Child } from "../../render/child.ts";
import { takesStatus } from "../../render/status.ts";
import { asSeenByTemplates } from "../../render/world.ts";
import type { Context } from "../context.ts";
import type { Parent } from "../decide/facts.ts";
import type { LastStored } from "../memory/memory.ts";
import { ownState } from "./provenance.ts";

/** The CR during one reconcile. It follows our own writes, and holds the changes to its state until they are saved. */
export class CrWriter implements Parent {
  readonly revision: Revision;
  readonly hasHooks: boolean;
  readonly marks: Marks;
  readonly kind: KindInfo;
  readonly owner: Owner;
  readonly mask = new Mask();
  /** For every write that is made for this CR. */
  readonly writing: WriteOptions & { fieldManager: string };
  readonly #context: Context;
  readonly #stored: LastStored;
  #cr: KubeObject;
  #state: State;

  constructor(context: Context, cr: KubeObject, stored: LastStored, signal: AbortSignal) {
    this.#context = context;
    this.#stored = stored;
    this.revision = context.revision;
    this.hasHooks = !!(context.hooks ?? context.revision.entry.hooks);
    this.marks = context.marks;
    this.kind = context.kind();
    this.owner = ownerOf(cr);
    this.writing = { fieldManager: this.marks.manager, signal, redact: this.mask.text };
    this.#cr = this.mask.note(cr);
    const { name, namespace, uid } = cr.metadata;
    for (const word of [name, namespace, cr.kind, resourceName(this.kind.resource)]) this.mask.addName(word);
    const state = readState(cr, context.marks);
    // `kubectl replace` drops the annotation, and applying an exported CR brings another's.
    this.#state = state.uid === uid || !stored.state ? state : parseState(stored.state);
  }

  get cr(): KubeObject {
    return this.#cr;
  }

  get state(): State {
    return this.#state;
  }

  stage(changes: Partial<State> | undefined): void {
    if (changes) this.#state = { ...this.#state, ...changes };
  }

  /** Makes the state this CR's own, if it has none or came with a copy's. The next save stores it. */
  async recogniseState(): Promise<void> {
    const { uid } = this.cr.metadata;
    if (this.state.uid === uid) return;
    this.#state = { ...await ownState(this, () => this.fetch()), uid };
    this.#stored.state = formatState(this.state);
  }

  /**
   * Stores the state and `others`, if anything changed. It is a guarded patch and never an apply, because this CR may
   * also be a child, and then the two applies would erase each other's fields.
   */
  async save(
    changes: Partial<State> = {},
    others: { finalizers?: string[]; annotations?: Record<string, string | null> } = {},
  ): Promise<void> {
    const { metadata } = this.cr;
    const { stateAnnotation } = this.marks;
    const { finalizers = metadata.finalizers ?? [], annotations } = others;
    const stored = metadata.annotations?.[stateAnnotation];
    const changed = { ...this.state, ...changes };
    const owner = changed.made.length > 0 ? this.owner.words : undefined;
    const state = { ...changed, owner, uid: metadata.uid, katalog: this.#context.katalog };
    // An object for which nothing is written needs no claim.
    const isBlank = () => !formatState({ ...state, uid: undefined, katalog: undefined, hookChildren: undefined });
    const annotation = stored === undefined && !takesStatus(this.kind) && isBlank() ? undefined : formatState(state);
    if (annotation !== stored || annotations || !jsonEqual(finalizers, metadata.finalizers ?? [])) {
      await this.#patch(finalizers, { ...annotations, [stateAnnotation]: annotation ?? null });
    }
    this.#state = state;
    // The cache's own string, so that remembering it costs nothing.
    this.#stored.state = this.cr.metadata.annotations?.[stateAnnotation];
  }

  /** Changes annotations, and stores nothing else. */
  annotate(annotations: Record<string, string | null>): Promise<void> {
    return this.#patch(this.cr.metadata.finalizers ?? [], annotations);
  }

  /** Takes the answer to a write that was guarded by resourceVersion, so that it holds nobody else's change. */
  accept(answer: KubeObject): void {
    const cached = this.#context.store.remember(answer);
    this.#cr = cached.metadata.resourceVersion === answer.metadata.resourceVersion ? cached : answer;
  }

  /** The whole CR, from the server. */
  fetch(): Promise<KubeObject | undefined> {
    return this.#context.client.get(this.kind.resource, this.cr.metadata, { signal: this.writing.signal });
  }

  /** For before a reference is put back. If `--cascade=orphan` has just removed it, that would undo the orphaning. */
  async confirmAlive(): Promise<void> {
    const fresh = await this.fetch();
    if (!fresh || fresh.metadata.uid !== this.cr.metadata.uid || fresh.metadata.deletionTimestamp) {
      throw new Superseded();
    }
  }

  /** For before a deletion, since a newer spec may want the child. */
  async confirmUnchanged(): Promise<void> {
    const fresh = await this.fetch();
    if (!fresh || isPaused(fresh) || !jsonEqual(whatIsAsked(fresh), whatIsAsked(this.cr))) {
      throw new ApiError(409, `${this.cr.kind} ${keyOf(this.cr.metadata)} changed while it was being reconciled`);
    }
  }

  async #patch(finalizers: string[], annotations: Record<string, string | null>): Promise<void> {
    const { metadata } = this.cr;
    const { resourceVersion } = metadata;
    const patch = { metadata: { resourceVersion, finalizers: finalizers.length > 0 ? finalizers : null, annotations } };
    const { client, store } = this.#context;
    const saved = await client.patch(this.kind.resource, metadata, patch, this.writing);
    if (metadata.deletionTimestamp && finalizers.length === 0) store.forget(this.cr);
    else this.accept(saved);
  }
}

/** Saves the state and puts the finalizers on, in one write, before anything that would need cleaning up. */
export async function protect(writer: CrWriter, children: readonly Child[]): Promise<void> {
  const { revision, hasHooks, cr, marks, state, kind } = writer;
  const present = cr.metadata.finalizers ?? [];
  const needsOurs = usesOnDelete(revision) || revision.patches.length + revision.operations.length > 0 || hasHooks ||
    present.includes(marks.finalizer) ||
    (isBuiltinGroup(kind.resource.group)
      ? children.some(({ ownership }) => !ownership.reference)
      : revision.children.length > 0);
  const extra = revision.entry.finalizers || [];
  const wanted = revision.entry.finalizers === false ? [] : [...needsOurs ? [marks.finalizer] : [], ...extra];
  const kept = present.filter((name) =>
    wanted.includes(name) || (name !== marks.finalizer && !state.finalizers.includes(name))
  );
  await writer.save({ finalizers: extra }, { finalizers: [...new Set([...kept, ...wanted])] });
}

/** The cache doesn't show yet that the CR is being deleted. Its watch will requeue it. */
export class Superseded extends Error {}

/** A CR without its status and our own bookkeeping. */
function whatIsAsked(cr: KubeObject): KubeObject {
  const { metadata: { name, uid, labels, annotations, deletionTimestamp }, status: _, ...rest } = asSeenByTemplates(cr);
  return { ...rest, metadata: { name, uid, labels, annotations, deletionTimestamp } };
}

/** Whether two versions of an object show the same spec and metadata. Its status may have moved on. */
export function isSameGeneration(a: KubeObject, b: KubeObject): boolean {
  const { uid, generation, resourceVersion } = a.metadata;
  if (uid !== b.metadata.uid || generation !== b.metadata.generation) return false;
  return resourceVersion === b.metadata.resourceVersion || jsonEqual(whatIsAsked(a).metadata, whatIsAsked(b).metadata);
}
