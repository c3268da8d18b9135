// An API server in memory. Every call is made by an actor: "user", "kubernetes", or one pass of the runtime.
import { ApiError } from "../../../src/kube/errors.ts";
import { copy, isSame, mergePatch, withApplied, withOwners } from "./fields.ts";

const CASCADE_FINALIZERS = { foreground: "foregroundDeletion", orphan: "orphan" };

export const ref = (kind, namespace, name) => ({ kind, metadata: { namespace, name } });
export const idOf = ({ kind, metadata: { namespace, name } }) => `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
export const isGoing = (object) => !!object.metadata.deletionTimestamp;

const managerOf = (actor) => actor.manager ?? actor;
const contentOf = ({ metadata: _, status: __, ...content }) => content;

export class Server {
  /** Each hears `(before, after, actor)` for every change. */
  listeners = new Set();
  /** Every change, for watches to start from. A change's resourceVersion is its place in here, plus 2. */
  changes = [];
  #objects = new Map();
  #clock;

  constructor(clock) {
    this.#clock = clock;
  }

  get version() {
    return this.changes.length + 1;
  }

  get(target) {
    return this.#objects.get(idOf(target));
  }

  all(kind) {
    return [...this.#objects.values()].filter((object) => !kind || object.kind === kind);
  }

  create(object, actor) {
    if (this.get(object)) throw new ApiError(409, `${idOf(object)} already exists`);
    const { status: _, ...body } = copy(object);
    // A backup tool that keeps managedFields puts them back as they were.
    const owned = body.metadata.managedFields ? body : withOwners(undefined, body, updateBy(actor));
    return this.#insert(owned, actor);
  }

  apply(object, actor, subresource, resource) {
    const before = this.get(object);
    const writer = { manager: managerOf(actor), operation: "Apply", subresource };
    if (before || subresource) this.#check({ ...object, resource }, object.metadata);
    else if (object.metadata.uid) throw new ApiError(409, `${idOf(object)} has gone`);
    const after = withApplied(before, copy(object), writer);
    return before ? this.#update(before, after, actor) : this.#insert(after, actor);
  }

  patch(target, patch, actor) {
    const before = this.#check(target, patch.metadata);
    const writer = updateBy(actor, patch.status && "status");
    return this.#update(before, withOwners(before, mergePatch(before, copy(patch)), writer), actor);
  }

  /** Gives the object while it is terminating. */
  delete(target, actor, { cascade, uid, resourceVersion } = {}) {
    const before = this.get(target);
    if (!before) return undefined;
    if (uid && uid !== before.metadata.uid) throw new ApiError(409, `${idOf(target)} has been replaced`);
    this.#check(target, { resourceVersion });
    if (isGoing(before)) return before;
    const added = [CASCADE_FINALIZERS[cascade], before.kind === "Namespace" && "kubernetes"].filter(Boolean);
    const finalizers = [...before.metadata.finalizers ?? [], ...added];
    const metadata = { finalizers, deletionTimestamp: this.#now(), generation: before.metadata.generation + 1 };
    this.#update(before, mergePatch(before, { metadata }), actor);
    return this.get(target);
  }

  #check(target, { uid, resourceVersion } = {}) {
    const live = this.get(target);
    if (!live) throw new ApiError(404, `${target.resource} "${target.metadata.name}" not found`);
    if (uid && uid !== live.metadata.uid) {
      throw new ApiError(422, "field is immutable", { causes: [{ field: "metadata.uid" }] });
    }
    if (resourceVersion && resourceVersion !== live.metadata.resourceVersion) {
      throw new ApiError(409, `${idOf(target)} has been modified`);
    }
    return live;
  }

  #insert(object, actor) {
    const { namespace } = object.metadata;
    const home = namespace && this.get(ref("Namespace", undefined, namespace));
    if (namespace && !home) throw new ApiError(404, `namespaces "${namespace}" not found`);
    if (home && isGoing(home)) {
      throw new ApiError(403, `${namespace} is being terminated`, { causes: [{ reason: "NamespaceTerminating" }] });
    }
    const metadata = { uid: `uid-${this.version}`, generation: 1, creationTimestamp: this.#now() };
    return this.#commit(undefined, mergePatch(object, { metadata }), actor);
  }

  #update(before, after, actor) {
    const { finalizers = [] } = after.metadata;
    if (isGoing(before) && finalizers.some((name) => !before.metadata.finalizers.includes(name))) {
      throw new ApiError(422, "no new finalizers can be added if the object is being deleted");
    }
    if (isGoing(after) && finalizers.length === 0) return this.#commit(before, undefined, actor) ?? after;
    if (isSame(before, after)) return before;
    const generation = after.metadata.generation + Number(!isSame(contentOf(before), contentOf(after)));
    return this.#commit(before, mergePatch(after, { metadata: { generation } }), actor);
  }

  #commit(before, next, actor) {
    const after = next && mergePatch(next, { metadata: { resourceVersion: String(this.version + 1) } });
    if (after) this.#objects.set(idOf(after), after);
    else this.#objects.delete(idOf(before));
    this.changes.push([before, after]);
    for (const listener of this.listeners) listener(before, after, actor);
    return after;
  }

  #now() {
    return this.#clock.date().toISOString().replace(/\.\d+/, "");
  }
}

function updateBy(actor, subresource) {
  return { manager: managerOf(actor), operation: "Update", subresource };
}
