import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { promisify } from "node:util";
import { ROOT, WEBSITE } from "../cli/ork.ts";
import { useCluster } from "../support/cluster.ts";
import { doesTheMainJob, scratchFolder } from "./main-job.ts";

const cluster = await useCluster();
const scratch = scratchFolder();
const [repository, project] = ["repository", "project"].map((name) => join(scratch.path, name));

const PROGRAM = `import { type Middleware, start, VERSION } from "orkestra";
declare const process: { argv: string[] };
const [katalog = "", kubeconfig] = process.argv.slice(2);
const middleware: Middleware[] = [(_, next) => next()];
// @ts-expect-error Types that had decayed to "any" would let this through.
export const wrong = () => start({ katalog: 1 });
const orkestra = await start({ katalog, kubeconfig, instance: "typed", namespaces: ["kube-public"], middleware });
const { total } = await (await fetch(\`\${orkestra.url}/katalog\`)).json();
await orkestra.stop();
console.log(VERSION, total);`;

async function run(cwd, program, ...args) {
  try {
    return (await promisify(execFile)(program, args, { cwd, maxBuffer: 2 ** 26 })).stdout;
  } catch (error) {
    assert.fail(`${error.message}\n${error.stdout}`);
  }
}

describe("the npm package, installed from a Git URL", () => {
  before(async () => {
    const files = await run(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
    for (const file of files.split("\0").filter((file) => file && !file.startsWith("tests/"))) {
      if (existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(repository, file));
    }
    await run(repository, "git", "init", "--quiet");
    await run(repository, "git", "add", "--all");
    await run(repository, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All");
    mkdirSync(project);
    writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
    // npm builds and packs a Git dependency, so this tests `npm pack` too.
    await run(project, "npm", "install", "--no-audit", "--no-fund", `git+file://${repository}`);
  });
  after(scratch.remove);

  it("holds the build, and needs nothing else", () => {
    const listed = (folder) => readdirSync(join(project, folder)).filter((name) => !name.startsWith(".")).sort();
    assert.deepEqual(listed("node_modules"), ["orkestra"]);
    assert.deepEqual(listed("node_modules/orkestra"), ["LICENSE", "README.md", "dist", "package.json"]);
  });

  it("does the main job", () => doesTheMainJob(cluster, [join(project, "node_modules/.bin/ork")], project));

  it("serves a typed program", async () => {
    writeFileSync(join(project, "main.ts"), PROGRAM);
    const compiler = join(ROOT, "node_modules/typescript/bin/tsc");
    await run(project, "node", compiler, "--strict", "--module", "nodenext", "--target", "es2023", "main.ts");
    const printed = await run(project, "node", "main.js", join(WEBSITE, "katalog.yaml"), cluster.kubeconfig);
    assert.match(printed, /^\d+\.\d+\.\d+ 1\n$/);
  });
});
