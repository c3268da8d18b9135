// How time and memory grow from 1,000 CRs to 10,000.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseDocument } from "yaml";
import type { Arena } from "./arena.ts";
import { type Contender, type Orkestra, WEBSITE_KATALOG } from "./contenders.ts";
import { raiseFleet, settledMemory } from "./fleet.ts";
import type { Figures } from "./table.ts";
import { checkChildren, makeReady, namesOf, populate } from "./websites.ts";

const [FIRST, ALL] = [1000, 10_000];

/** The API server counts all Service addresses for each that it gives out, so only headless ones show our own growth. */
export async function measureHeadless(arena: Arena, orkestra: Orkestra): Promise<Figures> {
  const file = join(arena.plane.directory, "headless.yaml");
  await writeFile(file, await headlessKatalog());
  const fleet = await grow(arena, (arena) => orkestra.run(arena, [`--file=${file}`]));
  await makeReady(arena, fleet);
  const { now, peak } = await settledMemory(arena, fleet.operator);
  return { largeSeconds: fleet.seconds, largeGrowth: fleet.growth, largeMb: now, largePeakMb: peak };
}

export async function measureAddressed(arena: Arena, orkestra: Orkestra): Promise<Figures> {
  const { seconds, growth } = await grow(arena, orkestra.start);
  return { addressedSeconds: seconds, addressedGrowth: growth };
}

async function grow(arena: Arena, start: Contender["start"]) {
  const fleet = await raiseFleet(arena, start, FIRST);
  const names = namesOf(ALL);
  const seconds = fleet.seconds + await populate(arena, { ...fleet, names: names.slice(FIRST) });
  await checkChildren(arena, ALL + 1);
  return { ...fleet, names, seconds, growth: seconds / fleet.seconds };
}

async function headlessKatalog(): Promise<string> {
  const katalog = parseDocument(await readFile(WEBSITE_KATALOG, "utf8"));
  const entry = ["spec", "crds", 0];
  // They are relative to the example's folder, and the CRD is installed already.
  for (const key of ["crdFile", "crFiles"]) katalog.deleteIn([...entry, key]);
  katalog.setIn([...entry, "operatorBox", "onCreate", "services", 0, "headless"], true);
  return katalog.toString();
}
