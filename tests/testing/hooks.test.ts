import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { folderOf } from "../hooks/support.ts";
import { katalogOf } from "../support/operator.ts";
import { failuresOf, noteCase, withKatalog } from "./support.ts";

const FILES = {
  "katalog.yaml": katalogOf(`
    name: app
    apiTypes: { group: a.io, version: v1, kind: App }
    validation: { rules: [{ field: spec.bad, exists: false, message: is bad }] }
    operatorBox:
      cross: [{ apiVersion: v1, kind: Secret, selector: { name: key }, as: key }]
      hooks: { module: ./hooks.ts, reads: [{ apiVersion: v1, kind: ConfigMap }] }
      onCreate:
        secrets: [{ name: random, once: true, data: { a: "{{ randNumeric 9 }}" } }]
        jobs: [{ name: "{{ .hook.job }}", image: busybox }]`),
  "hooks.ts": `let calls = 0;
    export async function reconcile({ cr, client, cross, child }) {
      const teams = await client.list({ kind: "ConfigMap", namespace: cr.spec.from, labels: { is: "team" } });
      return {
        values: { job: "work" },
        resources: teams.map(({ metadata: { name } }) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } })),
        status: { calls: ++calls, hasKey: !!cross.key, done: child("Job")?.status?.succeeded ?? 0 },
      };
    }`,
};
const app = (spec = {}) => ({ apiVersion: "a.io/v1", kind: "App", metadata: { name: "a" }, spec });
const team = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, labels: { is: "team" } } });
const JOB = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "work" }, status: { succeeded: 1 } };

async function messagesOf(...cases) {
  const text = cases.map((test, index) =>
    `  - ${JSON.stringify({ name: `${index}`, cr: app(), hook: "run", ...test })}\n`
  );
  return (await failuresOf(folderOf(FILES), text.join(""))).map(({ message }) => message);
}

describe("a case with hook: run", () => {
  it("calls the hook at each step, on the observed objects and the children so far", async () => {
    const accounts = (name) => [{ kind: "ServiceAccount", name }];
    const stepped = {
      observed: [team("red"), { apiVersion: "v1", kind: "Secret", metadata: { name: "key" } }],
      expect: {
        children: [{ kind: "ServiceAccount", metadata: { name: "red" } }, { kind: "Job" }],
        status: { calls: 1, hasKey: true, done: 0 },
      },
      steps: [
        {
          observed: [team("blue"), JOB],
          expect: { created: accounts("blue"), pruned: accounts("red"), status: { calls: 2, hasKey: false, done: 1 } },
        },
        { hook: { values: { job: "work" }, status: { calls: 9 } }, expect: { status: { calls: 9 } } },
      ],
    };
    const fresh = { expect: { status: { calls: 1 } } };
    assert.deepEqual(await messagesOf(stepped, fresh, { observed: [JOB], expect: { status: { done: 1 } } }), []);
  });

  it("fails with the hook's error, and doesn't call it for a denied CR", async () => {
    const spec = { from: "other" };
    const messages = await messagesOf(
      { cr: app(spec), expect: { denied: false } },
      { cr: app({ ...spec, bad: true }), expect: { denied: "is bad" } },
    );
    assert.equal(messages.length, 1);
    assert.match(messages[0], /^The reconcile hook failed: Cannot list ConfigMap in "other": .* may not choose/);
  });

  it("fails for an entry without hooks", () =>
    withKatalog(async (folder) => {
      const [{ message }] = await failuresOf(folder, `${noteCase("{ denied: false }")}    hook: run\n`);
      assert.equal(message, 'The case says "hook: run", but the entry "note" has no hooks');
    }));
});
