// Keeps a write that the API server has refused from being sent again at every reconcile.
import type { Clock } from "../../common/clock.ts";
import type { Mask } from "../../metadata/mask.ts";
import type { Blocker } from "../../render/progress.ts";
import { refusalIn } from "../api-errors.ts";

export interface Request {
  /** What the write is for. */
  readonly key: string;
  /** Changes whenever the request would, so that a different one is tried at once. */
  readonly request: string;
}

/** One CR's refused writes. */
export class Refusals {
  /** A status that the server stores differently from how it was sent, so that sending it again would change nothing. */
  alteredStatus: string | undefined;
  readonly #clock: Clock;
  #refusals: Map<string, { request: string; blocker: Blocker; until: number }> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Runs `write`, unless the same was refused a short while ago. A lasting refusal is returned, and other errors are thrown. */
  async guard<T>(
    request: Request & { readonly action: string; readonly mask: Mask },
    write: () => Promise<T>,
  ): Promise<{ value: T; refusal?: undefined } | { refusal: Blocker }> {
    const known = this.recent(request);
    if (known) return { refusal: known };
    try {
      const value = await write();
      this.#refusals?.delete(request.key);
      return { value };
    } catch (error) {
      const found = refusalIn(error, request.action);
      if (!found) throw error;
      // The reconcile that repeats the message may not know a random value that was refused.
      const refusal = { ...found, message: request.mask.text(found.message) };
      this.add(request, refusal);
      return { refusal };
    }
  }

  recent({ key, request }: Request): Blocker | undefined {
    const known = this.#refusals?.get(key);
    const recheckMs = known?.request === request ? known.until - this.#clock.now() : 0;
    return recheckMs > 0 ? { ...known!.blocker, recheckMs } : undefined;
  }

  add({ key, request }: Request, blocker: Blocker & { recheckMs: number }): void {
    (this.#refusals ??= new Map()).set(key, { request, blocker, until: this.#clock.now() + blocker.recheckMs });
  }

  /** Returns whether there was anything to forget. */
  clear(): boolean {
    const hadAny = !!(this.#refusals?.size || this.alteredStatus);
    this.#refusals = this.alteredStatus = undefined;
    return hadAny;
  }
}
