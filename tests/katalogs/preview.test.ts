import assert from "node:assert/strict";
import { it } from "node:test";
import { calendarClock } from "../support/calendar-clock.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useExample } from "./example.ts";

const cluster = await useCluster();
const DAY = 86_400_000;

it("a Preview sleeps, wakes, warns and expires by its timer alone", async () => {
  const op = await useExample(cluster, "preview", { resync: "0" });
  const [sample] = await op.samples();
  const made = Date.parse(
    (await op.apply({ ...sample, spec: { ...sample.spec, days: 30 } })).metadata.creationTimestamp,
  );
  // The API server's own clock dates the CR, so this goes by the first Friday that is to come, at noon in UTC.
  const friday = new Date(made + DAY);
  friday.setUTCDate(friday.getUTCDate() + (12 - friday.getUTCDay()) % 7);
  const clock = calendarClock(friday.setUTCHours(12, 0, 0, 0));
  const isIdle = () => op.report().queueDepth + op.report().workersActive === 0;
  async function goTo(time) {
    await eventually(isIdle);
    await clock.advance(time - clock.date().getTime());
  }
  async function reaches(phase, replicas) {
    await op.until(
      "Deployment",
      "pr-42",
      ({ spec, status }) => spec.replicas === replicas && (status.readyReplicas ?? 0) === replicas,
    );
    await op.until("Preview", "pr-42", ({ status }) => status?.phase === phase);
    await op.ready("pr-42", "Preview");
    return (await op.get("Preview", "pr-42")).status;
  }
  await op.run({ clock });
  await reaches("Awake", 1);

  await goTo(friday.getTime() + DAY);
  const wakesAt = new Date((await reaches("Asleep", 0)).wakesAt);
  const inBerlin = { timeZone: "Europe/Berlin", weekday: "long", hour: "2-digit", minute: "2-digit" };
  assert.match(wakesAt.toLocaleString("en-GB", inBerlin), /^Monday,? 08:00$/);
  await goTo(wakesAt.getTime());
  assert.equal((await reaches("Awake", 1)).wakesAt, undefined);
  assert.deepEqual(await op.events("Expiring"), []);

  await goTo(made + 29 * DAY);
  await eventually(async () => assert.equal((await op.events("Expiring")).length, 1));
  assert.equal((await op.get("Preview", "pr-42")).metadata.deletionTimestamp, undefined);
  await goTo(made + 30 * DAY);
  await op.gone("Preview", "pr-42");
  await op.gone("Deployment", "pr-42");
  await op.gone("Service", "pr-42");
});
