// Counts the writes for each new CR in the audit log, while Kubernetes' own controllers roll its Deployment out.
import { readWrites } from "../support/audit-log.ts";
import { ACCOUNT, type Arena } from "./arena.ts";
import type { Contender } from "./contenders.ts";
import { raiseFleet, untilQuiet } from "./fleet.ts";
import type { Figures } from "./table.ts";
import { isReady } from "./websites.ts";

const CRS = 50;

/** The means, refused writes included. */
export async function measureWrites(arena: Arena, contender: Contender): Promise<Figures> {
  const { lookout, names } = await raiseFleet(arena, contender.start, CRS);
  await lookout.until(names, isReady);
  await untilQuiet(arena);
  const writes = (await readWrites(arena.plane.auditLog!))
    .filter(({ user, resource }) => user === ACCOUNT && resource !== "events");
  const byCr = Map.groupBy(writes, ({ name }) => name.replace(/-(deployment|svc)$/, ""));
  let [toStatus, toReady] = [0, 0];
  for (const own of names.map((name) => byCr.get(name)!)) {
    toStatus += own.findIndex(({ subresource, code }) => subresource === "status" && code === 200) + 1;
    toReady += own.length;
  }
  return { writesToStatus: toStatus / CRS, writesToReady: toReady / CRS };
}
