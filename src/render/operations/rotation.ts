// What a CR's operations ask of a Secret that rotates.
import type { Revision } from "../../compile/revision.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { World } from "../world.ts";

export interface RotationDemand {
  /** An operation on the last rotation has yet to succeed, so the previous values stay. */
  readonly isAwaited: boolean;
  /** Someone has asked for the operation, so the Secret rotates whatever its age. */
  readonly isRequested: boolean;
  /** Another operation is running, so no rotation begins. */
  readonly isBarred: boolean;
}

/** `secret` is the live object of the child with that id. */
export function rotationDemand(_revision: Revision, _world: World, _id: string, _secret: KubeObject): RotationDemand {
  return { isAwaited: false, isRequested: false, isBarred: false };
}
