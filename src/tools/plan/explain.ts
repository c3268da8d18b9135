// Turns what one CR's rehearsal did into findings that are safe to show.
import { asList, asObject, getKey, type Json, withPath } from "../../common/json.ts";
import { type Leaves, leavesOf } from "../../common/leaves.ts";
import type { Stall } from "../../expression/errors.ts";
import { keyOf, type KubeObject } from "../../kube/objects.ts";
import { groupKindOf, HASH_ANNOTATION, OWNER_KEY } from "../../metadata/marks.ts";
import type { Mask } from "../../metadata/mask.ts";
import { conditionOf } from "../../metadata/readiness.ts";
import { readState } from "../../metadata/state.ts";
import { isLeftOver } from "../../reconcile/safety.ts";
import { isSecretField } from "../../reconcile/secret-fields.ts";
import { childKey } from "../../render/candidates.ts";
import type { Blocker } from "../../render/progress.ts";
import type { Child } from "../../render/render.ts";
import { type Clearance, clearanceOfSecret, maskedChange } from "./clearance.ts";
import type { Effect } from "./dry-client.ts";
import type { DryPass } from "./dry-pass.ts";
import { changesBetween, contentOf } from "./fields.ts";
import type { Finding } from "./findings.ts";
import type { Rehearsal } from "./rehearse.ts";
import { FOR_THE_HOOK } from "./rewrite-plan.ts";

const DOUBTS = {
  "no namespace": "The server can't check it until its namespace exists",
  takeover: "Fields would first be taken over from another manager, so some of theirs may also be removed",
};
/** Moving a template within its file changes nothing. */
const POSITION = / \([^()]*:\d+\)/;

export interface Evidence extends Rehearsal {
  /** As it is in the cluster. */
  readonly cr: KubeObject;
  readonly pass: DryPass;
  readonly effects: readonly Effect[];
}

export class Explanation {
  readonly #evidence: Evidence;
  readonly #mask: Mask;
  readonly #children: ReadonlyMap<string, Child>;
  readonly #ownKey: string;

