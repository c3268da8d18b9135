import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startOrk } from "../cli/ork.ts";
import { eventually } from "../support/eventually.ts";
import { versionedWebsite } from "./versioned-website.ts";

const HOOK = `enum Mood { Glad = "glad" }
export function reconcile({ cr }: { cr: { metadata: { name: string } } }) {
  return { values: { greeting: \`\${Mood.Glad} \${cr.metadata.name}\` } };
}`;

/** A folder outside the checkout. */
export function scratchFolder() {
  const path = mkdtempSync(join(tmpdir(), "ork-dist-"));
  return { path, remove: () => rmSync(path, { recursive: true, force: true }) };
}

/**
 * Has a form of `ork` reconcile a Website, convert it and run a TypeScript hook. Its files go in `job` under `root`,
 * which the program knows as `seenAs`.
 */
export async function doesTheMainJob(cluster, command, root, { seenAs = root } = {}) {
  const site = await versionedWebsite(cluster);
  const { group, namespace } = site;
  const katalog = site.katalog
    .replace("      operatorBox:\n", "$&        hooks: { module: ./hooks.ts }\n")
    .replace("env: {", '$& GREETING: "{{ .hook.greeting }}",');
  const files = { "katalog.yaml": katalog, "hooks.ts": HOOK, "kubeconfig": readFileSync(cluster.kubeconfig) };
  mkdirSync(join(root, "job"), { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(root, "job", name), content);
  // The program may run as another user, whom a strict umask would shut out.
  execFileSync("chmod", ["-R", "a+rX", root]);

  const args = site.runArguments(join(seenAs, "job/katalog.yaml"), join(seenAs, "job/kubeconfig"));
  const run = startOrk(args, { command, cwd: root });
  try {
    await run.printed("stderr", /Started \d+ workers/);
    await site.applySamples();
    await eventually(async () => {
      const { env } = (await cluster.get("Deployment", "old-deployment", namespace)).spec.template.spec.containers[0];
      assert.equal(env.find(({ name }) => name === "GREETING").value, "glad old");
    });
    const specIn = async (version) => (await cluster.get(`websites.${version}.${group}`, "old", namespace)).spec;
    assert.deepEqual(await specIn("v1"), { image: "nginx:1.27", replicas: 1, seo: { enabled: false } });
    assert.equal((await specIn("v1alpha1")).theme, "dark");
  } finally {
    await site.uninstall();
    await run.stop();
  }
  assert.match((await run.ended).stderr, /"message":"Stopped","logger":"orkestra"}/);
}
