// What a CR's operations ask of a Secret that rotates.
import type { Revision } from "../../compile/revision.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { standingIn } from "../../metadata/ledger.ts";
import { rotationsOf } from "../../metadata/rotation.ts";
import type { World } from "../world.ts";
import { ledgerOf, settledValue } from "./scope.ts";

export interface RotationDemand {
  /** An operation on the last rotation has yet to succeed, so the previous values stay. */
  readonly isAwaited: boolean;
  /** Someone has asked for the operation, so the Secret rotates whatever its age. */
  readonly isRequested: boolean;
  /** Another operation is running, so no rotation begins. */
  readonly isBarred: boolean;
}

/** `secret` is the live object of the child with that id. */
export function rotationDemand({ operations }: Revision, world: World, id: string, secret: KubeObject): RotationDemand {
  const ledger = ledgerOf(world);
  const following = operations.filter(({ trigger }) => trigger?.is === "rotation" && trigger.id === id);
  const isAwaited = following.some((operation) =>
    ledger.run?.operation === operation.name || settledValue(operation, ledger) !== rotationsOf(secret)
  );
  return {
    isAwaited,
    isRequested: !isAwaited && following.some(({ name }) => standingIn(ledger, name).request),
    isBarred: !!ledger.run,
  };
}
