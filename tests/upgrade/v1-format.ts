// The stored format of the first release, read from its documentation. It uses nothing of src/, so that a change
// there can't alter both what is loaded and what reads it.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";

export const PREFIX = "orkestra.orkspace.io/";
const HASH = `${PREFIX}hash`;

function hashOf(text) {
  return createHash("sha256").update(text).digest("hex").slice(0, 32);
}

function sortedJson(value) {
  const sorted = (_key, item) =>
    item?.constructor === Object ? Object.fromEntries(Object.keys(item).sort().map((key) => [key, item[key]])) : item;
  return JSON.stringify(value, sorted);
}

/** "Hash of the child as key-sorted JSON, without its ignored fields". Claim templates count by name. */
function contentHash(applied, { ignoresReplicas }) {
  const child = structuredClone(applied);
  const { metadata, spec } = child;
  delete metadata.uid;
  delete metadata.resourceVersion;
  delete metadata.annotations[HASH];
  delete metadata.annotations[`${PREFIX}installed-by`];
  if (Object.keys(metadata.annotations).length === 0) delete metadata.annotations;
  if (ignoresReplicas) delete spec.replicas;
  if (spec?.volumeClaimTemplates) spec.volumeClaimTemplates = spec.volumeClaimTemplates.map((t) => t.metadata.name);
  return hashOf(sortedJson(child));
}

/** Restates what the default instance recorded, as `instance` would have written it under other names and uids. */
export class Restatement {
  #instance;
  #records;
  #replacements;

  /** `names` are pairs of an old text and a new one. */
  constructor(records, instance, names) {
    this.#instance = instance;
    this.#records = records;
    this.#replacements = new Map(names);
    for (const { object: { metadata: { annotations = {} } } } of records) {
      const [owner, installer] = [annotations[`${PREFIX}owner`], annotations[`${PREFIX}installed-by`]];
      if (owner) this.#replacements.set(hashOf(owner), hashOf(this.text(owner)));
      if (installer) this.#replacements.set(hashOf(installer), hashOf(installer.replace("default", instance)));
    }
  }

  /** A uid shows in owner references, keys of `managedFields`, the state, and whatever a template made of it. */
  noteUid(recorded, live) {
    this.#replacements.set(recorded, live);
  }

  text(text) {
    const olds = [...this.#replacements.keys()].map((old) => old.replaceAll(".", "\\."));
    return text.replace(new RegExp(olds.join("|"), "g"), (old) => this.#replacements.get(old));
  }

  value(value) {
    const text = this.text(JSON.stringify(value))
      .replace(/(?<="manager":"orkestra(-status|-handover)?)(?=")/g, `-${this.#instance}`)
      .replace(/(?<=orkspace\.io\/(cleanup|state))(?=\\?")/g, `-${this.#instance}`)
      .replace(/(?<=orkspace\.io\/(runtime|installed-by)":")default/g, this.#instance);
    return JSON.parse(text);
  }

  object({ object, applied }) {
    const restated = this.value(object);
    const hash = applied?.metadata.annotations?.[HASH];
    if (!hash) return restated;
    const ignoresReplicas = this.#records.some(({ object: { spec } }) =>
      spec?.scaleTargetRef?.kind === object.kind && spec.scaleTargetRef.name === object.metadata.name
    );
    assert.equal(contentHash(applied, { ignoresReplicas }), hash, `The hash of ${object.metadata.name} is misread`);
    restated.metadata.annotations[HASH] = contentHash(this.value(applied), { ignoresReplicas });
    return restated;
  }
}
