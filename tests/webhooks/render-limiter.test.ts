import assert from "node:assert/strict";
import { it } from "node:test";
import { RenderLimiter } from "../../src/webhooks/admission/render-limiter.ts";
import { renderer } from "../render/rendering.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

it("expensive trial renders are rate-limited, and ordinary ones never are", async () => {
  const clock = new VirtualClock();
  const limiter = new RenderLimiter(clock);
  const render = await renderer(
    'onReconcile: { configMaps: [{ data: { a: "{{ range $.spec.l }}{{ range $.spec.l }}{{ end }}{{ end }}" } }] }',
  );
  const isTried = (length) => limiter.run((meter) => render({ l: Array(length).fill(1) }, { world: { meter } }));
  assert.deepEqual(Array.from({ length: 7 }, () => isTried(400)), [true, true, true, true, true, false, false]);
  assert.ok(isTried(10));
  await clock.advance(1000);
  assert.deepEqual([isTried(400), isTried(400)], [true, false]);
});
