// Asks the server whether it would take an object as new. It validates before it sees that the name is taken.
import { ApiError, hasCode } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Child } from "../../render/child.ts";
import type { Run } from "../run.ts";

/** Throws if the server would refuse to create the child. */
export async function checkCreatable(run: Run, child: Child, manifest: KubeObject): Promise<void> {
  const refusal = await refusalToCreate(run, child, manifest);
  if (refusal && !clashesWithItself(refusal)) throw refusal;
}

/** Quotas and policies come after validation, so what only they refuse is valid. */
export async function judgeCreation(
  run: Run,
  child: Child,
  object: KubeObject,
): Promise<"valid" | "invalid" | "unknown"> {
  const refusal = await refusalToCreate(run, child, object);
  if (!refusal || refusal.code === 403) return "valid";
  return clashesWithItself(refusal) ? "unknown" : "invalid";
}

/** An existing object, as it would be sent to make it. */
export function creationOf({ metadata, status: _, ...rest }: KubeObject): KubeObject {
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = metadata;
  return { ...rest, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } };
}

async function refusalToCreate(run: Run, child: Child, object: KubeObject): Promise<ApiError | undefined> {
  try {
    await run.context.client.create(child.kind.resource, object, { ...run.writer.writing, dryRun: true });
  } catch (error) {
    if (error instanceof ApiError && (error.permanent || error.code === 403)) return error;
    if (!hasCode(error, 409)) throw error;
  }
}

/** A Service's address and ports are allocated before it is validated. */
function clashesWithItself({ causes }: ApiError): boolean {
  return causes.length > 0 && causes.every(({ message = "" }) => message.includes("already allocated"));
}
