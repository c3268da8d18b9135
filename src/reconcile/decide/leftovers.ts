// What an apply would leave on a child that its manifest alone wouldn't have made. The cache's copy is enough for this.
import type { FieldType } from "../../kube/field-type.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { type Steps, valueAt } from "../../metadata/field-set.ts";
import type { Desired } from "../../render/desired.ts";
import { findDropped } from "./dropped.ts";
import { findRolledBack } from "./rollbacks.ts";
import { findSuspects } from "./replacements.ts";
import { aliasesOf, findStaleDefaults } from "./stale-defaults.ts";

export interface Leftovers {
  /** All that is to go, including what an apply removes by itself. */
  readonly fields: readonly Steps[];
  readonly needsPatch: boolean;
  /** The whole object is needed, for the patch or to see whether an item has replaced one of ours. */
  readonly needsRead: boolean;
}

export function findLeftovers(
  live: KubeObject,
  body: KubeObject,
  desired: Desired,
  manager: string,
  type: FieldType,
): Leftovers {
  const dropped = findDropped(live, body, desired, { manager, type });
  const others = [
    ...aliasesOf(dropped.fields).filter((steps) => valueAt(body, steps) === undefined),
    ...findStaleDefaults(live, body, desired, manager),
    ...findRolledBack(live, body, desired, manager),
  ];
  const needsPatch = dropped.needsPatch || others.length > 0;
  const needsRead = needsPatch || findSuspects(live, body, manager).length > 0;
  return { fields: [...dropped.fields, ...others], needsPatch, needsRead };
}
