import type { Outcome } from "../engine/workers.ts";
import type { Resource } from "../hooks/types.ts";
import type { Interceptor } from "../controller/services.ts";
import type { Middleware } from "./types.ts";

/** Whatever middleware does with `next`, the reconcile runs at most once, and ends before its key is released. */
export function interceptorOf(middleware: readonly Middleware[]): Interceptor {
  return ({ crd: entry, key, object, signal }, reconcile) => {
    const call = { entry, key, cr: structuredClone(object) as Resource | undefined, signal };

    async function runFrom(index: number): Promise<Outcome> {
      const layer = middleware[index];
      if (!layer) return reconcile().catch(retry);
      let inner: Promise<Outcome> | undefined;
      let returned = false;
      function next(): Promise<void> {
        if (!returned) inner ??= runFrom(index + 1);
        const done = inner?.then((outcome) => outcome.result === "retry" ? Promise.reject(outcome.error) : undefined) ??
          Promise.reject(new Error("Middleware cannot call next() after it has returned"));
        // Middleware that doesn't await it must not end the process with an unhandled rejection.
        done.catch(() => {});
        return done;
      }
      let failure: Outcome | undefined;
      try {
        await layer(call, next);
      } catch (error) {
        failure = retry(error);
      }
      returned = true;
      const outcome = await inner;
      return failure ?? outcome ?? { result: "done" };
    }

    return runFrom(0);
  };
}

function retry(error: unknown): Outcome {
  return { result: "retry", error };
}
