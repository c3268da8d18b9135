import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { loadModules } from "../../src/hooks/modules.ts";
import { ThreadRunner } from "../../src/hooks/thread-runner.ts";
import { formatRollout, revisionOfCr, ROLLOUT_KEY, rolloutIn } from "../../src/metadata/rollout.ts";
import { OfflineCluster } from "../../src/render/offline.ts";
import { runPipeline } from "../../src/render/pipeline.ts";
import { reportOf } from "../../src/rollout/report.ts";
import { revisionIdOf, unpack } from "../../src/rollout/revision-format.ts";
import { assertLines, parse, parseClean, withEntry } from "../katalog/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { compile, katalogOf } from "../support/operator.ts";

const FOLDER = fileURLToPath(new URL("../fixtures/rollout", import.meta.url));
const KATALOG = readFileSync(`${FOLDER}/katalog.yaml`, "utf8");

describe("the rollout settings", () => {
  it("are read in each form", async () => {
    const read = async (text) => (await parseClean(withEntry(`rollout: ${text}`))).entry.rollout;
    const defaults = {
      waves: [{ count: 1 }, { percent: 10 }, { percent: 50 }],
      soakMs: 0,
      timeoutMs: 600_000,
      onFailure: "halt",
      allowDeleting: [],
      paused: false,
    };
    for (const text of ["true", "{}", ""]) assert.deepEqual(await read(text), defaults);
    for (const text of ["false", "no", '"false"']) assert.equal(await read(text), false);
    assert.deepEqual(await read("{ waves: 3, soak: 0, allowDeleting: Job }"), {
      ...defaults,
      waves: [{ count: 3 }],
      allowDeleting: ["Job"],
    });
    assert.deepEqual(
      (await read(`{ waves: ["2", 2.5%, "a in (b,c)", canary, { matchLabels: { x: 1, y: yes } }] }`)).waves,
      [
        { count: 2 },
        { percent: 2.5 },
        { selector: "a in (b,c)" },
        { selector: "canary" },
        { selector: "x=1,y=yes" },
      ],
    );
  });

  for (
    const [text, pattern] of [
      ["{ waves: [0] }", /^k:8:26 error: .*"waves" must be a count/],
      ["{ waves: [-1] }", /whole number from 1/],
      ["{ waves: [0.5] }", /whole number from 1/],
      ["{ waves: [101%] }", /at most 100/],
      ["{ waves: [ten%] }", /A percentage is/],
      ['{ waves: ["a=b c"] }', /"b c" is not a valid label value/],
      ['{ waves: [""] }', /must be a count/],
      ["{ waves: [{ env: dev }] }", /Unknown key "env"|needs "matchLabels"/],
      ["{ waves: [{ matchLabels: {} }] }", /needs a label/],
      [`{ waves: [${"1,".repeat(101)}] }`, /at most 100 waves/],
      ["{ timeout: 0 }", /longer than zero/],
      ["{ soak: 5 }", /Add a unit/],
      ["{ onFailure: rollback }", /"halt" or "undo"/],
      ["{ allowDeleting: [apps/Deployment] }", /the name of a kind/],
      ["{ wave: [1] }", /Did you mean "waves"/],
      ["slowly", /true or false, or a map/],
    ]
  ) {
    it(`refuse ${text.slice(0, 40)}`, async () => {
      const { lines } = await parse(withEntry(`rollout: ${text}`));
      assertLines(lines.slice(0, 1), pattern);
    });
  }
});

