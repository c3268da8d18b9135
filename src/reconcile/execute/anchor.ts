// Finds the reference to the CR's namespace that keeps children through a foreground deletion. See `anchorOf`.
import { builtinResource } from "../../kube/builtin-kinds.ts";
import type { Client } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import type { KubeObject, OwnerReference } from "../../kube/objects.ts";
import { DEFAULT_HOME } from "../../metadata/record.ts";
import { anchorOf } from "../../metadata/references.ts";
import type { Child } from "../../render/child.ts";
import type { CrWriter } from "../cr/cr-writer.ts";
import type { RecordKeeper } from "../cr/record-keeper.ts";
import { needsAnchor } from "../decide/stamps.ts";
import type { Refusals } from "../memory/refusals.ts";
import type { Reporter } from "../reporter.ts";

const NAMESPACES = builtinResource("Namespace");
const REFUSAL = { key: "anchor", request: "get" };
const RETRY_MS = 5 * 60_000;

/** For one reconcile, which asks the server at most once. */
export class Anchor {
  readonly #parts: Parts;
  #reference: Promise<OwnerReference | undefined> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** An anchored child loses its reference to the CR in both cascades, so it takes a record to tell which it was. */
  get isAvailable(): boolean {
    const { records, refusals } = this.#parts;
    return !records.isForbidden && !refusals.recent(REFUSAL);
  }

  async for(child: Child, live?: KubeObject): Promise<OwnerReference | undefined> {
    const { writer } = this.#parts;
    if (!needsAnchor(writer, child)) return undefined;
    const present = live && anchorOf(writer.cr.metadata.namespace, live);
    if (present || !this.isAvailable) return present;
    return await (this.#reference ??= this.#fetch());
  }

  async #fetch(): Promise<OwnerReference | undefined> {
    const { client, signal, writer, refusals, reporter } = this.#parts;
    const name = writer.cr.metadata.namespace ?? DEFAULT_HOME;
    try {
      const uid = (await client.get(NAMESPACES, { name }, { signal }))?.metadata.uid;
      return uid ? { apiVersion: "v1", kind: NAMESPACES.kind, name, uid } : undefined;
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      const message = `A foreground deletion would take its children before its cleanup has run: ${error.message}`;
      refusals.add(REFUSAL, { reason: "Refused", message, recheckMs: RETRY_MS });
      reporter.warn("CleanupUnprotected", message, { once: true });
      return undefined;
    }
  }
}

interface Parts {
  readonly client: Client;
  readonly signal: AbortSignal;
  readonly writer: CrWriter;
  readonly records: RecordKeeper;
  readonly refusals: Refusals;
  readonly reporter: Reporter;
}
