// Random entries and edits go through every caller of the pipeline, and all must say what the reconciler then does.
import assert from "node:assert/strict";
import { join } from "node:path";
import process from "node:process";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { contains, withPath } from "../../src/common/json.ts";
import { crdsOf } from "../../src/crds/crds.ts";
import { HASH_ANNOTATION, LEFT_OVER_LABEL, OWNER_KEY, RUNTIME_LABEL } from "../../src/metadata/marks.ts";
import { runTestFile } from "../../src/tools/test/run.ts";
import { inFolder, ork } from "../cli/ork.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compile, condition, katalogOf, useOperator } from "../support/operator.ts";
import { useAdmission } from "../webhooks/admission-support.ts";
import { planOf } from "./support.ts";

const cluster = await useCluster();
const seed = Number(process.env.ORK_FUZZ_SEED ?? 1);
const [ENTRIES, CRS_OF_EACH] = [4, 8];
const KINDS = ["ConfigMap", "Secret", "ServiceAccount", "Role", "Service"];

const named = (suffix) => `{{ .metadata.name }}-${suffix}`;
const isOn = [{ field: "spec.extra", equals: true }];
const size = { size: "{{ .spec.size }}" };
const CHILDREN = [
  ["configMaps", { id: "main", name: named("main"), data: { ...size, tier: "{{ .spec.tier }}" } }],
  ["configMaps", { name: named("as-{{ .spec.word }}"), data: { a: "b" } }],
  ["configMaps", { name: named("each-{{ .item }}"), forEach: { field: "spec.items" }, data: size }],
  ["configMaps", { name: named("kept"), when: isOn, retain: true, data: size }],
  ["secrets", { name: named("once-{{ .spec.word }}"), once: true, data: { a: "b" } }],
  ["serviceAccounts", { name: named("account"), when: isOn }],
  ["roles", { name: named("role"), when: isOn, rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }],
  ["services", { name: named("service"), port: "{{ add 8000 .spec.size }}" }],
];
const RULES = [
  ["mutation", { field: "spec.tier", override: "tier-{{ .spec.size }}" }],
  ["validation", { field: "spec.size", max: 4 }],
  ["validation", { field: "spec.size", max: 2, action: "warn" }],
];
const SCHEMA = {
  size: "integer = 2",
  tier: 'string = "low"',
  word: 'string = "plain"',
  extra: "boolean = true",
  items: "[]string",
};
/** A size of 5 breaks a rule, one of "big" the schema, and "No Name" a template. */
const SPEC = fc.record({
  size: fc.constantFrom(1, 1, 3, 3, 4, 5, "big"),
  word: fc.constantFrom("red", "red", "blue", "blue", "green", "No Name"),
  extra: fc.boolean(),
  items: fc.subarray(["x", "y", "z"]),
}, { requiredKeys: [] });

function entryOf(group, kind, [children, rules]) {
  const grouped = (pairs, wrap) =>
    Object.fromEntries(
      [...Map.groupBy(pairs, ([key]) => key)].map(([key, all]) => [key, wrap(all.map(([, item]) => item))]),
    );
  return JSON.stringify({
    name: kind.toLowerCase(),
    apiTypes: { group, version: "v1", kind, plural: `${kind.toLowerCase()}s` },
    schema: { spec: SCHEMA },
    ...grouped(rules, (items) => ({ rules: items })),
    operatorBox: { onReconcile: grouped(children, (items) => items) },
  });
}

const titleOf = ({ kind, metadata }) => `${kind} ${metadata.name}`;
const itemOf = (title) => ({ kind: title.split(" ")[0], name: title.split(" ")[1] });

