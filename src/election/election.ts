import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { type Clock, sleep } from "../common/clock.ts";
import { UserError } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import type { Revision } from "../compile/revision.ts";
import { LeaseLock, type LeaseLockOptions, type LeaseTimings, type Transition } from "../engine/lease-lock.ts";
import { LEASES, Leases, type ObservedLease } from "../engine/leases.ts";
import { Term } from "../engine/term.ts";
import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import {
  ALL,
  claimOf,
  claimsOverlap,
  ELECTION,
  electionId,
  type ElectionScope,
  groupLease,
  leaderLease,
  managedKindsOf,
  memberLease,
  SERVES,
} from "./lease-marks.ts";
import type { Rival, Rivals } from "./rivals.ts";
import { assign, groupsOf } from "./shards.ts";

export interface ElectionSettings extends LeaseTimings {
  namespace: string;
  shard: boolean;
  identity?: string;
  /** What Leases are timed by. The runtime's clock unless given. */
  clock?: Clock;
}

interface ElectionOptions extends ElectionSettings {
  /** With a socket of its own, so that no backlog delays a renewal. */
  client: Client;
  clock: Clock;
  log: Logger;
  scope: ElectionScope;
  rivals?: Rivals;
  /** Whether this replica's caches have synced or failed. Until then it asks for no shards. */
  isWarm(): boolean;
  onTransition(transition: Transition): void;
  onChange(): void;
}

/** Who may write for an entry. */
export type Leadership = Pick<Election, "leads" | "rival" | "termOf" | "holderOf" | "problemOf"> & {
  /** Absent without an election. */
  readonly identity?: string;
};

export function requireTerm(isHeld: boolean | undefined): void {
  if (!isHeld) throw new UserError("This replica no longer holds the Lease");
}

/** For a runtime that has no other replicas. It leads unless a rival does. */
export function soleLeadership(clock: Clock, rivals?: Rivals): Leadership {
  let term: Term | undefined;
  function review(): void {
    if (rivals?.current) term?.end(rivals.current.reason);
    term = rivals?.current ? undefined : new Term(clock);
  }
  review();
  rivals?.listen(review);
  return {
    get leads() {
      return !!term;
    },
    get rival() {
      return rivals?.current;
    },
    termOf: () => term,
    holderOf: () => rivals?.current?.holder,
    problemOf: () => undefined,
  };
}

/** A Lease that guards writes, and the entries that it covers. */
interface Shard {
  readonly lock: LeaseLock;
  readonly kinds: readonly string[];
  /** Undefined once a reload has removed the group. */
  entries: readonly string[] | undefined;
}

/** Decides which entries this replica may write for: all or none on one Lease, or its share of the groups. */
export class Election {
  readonly identity: string;
  readonly #options: ElectionOptions;
  readonly #leases: Leases;
  readonly #shards = new Map<string, Shard>();
  readonly #memberLease: string;
  readonly #membership: LeaseLock | undefined;
  readonly #watching = new AbortController();
  readonly #sweeping = new Set<string>();
  /** From then on it asks for shards even if it isn't warm, so that a cache that never fills holds up no other entry. */
  #joinsBy = Infinity;
  #managedKinds: Record<string, string> = {};
  #isLeaving = false;
  #isReviewDue = false;
  #cancelTimer = () => {};

