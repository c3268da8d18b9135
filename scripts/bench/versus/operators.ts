// The memory of many small operators: in one Orkestra process, or as one Go process each.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { asObject, getPath, withPath } from "../../../src/common/json.ts";
import { type Arena, installCrd } from "./arena.ts";
import { type Contender, crdOf, type Orkestra, WEBSITE_KATALOG } from "./contenders.ts";
import { raiseFleet, settledMemory } from "./fleet.ts";
import type { Figures } from "./table.ts";
import { checkChildren, Lookout, makeReady, namesOf, populate, WEBSITES } from "./websites.ts";

const OPERATORS = 50;
const CRS_EACH = 10;

/** The Website operator, once for each of 50 API groups. */
export async function measureHosted(arena: Arena, orkestra: Orkestra): Promise<Figures> {
  const groups = namesOf(OPERATORS, "team").map((team) => ({ team, group: `${team}.orkestra.io` }));
  const crd = await crdOf(WEBSITE_KATALOG);
  for (const { group } of groups) {
    await installCrd(arena, { ...withPath(crd, ["spec", "group"], group), metadata: { name: `websites.${group}` } });
  }
  const katalog = asObject(parse(await readFile(WEBSITE_KATALOG, "utf8")));
  const { crdFile: _, crFiles: __, ...entry } = asObject(getPath(katalog, ["spec", "crds", "0"]));
  const crds = groups.map(({ team, group }) => ({ ...withPath(entry, ["apiTypes", "group"], group), name: team }));
  const file = join(arena.plane.directory, "katalog.yaml");
  await writeFile(file, JSON.stringify({ ...katalog, spec: { crds } }, undefined, 2));

  const operator = await orkestra.run(arena, [`--file=${file}`]);
  await operator.untilReady();
  for (const { team, group } of groups) {
    const kind = { ...WEBSITES, group };
    const population = { lookout: await Lookout.on(arena, kind), names: namesOf(CRS_EACH, team), kind };
    await populate(arena, population);
    await makeReady(arena, population);
  }
  await checkChildren(arena, OPERATORS * CRS_EACH);
  const { now, peak } = await settledMemory(arena, operator);
  return { operatorsMb: now, operatorsPeakMb: peak };
}

/** One process is measured, and multiplied. */
export async function measureSeparate(arena: Arena, contender: Contender): Promise<Figures> {
  const fleet = await raiseFleet(arena, contender.start, CRS_EACH - 1);
  await makeReady(arena, { ...fleet, names: ["first", ...fleet.names] });
  const { now, peak } = await settledMemory(arena, fleet.operator);
  return { operatorsMb: OPERATORS * now, operatorsPeakMb: OPERATORS * peak };
}
