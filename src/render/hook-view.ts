// What a hook sees of other objects: `cross`, and the answers of its client. Both follow the rules of `cross`.
import { UserError } from "../common/errors.ts";
import { asList, asObject, type Json } from "../common/json.ts";
import type { HookRead } from "../compile/hook-reads.ts";
import type { Revision } from "../compile/revision.ts";
import { constant } from "../expression/compiler.ts";
import { recover, RenderError } from "../expression/errors.ts";
import { literalText, readsOf, type Value } from "../expression/expression.ts";
import { type HookCross, type HookQuery, NO_VIEW } from "../hooks/client.ts";
import { apiVersionOf, type KubeObject } from "../kube/objects.ts";
import { Budget } from "../template/mod.ts";
import { readCross } from "./cross.ts";
import { resolveChildren } from "./resolve.ts";
import type { World } from "./world.ts";

const NO_KIND = "its kind is not installed";
const DENIED = "its spec is denied, and it has had no accepted one";

export function crossForHook(revision: Revision, cr: KubeObject, world: World): HookCross {
  if (revision.cross.length === 0) return NO_VIEW.cross;
  // Calls come after the hook, unless a selector needs an answer.
  const isLook = !readsOf(revision.cross).some(([root = "external"]) => root === "external");
  const { scope } = resolveChildren(revision, { entry: revision.entry, cr, world }, { awaitsHook: true, isLook });
  const unknown = revision.cross.filter(({ as }) => scope.unknownCross!.has(as)).map(({ as, kind, reads }) => {
    if (!world.findKind(kind)) return [as, NO_KIND];
    const awaited = scope.needsHook?.(reads);
    return [as, awaited ? `its selector waits for ${awaited}` : `its selector waits for a value, or ${DENIED}`];
  });
  return { found: asObject(scope.data.cross), unknown: Object.fromEntries(unknown) };
}

/** For when `crossForHook` fails. */
export function unknownCross({ cross }: Revision, reason: string): HookCross {
  return { found: {}, unknown: Object.fromEntries(cross.map(({ as }) => [as, reason])) };
}

/** Throws where it can't be told what there is, so that a hook never takes that for "none". */
export function readForHook(revision: Revision, cr: KubeObject, world: World, query: HookQuery): KubeObject[] {
  const declared = declarationOf(revision.hookReads, { ...query, namespace: query.namespace ?? cr.metadata.namespace });
  // The hook may have taken anything that it asks for from the CR.
  const chosen = (value: Json | undefined): Value | undefined =>
    value === undefined ? undefined : { ...constant(value, declared), reads: [["hook"]] };
  const { labels = {} } = query;
  const read = {
    ...declared,
    as: "",
    reads: [],
    name: declared.name ?? chosen(query.name),
    namespace: declared.namespace ?? chosen(query.namespace),
    matchLabels: query.name === undefined ? chosen(labels) : undefined,
    labels,
  };
  if (!world.findKind(declared.kind)) throw new UserError(NO_KIND);
  const [scope, subject] = [{ data: {}, budget: new Budget(world.meter) }, { entry: revision.entry, cr, world }];
  const { value, isHidden } = recover(() => readCross(read, scope, subject, revision.gates), RenderError, (error) => {
    throw new UserError(error.problem);
  });
  if (isHidden) throw new UserError(DENIED);
  return (query.name === undefined ? asList(value) : value ? [value] : []) as KubeObject[];
}

/** Of those that allow the query, the one that fixes most. */
function declarationOf(all: readonly HookRead[], { apiVersion, kind, name, namespace }: HookQuery): HookRead {
  const allowing = all.filter((read) =>
    read.kind.kind === kind && (!apiVersion || apiVersion === apiVersionOf(read.kind)) &&
    (!read.name || literalText(read.name) === name) && (!read.namespace || literalText(read.namespace) === namespace)
  );
  if (new Set(allowing.map((read) => apiVersionOf(read.kind))).size > 1) {
    throw new UserError('"hooks.reads" has several kinds of that name, so give an "apiVersion"');
  }
  const fixes = ({ name, namespace }: HookRead) => 2 * Number(!!namespace) + Number(!!name);
  const [best] = allowing.sort((a, b) => fixes(b) - fixes(a));
  if (!best) throw new UserError('no item of "hooks.reads" allows it');
  return best;
}