  constructor(options: ElectionOptions) {
    this.#options = options;
    this.identity = options.identity ?? `${hostname()}_${randomBytes(8).toString("hex")}`;
    this.#leases = new Leases({ ...options, onChange: () => this.reviewSoon() });
    this.#memberLease = memberLease(options.scope, this.identity);
    const annotations = () => ({ [ELECTION]: electionId(options.scope), [SERVES]: this.#served().join() });
    this.#membership = options.shard ? this.#lockOf(this.#memberLease, { annotations }) : undefined;
  }

  /** Whether it holds any Lease that lets it write. */
  get leads(): boolean {
    return [...this.#shards.values()].some(({ lock }) => lock.term);
  }

  /** The runtime outside this election that it stands by for. */
  get rival(): Rival | undefined {
    return this.#options.rivals?.current;
  }

  termOf(entry: string): Term | undefined {
    return this.#shardOf(entry)?.[1].lock.term;
  }

  /** The identity of the replica that writes for an entry. */
  holderOf(entry: string): string | undefined {
    if (this.rival) return this.rival.holder;
    const [lease, shard] = this.#shardOf(entry) ?? [];
    if (!lease || !shard) return undefined;
    const observed = this.#leases.get(lease);
    return (this.#leases.isHeld(observed) ? observed : this.#overlapOf(lease, shard.kinds))?.holder;
  }

  /** Why this replica couldn't take over an entry. */
  problemOf(entry: string): string | undefined {
    // An old failure to take the Lease doesn't matter once another replica has it.
    const isTaken = (this.holderOf(entry) ?? this.identity) !== this.identity;
    return this.#leases.problem ?? this.#membership?.problem ??
      (isTaken ? undefined : this.#shardOf(entry)?.[1].lock.problem);
  }

  start(): void {
    this.#joinsBy = this.#options.clock.now() + this.#options.leaseDurationMs;
    this.#leases.run(this.#watching.signal);
  }

  setRevisions(revisions: readonly Revision[]): void {
    const { scope, shard, onTransition } = this.#options;
    const entries = revisions.map(({ entry }) => entry);
    this.#managedKinds = managedKindsOf(revisions);
    for (const known of this.#shards.values()) known.entries = undefined;
    const groups = shard ? groupsOf(entries) : [{ entries: entries.map(({ name }) => name), kinds: [ALL] }];
    for (const { entries, kinds } of groups) {
      const lease = shard ? groupLease(scope, kinds) : leaderLease(scope);
      const lock = this.#shards.get(lease)?.lock ?? this.#lockOf(lease, {
        annotations: () => ({ ...claimOf(scope, kinds), ...this.#managedKinds }),
        onTransition,
        confirm: (signal) => this.#isAlone(lease, kinds, signal),
      });
      this.#shards.set(lease, { lock, kinds, entries });
    }
    this.reviewSoon();
  }

  /** Takes no more Leases. It keeps renewing those it holds while the controllers drain. */
  withdraw(): void {
    this.#isLeaving = true;
  }

  async leave(): Promise<void> {
    this.withdraw();
    await Promise.all(this.#locks().map((lock) => lock.resign()));
    await this.#sweep(this.#memberLease);
    this.#cancelTimer();
    this.#watching.abort();
    this.#options.client.close();
  }

  reviewSoon(): void {
    if (this.#isReviewDue) return;
    this.#isReviewDue = true;
    queueMicrotask(() => {
      this.#isReviewDue = false;
      this.#review();
    });
  }

  #review(): void {
    const { clock, isWarm } = this.#options;
    const startedAt = clock.now();
    this.#cancelTimer();
    for (const lock of this.#locks()) lock.review();
    if (this.#isLeaving || !this.#leases.synced) return;
    if (this.#membership && (startedAt >= this.#joinsBy || isWarm())) this.#membership.acquire();
    const assigned = this.#membership && this.#assignment();
    for (const [lease, { lock, kinds, entries }] of this.#shards) {
      // A Lease that is assigned to nobody stays with its holder.
      const isOurs = !assigned || assigned.get(lease) === this.identity;
      if (!entries && !lock.isBusy) this.#shards.delete(lease);
      // It holds no Lease while a rival leads, so two runtimes can't wait for each other.
      else if (!entries || this.rival || (!isOurs && assigned.has(lease))) lock.resign();
      else if (isOurs && !this.#overlapOf(lease, kinds)) lock.acquire();
    }
    const ours = this.#ours();
    for (const [name, observed] of ours) {
      const isGone = SERVES in observed.annotations && !this.#leases.isHeld(observed);
      if (isGone && name !== this.#memberLease) this.#sweep(name);
    }
    // Measured from the start of this review, so that a Lease that ran out during it gets another.
    const moments = [this.#joinsBy, ...ours.map(([, { expiresAt }]) => expiresAt)].filter((at) => at > startedAt);
    this.#cancelTimer = clock.after(Math.max(Math.min(...moments) - clock.now(), 0) + 1, () => this.#review());
  }

  /** Two runtimes may have taken overlapping Leases at the same moment, and then both back off. */
  async #isAlone(lease: string, kinds: readonly string[], signal: AbortSignal): Promise<boolean> {
    const { rivals } = this.#options;
    const [isClear = true] = await Promise.all([rivals?.confirmNone(signal), this.#leases.refreshAll(signal)]);
    return isClear && !this.#overlapOf(lease, kinds);
  }

  /** This election's Leases, including any that another program holds under one of our names. */
  #ours(): [string, ObservedLease][] {
    return this.#leases.all().filter(([name, { annotations }]) =>
      annotations[ELECTION] === electionId(this.#options.scope) || this.#shards.has(name)
    );
  }

  #assignment(): Map<string, string> {
    const held = this.#ours().filter(([, observed]) => this.#leases.isHeld(observed));
    const members = held.flatMap(([, { lease, holder, annotations }]) =>
      lease && annotations[SERVES] ? [[holder, annotations[SERVES].split(",")] as const] : []
    );
    return assign(new Map(members), new Map(held.map(([name, { holder }]) => [name, holder])));
  }

  /** During an upgrade or a reload, replicas may cover the same objects with different Leases. */
  #overlapOf(lease: string, kinds: readonly string[]): ObservedLease | undefined {
    const claim = claimOf(this.#options.scope, kinds);
    return this.#ours().find(([name, observed]) =>
      name !== lease && this.#leases.isHeld(observed) && claimsOverlap(claim, observed.annotations)
    )?.[1];
  }

  /** Deletes the Lease of a replica that has gone. It does no harm, so a failure is retried slowly and a 403 never. */
  async #sweep(name: string): Promise<void> {
    const lease = this.#leases.get(name)?.lease;
    if (!lease || this.#sweeping.has(name)) return;
    this.#sweeping.add(name);
    const { clock, retryPeriodMs, leaseDurationMs } = this.#options;
    const options = { resourceVersion: lease.metadata.resourceVersion, signal: AbortSignal.timeout(retryPeriodMs) };
    const allowAnother = () => this.#sweeping.delete(name);
    await this.#leases.client.delete(LEASES, lease.metadata, options).then(allowAnother, (error) => {
      if (!hasCode(error, 403)) sleep(clock, leaseDurationMs, this.#watching.signal).then(allowAnother);
    });
  }

  #locks(): LeaseLock[] {
    const shards = [...this.#shards.values()].map(({ lock }) => lock);
    return this.#membership ? [this.#membership, ...shards] : shards;
  }

  #served(): string[] {
    return [...this.#shards].filter(([, { entries }]) => entries).map(([lease]) => lease).sort();
  }

  #shardOf(entry: string): [string, Shard] | undefined {
    return [...this.#shards].find(([, { entries }]) => entries?.includes(entry));
  }

  #lockOf(name: string, options: Pick<LeaseLockOptions, "annotations" | "confirm" | "onTransition">): LeaseLock {
    // Only the Leases that guard writes count their transitions, and they ask for that in `options`.
    const { onTransition: _, ...shared } = this.#options;
    return new LeaseLock({
      ...shared,
      ...options,
      name,
      identity: this.identity,
      leases: this.#leases,
      log: this.#options.log.with({ lease: name }),
      onChange: () => {
        this.reviewSoon();
        this.#options.onChange();
      },
    });
  }
}
