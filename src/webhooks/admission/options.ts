import type { Compiled } from "../../compile/revision.ts";
import type { ClusterServices } from "../../kube/client.ts";
import type { Marks } from "../../metadata/marks.ts";

export interface AdmissionOptions extends ClusterServices {
  /** The current revisions and conversions. A reload replaces them. */
  readonly compiled: () => Compiled;
  readonly marks: Marks;
  readonly namespaces?: readonly string[];
  readonly ownNamespace?: string;
  readonly katalogName: string;
  readonly registry: {
    addAdmission(kind: string): void;
    countAdmission(kind: string, operation: string, result: string): void;
  };
}
