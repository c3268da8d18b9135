import type { Compiled, Revision } from "../../compile/revision.ts";
import type { ClusterServices } from "../../kube/client.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Marks } from "../../metadata/marks.ts";

export interface AdmissionOptions extends ClusterServices {
  /** The current revisions and conversions. A reload replaces them. */
  readonly compiled: () => Compiled;
  /** The revision of an entry that serves an object, where that is known. During a rollout it may be an earlier one. */
  readonly revisionFor?: (entry: string, object: KubeObject) => Revision | undefined;
  readonly marks: Marks;
  readonly namespaces?: readonly string[];
  readonly ownNamespace?: string;
  readonly katalogName: string;
  readonly registry: {
    addAdmission(kind: string): void;
    countAdmission(kind: string, operation: string, result: string): void;
  };
}
