import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { inFolder, ork } from "../cli/ork.ts";
import { appKatalog } from "../render/rendering.ts";
import { errorsOf } from "./support.ts";

const times = (length, item) => Array.from({ length }, (_, n) => item(n)).join(", ");
const when = (condition) => `deleteWhen: [${condition}]`;
const metric = (fields) => `metrics: [{ name: app_a, value: 1, ${fields} }]`;
const SECRET = "cross: [{ apiVersion: v1, kind: Secret, selector: { name: s }, as: s }]\n";

describe("loading refuses", () => {
  for (
    const [box, at, message, entry] of [
      ["", "Mars/Olympus", /a time zone such as/, "timeZone: Mars/Olympus"],
      [when(`'{{ olderThan "1 week" .spec.at }}'`), '"1 week"', /Expected a duration/],
      [when(`'{{ timeInWindow "09:00" "6pm" }}'`), '"6pm"', /Expected a time of day/],
      [`vars: { a: '{{ nextCron "0 25 * * *" }}' }`, '"0 25', /hour/],
      [`vars: { a: '{{ nextCron "0 0 30 2 *" }}' }`, '"0 0 30', /no day that exists/],
      [when('{ time: { after: "24:30" } }'), '"24:30"', /Expected a time of day/],
      [when("{ time: {} }"), "{", /would always hold/],
      [when("{ dayOfWeek: { in: [Mon, Thr] } }"), "Thr", /Expected a day of the week/],
      [when("{ field: spec.a, for: soon }"), "soon", /duration/],
      ["vars: { a: { $when: [{ field: spec.a, for: soon }], b: c } }", "soon", /duration/],
      ["vars: { a: '{{ now }}' }", "'{{ now", /"now" would give a new value/],
      ["vars: { a: '{{ secondsSince .spec.at }}' }", "'{{ secondsSince", /would give a new value/],
      [
        "",
        "'{{ weekday",
        /A rule can't depend on the time/,
        "validation: { rules: [{ field: '{{ weekday }}', equals: true }] }",
      ],
      ["metrics: [{ name: app-a, value: 1 }]", "app-a", /letters, digits/],
      ["metrics: [{ name: orkestra_a, value: 1 }]", "orkestra_a", /the runtime's/],
      ["metrics: [{ name: app_a, value: spec.size }]", "spec.size", /must be a number/],
      ["metrics: [{ name: app_a, value: 1 }, { name: app_a, value: 2 }]", "app_a, value: 2", /already a metric/],
      [metric("labels: { name: other }"), "other", /set by the runtime/],
      [metric("labels: { a.b: other }"), "other", /A label's name must be/],
      [metric(`labels: { ${times(9, (n) => `a${n}: b`)} }`), "{ a0", /at most 8 labels/],
      [`metrics: [${times(21, (n) => `{ name: a${n}, value: 1 }`)}]`, "{ name: a20", /at most 20 metrics, got 21/],
      [metric("labels: { a: '{{ secondsSince .spec.at }}' }"), "'{{ secondsSince", /would give a new value/],
      [SECRET + metric("labels: { a: '{{ .cross.s.data.key }}' }"), "'{{ .cross", /reads a Secret/],
      [
        `${SECRET}vars: { a: "{{ .cross.s.data.key }}" }\nevents: [{ reason: A, message: "{{ .vars.a }}", when: ["{{ true }}"] }]`,
        '"{{ .vars.a',
        /reads a Secret/,
      ],
      ["events: [{ reason: A, message: a }]", "{ reason", /needs "when" or "anyOf"/],
      ['events: [{ reason: not well, message: a, when: ["{{ true }}"] }]', "not well", /CamelCase/],
    ]
  ) {
    it(entry ?? box, async () => {
      const [error, ...others] = await errorsOf(box, entry);
      assert.match(error.message, message);
      assert.equal(error.at.slice(0, at.length), at);
      assert.deepEqual(others, []);
    });
  }

  it("no metric that only asks whether a Secret is there", async () => {
    assert.deepEqual(await errorsOf(`${SECRET}metrics: [{ name: app_a, value: "{{ resourceExists .cross.s }}" }]`), []);
  });
});

it("ork render takes the time, and says what follows from it", async () => {
  const katalog = appKatalog(
    `deleteWhen: ['{{ olderThan "1d" .spec.at }}']
     onReconcile: { configMaps: [{ name: open, when: [{ time: { after: "09:00", before: "18:00" } }] }] }
     metrics: [{ name: app_age, value: "{{ secondsSince .spec.at }}" }]`.replace(/\n +/g, "\n"),
    "timeZone: Europe/Berlin",
  );
  const input = '{ apiVersion: test.io/v1, kind: App, metadata: { name: a }, spec: { at: "2030-01-01T07:00:00Z" } }';
  await inFolder({ "katalog.yaml": katalog }, async (cwd) => {
    const [open, late, bad] = await Promise.all(
      ["2030-01-01T08:00:00Z", "2030-01-02T07:00:00Z", "noon"]
        .map((now) => ork(["render", "--cr", "-", "--now", now], { cwd, input })),
    );
    assert.match(open.stdout, /name: open/);
    assert.match(
      open.stderr,
      /app_age\{namespace="default",name="a"\} 3600\n.*next change this at 2030-01-01T17:00:00Z/,
    );
    assert.doesNotMatch(late.stdout, /name: open/);
    assert.match(late.stderr, /Its deleteWhen holds/);
    assert.match(bad.stderr, /Expected a time such as/);
    assert.deepEqual([open.code, late.code, bad.code], [0, 0, 2]);
  });
});
