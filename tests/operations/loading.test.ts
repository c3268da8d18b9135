import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { errorsOf } from "../time/support.ts";

const CHILDREN = `
onCreate:
  configMaps: [{ id: fixed, name: fixed }]
  secrets: [{ id: key, name: key, once: true, data: { a: "{{ randomAlphanumeric 9 }}" } }]
onReconcile:
  deployments:
    - { id: server, image: a, ignore: [spec.paused] }
    - { id: copier, name: copier, image: a, env: { A: "{{ .children.key.data.a }}" } }
  roles: [{ id: role, rules: [] }]
`;
const WAIT = "{ name: wait, until: ['{{ true }}'] }";
const operation = (fields, steps = WAIT) => `operations: [{ name: go, steps: [${steps}], ${fields} }]`;
const step = (fields) => operation("", `{ name: one, ${fields} }`);

describe("loading refuses", () => {
  for (
    const [box, at, message] of [
      [operation("", ""), "[]", /at least one step/],
      [operation("", Array(101).fill("{}")), "[{}", /"steps" must have at most 100 steps/],
      [operation("", `${WAIT}, ${WAIT}`), "{ name: wait", /Another step is also named "wait"/],
      [
        `operations: [{ name: go, steps: [${WAIT}] }, { name: go, steps: [${WAIT}] }]`,
        "{ name: go",
        /Another operation/,
      ],
      [`operations: [{ name: "a b", steps: [${WAIT}] }]`, '"a b"', /a name of at most 40/],
      [operation("trigger: { change: spec.a, rotation: key }"), "key }", /can't have both/],
      [operation("trigger: { change: status.phase }"), "status.phase", /what a CR's author writes/],
      [operation("trigger: { schedule: often }"), "often", /often/],
      [operation("trigger: { schedule: '@every 5s' }"), "'@every", /at least 1m/],
      [operation("trigger: { rotation: fixed }"), "fixed", /can't be rotated/],
      [operation("holds: [sever]"), "sever", /No child has the id "sever"/],
      [operation("holds: [role]"), "role", /can't be held/],
      [step("timeout: 1m"), "{ name: one", /needs one of: job, set/],
      [step("until: ['{{ true }}'], retries: 2"), "2", /Only a "job" or "http" step/],
      [step("until: ['{{ now }}']"), "'{{ now", /"now" would give a new value/],
      [step("job: { command: [a] }"), "{ command", /needs "image"/],
      [step("job: { image: a, name: mine }"), "name: mine", /takes no "name"/],
      [step("job: { image: a, imagee: b }"), "imagee", /Unknown key/],
      [step("job: { image: a, env: { A: '{{ randomAlphanumeric 9 }}' } }"), "'{{ random", /new value/],
      [step("job: { image: a, patch: { spec: { ttlSecondsAfterFinished: 0 } } }"), "0 }", /must stay until/],
      [step("job: { image: '{{ .steps.one.message }}' }"), "one.message", /has no field "one"/],
      [step("job: { image: '{{ .operation.form }}' }"), "form", /has no field "form"/],
      [step("job: { image: '{{ .operation.error }}' }"), "error", /has no field "error"/],
      [step("job: { image: '{{ .operations.og.state }}' }"), "og.state", /has no field "og"/],
      [step("http: { url: 'https://{{ .spec.host }}/a' }"), "", /host/],
      [step("set: { child: fixed, patch: {} }"), "{ name: one", /never updated/],
      [step("set: { child: role, patch: {} }"), "{ name: one", /can't be set/],
      [step("set: { child: server, patch: { spec: { paused: true } } }"), "{ spec", /ignores spec.paused/],
      [step("set: { child: server, patch: { spec: { replicas: many } } }"), "many", /integer/],
      [step("set: { child: server, patch: { metadata: { name: other } } }"), "other", /can't change "metadata.name"/],
      [
        operation("holds: [copier]", "{ name: one, set: { child: copier, patch: {} } }"),
        "{ name: one",
        /both held and set/,
      ],
      [step("status: { a: '{{ .children.key.data.a }}' }"), "'{{ .children", /reads a Secret/],
      [step("status: { conditions: [] }"), "[]", /The runtime writes status.conditions/],
      [`${step("status: { a: b }")}\nstatus: { fields: [{ path: a, value: c }] }`, "b }", /is also set at/],
    ]
  ) {
    it(box.slice(0, 160), async () => {
      const errors = await errorsOf(CHILDREN + box);
      assert.equal(errors.length, 1, JSON.stringify(errors));
      assert.match(errors[0].message, message);
      assert.ok(errors[0].at.startsWith(at), errors[0].at);
    });
  }
});