describe("a revision's id", () => {
  async function idOf(text) {
    const { revisions } = await compile(text, FOLDER);
    return revisionIdOf(revisions.at(-1), await loadModules(`${FOLDER}/hook.ts`));
  }

  it("is the same in every release, and whatever the settings and the comments are", async () => {
    assert.equal(await idOf(KATALOG), "f83f911bc465");
    const settings =
      "      # note\n      workers: 9\n      rollout: false\n      labelSelector: a=b\n      validation:";
    assert.equal(await idOf(KATALOG.replace("      validation:", settings)), "f83f911bc465");
  });

  it("changes with whatever changes how a CR is treated", async () => {
    const edits = [["1.10", "1.1"], ["13", "14"], ["default: 2", "default: 3"], ["team-*", "other-*"], [
      "shared]",
      "other]",
    ]];
    const ids = await Promise.all(
      [...edits, ["kind: Base", "kind: Bass"]].map((edit) => idOf(KATALOG.replace(...edit))),
    );
    assert.equal(new Set([...ids, "f83f911bc465"]).size, edits.length + 2);
  });
});

describe("what the first release with rollouts stored", () => {
  const bytes = readFileSync(`${FOLDER}/revision-v1.json.gz`);

  it("runs as a revision, beside a Katalog that has none of it", async () => {
    const compiled = await compile(
      katalogOf("name: app\nworkers: 7\napiTypes: { group: example.com, version: v1, kind: App }"),
    );
    const present = compiled.katalog.entries[0];
    const { revision, modules } = await unpack(bytes, { present, version: "v1", others: [] });
    const { workers, finalizers, allowedNamespaces, hooks } = revision.entry;
    assert.deepEqual([workers, finalizers, allowedNamespaces], [7, ["example.com/shared"], ["team-*"]]);
    assert.equal(revision.cross[0].kind.kind, "Base");

    const cluster = new OfflineCluster({ ...compiled, conversions: [], revisions: [revision] });
    const cr = (spec) => ({
      apiVersion: "example.com/v1",
      kind: "App",
      metadata: { name: "a", namespace: "team-a" },
      spec,
    });
    const render = (spec) =>
      runPipeline(revision, cr(spec), cluster.prepare(cr(spec), []).world).render({ is: "not run" });
    assert.deepEqual(render({ tier: "web" }).rendering.children[0].desired.manifest.data, {
      version: "1.10",
      size: "2 ü",
      tier: "web",
    });
    assert.match(render({ size: 13 }).stall.message, /unlucky/);
    assert.match(render({ tier: { a: 1 } }).stall.message, /katalog\.yaml:25:\d+/);

    const runner = new ThreadRunner({ ...hooks, modules, clock: systemClock, log: silentLogger });
    afterTest(() => runner.close());
    const { values } = await runner.reconcile(cr({}), [], new AbortController().signal);
    assert.deepEqual(values, { word: "stored", large: "9007199254740993" });
    await assert.rejects(unpack(bytes, { present, version: "v2", others: [] }), /It is for v1/);
  });

  it("opens whole as a rollout's state", () => {
    const text = readFileSync(`${FOLDER}/state-v1.json`, "utf8");
    const state = rolloutIn({ metadata: { annotations: { [ROLLOUT_KEY]: text } } });
    assert.deepEqual(JSON.parse(formatRollout(state)), JSON.parse(text));
    const on = (end) => revisionOfCr(state, { metadata: { uid: `6f1c0d52-93a4-4b7e-8c21-${end}` } });
    assert.deepEqual([on("000000000001"), on("ffffffffffff")], ["bbbbbbbbbbbb", "aaaaaaaaaaaa"]);
    assert.match(reportOf(state).message, /^Revision 2 is halted at 1 of 3 CRs, because shop\/blog stalled/);
  });

  it("has room for 30,000 CRs", () => {
    const state = rolloutIn({
      metadata: { annotations: { [ROLLOUT_KEY]: readFileSync(`${FOLDER}/state-v1.json`, "utf8") } },
    });
    const ids = new Set(Array.from({ length: 30_000 }, (_, index) => String(index).padStart(8, "0")));
    const placements = new Map([...ids].map((id) => [id, state.newest]));
    assert.ok(formatRollout({ ...state, placements, moved: ids, watched: ids, hurt: ids }).length < 240 * 1024);
  });
});
