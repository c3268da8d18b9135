// Plays one history from an empty cluster until all has settled.
import * as fc from "fast-check";
import { makeReady } from "./controllers.ts";
import { setUp, STEP, take } from "./steps.ts";
import { World } from "./world.ts";

const SETTLING_ROUNDS = 3;

/** Roles that bear on each other. A history has only a few, so that its steps often meet on one child. */
const GROUPS = [
  ["database"],
  ["versioned"],
  ["shard", "database"],
  ["claim"],
  ["password"],
  ["password", "store"],
  ["web", "config"],
  ["migration", "config"],
  ["scratch"],
  ["space", "crd"],
  ["farConfig", "farClaim", "farDatabase"],
  ["legacy"],
  ["backup", "claim"],
  ["hook"],
];

export const HISTORY = fc.noBias(fc.record({
  /** Each comes with the flag that its first role depends on, if any. */
  groups: fc.array(fc.tuple(fc.constantFrom(...GROUPS), fc.constantFrom("", "a")), { minLength: 1, maxLength: 3 }),
  steps: fc.array(STEP, { size: "max", maxLength: 30 }),
}));

/** Gives the world as the history left it. */
export async function play({ groups, steps }) {
  const roles = groups.flatMap(([group, when]) => group.map((role, at) => [role, { when: at === 0 ? when : "" }]));
  const katalog = Object.fromEntries(roles);
  const world = new World(Object.keys(katalog), katalog);
  try {
    setUp(world);
    await world.clock.advance(1000);
    for (const step of [["restart", 1], ["ready", undefined, 1], ...steps]) {
      await take(world, step);
      if (world.oracle.violations.length > 0) return world;
    }
    await settle(world);
    return world;
  } finally {
    world.stop();
    world.resume();
  }
}

async function settle(world) {
  const { server, clock, oracle } = world;
  for (const kind in world.lags) delete world.lags[kind];
  world.fault = undefined;
  await take(world, world.runtime ? ["ready", undefined, 31] : ["restart", 31]);
  // Each round lets one more link of a chain of waits end.
  for (let round = 0, version; round < SETTLING_ROUNDS && version !== server.version; round++) {
    version = server.version;
    makeReady(server);
    await clock.advance(16_000);
  }
  oracle.judgeSettled();

  world.trace.push("a further pass");
  world.writeRequests = 0;
  world.runtime.requeueAll();
  await clock.advance(0);
  if (world.writeRequests > 0) oracle.fail("A pass over a settled cluster writes");
}
