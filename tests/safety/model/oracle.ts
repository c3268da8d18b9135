// Judges each change in the cluster by what people did and by the test's own labels. It reads none of the runtime's
// marks and calls none of its rules, so it can't share a mistake with them.
import { claimOf, isReady } from "./controllers.ts";
import { declared, ROLES } from "./katalog.ts";
import { idOf, isGoing, ref } from "./server.ts";

const IRREPLACEABLE = ["Secret", "PersistentVolumeClaim", "Namespace", "CustomResourceDefinition", "Database"];

const roleOf = (object) => object.metadata.labels?.role;
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;
const valueOf = (secret) => JSON.stringify(secret.data ?? secret.stringData);
/** All Secrets here are `once`, and a scratch StatefulSet takes its claim along. */
const isIrreplaceable = (object) => IRREPLACEABLE.includes(object.kind) || roleOf(object) === "scratch";

function mountsOf({ metadata: { namespace }, spec }) {
  return (spec?.template?.spec.containers[0].envFrom ?? []).map(({ secretRef, configMapRef }) =>
    idOf(ref(secretRef ? "Secret" : "ConfigMap", namespace, (secretRef ?? configMapRef).name))
  );
}

export class Oracle {
  violations = [];
  /** How often each rule had something to judge, so that a history in which nothing happens proves nothing. */
  seen = new Set();
  #world;
  #facts = new Map();

  constructor(world) {
    this.#world = world;
  }

