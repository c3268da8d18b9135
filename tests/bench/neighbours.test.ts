import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { CASES } from "../../scripts/bench/neighbours/cases.ts";
import { judge, withMissedSamples } from "../../scripts/bench/neighbours/report.ts";

const usual = Array(100).fill(10);
const calm = { usual, troubled: usual };
const FINE = {
  otherEntry: calm,
  sameEntry: calm,
  healthzMs: [5],
  leasesLost: 0,
  peakMb: 90,
  writesPerMinute: 0,
  messages: ["Failed"],
};

function missed(trouble, figures) {
  return judge(trouble, { ...FINE, ...figures }).filter(({ isMet }) => !isMet).map(({ measure }) => measure);
}

describe("the neighbours' verdicts", () => {
  it("count one long stall as all the samples that it held up", () => {
    const stalled = { usual, troubled: withMissedSamples([...usual, 2000], 100) };
    assert.deepEqual(missed(CASES.ranges, {}), []);
    assert.deepEqual(missed(CASES.ranges, { otherEntry: stalled }), ["Another entry's CR, ms"]);
  });

  it("allow two timeouts beside a looping hook, and nowhere else", () => {
    const taking = (ms) => ({ sameEntry: { usual, troubled: [ms] } });
    assert.deepEqual(missed(CASES.loop, taking(59_000)), []);
    assert.equal(missed(CASES.loop, taking(61_000)).length, 1);
    assert.equal(missed(CASES.leak, taking(101)).length, 1);
  });

  it("miss each of the other targets", () => {
    const figures = { healthzMs: [5, 251], leasesLost: 1, peakMb: 301, writesPerMinute: 7960, restCpuPercent: 200 };
    assert.equal(missed(CASES.errors, { ...figures, messages: [] }).length, 6);
  });
});
