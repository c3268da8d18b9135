// Asks something of one of a CR's operations, and follows the run that comes of it.
import { formatDuration } from "../../common/duration.ts";
import { UserError } from "../../common/errors.ts";
import { asList, asObject, asText, getPath, type JsonObject } from "../../common/json.ts";
import { typeAt } from "../../kube/field-type.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Order } from "../../metadata/operate.ts";
import { takesStatus } from "../../render/status.ts";
import { ask } from "./ask.ts";
import { describeCr, follow, type Target } from "./target.ts";

/** Gives the number of runs that had begun by then. */
export async function sendOrder(target: Target, order: Order): Promise<number> {
  const answer = await ask(target, { order });
  const subject = describeCr(target.cr);
  if (answer === "gone" && order.action === "abandon") return 0;
  if (answer === "gone") throw new UserError(`${subject} has been deleted`);
  if (answer.refusal) throw new UserError(`The request for ${subject} is refused. ${answer.refusal}`);
  if (answer.runs === undefined) throw new UserError("The runtime is of a release that has no operations");
  return answer.runs;
}

export function checkFollowable({ kind }: Target): void {
  if (takesStatus(kind) && typeAt(kind.type, ["status", "operations"])) return;
  throw new UserError(
    `--wait follows status.operations, and ${kind.resource.kind} has no such field. Use "ork status"`,
  );
}

/** Waits until the operation neither runs nor waits, and gives its run that followed `runs`, if there is one. */
export async function awaitRun(
  target: Target,
  { operation, action }: Order,
  runs: number,
  onProgress: (text: string) => void,
): Promise<JsonObject | undefined> {
  let last: string | undefined;
  function look(cr: KubeObject | undefined): { run?: JsonObject } | undefined {
    if (!cr) return {};
    const { current, waiting, recent } = asObject(getPath(cr, ["status", "operations"]));
    const isIt = ({ name }: JsonObject) => name === operation;
    const run = asList(recent).map(asObject).filter(isIt).findLast(({ run }) => Number(run) > runs);
    const pending = [current, ...asList(waiting)].map(asObject).find(isIt);
    if (run || !pending) return { run };
    const text = [pending.step && `Step ${pending.step}`, pending.message].filter(Boolean).map(asText).join(": ");
    if (text && text !== last) onProgress(last = text);
    return undefined;
  }
  const found = await follow(target, { resource: target.kind.resource, object: target.cr }, look);
  if (!found) {
    throw new UserError(
      `"${operation}" hasn't ended in ${formatDuration(target.timeoutMs)}, and goes on. Raise --timeout`,
    );
  }
  if (!found.run && action !== "abandon" && action !== "skip") {
    throw new UserError(`"${operation}" didn't run: the request was abandoned, or ${describeCr(target.cr)} has gone`);
  }
  return found.run;
}
