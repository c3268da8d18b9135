// Turns the changes of one CR's dry run into findings that are safe to show.
import { asList, asObject, getKey, type Json, withPath } from "../../common/json.ts";
import { type Leaves, leavesOf } from "../../common/leaves.ts";
import { Sensitivity } from "../../compile/sensitivity.ts";
import type { Stall } from "../../expression/errors.ts";
import { keyOf, type KubeObject } from "../../kube/objects.ts";
import { conditionOf } from "../../metadata/conditions.ts";
import { CLAIM, groupKindOfObject, HASH_ANNOTATION } from "../../metadata/marks.ts";
import type { Mask } from "../../metadata/mask.ts";
import { readState } from "../../metadata/state.ts";
import {
  type Block,
  type Change,
  explainUndeclared,
  isBlock,
  isRemoval,
  isWrite,
  type Removal,
} from "../../reconcile/change.ts";
import type { Parent } from "../../reconcile/decide/facts.ts";
import { isLeftOver } from "../../reconcile/decide/safety.ts";
import { isSecretField } from "../../reconcile/decide/stamps.ts";
import { childKey } from "../../render/candidates.ts";
import type { Effect } from "./dry-client.ts";
import { changesBetween, contentOf, isPublicInSecret, maskedChange, type MayShow, reorderings } from "./fields.ts";
import type { Finding } from "./findings.ts";

const UNCHECKED = "The server can't check it until its namespace exists";
/** Moving a template within its file changes nothing. */
const POSITION = / \([^()]*:\d+\)/;

interface Evidence {
  /** As it is in the cluster. */
  readonly cr: KubeObject;
  readonly parent: Parent;
  readonly changes: readonly Change[];
  /** What the server made of each object's writes, which gives the fields that differ. */
  readonly effects: readonly Effect[];
  /** About objects that are no children. */
  readonly others: readonly Finding[];
  readonly stall?: Stall;
  readonly failure?: string;
}

export class Explanation {
  readonly #evidence: Evidence;
  readonly #mask: Mask;

  constructor(evidence: Evidence) {
    this.#evidence = evidence;
    this.#mask = evidence.parent.mask;
    for (const { before } of evidence.effects) if (before) this.#mask.note(before);
  }

