import type { HookContext, HookResult } from "../../mod.ts";

type Context = HookContext<{ source: string; target: string }, { catalogue: string }>;

export async function reconcile(context: Context): Promise<HookResult> {
  const { cr, child, log } = context;
  // The uid keeps a new Backup of the same name from overwriting an earlier archive.
  const values = { archive: `${cr.metadata.name}-${cr.metadata.uid}.tar.gz` };
  // The hook runs on every pass, so the status remembers that the catalogue has been told.
  let catalogueEntry = cr.status?.catalogueEntry;
  const completedAt = child<{ completionTime?: string }>("Job")?.status?.completionTime ?? cr.status?.completedAt;
  if (completedAt && !catalogueEntry) {
    const { name, namespace } = cr.metadata;
    catalogueEntry = await send(context, "PUT", { name, namespace, ...cr.spec, ...values, completedAt });
    log.info("Registered the backup", { catalogueEntry });
  }
  return { values, status: { catalogueEntry } };
}

export async function finalize(context: Context): Promise<void> {
  await send(context, "DELETE");
}

/** Both requests are safe to repeat. Gives the entry's URL. */
async function send({ cr, args, signal }: Context, method: "PUT" | "DELETE", entry?: object): Promise<string> {
  const url = `${args.catalogue}/backups/${cr.metadata.uid}`;
  const response = await fetch(url, { method, body: entry && JSON.stringify(entry), signal });
  await response.body?.cancel();
  if (response.ok || (method === "DELETE" && response.status === 404)) return url;
  throw new Error(`The catalogue answered ${response.status} to ${method} ${url}`);
}
