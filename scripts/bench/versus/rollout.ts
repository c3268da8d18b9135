// How long a changed Katalog takes to reach every CR: in a healthy rollout, and with `rollout: false`.
import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseDocument } from "yaml";
import { UserError } from "../../../src/common/errors.ts";
import { getPath } from "../../../src/common/json.ts";
import { Semaphore } from "../../../src/common/semaphore.ts";
import { resource } from "../support/resources.ts";
import { until } from "../support/until.ts";
import type { Arena } from "./arena.ts";
import { type Orkestra, WEBSITE_KATALOG } from "./contenders.ts";
import { raiseFleet, untilQuiet } from "./fleet.ts";
import { deploymentOf, DEPLOYMENTS, isReady, Lookout, makeReady, REQUESTS_AT_ONCE, rollOut } from "./websites.ts";

/** The child that each change of the Katalog touches, and where it shows. */
const CHANGES = {
  pods: {
    kind: DEPLOYMENTS,
    nameOf: (cr: string) => deploymentOf(cr).name,
    path: ["spec", "template", "metadata", "annotations", "release"],
  },
  config: { kind: resource("", "ConfigMap"), nameOf: (cr: string) => cr, path: ["data", "release"] },
};
export type Change = keyof typeof CHANGES;

/** Gives the seconds from the change of the file until every CR is Ready with its new child. */
export async function timeChange(
  arena: Arena,
  orkestra: Orkestra,
  { change, inWaves, count }: { change: Change; inWaves: boolean; count: number },
): Promise<number> {
  const file = join(arena.plane.directory, "katalog.yaml");
  await writeFile(file, await katalogOf(change, inWaves, "old"));
  const fleet = await raiseFleet(arena, (arena) => orkestra.run(arena, [`--file=${file}`]), count - 1);
  const names = ["first", ...fleet.names];
  await makeReady(arena, { ...fleet, names });
  const { kind, nameOf, path } = CHANGES[change];
  const children = await Lookout.on(arena, kind);
  await writeFile(`${file}.new`, await katalogOf(change, inWaves, "new"));
  await untilQuiet(arena);

  const start = performance.now();
  await rename(`${file}.new`, file);
  await Promise.all([
    change === "pods" && replacePods(arena, fleet.lookout, names),
    children.until(names.map(nameOf), (child) => getPath(child, path) === "new"),
  ]);
  await fleet.lookout.until(names, isReady);
  const seconds = (performance.now() - start) / 1000;

  // A runtime that took every CR at once would otherwise meet the target.
  const { waves, total } = await until("the rollout to be complete", async () => {
    const { rollout } = JSON.parse(await fleet.operator.read("/katalog/website"));
    return rollout.revision === 2 && rollout.phase === "complete" && rollout;
  }, { signal: arena.signal });
  if (inWaves && (waves < 2 || total !== count)) throw new UserError(`${total} CRs were changed in ${waves} waves`);
  return seconds;
}

/** Stands in for the Deployment controller. Real pods take a while, so each CR first stops being Ready. */
async function replacePods(arena: Arena, lookout: Lookout, names: readonly string[]): Promise<void> {
  const requests = new Semaphore(REQUESTS_AT_ONCE);
  const replaced: Promise<unknown>[] = [];
  await lookout.until(names, (cr) => {
    if (isReady(cr)) return false;
    replaced.push(requests.run(() => rollOut(arena, cr!.metadata.name, 2)));
    return true;
  });
  await Promise.all(replaced);
}

async function katalogOf(change: Change, inWaves: boolean, release: string): Promise<string> {
  const katalog = parseDocument(await readFile(WEBSITE_KATALOG, "utf8"));
  const entry = ["spec", "crds", 0];
  // They are relative to the example's folder, and the CRD is installed already.
  for (const key of ["crdFile", "crFiles"]) katalog.deleteIn([...entry, key]);
  if (!inWaves) katalog.setIn([...entry, "rollout"], false);
  const box = [...entry, "operatorBox"];
  if (change === "pods") {
    const patch = { spec: { template: { metadata: { annotations: { release } } } } };
    katalog.setIn([...box, "onCreate", "deployments", 0, "patch"], patch);
  } else katalog.setIn([...box, "onReconcile"], { configMaps: [{ name: "{{ .metadata.name }}", data: { release } }] });
  return katalog.toString();
}
