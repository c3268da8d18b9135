// Leaves a request on a CR, and waits for the runtime's answer.
import { randomUUID } from "node:crypto";
import { formatDuration } from "../../common/duration.ts";
import { UserError } from "../../common/errors.ts";
import { stringifyJson } from "../../common/json.ts";
import { ignoring } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { type Answer, commandOn, isPaused, type Request, REQUEST_PREFIX, requestsIn } from "../../metadata/requests.ts";
import { describeCr, follow, instancesOf, type Target, WRITING } from "./target.ts";

export class Unanswered extends UserError {}

/** A request that isn't answered is taken back, so that nothing comes of it later. */
export async function ask(target: Target, request: Omit<Request, "instance"> = {}): Promise<Answer | "gone"> {
  const { client, kind: { resource }, cr, cr: { metadata }, instance } = target;
  if (isPaused(cr)) throw pausedError(target);
  const instances = instancesOf(cr);
  if (instance === undefined && instances.length > 1) {
    throw new UserError(`Several runtimes manage ${describeCr(cr)}. Give --instance one of: ${instances.join(", ")}`);
  }
  const key = REQUEST_PREFIX + randomUUID().slice(0, 8);
  const annotate = (value: string | null) =>
    client.patch(resource, metadata, { metadata: { uid: metadata.uid, annotations: { [key]: value } } }, WRITING);
  const object = await annotate(stringifyJson({ instance, ...request }));
  let answer: Answer | undefined;
  // It waits for the annotation to go too, so that the command leaves the CR as it found it.
  function endIn(cr: KubeObject | undefined): "gone" | "paused" | "removed" | undefined {
    if (!cr || isPaused(cr)) return cr ? "paused" : "gone";
    const request = requestsIn(cr).find((request) => request.key === key);
    answer ??= request?.answer;
    return request ? undefined : "removed";
  }
  let end = endIn(object);
  try {
    end ??= await follow(target, { resource, object, since: object.metadata.resourceVersion }, endIn);
  } finally {
    if (end !== "removed") await annotate(null).catch(ignoring(404, 409, 422));
  }
  if (answer) return answer;
  if (end === "gone") return end;
  if (end === "removed") throw new Unanswered(`Someone took the request off ${describeCr(cr)} before it was answered`);
  if (end === "paused") throw pausedError(target);
  const others = instance !== undefined && instances.length > 0 && !instances.includes(instance);
  const hint = others
    ? `It is managed by the instance ${instances.join(", ")}`
    : "Check that one is running, with an entry that selects and manages it";
  throw new Unanswered(`No runtime has answered for ${describeCr(cr)} in ${formatDuration(target.timeoutMs)}. ${hint}`);
}

function pausedError({ cr, kind }: Target): UserError {
  return new UserError(`${describeCr(cr)} is paused. First run: ${commandOn("resume", kind.resource, cr)}`);
}
