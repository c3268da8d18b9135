// What may happen in a history: each step's weight, its arguments, and its effect.
import * as fc from "fast-check";
import { makeReady } from "./controllers.ts";
import { copy } from "./fields.ts";
import { FAR, GROUP, manifestOf, RETURNED, ROLES } from "./katalog.ts";
import { isGoing, ref } from "./server.ts";

const USER = "user";
const STATE = "orkestra.orkspace.io/state";
const [HOME, COPY] = ["home", "copy"];

const oneOf = fc.constantFrom;
/** A place in the history's cast. */
const ROLE = fc.noBias(fc.nat(59));
const WHERE = oneOf(HOME, HOME, HOME, COPY);
const PAUSE = oneOf(1, 0, 0, 20);

function ensureNamespace({ server }, name) {
  const namespace = { apiVersion: "v1", ...ref("Namespace", undefined, name) };
  if (!server.get(namespace)) server.create(namespace, USER);
}

function createApp({ server, oracle }) {
  if (server.get(ref("App", HOME, "app"))) return;
  const spec = { a: true, b: true, version: "v1", shards: ["x", "y"] };
  const cr = server.create({ apiVersion: `${GROUP}/v1`, ...ref("App", HOME, "app"), spec }, USER);
  oracle.of(cr).owner = `${HOME}/app`;
}

export function setUp(world) {
  for (const name of [HOME, FAR]) ensureNamespace(world, name);
  const legacy = world.server.create(manifestOf("legacy", {}, { namespace: HOME }), USER);
  Object.assign(world.oracle.of(legacy), { owner: `${HOME}/app`, isAdopted: true });
  createApp(world);
}

/** A step on the CR in one namespace. Until there is a copy that is the original, which comes back if it has gone. */
const onApp = (act) => async (world, where, ...args) => {
  const cr = world.server.get(ref("App", where, "app")) ?? world.server.get(ref("App", HOME, "app"));
  if (cr) return act(world, cr, ...args);
  // Timestamps count whole seconds, and no database is set up and has its CR made again within one.
  await world.clock.advance(1000);
  createApp(world);
};

const editSpec = (edit) =>
  onApp(({ server, oracle }, cr, ...args) => {
    oracle.noteEdit(cr, server.patch(cr, { spec: edit(cr.spec, ...args) }, USER));
  });

/** A running runtime reloads it. `edit` gives the role's new declaration, if it has one. */
const editKatalog = (edit) => (world, place, ...args) => {
  const role = world.cast[place % world.cast.length];
  const { [role]: old, ...rest } = world.katalog;
  const next = edit(old, ...args);
  return save(world, { ...rest, ...next && { [role]: next } });
};

async function save(world, katalog) {
  [world.previous, world.katalog] = [world.katalog, katalog];
  world.trace.push(`    the Katalog is now ${JSON.stringify(katalog)}`);
  world.oracle.noteKatalog();
  if (world.runtime) await world.restart();
}

function forceFinalizers({ server }, target) {
  const finalizers = server.get(target)?.metadata.finalizers?.filter((name) => !name.includes("/"));
  if (finalizers) server.patch(target, { metadata: { finalizers } }, USER);
}

function deleteApp(world, cr, cascade, isForced) {
  if (!isGoing(cr)) world.oracle.noteDeletion(cr, cascade);
  world.server.delete(cr, USER, { cascade });
  if (isForced) forceFinalizers(world, cr);
}

/** The author claims, for this very CR, that its Jobs have run and its cleanup is done. */
function forge({ server, oracle }, cr) {
  oracle.noteForgery(cr);
  const { uid, namespace, annotations } = cr.metadata;
  const names = ["backup", "migration-v1", "migration-v2", "migration-v3"];
  const jobs = Object.fromEntries(names.map((name) => [`${namespace}/${name}`, { result: "succeeded" }]));
  const state = { ...JSON.parse(annotations?.[STATE] ?? "{}"), uid, jobs, cleaned: uid, recorded: undefined };
  server.patch(cr, { metadata: { annotations: { [STATE]: JSON.stringify(state) } } }, USER);
}

/** As Velero does it, with the namespaces `from` mapped by `rename`. Finished Jobs aren't restored. */
async function restore(world, { isInPlace, withFar, withManagedFields, isAppFirst, gap }) {
  const { server, oracle, clock } = world;
  const original = server.get(ref("App", HOME, "app"));
  if (!original || isGoing(original) || server.get(ref("App", COPY, "app"))) return;
  const target = isInPlace ? HOME : COPY;
  const targets = { [HOME]: target, ...withFar && { [FAR]: isInPlace ? FAR : `${FAR}-${COPY}` } };
  const backup = server.all()
    .filter((object) => targets[object.metadata.namespace] && !isGoing(object) && !object.status?.succeeded)
    .map((object) => ({ object, facts: structuredClone(oracle.of(object)) }));
  if (isInPlace) await wipe(world, original, Object.keys(targets));
  for (const name of Object.values(targets)) ensureNamespace(world, name);

  // Claims come before the StatefulSets that would make them.
  const ordered = backup.toSorted((a, b) => (a.object.kind === "StatefulSet") - (b.object.kind === "StatefulSet"));
  for (const isApp of [isAppFirst, !isAppFirst]) {
    for (const { object, facts } of ordered.filter(({ object }) => (object.kind === "App") === isApp)) {
      const { name, namespace, labels, annotations, finalizers, managedFields } = object.metadata;
      const metadata = { name, namespace: targets[namespace], labels, annotations, finalizers };
      const body = copy({ ...object, metadata: { ...metadata, ...withManagedFields && { managedFields } } });
      if (server.get(body)) continue;
      const owner = facts.owner && (isInPlace || namespace === HOME ? `${target}/app` : "nobody");
      Object.assign(oracle.of(server.create(body, USER)), facts, { owner, isCutLoose: true });
    }
    if (isApp === isAppFirst) await clock.advance(gap * 1000);
  }
}

