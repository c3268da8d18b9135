// Applies `deny` rules. No child, hook or other CR sees a denied spec: they get the last accepted one instead.
import { jsonEqual } from "../common/json.ts";
import type { Revision } from "../compile/revision.ts";
import { type Gate, mutate, type Rules, validate } from "../compile/rules.ts";
import { selectionOf, selects } from "../compile/selection.ts";
import { catchStall, Stall } from "../expression/errors.ts";
import { apiVersionOf, type KubeObject } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { groupKindOf, groupKindOfObject } from "../metadata/marks.ts";
import { Budget } from "../template/mod.ts";
import { asSeenByTemplates, type World } from "./world.ts";

/** Cached by object, since many CRs may read the same one. */
const verdicts = new WeakMap<Rules, WeakMap<KubeObject, Stall | undefined>>();

/** The copy of a CR that is rendered: mutated, then validated. Each broken `warn` rule is added to `warnings`. */
export function admit(revision: Revision, cr: KubeObject, world: World, warnings: string[]): KubeObject {
  // Only one version's entry writes, so it enforces the rules of the other versions too.
  const others = revision.isGated ? revision.gates.filter(({ entry }) => entry !== revision.entry) : [];
  const denial = denialOf(others, cr, world);
  const admitted = passRules(revision.rules, cr, world.kind, world, warnings);
  if (denial) throw denial;
  return admitted;
}

/** `object` as its mutations leave it. Throws a `Stall` if it is denied. */
function passRules(rules: Rules, object: KubeObject, kind: KindInfo, { meter }: World, warned?: string[]): KubeObject {
  const mutated = mutate(rules, asSeenByTemplates(object), kind.type, new Budget(meter));
  const { denials, warnings } = validate(rules, mutated, new Budget(meter));
  warned?.push(...warnings);
  if (denials.length > 0) throw new Stall("ValidationFailed", denials.join("; "));
  return mutated;
}

/** Each gate of the object's kind sees it in its own version, if `world` can show that. */
function denialOf(gates: readonly Gate[], object: KubeObject, world: World): Stall | undefined {
  for (const { entry, rules } of gates) {
    const kind = world.findKind(entry.apiTypes);
    if (!kind || groupKindOf(kind.resource) !== groupKindOfObject(object)) continue;
    const view = apiVersionOf(kind.resource) === object.apiVersion ? object : world.inVersion?.(object, kind);
    if (!view || !selects(selectionOf(entry, kind.resource, world.namespaces), view)) continue;
    const denial = verdictOf(rules, view, kind, world);
    if (denial) return denial;
  }
  return undefined;
}

function verdictOf(rules: Rules, object: KubeObject, kind: KindInfo, world: World): Stall | undefined {
  const known = verdicts.get(rules) ?? new WeakMap<KubeObject, Stall | undefined>();
  verdicts.set(rules, known);
  if (known.has(object)) return known.get(object);
  const result = catchStall(() => passRules(rules, object, kind, world));
  known.set(object, result instanceof Stall ? result : undefined);
  return known.get(object);
}

/** The parts of a CR that its author writes: no status, and no metadata from the server or the runtime. */
export function requestOf(cr: KubeObject): KubeObject {
  const { metadata: { name, labels, annotations }, status: _, ...content } = asSeenByTemplates(cr);
  const { "kubectl.kubernetes.io/last-applied-configuration": _copy, ...others } = annotations ?? {};
  return { ...content, metadata: { name, labels, annotations: Object.keys(others).length > 0 ? others : undefined } };
}

/** Whether the rules have become stricter since they accepted `earlier`, a former state of the denied `object`. */
export function isDeniedToo(gates: readonly Gate[], earlier: KubeObject, object: KubeObject, world: World): boolean {
  // The API server can show only the present state in other versions.
  const ofVersion = gates.filter(({ entry }) => {
    const kind = world.findKind(entry.apiTypes);
    return kind && apiVersionOf(kind.resource) === earlier.apiVersion;
  });
  return jsonEqual(requestOf(earlier), requestOf(object)) || !!denialOf(ofVersion, earlier, world);
}

/** What other CRs may see of an object, if anything. */
export function asAccepted(known: readonly Gate[], object: KubeObject, world: World): KubeObject | undefined {
  if (!denialOf(known, object, world)) return object;
  const gates = world.gatesOver?.(object) ?? known;
  if (!denialOf(gates, object, world)) return object;
  const earlier = world.lastAccepted?.(object, world);
  return earlier && !isDeniedToo(gates, earlier, object, world) ? earlier : undefined;
}
