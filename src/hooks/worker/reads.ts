// Passes a hook's reads to the main thread, which has the watches.
import type { KubeObject } from "../../kube/objects.ts";
import type { ReadObjects } from "../client.ts";
import type { ToThread } from "../messages.ts";
import { send } from "./context.ts";

const waiting = new Map<number, PromiseWithResolvers<KubeObject[]>>();
let lastRequest = 0;

export function readerFor(id: number): ReadObjects {
  return (query) => {
    const request = ++lastRequest;
    send({ type: "read", id, request, query });
    waiting.set(request, Promise.withResolvers());
    return waiting.get(request)!.promise;
  };
}

export function settleRead({ request, objects, error }: ToThread & { type: "answer" }): void {
  const answer = waiting.get(request)!;
  waiting.delete(request);
  if (objects) answer.resolve(objects);
  else answer.reject(new Error(error));
}
