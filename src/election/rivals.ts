// Keeps a runtime from writing while another one, outside its own election, leads for the same objects.
import { Changes } from "../common/changes.ts";
import { UserError } from "../common/errors.ts";
import { asObject } from "../common/json.ts";
import type { Revision } from "../compile/revision.ts";
import type { KubeObject } from "../kube/objects.ts";
import { ForeignLeases, type LeaseSearch } from "./foreign-leases.ts";
import { coversSame, ELECTION, electionId, type ElectionScope, guardsWritesOf } from "./lease-marks.ts";

interface RivalsOptions extends LeaseSearch {
  scope: ElectionScope;
  /** Where this runtime's own Leases are, if it takes part in an election. */
  electsIn?: string;
}

export interface Rival {
  holder: string;
  /** Names the holder, its Katalog and its Lease. */
  reason: string;
}

export class Rivals {
  readonly #options: RivalsOptions;
  readonly #leases: ForeignLeases;
  readonly #listeners: (() => void)[] = [];
  readonly #changes = new Changes(() => {});
  #revisions: readonly Revision[] = [];
  #current: Rival | undefined;

  /** Watches Leases from now until `close`. */
  constructor(options: RivalsOptions) {
    const { scope, electsIn } = options;
    this.#options = options;
    this.#leases = new ForeignLeases({
      ...options,
      isRelevant: ({ metadata: { namespace, annotations = {} } }) =>
        guardsWritesOf(scope.instance, annotations) &&
        !(namespace === electsIn && annotations[ELECTION] === electionId(scope)),
      onChange: () => this.#review(),
    });
  }

  get current(): Rival | undefined {
    return this.#current;
  }

  setRevisions(revisions: readonly Revision[]): void {
    this.#revisions = revisions;
    this.#review();
  }

  /** `listener` is called when a rival comes, changes or goes. */
  listen(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Throws if there is a rival, or would be one with these revisions. */
  requireNone(revisions?: readonly Revision[]): void {
    const rival = this.#current ?? (revisions && this.#find(revisions));
    if (rival) throw new UserError(`Cannot write: ${rival.reason}`);
  }

  /** Asks the server, in case the watches are behind. True if there is no rival. */
  async confirmNone(signal: AbortSignal): Promise<boolean> {
    await this.#leases.refresh(signal);
    return !this.#current;
  }

  /** Resolves once there is a rival, or `signal` aborts. */
  untilOne(signal: AbortSignal): Promise<void> {
    return this.#changes.until(() => !!this.#current, signal);
  }

  /** Runs `work` once no rival leads. If it fails because one has appeared, it runs again when that one has gone. */
  async whenClear(work: () => Promise<void>, signal: AbortSignal): Promise<void> {
    for (;;) {
      await this.#changes.until(() => this.#leases.synced && !this.#current, signal);
      if (signal.aborted) return;
      try {
        return await work();
      } catch (error) {
        if (!this.#current) throw error;
      }
    }
  }

  close(): void {
    this.#leases.close();
  }

  #review(): void {
    const { log } = this.#options;
    const rival = this.#find(this.#revisions);
    if (rival?.reason !== this.#current?.reason) {
      this.#current = rival;
      if (rival) log.warn(`Standing by, and writing nothing: ${rival.reason}`);
      else log.info("Carrying on, since the other runtime no longer leads");
      for (const listener of this.#listeners) listener();
    }
    this.#changes.announce();
  }

  #find(revisions: readonly Revision[]): Rival | undefined {
    const { scope, electsIn } = this.#options;
    const own = { scope, revisions, isElected: electsIn !== undefined };
    const lease = this.#leases.live().find(({ metadata }) => coversSame(own, metadata.annotations ?? {}));
    return lease && rivalOf(lease);
  }
}

function rivalOf({ metadata: { name, namespace, annotations }, spec }: KubeObject): Rival {
  const holder = String(asObject(spec).holderIdentity);
  const katalog = annotations?.[ELECTION]?.replace(/\/[^/]*$/, "");
  return { holder, reason: `"${holder}" leads for the Katalog "${katalog}", with the Lease ${namespace}/${name}` };
}
