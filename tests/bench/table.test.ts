import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { tabulate } from "../../scripts/bench/versus/table.ts";

/** The table's one row, for samples of one figure by side. */
function rowOf(figure, samples) {
  const trials = Object.entries(samples)
    .flatMap(([side, values]) => values.map((value) => ({ side, figures: { [figure]: value } })));
  const { text, hasMiss } = tabulate(trials);
  const [, orkestra, go, , , met] = text.split("\n")[2].slice(2, -2).split(" | ");
  return { orkestra, go, met, hasMiss };
}

describe("the benchmark's table", () => {
  it("gives medians and ranges, and takes the mean of two middle samples", () => {
    assert.deepEqual(rowOf("restartMs", { orkestra: [1200, 700, 900], go: [500, 300] }), {
      orkestra: "900 (700–1,200)",
      go: "400 (300–500)",
      met: "yes",
      hasMiss: false,
    });
  });

  it("counts a miss of any one limit, in the direction that the measure has", () => {
    assert.equal(rowOf("restartMs", { orkestra: [901], go: [400] }).hasMiss, true);
    assert.equal(rowOf("rate", { orkestra: [50], go: [49], floor: [60] }).met, "**no**");
    assert.equal(rowOf("rate", { orkestra: [52], go: [49], floor: [60] }).met, "yes");
  });

  it("holds a rollout to 1.3 times the time without one", () => {
    const misses = (seconds) =>
      tabulate([{ configAtOnceSeconds: 10 }, { configInWavesSeconds: seconds }, { podsAtOnceSeconds: 99 }]
        .map((figures) => ({ side: "orkestra", figures }))).hasMiss;
    assert.deepEqual([misses(13), misses(13.1)], [false, true]);
  });

  it("never passes a target whose opponent was not measured", () => {
    assert.equal(rowOf("driftMs", { orkestra: [20] }).met, "unknown");
    assert.equal(rowOf("driftMs", { orkestra: [101] }).met, "**no**");
  });
});