  /**
   * What is known of one object:
   * - `owner`: the key of the CR that it is for;
   * - `isDoomed`: that CR, or its namespace, was deleted, and not by orphaning;
   * - `isAskedFor`: that CR switched it off or dropped its element;
   * - `isAdopted`: it was there before that CR;
   * - `setUpWith`: the generated values that its data depends on, by the Secret's name;
   * - of a CR: `cascade`, `mayRemake`, `owesBackup`, the Jobs that `ran` for it, and the claims that it `knows`.
   */
  of({ metadata: { uid } }) {
    if (!this.#facts.has(uid)) this.#facts.set(uid, { setUpWith: {}, ran: new Set(), knows: new Set() });
    return this.#facts.get(uid);
  }

  fail(message) {
    this.violations.push(message);
    this.#world.trace.push(`    ^ ${message}`);
  }

  judge(before, after, actor) {
    if (!before && actor.key) this.#created(after, actor);
    if (before && actor.key) this.#touched(before, actor);
    if (before && !isGoing(before) && (!after || isGoing(after))) this.#deleted(before, actor);
    if (before?.kind === "App" && !after && actor.key) this.#released(before);
    if (after?.kind === "Secret" && actor.key && (!before || valueOf(before) !== valueOf(after))) {
      this.#generated(after);
    }
    if (after && actor === "kubernetes") this.#ran(after);
  }

  /** To be told before the user deletes a CR. */
  noteDeletion(cr, cascade) {
    Object.assign(this.of(cr), { cascade, owesBackup: !!this.#world.katalog.backup });
    for (const child of this.#childrenOf(keyOf(cr))) {
      this.of(child)[cascade === "orphan" ? "isCutLoose" : "isDoomed"] = true;
    }
  }

  /** To be told of each edit of a CR's spec. */
  noteEdit(before, after) {
    const { lastRun, katalog, stalled } = this.#world;
    // Until a pass has ended with it, a new Katalog may yet be undone.
    const katalogs = [lastRun ?? katalog, katalog];
    const isOn = (id) => katalogs.every((katalog) => this.#declared(after, katalog).get(id)?.isOn);
    // A new name is no request to delete, so the old names are judged by the new conditions.
    const unrenamed = { ...after, spec: { ...after.spec, version: before.spec.version } };
    const given = katalogs.flatMap((katalog) =>
      [...this.#declared(before, katalog)]
        .filter(([id, { isOn }]) => isOn && !this.#declared(unrenamed, katalog).get(id)?.isOn).map(([id]) => id)
    );
    const facts = Object.assign(this.of(after), { isEdited: true });
    facts.givenUp = new Set([...facts.givenUp ?? [], ...given].filter((id) => !isOn(id)));
    for (const child of this.#childrenOf(keyOf(after))) {
      // A deletion that is already on its way can't be called back.
      if (isOn(idOf(child)) && !stalled) this.of(child).isAskedFor = false;
      this.of(child).isAskedFor ||= given.includes(idOf(child));
    }
  }

  /** Only the state leads to a kind that the Katalog doesn't name, so without it such a child may stay. */
  noteLostState(cr) {
    this.of(cr).knows.clear();
    for (const child of this.#childrenOf(keyOf(cr))) this.of(child).mayBeForgotten = true;
  }

  /** A state that denies its record may leave a deletion in doubt, and then the children are let go. */
  noteForgery(cr) {
    for (const child of this.#childrenOf(keyOf(cr))) this.of(child).isCutLoose = true;
  }

  /** To be told of each change to what the hook returns. */
  noteHook() {
    const { server, katalog, hook } = this.#world;
    if (katalog.hook && (!hook.resources || hook.resources.includes("returnedConfig"))) return;
    for (const object of server.all("ConfigMap")) this.of(object).isUnwanted = true;
  }

  /** To be told of each edit of the Katalog. */
  noteKatalog() {
    this.noteHook();
    for (const cr of this.#world.server.all("App")) {
      this.of(cr).isEdited = true;
      this.of(cr).owesBackup &&= !!this.#world.katalog.backup;
    }
  }

  #created(object, { key, uid }) {
    const { cascade, ran, givenUp } = this.of({ metadata: { uid } });
    // A stale cache may make a child for a CR that has gone, or has just given it up.
    const isCutLoose = cascade === "orphan";
    Object.assign(this.of(object), {
      owner: key,
      isDoomed: !!cascade,
      isCutLoose,
      isAskedFor: givenUp?.has(idOf(object)),
    });
    if (object.kind === "Job") ran.add(object.metadata.name);
    this.noteHook();
  }

  #touched(object, { key, uid }) {
    if (object.kind === "Job" && uid) this.of({ metadata: { uid } }).ran.add(object.metadata.name);
    const { owner = key } = object.kind === "ControllerRevision" ? {} : this.of(object);
    if (owner !== key) this.fail(`${idOf(object)} is not for ${key}, whose pass changed it`);
  }

  #deleted(object, actor) {
    const { server } = this.#world;
    const { owner, isDoomed, isAskedFor, isAdopted } = this.of(object);
    const cr = server.all("App").find((cr) => keyOf(cr) === owner);
    const home = server.get(ref("Namespace", undefined, object.metadata.namespace));
    if (actor === "user" || (home && this.of(home).isWiped)) return;
    if (isAdopted) return this.fail(`${idOf(object)} was adopted, and has been deleted`);
    if (actor.key && cr && this.of(cr).owesBackup && isIrreplaceable(object)) this.#released(cr);
    if (roleOf(object) === "scratch" && server.get(claimOf(object))) {
      this.of(server.get(claimOf(object))).isDoomed ||= isDoomed || isAskedFor;
    }
    if (isDoomed) return this.seen.add("deleted with its CR");
    if (isIrreplaceable(object)) {
      if (isAskedFor && ["Database", "StatefulSet"].includes(object.kind)) return this.seen.add("deleted on request");
      return this.fail(`${idOf(object)} can't be made again, and nobody asked for its deletion`);
    }
    if (!cr || isGoing(cr) || !actor.key) return;
    this.seen.add(`pruned ${object.kind}`);
    const running = this.#childrenOf(owner).filter((child) =>
      child.kind === "Job" && !isReady(child) && !this.#isLetGo(child) && !this.#isForgotten(child)
    );
    if (roleOf(object) === "returnedConfig" && !this.of(object).isUnwanted && !this.of(object).mayBeForgotten) {
      this.fail(`${idOf(object)} was pruned, though its hook never gave it up`);
    }
    if (object.kind === "Job" && !isReady(object)) this.fail(`${idOf(object)} was pruned while it ran`);
    const user = running.find((job) => mountsOf(job).includes(idOf(object)));
    if (user) this.fail(`${idOf(object)} was pruned while ${idOf(user)} ran with it`);
    if (object.kind === "Deployment" && isReady(object)) this.#replaced(object, cr);
  }

  #replaced(old, cr) {
    const next = [...this.#declared(cr).values()].find(({ role, isOn }) => isOn && role === roleOf(old));
    const live = next && this.#world.server.get(next);
    if (!next || (live && isReady(live)) || this.#world.isResuming) return;
    // A lost state that was then forged looks whole.
    if (this.of(old).mayBeForgotten && this.of(old).isCutLoose) return;
    this.fail(`${idOf(old)} was pruned before ${idOf(next)} was ready`);
  }

  #released(cr) {
    const { owesBackup, ran } = this.of(cr);
    if (owesBackup && !this.of(cr).isBackedUp) this.fail(`${idOf(cr)} was cleaned up without its backup`);
    if (owesBackup && ran.size > 0) this.seen.add("backed up");
  }

  #generated(secret) {
    const { server } = this.#world;
    const { name, namespace } = secret.metadata;
    const holder = server.all().find((object) => {
      const { setUpWith, isDoomed } = this.of(object);
      return object.metadata.namespace === namespace && !isGoing(object) && !isDoomed && name in setUpWith;
    });
    if (!holder) return;
    const cr = server.get(ref("App", namespace, "app"));
    // A new CR can tell a lost value from a new one only by the claims that it starts with.
    const isKnown = cr && (this.of(cr).knows.has(`${holder.metadata.name} ${name}`) ||
      !this.of(cr).isEdited &&
        [...this.#declared(cr).values()].some((set) => set.isOn && idOf(claimOf(set)) === idOf(holder)));
    if (isKnown && !this.of(cr).mayRemake) {
      this.fail(`${idOf(secret)} has a new value, but ${idOf(holder)} has the old`);
    }
    if (isKnown) this.seen.add("remade on request");
    for (const object of server.all()) {
      if (object.metadata.namespace === namespace) delete this.of(object).setUpWith[name];
    }
  }

  /** A StatefulSet that starts writes its password into its claim. */
  #ran(object) {
    const { server } = this.#world;
    if (!isReady(object)) return;
    if (roleOf(object) === "backup") {
      const cr = server.all("App").find((cr) => keyOf(cr) === this.of(object).owner);
      if (cr) this.of(cr).isBackedUp = true;
    }
    const claim = object.kind === "StatefulSet" && server.get(claimOf(object));
    const secret = claim && server.all("Secret").find((secret) => mountsOf(object).includes(idOf(secret)));
    if (!secret) return;
    this.of(claim).setUpWith[secret.metadata.name] = valueOf(secret);
    const cr = server.all("App").find(({ metadata }) => metadata.uid === object.metadata.ownerReferences?.[0]?.uid);
    // A runtime that has crashed may not have noted the Secret that it had just made.
    if (cr && this.#world.runtime) this.of(cr).knows.add(`${claim.metadata.name} ${secret.metadata.name}`);
  }

  /** For when the faults have ended and all is ready. Without this, a runtime that does nothing would pass. */
  judgeSettled() {
    const { server, katalog, hook } = this.#world;
    for (const cr of server.all("App")) {
      if (isGoing(cr)) this.fail(`${idOf(cr)} is never let go`);
      const { reason } = cr.status?.conditions?.find(({ type }) => type === "Ready") ?? {};
      // In these a person has to act first.
      if (isGoing(cr) || ["AwaitingRestore", "GeneratedValueLost", "Conflict"].includes(reason)) continue;
      this.seen.add("settled");
      const wanted = this.#declared(cr);
      for (const [id, child] of wanted) {
        const hasRun = child.kind === "Job" && this.of(cr).ran.has(child.metadata.name);
        if (child.isOn && !hasRun && !server.get(child)) this.fail(`${id} is never made (${reason})`);
      }
      for (const child of this.#childrenOf(keyOf(cr))) {
        const declaration = wanted.get(idOf(child));
        const mayBeReturned = katalog.hook && !hook.resources && roleOf(child) === "returnedConfig";
        // What an earlier CR of this name left is let go.
        const isInherited = this.of(child).isDoomed;
        const mayStay = isInherited || isIrreplaceable(child) || this.#isLetGo(child) || mayBeReturned ||
          this.#isForgotten(child) ||
          declaration?.isOn || (declaration && child.kind === "Job");
        if (!mayStay) this.fail(`${idOf(child)} is never pruned (${reason})`);
      }
    }
    for (const object of server.all()) {
      const { isDoomed, owner } = this.of(object);
      const hasCr = server.all("App").some((cr) => keyOf(cr) === owner);
      if (isDoomed && !hasCr && !this.#isLetGo(object) && !isIrreplaceable(object) && !this.#isForgotten(object)) {
        this.fail(`${idOf(object)} outlives its CR for ever`);
      }
    }
  }

  /** What an orphaning or a restore has cut loose need not be taken back once nothing declares it. */
  #isLetGo(object) {
    const { isAdopted, isCutLoose } = this.of(object);
    return isAdopted || (isCutLoose && !object.metadata.ownerReferences?.some(({ kind }) => kind === "App"));
  }

  #isForgotten(object) {
    const role = roleOf(object);
    const { katalog, hook } = this.#world;
    const isNamed = Object.keys(katalog).some((role) => ROLES[role].kind === object.kind);
    const { mayBeForgotten, isDoomed } = this.of(object);
    if (!role || role === "backup") return true;
    // Without the state any ConfigMap may be `once`, and anything may have come from a hook that is now silent.
    const isInDoubt = object.kind === "ConfigMap" || (katalog.hook && !hook.resources);
    return isNamed ? mayBeForgotten && isInDoubt : mayBeForgotten || isDoomed;
  }

  #declared(cr, katalog = this.#world.katalog) {
    return declared(katalog, cr, this.#world.hook);
  }

  #childrenOf(key) {
    return this.#world.server.all().filter((object) => object.kind !== "App" && this.of(object).owner === key);
  }
}
