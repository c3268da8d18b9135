import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { stop as stopBundler } from "esbuild";
import { bundle } from "../../scripts/build/bundle.ts";
import { buildProgram } from "../../scripts/build/dist.ts";
import { DENO_FLAGS, V8_FLAGS } from "../../scripts/build/flags.ts";
import { ork, ROOT, startOrk } from "../cli/ork.ts";
import { versionedWebsite } from "../dist/versioned-website.ts";
import { useCluster } from "../support/cluster.ts";
import { waitFor } from "../support/eventually.ts";

const cluster = await useCluster();
const folder = mkdtempSync(join(tmpdir(), "ork-bundle-"));
const program = join(folder, "ork.mjs");
const reporter = pathToFileURL(join(ROOT, "tests/build/report-loads.mjs"));
const FLAGS = process.versions.deno
  ? ["run", ...DENO_FLAGS, `--preload=${reporter}`]
  : [...V8_FLAGS, `--import=${reporter}`];
const command = [process.execPath, ...FLAGS, program];
const reportingProgram = join(folder, "reporting.mjs");
const reportingCommand = [process.execPath, ...FLAGS, reportingProgram];

/** Makes each large library say when its code is first run. */
const reportLoads = {
  name: "report-loads",
  setup(bundler) {
    const filter = /.*node_modules\/(@oakserver\/oak|@peculiar\/x509|re2js|semver|socks|sucrase|tar)\/.*js$/;
    bundler.onLoad({ filter }, ({ path }) => ({
      contents: `${readFileSync(path, "utf8")}\n;globalThis.reportLoad("${filter.exec(path)[1]}");`,
    }));
  },
};

function loadsIn(stderr) {
  return [...new Set(stderr.match(/(?<=^loaded: ).*/gm))].sort();
}

describe("the bundled program", () => {
  before(async () => {
    await buildProgram(folder);
    await bundle("cli.ts", reportingProgram, { isProgram: true, plugins: [reportLoads] });
    await bundle("tests/build/unpack-archive.ts", join(folder, "unpack.mjs"), { isProgram: true });
    await stopBundler();
  });
  after(() => rmSync(folder, { recursive: true, force: true }));

  it("is small, and all ASCII, since its text stays in memory", () => {
    const text = readFileSync(program, "utf8");
    assert.equal(/[^\x00-\x7f]/.exec(text)?.[0], undefined);
    assert.ok(text.length < 3_050_000, `It has ${text.length} characters`);
    assert.ok(!text.includes("opentelemetry"));
  });

  it("still matches the wide characters in its regexes", async () => {
    const input = "kind: Katalog\nspec:\n  crds:\n    - { name: “site”, resync: 5000000µs }\n";
    const { stderr } = await ork(["validate", "--file=-"], { command, input });
    assert.match(stderr, /Use straight quotes/);
    assert.doesNotMatch(stderr, /must be a duration/);
  });

  for (
    const [template, text, libraries] of [
      ['{{ upper "a" }}', "A", []],
      ['{{ regexFind "b+" "abbc" }}', "bb", ["re2js"]],
      ['{{ semverCompare ">=1.2" "1.10.0" }}', "true", ["semver"]],
    ]
  ) {
    it(`loads only what ${template} needs`, async () => {
      const { stdout, stderr } = await ork(["eval", template], { command: reportingCommand });
      assert.deepEqual([stdout, loadsIn(stderr)], [text, libraries]);
    });
  }

  it("compiles and runs a TypeScript hook", async () => {
    const { code, stderr } = await ork(["test", "katalogs/backup"], { command: reportingCommand });
    assert.equal(code, 0, stderr);
    assert.deepEqual(loadsIn(stderr), ["sucrase"]);
  });

  it("reads a tar archive", () => {
    const input = execFileSync("tar", ["-c", "LICENSE"], { cwd: ROOT });
    const args = [...FLAGS, join(folder, "unpack.mjs")];
    assert.equal(execFileSync(process.execPath, args, { input, encoding: "utf8", stdio: "pipe" }), "LICENSE\n");
  });

  it("gives the licences of the libraries that it holds", () => {
    assert.match(
      readFileSync(join(folder, "THIRD-PARTY-LICENSES"), "utf8"),
      /^@oakserver\/oak [^]*^js-yaml [^]*^re2js /m,
    );
  });

  it("reconciles, converts and is probed with no library loaded but the one that issues certificates", async () => {
    const site = await versionedWebsite(cluster);
    writeFileSync(join(folder, "katalog.yaml"), site.katalog);
    const run = startOrk(site.runArguments(join(folder, "katalog.yaml"), cluster.kubeconfig), {
      command: reportingCommand,
    });
    try {
      const [url] = await run.printed("stderr", /(?<=url":")http:\/\/[\d.:]+(?=")/);
      const get = async (path) => await (await fetch(`${url}${path}`)).text();
      await run.printed("stderr", /Started \d+ workers/);
      await site.applySamples();
      await waitFor(() => cluster.get("Deployment", "old-deployment", site.namespace));
      assert.match(await get("/healthz"), /alive/);
      assert.match(await get("/readyz?verbose"), /ready/);
      assert.match(await get("/metrics"), /^orkestra_conversion_requests_total\{.* [1-9]/m);
      // A line that is logged now parts what has been loaded so far from what is loaded next.
      process.kill(run.child.pid, "SIGHUP");
      const { input: soFar } = await run.printed("stderr", /Reloaded the Katalog/);
      assert.deepEqual(loadsIn(soFar), ["@peculiar/x509"]);

      assert.equal(JSON.parse(await get("/katalog")).total, 2);
      assert.match(await get("/"), /versioned-website/);
      await run.printed("stderr", /^loaded: @oakserver\/oak$/m);
    } finally {
      await site.uninstall();
      await run.stop("SIGKILL");
    }
  });
});