describe("render, test, plan, admission and the reconciler", () => {
  it("agree on what is refused, on the children, and on what an edit and a deletion change", async () => {
    const op = await useOperator(cluster);
    const shapes = fc.tuple(fc.subarray(CHILDREN, { minLength: 5 }), fc.subarray(RULES, { minLength: 1 }));
    const entries = (await fc.sample(fc.noBias(shapes), { seed, numRuns: ENTRIES })).map((shape, at) =>
      entryOf(op.group, `Kind${at}`, shape)
    );
    const katalog = katalogOf(...entries);
    for (const crd of crdsOf((await compile(katalog)).katalog)) await op.install(crd);
    const { admission } = await useAdmission(op, entries, { cluster });
    const edits = await fc.sample(fc.noBias(fc.tuple(SPEC, SPEC)), { seed, numRuns: ENTRIES * CRS_OF_EACH });
    const seen = new Set();

    /** By title: the children that a CR has in the cluster, and those that it has let go. */
    async function childrenOf(crs) {
      const all = (await Promise.all(KINDS.map((kind) => op.list(kind)))).flat();
      return new Map(crs.map(({ metadata: { name } }) => {
        const own = all.filter(({ metadata }) => metadata.annotations?.[OWNER_KEY]?.endsWith(`/${name}`));
        return [name, new Map(own.map((child) => [titleOf(child), child]))];
      }));
    }

    function changesBetween(before, after) {
      const isOwned = (child) => child?.metadata.labels?.[OWNER_KEY] && !child.metadata.labels[LEFT_OVER_LABEL];
      const hashOf = (child) => child.metadata.annotations[HASH_ANNOTATION];
      const where = (children, test) =>
        [...children].filter(([title, child]) => test(title, child)).map(([title]) => title).sort();
      return {
        created: where(after, (title) => !before.has(title)),
        updated: where(after, (title, child) => before.has(title) && hashOf(child) !== hashOf(before.get(title))),
        pruned: where(before, (title) => !after.has(title)),
        kept: where(after, (title, child) => isOwned(before.get(title)) && !isOwned(child)),
      };
    }

    /** Writes the CRs, and checks every prediction against a run. Returns the CRs that have children. */
    async function round(crs, earlier = []) {
      const stored = new Map();
      for (const cr of crs) {
        await op.apply(cr).then(
          (object) => stored.set(cr, object),
          (error) => assert.match(error.message, /spec\.size/),
        );
      }
      const before = await childrenOf(crs);
      const plan = (await planOf(op, entries)).groups.flatMap(({ objects }) => objects);
      await op.start(entries);
      const stalls = new Map();
      for (const cr of stored.keys()) {
        const { status } = await op.until(
          cr.kind,
          cr.metadata.name,
          (live) => live.status?.observedGeneration === live.metadata.generation && !condition(live, "Reconciling"),
        );
        stalls.set(cr, condition({ status }, "Stalled"));
      }
      await op.stop();
      const after = await childrenOf(crs);
      const accepted = crs.filter((cr) => stored.has(cr) && !stalls.get(cr));
      const withUid = (cr) => withPath(cr, ["metadata", "uid"], stored.get(cr)?.metadata.uid);
      const cases = [];

      await inFolder({ "katalog.yaml": katalog }, async (folder) => {
        const render = (some) =>
          ork(["render", "-f", join(folder, "katalog.yaml"), "--cr", "-", "-o", "json"], {
            input: some.map((cr) => JSON.stringify(withUid(cr))).join("\n---\n"),
          });
        const refusals = (await render(crs)).stderr;
        const rendered = JSON.parse((await render(accepted)).stdout).items;

        for (const cr of crs) {
          const { name } = cr.metadata;
          const about = `${name} with ${JSON.stringify(cr.spec)}`;
          const isRefused = !accepted.includes(cr);
          const changes = changesBetween(before.get(name), after.get(name));
          seen.add(stored.has(cr) ? stalls.get(cr)?.reason ?? "accepted" : "schema");
          for (const [list, titles] of Object.entries(changes)) if (titles.length > 0) seen.add(list);

          assert.equal(
            refusals.includes(`Cannot render ${cr.kind} "${op.namespace}/${name}"`),
            isRefused,
            `render: ${about}`,
          );
          const manifests = rendered.filter(({ metadata }) => metadata.annotations[OWNER_KEY].endsWith(`/${name}`))
            .map((manifest) => withPath(manifest, ["metadata", "annotations", HASH_ANNOTATION], undefined));
          const owned = [...after.get(name).values()].filter(({ metadata: { labels } }) =>
            labels?.[OWNER_KEY] && !labels[LEFT_OVER_LABEL]
          );
          if (!isRefused) {
            assert.deepEqual(manifests.map(titleOf).sort(), owned.map(titleOf).sort(), `render: ${about}`);
          }
          for (const manifest of manifests) {
            const live = withPath(
              after.get(name).get(titleOf(manifest)),
              ["metadata", "labels", RUNTIME_LABEL],
              "default",
            );
            assert.ok(contains(live, manifest), `render: ${titleOf(manifest)} of ${about}`);
          }

          const previous = earlier.find(({ metadata }) => metadata.name === name);
          const lists = Object.entries(changes).filter(([list]) => previous || ["created", "updated"].includes(list))
            .map(([list, titles]) => [list, titles.map(itemOf)]);
          const expect = {
            denied: stalls.get(cr)?.reason === "RenderFailed" ? "is not a valid" : isRefused,
            ...Object.fromEntries(lists),
          };
          cases.push({
            name: `${about}, rendered`,
            cr: withUid(cr),
            expect: { denied: expect.denied, children: manifests },
          });
          cases.push({ name: `${about}, changed`, cr, ...previous && { before: { cr: previous } }, expect });
          if (!stored.has(cr)) continue;

          const request = { uid: name, operation: "CREATE", object: stored.get(cr) };
          const { response } = await admission.review("/validate", {
            apiVersion: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            request,
          });
          assert.equal(response.status?.message, stalls.get(cr)?.message, `admission: ${about}`);

          const own = plan.filter(({ owner }) => owner === `${op.namespace}/${name}`);
          const planned = (...actions) =>
            own.filter(({ action, kind }) => actions.includes(action) && kind !== cr.kind)
              .map(({ kind, name }) => `${kind} ${name.split("/")[1]}`).sort();
          const predicted = {
            created: planned("create"),
            updated: planned("change"),
            pruned: planned("prune"),
            kept: planned("left-over", "let-go"),
          };
          assert.deepEqual(predicted, changes, `plan: ${about}`);
          assert.equal(
            own.find(({ action }) => action === "refuse")?.message,
            stalls.get(cr)?.message,
            `plan: ${about}`,
          );
        }
      });
      await assertCasesPass(cases);
      return accepted;
    }

    function assertCasesPass(cases) {
      return inFolder({ "katalog.yaml": katalog, "a.test.yaml": JSON.stringify({ cases }) }, async (folder) => {
        const result = await runTestFile(join(folder, "a.test.yaml"));
        const failures = result.cases.flatMap(({ name, failures }) =>
          failures.map(({ message, diff }) => [name, message, diff])
        );
        assert.deepEqual([result.errors.map(({ message }) => message), failures, result.cases.length], [
          [],
          [],
          cases.length,
        ]);
      });
    }

    const crsWith = (which) =>
      edits.map((specs, at) => ({
        apiVersion: `${op.group}/v1`,
        kind: `Kind${at % ENTRIES}`,
        metadata: { name: `cr-${at}`, namespace: op.namespace },
        spec: { ...specs[which] },
      }));
    const first = await round(crsWith(0));
    const isEdited = ({ metadata: { name } }) => first.some(({ metadata }) => metadata.name === name);
    const second = await round(crsWith(1).filter(isEdited), first);

    const before = await childrenOf(second);
    await op.start(entries);
    for (const { kind, metadata } of second) await op.delete(kind, metadata.name);
    await eventually(async () => {
      for (const { kind, metadata } of second) assert.equal(await op.get(kind, metadata.name), undefined);
    });
    const after = await childrenOf(second);
    await assertCasesPass(second.map((cr) => {
      const { name } = cr.metadata;
      const { pruned, kept } = changesBetween(before.get(name), after.get(name));
      const previous = first.find(({ metadata }) => metadata.name === name);
      return {
        name,
        cr,
        before: { cr: previous },
        expect: { onDelete: { deleted: pruned.map(itemOf), kept: kept.map(itemOf) } },
      };
    }));

    // Another seed may miss one of these by chance.
    const everything = [
      "RenderFailed",
      "ValidationFailed",
      "accepted",
      "created",
      "kept",
      "pruned",
      "schema",
      "updated",
    ];
    if (seed === 1) assert.deepEqual([...seen].sort(), everything);
  });
});