  constructor(evidence: Evidence) {
    const { cr, pass, effects, applied } = evidence;
    this.#evidence = evidence;
    this.#children = new Map(
      applied?.rendering.children.map((child) => [child.key, child]),
    );
    this.#ownKey = childKey(groupKindOf(pass.kind.resource), cr.metadata);
    this.#mask = pass.mask;
    for (const { before } of effects) if (before) pass.seen(before);
  }

  findings(): Finding[] {
    const { effects, stall, failure, applied, pass } = this.#evidence;
    const written = effects.filter(({ isWritten }) => isWritten);
    const own = written.filter(({ key }) => key === this.#ownKey);
    const kept = this.#ofKept();
    const findings = [
      ...written.filter((effect) => !own.includes(effect) && !kept.has(effect.key)).flatMap((effect) =>
        this.#ofChild(effect) ?? []
      ),
      ...kept.values(),
    ];
    for (const [key, blocker] of applied?.blockers ?? []) {
      const finding = blocker && this.#ofHoldup(key, blocker);
      if (finding) findings.push(finding);
    }
    if (stall) findings.push(this.#ofStall(stall));
    if (failure) {
      findings.push({ action: "fail", ...this.#self, message: failure });
    }
    const status = own.find(({ subresource }) => subresource);
    if (status) findings.push(...this.#ofStatus(status.after!, findings));
    const metadata = own.find(({ subresource }) => !subresource);
    if (metadata) findings.push(...this.#ofFinalizers(metadata.after!));
    const masked = (text: string | undefined) => text && this.#mask.text(text);
    return findings.map((finding) => ({
      ...finding,
      name: masked(finding.name),
      message: masked(finding.message),
      owner: pass.key,
    }));
  }

  get #self(): Pick<Finding, "kind" | "name"> {
    return { kind: this.#evidence.cr.kind, name: this.#evidence.pass.key };
  }

  /** By key: the children that are no longer declared, and that stay for now or for good. */
  #ofKept(): Map<string, Finding> {
    const kept = new Map<string, Finding>();
    for (const [{ key, resource: { kind }, live }, fate] of this.#evidence.pruned?.fates ?? []) {
      const about = { kind, name: keyOf(live.metadata) };
      if (fate.is === "wait") {
        kept.set(key, { action: "prune", ...about, message: `Not until ${fate.until}` });
      }
      if (fate.is !== "left over") continue;
      const message = `It can't be made again, so it stays until its CR is deleted or "ork prune" is run`;
      kept.set(key, { action: "left-over", ...about, message, already: isLeftOver(live) || undefined });
    }
    return kept;
  }

  #ofChild(
    { resource: { kind }, name, before, after, isDeleted, doubt }: Effect,
  ): Finding | undefined {
    const about = { kind, name: keyOf(name), message: doubt && DOUBTS[doubt] };
    if (!after) return before && { action: "prune", ...about };
    if (!before) return { action: "create", ...about };
    const [wasTied, isTied] = [before, after].map(({ metadata }) => !!metadata.labels?.[OWNER_KEY]);
    if (wasTied && !isTied) return { action: "let-go", ...about };
    const isCleared = kind === "Secret" ? clearanceOfSecret : () => true;
    const wasCleared: Clearance = (path, value) => !isSecretField(before, path) && !this.#mayBeUnmarked(path, value);
    // No server has filled in a replacement's defaults, so what it lacks is no change.
    const fields = changesBetween(contentOf(before), contentOf(after))
      .filter((change) => !isDeleted || change.new !== undefined).map((
        change,
      ) => maskedChange(change, this.#mask, isCleared, wasCleared));
    if (isDeleted) return { action: "recreate", ...about, fields };
    if (isTied && !wasTied) return { action: "adopt", ...about, fields };
    if (fields.length > 0 || doubt) {
      return { action: "change", ...about, fields };
    }
    const [oldHash, newHash] = [before, after].map(({ metadata }) => metadata.annotations?.[HASH_ANNOTATION]);
    if (oldHash === newHash) return undefined;
    return { action: "change", ...about, fields, message: "No value changes, only the record of what was applied" };
  }

  /** The first release labelled no secret fields, so any text that it wrote may be one, unless the CR has it too. */
  #mayBeUnmarked(path: string, value: Json | undefined): boolean {
    const { cr, pass } = this.#evidence;
    const { uid, unmarked } = readState(cr, pass.marks);
    if ((uid === cr.metadata.uid && !unmarked) || path.endsWith(".image")) return false;
    const known = [...leavesOf(cr).values()].flat();
    return [value].flat().some((item) => typeof item === "string" && !known.includes(item));
  }

  #ofHoldup(
    key: string,
    { reason, message, stalled }: Blocker,
  ): Finding | undefined {
    const { cr } = this.#evidence;
    if (reason === "ChildNotReady" || message.includes(FOR_THE_HOOK)) {
      return undefined;
    }
    const child = this.#children.get(key);
    const kind = child?.kind.resource.kind;
    const action = reason === "WriteFailed" ? "fail" : stalled ? "refuse" : "wait";
    const isWaiting = action === "wait" &&
      conditionOf(cr, "Ready")?.status === "False";
    return {
      action,
      kind,
      name: child && keyOf(child.name),
      reason,
      message,
      already: isWaiting || this.#isStalledBy(message) || undefined,
    };
  }

  #ofStall({ reason, message }: Stall): Finding {
    return { action: "refuse", ...this.#self, reason, message, already: this.#isStalledBy(message) || undefined };
  }

  #isStalledBy(message: string): boolean {
    const stalled = conditionOf(this.#evidence.cr, "Stalled");
    return stalled?.status === "True" &&
      String(stalled.message).replace(POSITION, "") ===
        this.#mask.text(message).replace(POSITION, "");
  }

  /** While children change, the status only tells of their progress, so then nothing but its own failure is reported. */
  #ofStatus(after: KubeObject, others: readonly Finding[]): Finding[] {
    const { cr, pass } = this.#evidence;
    const { status } = pass.context.revision;
    const stalled = conditionOf(after, "Stalled");
    if (
      stalled?.status === "True" &&
      !others.some(({ action }) => action === "refuse")
    ) {
      const message = String(stalled.message);
      const already = this.#isStalledBy(message) || undefined;
      return [{ action: "refuse", ...this.#self, reason: String(stalled.reason), message, already }];
    }
    if (others.some(({ already }) => !already)) return [];
    const hidden = status.fields.filter(({ value }) => value && pass.sensitivity.isSensitive(value))
      .flatMap((
        { path },
      ) => [...leavesOf(withPath({}, ["status", ...path], true)).keys()]);
    const isCleared = (path: string) => !hidden.some((prefix) => path.startsWith(prefix));
    const fields = changesBetween(statusOf(cr), statusOf(after)).map((change) =>
      maskedChange(change, this.#mask, isCleared)
    );
    return fields.length > 0 ? [{ action: "change", ...this.#self, fields }] : [];
  }

  #ofFinalizers(after: KubeObject): Finding[] {
    const fields = finalizerChanges(
      this.#evidence.cr.metadata.finalizers,
      after.metadata.finalizers,
    );
    return fields.length > 0 ? [{ action: "change", ...this.#self, fields }] : [];
  }
}

export function finalizerChanges(
  before: string[] = [],
  after: string[] = [],
): NonNullable<Finding["fields"]> {
  return changesBetween(
    leavesOf(before, "metadata.finalizers"),
    leavesOf(after, "metadata.finalizers"),
  );
}

/** Of the conditions only their verdicts, since their times and wording follow from those. */
function statusOf({ status }: KubeObject): Leaves {
  const verdicts = asList(getKey(status, "conditions")).map((
    item,
  ) => [getKey(item, "type"), getKey(item, "status")]);
  const conditions = verdicts.length > 0 ? Object.fromEntries(verdicts) : undefined;
  return leavesOf({ ...asObject(status), conditions, observedGeneration: undefined }, "status");
}
