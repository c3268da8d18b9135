import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { inFolder } from "../cli/ork.ts";
import { failuresOf } from "./support.ts";

const KATALOG = `
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: shops }
spec:
  crds:
    - name: shop
      apiTypes: { group: test.orkestra.io, version: v1, kind: Shop, plural: shops }
      timeZone: Asia/Tokyo
      schema:
        spec: { size: integer = 1, life: string = "30d" }
        status: { seen: integer, born: string }
      validation: { rules: [{ field: spec.size, max: 9 }] }
      operatorBox:
        deleteWhen: ["{{ olderThan .spec.life .metadata.creationTimestamp }}"]
        onReconcile:
          deployments: [{ id: web, name: web, image: web, replicas: "{{ .spec.size }}" }]
          configMaps: [{ name: open, when: [{ time: { after: "09:00", before: "18:00" } }] }]
        status:
          fields:
            - { path: seen, value: "{{ .metadata.generation }}" }
            - { path: born, value: "{{ .children.web.metadata.creationTimestamp }}" }
        metrics:
          - { name: shop_size, value: "{{ .spec.size }}", labels: { life: "{{ .spec.life }}" } }
          - { name: shop_age_seconds, value: "{{ secondsSince .metadata.creationTimestamp }}" }
        events:
          - reason: Down
            type: Warning
            message: "{{ .metadata.name }} is down"
            when: [{ field: "{{ readyReplicas .children.web }}", equals: 0, for: 5m }]
`;

const CR = { apiVersion: "test.orkestra.io/v1", kind: "Shop", metadata: { name: "one" }, spec: {} };
const web = (readyReplicas) => [
  { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, status: { readyReplicas } },
];
const [DOWN, OPEN] = [[{ reason: "Down", type: "Warning", message: "one is" }], [{ name: "open" }]];

/** The case is on line 2, and each step on a line of its own from 4. */
function failures(test, ...steps) {
  const head = JSON.stringify({ name: "a", cr: CR, ...test }).slice(0, -1);
  const text = `  - ${head},\n    "steps": [\n${
    steps.map((step) => `      ${JSON.stringify(step)},\n`).join("")
  }    ] }\n`;
  return inFolder(
    { "katalog.yaml": KATALOG },
    async (folder) => (await failuresOf(folder, text)).map(({ at, message }) => `${at.split(":")[1]}: ${message}`),
  );
}

describe("the steps of a case", () => {
  it("count a `for` from when its condition began to hold, and again after a break", async () => {
    assert.deepEqual(
      await failures(
        { expect: { events: [] } },
        { now: "+4m59s", expect: { events: [] } },
        { now: "+1s", expect: { events: DOWN } },
        { now: "+1h", expect: { events: [] } },
        { observed: web(1) },
        { now: "+1m", observed: web(0) },
        { now: "+4m", expect: { events: [] } },
        // It was due while the time passed, though it no longer holds.
        { now: "+2m", observed: web(1), expect: { events: DOWN } },
      ),
      [],
    );
  });

  it("go by the entry's zone, and keep the children, the generation and the last accepted spec", async () => {
    const size = (size) => ({ spec: { size } });
    assert.deepEqual(
      await failures(
        { now: "2030-01-06T23:59:00Z", expect: { created: [{ name: "web" }] } },
        { now: "+1m", expect: { created: OPEN, updated: [], metrics: { shop_age_seconds: 60 } } },
        { patch: size(2), expect: { updated: [{ name: "web" }], status: { seen: 2, born: "2030-01-06T23:59:00Z" } } },
        { patch: size(10), expect: { denied: true, metrics: { shop_size: { value: 2, labels: { life: "30d" } } } } },
        { patch: size("large"), expect: { denied: true, updated: [] } },
        { patch: size(null), now: "2030-01-07T09:00:00Z", expect: { pruned: OPEN, metrics: { shop_size: 1 } } },
      ),
      [],
    );
  });

  it("see the CR expire, but not while it is paused", async () => {
    const paused = (value) => ({ metadata: { annotations: { "orkestra.orkspace.io/paused": value } } });
    const gone = { deleted: true, metrics: { shop_size: null } };
    assert.deepEqual(await failures({}, { now: "+29d", expect: { deleted: false } }, { now: "+2d", expect: gone }), []);
    assert.deepEqual(await failures({ before: {}, now: "+30d", expect: gone }), []);
    assert.deepEqual(
      await failures(
        {},
        { patch: paused("true") },
        { now: "+40d", expect: { metrics: { shop_size: 1 } } },
        { patch: paused(null), expect: gone },
      ),
      [],
    );
  });

  for (
    const [steps, failure] of [
      [[{ now: "+31d" }, { expect: { events: [] } }], "4: deleteWhen deleted the CR at 2000-01-31T00:00:00Z"],
      [[{ expect: { deleted: true } }], "4: Expected the CR to be deleted, but deleteWhen doesn't hold"],
      [
        [{ now: "+31d", expect: { deleted: true } }, {}],
        "5: No step can follow, since deleteWhen deleted the CR at 2000-01-31T00:00:00Z",
      ],
      [[{ now: "+5m", expect: { events: [] } }, { expect: { deleted: true } }], "4: The Events differ"],
      [[{ expect: { metrics: { shop_size: 2 } } }], "4: The metric shop_size differs"],
      [[{ expect: { metrics: { shop_sise: null } } }], '4: The Katalog has no metric "shop_sise"'],
      [[{ now: "+1m" }], '2: A case needs "expect", in itself or in a step'],
      [
        [{ now: "5m", expect: { events: [] } }],
        '4: Expected a time such as 2030-01-31T09:00:00Z, or a duration such as +5m, got "5m"',
      ],
      [
        [{ now: "1999-01-01T00:00:00Z", expect: { events: [] } }],
        "4: The time goes back, from 2000-01-01T00:00:00Z to 1999-01-01T00:00:00Z",
      ],
      [
        [{ patch: { metadata: { name: "two" } }, expect: { events: [] } }],
        "4: The CR of this step is another object than that of the case",
      ],
      [
        [{ patch: { spec: { life: "9y" } } }, { now: "+8y", expect: { deleted: false } }],
        "5: The CR wakes over 2,000 times by 2007-12-30T00:00:00Z: take less time",
      ],
    ]
  ) it(`fail with ${failure}`, async () => assert.deepEqual(await failures({}, ...steps), [failure]));
});
