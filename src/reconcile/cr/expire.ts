import { messageOf, UserError } from "../../common/errors.ts";
import { locate } from "../../katalog/diagnostics.ts";
import { isOutdated } from "../api-errors.ts";
import type { Run } from "../run.ts";
import { Superseded } from "./cr-writer.ts";

/** Deletes a CR whose `deleteWhen` holds. Only the version that was judged goes, since an edit may have extended its life. */
export async function expire({ context, writer, reporter, signal }: Run): Promise<void> {
  const { cr: { metadata }, kind, revision } = writer;
  const { uid, resourceVersion } = metadata;
  try {
    await context.client.delete(kind.resource, metadata, { uid, resourceVersion, signal });
  } catch (error) {
    throw isOutdated(error) ? error : new UserError(`It has expired, but can't be deleted: ${messageOf(error)}`);
  }
  reporter.changed("Expired", `Deleted, because deleteWhen (${locate(revision.deleteWhen[0]!.origin)}) holds`);
  if (!context.isDryRun) throw new Superseded();
}
