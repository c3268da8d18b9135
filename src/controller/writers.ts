import type { Logger } from "../common/logger.ts";
import { chooseWriter } from "../compile/writer.ts";
import { groupKindOf } from "../metadata/marks.ts";
import type { Peer } from "./peers.ts";

/** Who writes for one kind, who should, and how many reconciles are writing now. */
interface Turn {
  holder?: Peer;
  wanted?: Peer;
  reconciles: number;
  /** Reconciles may have been refused the right to write, so the next holder must requeue its CRs. */
  isInterrupted?: boolean;
}

/** Lets only one controller of each kind write. At a handover, the next waits for the last one's reconciles to end. */
export class Writers {
  readonly #turns = new Map<string, Turn>();
  readonly #log: Logger;

  constructor(log: Logger) {
    this.#log = log;
  }

  /** To be called whenever the entries, or what discovery says of them, may have changed. */
  review(peers: readonly Peer[]): void {
    const served = peers.flatMap((peer) => typeof peer.served === "object" ? [{ peer, kind: peer.served }] : []);
    const byKind = Map.groupBy(served, ({ kind }) => groupKindOf(kind.resource));
    for (const groupKind of new Set([...this.#turns.keys(), ...byKind.keys()])) {
      const ofKind = byKind.get(groupKind) ?? [];
      const kind = ofKind[0]?.kind;
      // Choosing before every version has been looked up could hand over twice at each start.
      const isEarly = peers.some(({ served, revision }) =>
        served === "unknown" && revision.entry.apiTypes.kind === kind?.resource.kind
      );
      const running = ofKind.filter(({ kind }, index) =>
        ofKind.findIndex((other) => other.kind.resource.version === kind.resource.version) === index
      );
      const revisions = running.map(({ peer }) => peer.revision);
      const revision = isEarly ? undefined : chooseWriter(revisions, kind?.storageVersion);
      const turn = this.#turns.get(groupKind) ?? { reconciles: 0 };
      const wanted = ofKind.find(({ peer }) => peer.revision === revision)?.peer;
      if (revision && wanted !== turn.wanted && revision !== chooseWriter(revisions)) {
        const { name } = revision.entry;
        this.#log.warn(`"${name}" writes, because the installed CRD stores ${kind?.storageVersion}`, { crd: name });
      }
      turn.wanted = wanted;
      this.#turns.set(groupKind, turn);
      this.#settle(turn);
    }
  }

  /** Whether it is the one to write, if only after a handover. */
  isChosen(peer: Peer, groupKind: string): boolean {
    return this.#turns.get(groupKind)?.wanted === peer;
  }

  /** Runs one reconcile, telling it whether it may write. */
  async during<T>(peer: Peer, groupKind: string, reconcile: (mayWrite: boolean) => Promise<T>): Promise<T> {
    const turn = this.#turns.get(groupKind);
    if (turn?.holder !== peer || turn.wanted !== peer) return reconcile(false);
    turn.reconciles++;
    try {
      return await reconcile(true);
    } finally {
      turn.reconciles--;
      this.#settle(turn);
    }
  }

  #settle(turn: Turn): void {
    const { holder, wanted } = turn;
    if (holder !== wanted) turn.isInterrupted = true;
    if (!turn.isInterrupted || (holder !== wanted && turn.reconciles > 0)) return;
    turn.holder = wanted;
    turn.isInterrupted = false;
    const [from, to] = [holder?.revision.entry.name, wanted?.revision.entry.name];
    if (from && to && from !== to) this.#log.info(`"${to}" now writes in place of "${from}"`, { crd: to });
    wanted?.requeueAll("resync");
  }
}
