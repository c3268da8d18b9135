// Turns what one CR's rehearsal did into findings that are safe to show.
import { asList, asObject, getKey, withPath } from "../common/json.ts";
import { locate } from "../katalog/diagnostics.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { RenderError, type Stall } from "../plan/errors.ts";
import type { Value } from "../plan/expression.ts";
import { groupKindOf, HASH_ANNOTATION, OWNER_KEY } from "../plan/marks.ts";
import type { Holdup } from "../plan/progress.ts";
import { conditionOf } from "../plan/readiness.ts";
import type { Child } from "../plan/render.ts";
import { childKey } from "../plan/slots.ts";
import { statusParts } from "../plan/status-plan.ts";
import { isLeftOver } from "../reconcile/safety.ts";
import type { Effect } from "./dry-client.ts";
import type { DryPass } from "./dry-pass.ts";
import { changesBetween, contentOf, type Leaves, leavesOf } from "./fields.ts";
import type { Finding } from "./findings.ts";
import { type Clearance, clearanceBy, clearanceOfSecret, MASK, Masks } from "./masks.ts";
import type { Rehearsal } from "./rehearse.ts";
import { FOR_THE_HOOK } from "./rewrite-plan.ts";
import type { Sensitivity } from "./sensitivity.ts";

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
  readonly sensitivity: Sensitivity;
}

export class Explanation {
  readonly #evidence: Evidence;
  readonly #masks = new Masks();
  readonly #children: ReadonlyMap<string, Child>;
  readonly #ownKey: string;