async function wipe(world, cr, namespaces) {
  const { server, oracle, clock } = world;
  oracle.noteDeletion(cr, "background");
  oracle.of(cr).owesBackup = false;
  // What lies elsewhere may still be there when the CR is back.
  for (const object of server.all()) oracle.of(object).isCutLoose ||= object.metadata.namespace !== HOME;
  const homes = namespaces.map((name) => server.delete(ref("Namespace", undefined, name), USER));
  for (const home of homes) oracle.of(home).isWiped = true;
  while (homes.some((home) => server.get(home))) {
    await clock.advance(1000);
    if (isGoing(server.get(cr) ?? cr)) forceFinalizers(world, cr);
  }
}

const toggled = (items, item) => items.includes(item) ? items.filter((other) => other !== item) : [...items, item];

const STEPS = {
  "drop or add": [4, [ROLE], editKatalog((old) => old ? undefined : {})],
  "rename": [3, [ROLE], editKatalog((old) => ({ ...old, suffix: old?.suffix ? undefined : "-new" }))],
  "set when": [4, [ROLE, oneOf("a", "b", "")], editKatalog((old, when) => ({ ...old, when }))],
  "undo": [3, [], (world) => save(world, world.previous ?? world.katalog)],
  "hook returns": [2, [
    fc.option(fc.subarray(Object.keys(RETURNED)), { nil: undefined, freq: 2 }),
    oneOf(undefined, { isWanted: false }, { isWanted: true }),
  ], (world, resources, values) => {
    world.hook = { resources, values };
    world.oracle.noteHook();
    world.runtime?.requeueAll();
  }],

  "flip": [5, [WHERE, oneOf("a", "b")], editSpec((spec, flag) => ({ [flag]: !spec[flag] }))],
  "set version": [4, [WHERE, oneOf("v2", "v1", "v3")], editSpec((_, version) => ({ version }))],
  "drop or add shard": [
    2,
    [WHERE, oneOf("x", "y")],
    editSpec(({ shards }, item) => ({ shards: toggled(shards, item) })),
  ],
  // The file that it is replaced with has neither annotations nor finalizers.
  "kubectl replace": [
    1,
    [WHERE],
    onApp(({ server, oracle }, cr) => {
      if (isGoing(cr)) return;
      oracle.noteLostState(cr);
      server.patch(cr, { metadata: { annotations: null, finalizers: null } }, USER);
    }),
  ],
  "forge": [1, [WHERE], onApp(forge)],
  "remake": [
    1,
    [WHERE],
    onApp(({ server, oracle }, cr) => {
      oracle.of(cr).mayRemake = true;
      server.patch(cr, { metadata: { annotations: { "orkestra.orkspace.io/remake": "*" } } }, USER);
    }),
  ],
  "delete password": [
    2,
    [WHERE],
    onApp(({ server }, { metadata: { namespace } }) => {
      for (const name of ["password", "password-new"]) server.delete(ref("Secret", namespace, name), USER);
    }),
  ],
  "delete CR": [2, [WHERE, oneOf("background", "foreground", "orphan"), oneOf(false, false, true)], onApp(deleteApp)],
  "restore": [2, [fc.record({
    isInPlace: fc.boolean(),
    withFar: fc.boolean(),
    withManagedFields: fc.boolean(),
    isAppFirst: fc.boolean(),
    gap: PAUSE,
  })], restore],

  "ready": [4, [oneOf(undefined, "Deployment", "Job", "StatefulSet")], ({ server }, kind) => makeReady(server, kind)],
  "restart": [3, [], (world) => world.restart()],
  "stop": [1, [], (world) => world.stop()],
  "fault": [4, [oneOf("crash", "refusal", "lost answer", "stall"), fc.nat(6)], (world, is, after) => {
    world.fault = { is, after };
  }],
  "lag": [4, [
    oneOf("App", "App", "controllers", "ControllerRevision", "child", "child", "child"),
    ROLE,
    oneOf(30, 3, 0),
  ], (world, what, place, seconds) => {
    const kind = what === "child" ? ROLES[world.cast[place % world.cast.length]].kind : what;
    world.trace.push(`    ${kind} lags`);
    world.lags[kind] = seconds * 1000;
  }],
};

/** A step is `[name, ...arguments, the seconds that then pass]`. */
export const STEP = fc.oneof(
  ...Object.entries(STEPS).map(([name, [weight, args]]) => ({
    weight,
    arbitrary: fc.tuple(fc.constant(name), ...args, PAUSE),
  })),
);

export async function take(world, [name, ...rest]) {
  world.trace.push(`${name} ${JSON.stringify(rest)}`);
  const wasStalled = world.isResuming = !!world.stalled;
  await STEPS[name][2](world, ...rest.slice(0, -1));
  if (wasStalled) world.resume();
  await world.clock.advance(rest.at(-1) * 1000);
}
