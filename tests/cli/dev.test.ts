import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { describe, it } from "node:test";
import { promisify } from "node:util";
import { eventually } from "../support/eventually.ts";
import { FROM_SOURCE, holdPort, inFolder, ork, startOrk, WEBSITE } from "./ork.ts";

const execute = promisify(execFile);
const files = Object.fromEntries(
  ["katalog.yaml", "crd.yaml", "cr.yaml"].map((name) => [name, readFileSync(join(WEBSITE, name), "utf8")]),
);

async function processes() {
  const { stdout } = await execute("ps", ["-A", "-o", "pid=,ppid=,stat="]);
  return stdout.trim().split("\n").map((line) => line.trim().split(/\s+/))
    .filter(([, , state]) => !state.startsWith("Z")).map(([pid, parent]) => ({ pid, parent }));
}

/** Stops `dev`, and checks that every process that it started has gone. */
async function stopAndCheck(dev, signal, expectedChildren) {
  const children = (await processes()).filter(({ parent }) => parent === `${dev.child.pid}`).map(({ pid }) => pid);
  assert.ok(children.length >= expectedChildren);
  const result = await dev.stop(signal);
  assert.deepEqual((await processes()).filter(({ pid }) => children.includes(pid)), []);
  return result;
}

describe("ork dev", () => {
  it("runs the Website Katalog end to end, on a free port if the usual one is taken, and leaves nothing", () => {
    const refused = files["cr.yaml"].replace("hello", "refused").replace("replicas: 2", "replicas: -1");
    return inFolder({ ...files, "cr.yaml": `${refused}---\n${files["cr.yaml"]}` }, async (cwd) => {
      const holder = await holdPort(8080);
      const dev = startOrk(["dev"], { cwd, command: FROM_SOURCE });
      try {
        const [text] = await dev.printed("stdout", /[^]*Ctrl-C.*/);
        assert.match(text, /No container runs/);
        await dev.printed("stderr", /Cannot apply a sample .*name=refused position=cr\.yaml:1:1 .*spec\.replicas/);

        const url = /Routes: +(\S+)/.exec(text)[1];
        assert.notEqual(new URL(url).port, "8080");
        assert.equal((await (await fetch(`${url}/katalog`)).json()).name, "website-operator");

        // The printed steps are run as a user would paste them.
        const setUp = text.match(/^ {2}export .*/gm).join("\n");
        const env = { ...process.env, KUBECACHEDIR: join(cwd, "cache") };
        const shell = async (line) => (await execute("sh", ["-ec", `${setUp}\n${line}`], { env })).stdout;
        await shell("kubectl wait --for=condition=Ready --timeout=60s website/hello");
        assert.match(await shell(/kubectl get .*/.exec(text)[0]), /service\/hello-svc[^]*hello-deployment +2\/2/);

        await shell("kubectl scale deployment/hello-deployment --replicas=5");
        await shell("kubectl wait '--for=jsonpath={.spec.replicas}=2' deployment/hello-deployment");
        await shell("kubectl delete website/hello --timeout=60s");
        await eventually(async () => !/hello/.test(await shell("kubectl get deployments,services")));

        const { code, stderr } = await stopAndCheck(dev, "SIGINT", 3);
        assert.equal(code, 0);
        assert.doesNotMatch(stderr, /oak/);
        assert.equal(existsSync(dirname(/Kubeconfig: (.*)/.exec(text)[1])), false);
      } finally {
        holder?.close();
        await dev.stop();
      }
    });
  });

  it("leaves no process when stopped while it starts", async () => {
    const dev = startOrk(["dev", "--listen", "0"], { cwd: WEBSITE });
    try {
      await dev.printed("stderr", /Starting etcd/);
      const { code, stdout } = await stopAndCheck(dev, "SIGTERM", 1);
      assert.deepEqual([code, stdout], [0, ""]);
    } finally {
      await dev.stop();
    }
  });

  it("refuses a bad Katalog and a bad sample together, before anything starts", async () => {
    const faulty = { "katalog.yaml": files["katalog.yaml"].replace("workers", "workrs"), "cr.yaml": "kind: [" };
    const { code, stderr } = await inFolder({ ...files, ...faulty }, (cwd) => ork(["dev"], { cwd }));
    assert.equal(code, 1);
    assert.match(stderr, /Did you mean "workers"[^]*cr\.yaml:1:/);
    assert.doesNotMatch(stderr, /Starting/);
  });

  it("refuses a port that was asked for and is taken, before anything starts", async () => {
    const holder = await holdPort(0);
    const { port } = holder.address();
    const result = await ork(["dev", "--listen", `${port}`], { cwd: WEBSITE }).finally(() => holder.close());
    const stderr = `error: Cannot listen on "127.0.0.1:${port}": the port is already in use\n`;
    assert.deepEqual(result, { code: 1, stdout: "", stderr });
  });
});