  findings(): Finding[] {
    const { cr, changes, effects, stall, failure } = this.#evidence;
    const written = Map.groupBy(effects.filter(({ isWritten }) => isWritten), ({ key }) => key);
    const findings = [
      // An object may be written twice, and is shown once.
      ...[...Map.groupBy(changes.filter((change) => !isBlock(change)), objectOf)]
        .flatMap(([key, ofObject]) => this.#ofObject(ofObject, written.get(key)?.[0]) ?? []),
      ...this.#evidence.others,
      ...changes.filter(isBlock).flatMap((change) => change.blocker.awaitsHook ? [] : this.#ofBlock(change)),
    ];
    if (stall) findings.push(this.#ofStall(stall));
    if (failure) findings.push({ action: "fail", ...this.#self, message: failure });

    const own = written.get(childKey(groupKindOfObject(cr), cr.metadata)) ?? [];
    const status = own.find(({ subresource }) => subresource);
    if (status) findings.push(...this.#ofStatus(status.after!, findings));
    const metadata = own.find(({ subresource }) => !subresource);
    if (metadata) findings.push(...this.#ofFinalizers(metadata.after!));
    const masked = (text: string | undefined) => text && this.#mask.text(text);
    const owner = keyOf(cr.metadata);
    return findings.map((finding) => ({
      ...finding,
      name: masked(finding.name),
      message: masked(finding.message),
      owner,
    }));
  }

  get #self(): Pick<Finding, "kind" | "name"> {
    const { kind, metadata } = this.#evidence.cr;
    return { kind, name: keyOf(metadata) };
  }

  #ofObject(changes: readonly Change[], effect: Effect | undefined): Finding | undefined {
    const removal = changes.find(isRemoval);
    if (removal) return findingOfRemoval(removal);
    if (!effect?.after) return undefined;
    const { resource: { kind }, name, before, after, isUnchecked } = effect;
    const about = { kind, name: keyOf(name), message: isUnchecked ? UNCHECKED : undefined };
    const has = (is: Change["is"]) => changes.some((change) => change.is === is);
    if (has("create") || !before) return { action: "create", ...about };

    const mayShow = kind === "Secret" ? isPublicInSecret : () => true;
    const mayShowOld: MayShow = (path, value) => !isSecretField(before, path) && !this.#mayBeUnmarked(path, value);
    // No server has filled in a replacement's defaults, so what it lacks is no change.
    const fields = [
      ...changesBetween(contentOf(before), contentOf(after)),
      ...reorderings(before.spec, after.spec, "spec"),
    ]
      .filter((change) => !has("recreate") || change.new !== undefined)
      .map((change) => maskedChange(change, this.#mask, mayShow, mayShowOld));
    if (has("recreate")) return { action: "recreate", ...about, fields };
    const adoption = changes.find((change) => change.is === "adopt");
    if (adoption) return { action: "adopt", ...about, fields, message: explainUndeclared("It", adoption.undeclared) };
    const rotation = changes.find((change) => isWrite(change) && change.child.rotation?.is === "due");
    if (rotation) {
      return { action: "change", ...about, fields, message: `It gets new values, because ${rotation.reason}` };
    }
    if (fields.length > 0) return { action: "change", ...about, fields };
    const [oldHash, newHash] = [before, after].map(({ metadata }) => metadata.annotations?.[HASH_ANNOTATION]);
    if (oldHash === newHash) return undefined;
    return { action: "change", ...about, fields, message: "No value changes, only the record of what was applied" };
  }

  /** The first release labelled no secret fields, so any text that it wrote may be one, unless the CR has it too. */
  #mayBeUnmarked(path: string, value: Json | undefined): boolean {
    const { cr, parent } = this.#evidence;
    const { uid, unmarked } = readState(cr, parent.marks);
    if ((uid === cr.metadata.uid && !unmarked) || path.endsWith(".image")) return false;
    const known = [...leavesOf(cr).values()].flat();
    return [value].flat().some((item) => typeof item === "string" && !known.includes(item));
  }

  #ofBlock({ is, child, blocker: { reason, message } }: Block): Finding {
    const action = reason === "WriteFailed" ? "fail" : is === "refuse" ? "refuse" : "wait";
    const isWaiting = action === "wait" && conditionOf(this.#evidence.cr, "Ready")?.status === "False";
    const already = isWaiting || this.#isStalledBy(message) || undefined;
    return { action, kind: child?.kind.resource.kind, name: child && keyOf(child.name), reason, message, already };
  }

  #ofStall({ reason, message }: Stall): Finding {
    return { action: "refuse", ...this.#self, reason, message, already: this.#isStalledBy(message) || undefined };
  }

  #isStalledBy(message: string): boolean {
    const stalled = conditionOf(this.#evidence.cr, "Stalled");
    return stalled?.status === "True" &&
      String(stalled.message).replace(POSITION, "") === this.#mask.text(message).replace(POSITION, "");
  }

  /** While children change, the status only tells of their progress, so then nothing but its own failure is reported. */
  #ofStatus(after: KubeObject, others: readonly Finding[]): Finding[] {
    const { cr, parent } = this.#evidence;
    const { status } = parent.revision;
    const stalled = conditionOf(after, "Stalled");
    if (stalled?.status === "True" && !others.some(({ action }) => action === "refuse")) {
      const message = String(stalled.message);
      const already = this.#isStalledBy(message) || undefined;
      return [{ action: "refuse", ...this.#self, reason: String(stalled.reason), message, already }];
    }
    if (others.some(({ already }) => !already)) return [];
    const hidden = status.fields.filter(({ value }) => value && Sensitivity.of(parent.revision).isSensitive(value))
      .flatMap(({ path }) => [...leavesOf(withPath({}, ["status", ...path], true)).keys()]);
    const mayShow = (path: string) => !hidden.some((prefix) => path.startsWith(prefix));
    const fields = changesBetween(statusOf(cr), statusOf(after)).map((change) =>
      maskedChange(change, this.#mask, mayShow)
    );
    return fields.length > 0 ? [{ action: "change", ...this.#self, fields }] : [];
  }

  #ofFinalizers(after: KubeObject): Finding[] {
    const fields = finalizerChanges(this.#evidence.cr.metadata.finalizers, after.metadata.finalizers);
    return fields.length > 0 ? [{ action: "change", ...this.#self, fields }] : [];
  }
}

/** The key of the object that a change writes. A claim that grows is no child. */
function objectOf(change: Change): string {
  return change.is === "grow claim" ? childKey(CLAIM, change.live.metadata) : change.key;
}

function findingOfRemoval(change: Removal): Finding | undefined {
  const { resource: { kind }, live } = change.object;
  const about = { kind, name: keyOf(live.metadata) };
  switch (change.is) {
    case "prune":
      return live.metadata.deletionTimestamp ? undefined : { action: "prune", ...about };
    case "let go":
      return { action: "let-go", ...about };
    case "keep":
      return change.until ? { action: "prune", ...about, message: `Not until ${change.until}` } : undefined;
    case "leave over": {
      const message = `It can't be made again, so it stays until its CR is deleted or "ork prune" is run`;
      return { action: "left-over", ...about, message, already: isLeftOver(live) || undefined };
    }
  }
}

export function finalizerChanges(before: string[] = [], after: string[] = []): NonNullable<Finding["fields"]> {
  return changesBetween(leavesOf(before, "metadata.finalizers"), leavesOf(after, "metadata.finalizers"));
}

/** Of the conditions only their verdicts, since their times and wording follow from those. */
function statusOf({ status }: KubeObject): Leaves {
  const verdicts = asList(getKey(status, "conditions")).map((item) => [getKey(item, "type"), getKey(item, "status")]);
  const conditions = verdicts.length > 0 ? Object.fromEntries(verdicts) : undefined;
  return leavesOf({ ...asObject(status), conditions, observedGeneration: undefined }, "status");
}