  constructor(evidence: Evidence) {
    const { cr, pass, effects, applied, sensitivity } = evidence;
    this.#evidence = evidence;
    this.#children = new Map(
      applied?.rendering.children.map((child) => [child.key, child]),
    );
    this.#ownKey = childKey(groupKindOf(pass.kind.resource), cr.metadata);
    const seen = [
      cr,
      ...pass.secrets,
      ...effects.flatMap((
        { before, sent },
      ) => [...before ? [before] : [], ...sent]),
    ];
    for (const object of seen) {
      if (object.kind === "Secret") this.#masks.addSecret(object);
    }
    for (const { slots, name } of this.#children.values()) {
      if (slots.some(({ plan }) => sensitivity.hasSensitiveName(plan))) {
        this.#masks.addText(name.name);
      }
    }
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
    for (const [key, holdup] of applied?.holdups ?? []) {
      const finding = holdup && this.#ofHoldup(key, holdup);
      if (finding) findings.push(finding);
    }
    if (stall) findings.push(this.#ofStall(stall));
    if (failure) {
      findings.push({ action: "fail", ...this.#self, message: this.#masks.text(failure) });
    }
    const status = own.find(({ subresource }) => subresource);
    if (status) findings.push(...this.#ofStatus(status.after!, findings));
    const metadata = own.find(({ subresource }) => !subresource);
    if (metadata) findings.push(...this.#ofFinalizers(metadata.after!));
    return findings.map((finding) => ({ ...finding, owner: pass.key }));
  }

  warnings(): string[] {
    return [...this.#evidence.pass.warnings].map((warning) => this.#masks.text(warning));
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
        kept.set(key, { action: "prune", ...about, message: this.#masks.text(`Not until ${fate.until}`) });
      }
      if (fate.is !== "left over") continue;
      const message = `It can't be made again, so it stays until its CR is deleted or "ork prune" is run`;
      kept.set(key, { action: "left-over", ...about, message, already: isLeftOver(live) || undefined });
    }
    return kept;
  }

  #ofChild(
    { key, resource: { kind }, name, before, after, isDeleted, doubt }: Effect,
  ): Finding | undefined {
    const about = { kind, name: this.#nameOf(key, name), message: doubt && DOUBTS[doubt] };
    if (!after) return before && { action: "prune", ...about };
    if (!before) return { action: "create", ...about };
    const [wasTied, isTied] = [before, after].map(({ metadata }) => !!metadata.labels?.[OWNER_KEY]);
    if (wasTied && !isTied) return { action: "let-go", ...about };
    const isCleared = this.#clearanceOf(key, kind) ?? (() => true);
    // No server has filled in a replacement's defaults, so what it lacks is no change.
    const fields = changesBetween(contentOf(before), contentOf(after))
      .filter((change) => !isDeleted || change.new !== undefined).map((
        change,
      ) => this.#masks.field(change, isCleared));
    if (isDeleted) return { action: "recreate", ...about, fields };
    if (isTied && !wasTied) return { action: "adopt", ...about, fields };
    if (fields.length > 0 || doubt) {
      return { action: "change", ...about, fields };
    }
    const [oldHash, newHash] = [before, after].map(({ metadata }) => metadata.annotations?.[HASH_ANNOTATION]);
    if (oldHash === newHash) return undefined;
    return { action: "change", ...about, fields, message: "No value changes, only the record of what was applied" };
  }

  #nameOf(key: string, name: Effect["name"]): string {
    const isSensitive = this.#children.get(key)?.slots.some(({ plan }) =>
      this.#evidence.sensitivity.hasSensitiveName(plan)
    );
    return keyOf(isSensitive ? { ...name, name: MASK } : name);
  }

  /** Undefined for a child that has nothing to hide. */
  #clearanceOf(key: string, kind: string | undefined): Clearance | undefined {
    const { sensitivity, publicRendering, applied, pass } = this.#evidence;
    if (kind === "Secret" && !this.#isTainted(key)) return clearanceOfSecret;
    // A pass that ended early leaves no word of which declaration a child came from.
    const mayBeTainted = applied
      ? this.#isTainted(key)
      : pass.context.plan.children.some((child) => sensitivity.isTainted(child));
    if (!mayBeTainted) return undefined;
    const manifest = publicRendering?.children.find((child) => child.key === key)?.desired?.manifest;
    const isPublic = clearanceBy(manifest && contentOf(manifest));
    return (path, value) => isPublic(path, value) && (kind !== "Secret" || clearanceOfSecret(path));
  }

  #isTainted(key: string): boolean {
    return !!this.#children.get(key)?.slots.some(({ plan }) => this.#evidence.sensitivity.isTainted(plan));
  }

  #ofHoldup(
    key: string,
    { reason, message, stalled }: Holdup,
  ): Finding | undefined {
    const { cr, effects } = this.#evidence;
    if (reason === "ChildNotReady" || message.includes(FOR_THE_HOOK)) {
      return undefined;
    }
    const child = this.#children.get(key);
    const kind = child?.kind.resource.kind;
    const isCleared = this.#clearanceOf(key, kind);
    const sent = effects.filter((effect) => effect.key === key).flatMap((
      effect,
    ) => effect.sent);
    if (isCleared) {
      for (const object of sent) this.#masks.addUncleared(object, isCleared);
    }
    const action = reason === "WriteFailed" ? "fail" : stalled ? "refuse" : "wait";
    const isWaiting = action === "wait" &&
      conditionOf(cr, "Ready")?.status === "False";
    return {
      action,
      kind,
      name: child && this.#nameOf(key, child.name),
      reason,
      message: this.#masks.text(message, { hidesQuoted: !!isCleared && reason !== "Conflict" }),
      already: isWaiting || this.#isStalledBy(message) || undefined,
    };
  }

  #ofStall(stall: Stall): Finding {
    const place = stall instanceof RenderError ? stall.place : undefined;
    const message = place && "reads" in place &&
        this.#evidence.sensitivity.isSensitive(place as Value)
      ? `Cannot render ${place.field} (${locate(place.origin)}): ${MASK}`
      : this.#masks.text(stall.message);
    const already = this.#isStalledBy(stall.message) || undefined;
    return { action: "refuse", ...this.#self, reason: stall.reason, message, already };
  }

  #isStalledBy(message: string): boolean {
    const stalled = conditionOf(this.#evidence.cr, "Stalled");
    return stalled?.status === "True" &&
      String(stalled.message).replace(POSITION, "") ===
        message.replace(POSITION, "");
  }

  /** While children change, the status only tells of their progress, so then nothing but its own failure is reported. */
  #ofStatus(after: KubeObject, others: readonly Finding[]): Finding[] {
    const { cr, pass, sensitivity } = this.#evidence;
    const { status } = pass.context.plan;
    const stalled = conditionOf(after, "Stalled");
    if (
      stalled?.status === "True" &&
      !others.some(({ action }) => action === "refuse")
    ) {
      const isSensitive = statusParts(status).some(({ reads }) => sensitivity.readsSecret(reads));
      const message = isSensitive ? `Cannot write the status: ${MASK}` : this.#masks.text(String(stalled.message));
      const already = this.#isStalledBy(String(stalled.message)) || undefined;
      return [{ action: "refuse", ...this.#self, reason: String(stalled.reason), message, already }];
    }
    if (others.some(({ already }) => !already)) return [];
    const hidden = status.fields.filter(({ value }) => value && sensitivity.isSensitive(value))
      .flatMap((
        { path },
      ) => [...leavesOf(withPath({}, ["status", ...path], true)).keys()]);
    const isCleared = (path: string) => !hidden.some((prefix) => path.startsWith(prefix));
    const fields = changesBetween(statusOf(cr), statusOf(after)).map((change) => this.#masks.field(change, isCleared));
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
