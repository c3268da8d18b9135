import type { BulkEditOptions } from "../../kube/bulk-edit.ts";

export interface ReleaseOptions extends BulkEditOptions {
  instance: string;
  /** Every namespace, unless given. */
  namespaces?: readonly string[];
}
