import type { Clock } from "../../common/clock.ts";
import type { Logger } from "../../common/logger.ts";
import type { Client } from "../../kube/client.ts";
import type { Marks } from "../../metadata/marks.ts";
import type { Compiled } from "../../compile/revision.ts";

export interface AdmissionOptions {
  /** The current revisions and conversions. A reload replaces them. */
  readonly compiled: () => Compiled;
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly marks: Marks;
  readonly namespaces?: readonly string[];
  readonly ownNamespace?: string;
  readonly katalogName: string;
  readonly registry: { countAdmission(kind: string, operation: string, result: string): void };
}
