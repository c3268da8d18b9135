import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { parseAllDocuments } from "yaml";
import { parseListen } from "../../src/cli/options.ts";
import { inFolder, ork, ROOT, startOrk, WEBSITE } from "./ork.ts";

const STACK = /\n\s+at /;

function katalog(operatorBox, extra = "") {
  return `apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: shop }
spec:
  crds:
    - name: website
      apiTypes: { group: demo.orkestra.io, version: v1alpha1, kind: Website, plural: websites }
      operatorBox: ${JSON.stringify(operatorBox)}
      ${extra}
`;
}

function website(name, spec) {
  return JSON.stringify({ apiVersion: "demo.orkestra.io/v1alpha1", kind: "Website", metadata: { name }, spec });
}

describe("ork", () => {
  it("prints the package's version", async () => {
    const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    assert.deepEqual(await ork(["--version"]), { code: 0, stdout: `${version}\n`, stderr: "" });
  });

  it("has an example in every command's help, and every flag in the manual", async () => {
    const manual = readFileSync(join(ROOT, "docs/commands.md"), "utf8");
    const listed = (await ork(["--help"])).stdout.split("Commands:")[1].split("Example")[0];
    const commands = [...listed.matchAll(/^ {2}(?!help)(\w+)/gm)].map((match) => match[1]);
    assert.ok(commands.includes("render"));
    for (const command of commands) {
      const { code, stdout } = await ork([command, "--help"]);
      assert.equal(code, 0);
      assert.match(stdout, new RegExp(`Examples?:\\n {2}ork ${command}`));
      for (const [word] of stdout.matchAll(/--(?!help)\w[\w-]+|ORK_\w+/g)) assert.ok(manual.includes(word), word);
    }
  });

  for (
    const [args, message, env] of [
      [[], /Usage: ork/],
      [["rendr"], /Did you mean render/],
      [["render"], /--cr/],
      [["render", "--cr", "-", "--file", "-"], /Only one file can be "-"/],
      [["validate", "katalog.yaml"], /too many arguments/],
      [["run", "--listen", "localhost:70000"], /Use HOST:PORT/],
      [["run", "--namespace", "shop,"], /lower-case letters/],
      [["run"], /ORK_LOG_LEVEL.*debug, info, warn, error/, { ORK_LOG_LEVEL: "loud" }],
    ]
  ) {
    it(`exits 2 for "ork ${args.join(" ")}" and says ${message}`, async () => {
      const { code, stdout, stderr } = await ork(args, { env });
      assert.deepEqual([code, stdout], [2, ""]);
      assert.match(stderr, message);
    });
  }

  it("reads each form of --listen", () => {
    assert.deepEqual(["9090", ":9090", "localhost:0", "[::1]:80"].map(parseListen), [
      { host: "127.0.0.1", port: 9090 },
      { host: "0.0.0.0", port: 9090 },
      { host: "localhost", port: 0 },
      { host: "::1", port: 80 },
    ]);
  });

  it("writes all of a large output before it exits", async () => {
    const { code, stdout } = await ork(["eval", "{{ range 1000 }}{{ `é` | repeat 1000 }}{{ end }}"]);
    assert.deepEqual([code, stdout.length], [0, 1_000_000]);
  });

  it("ends quietly when its reader goes away", async () => {
    const { child, ended } = startOrk(["eval", "{{ range 2000 }}{{ `x` | repeat 1000 }}{{ end }}"]);
    child.stdout.once("data", () => child.stdout.destroy());
    const { code, stderr } = await ended;
    assert.deepEqual([code, stderr], [0, ""]);
  });
});

describe("ork validate", () => {
  it("accepts the katalog.yaml in the current folder", async () => {
    const stdout = 'Katalog "website-operator" is valid: 1 CRD entry\n';
    assert.deepEqual(await ork(["validate"], { cwd: WEBSITE }), { code: 0, stdout, stderr: "" });
  });

  const faulty = { "katalog.yaml": katalog({ onCreate: { deployments: [{ image: "x" }] } }, "workrs: 3") };

  it("gives the file, the line and the fix", () =>
    inFolder(faulty, async (cwd) => {
      const { code, stdout, stderr } = await ork(["validate"], { cwd });
      assert.deepEqual([code, stdout], [1, ""]);
      assert.match(stderr, /^katalog\.yaml:9:7: error: .*"workrs"[^]*Did you mean "workers"/);
      assert.doesNotMatch(stderr, STACK);
    }));

  it("gives the same as data", () =>
    inFolder(faulty, async (cwd) => {
      const { code, stdout } = await ork(["validate", "-o", "json"], { cwd });
      const { valid, diagnostics } = JSON.parse(stdout);
      assert.deepEqual([code, valid, diagnostics[0].position], [1, false, "katalog.yaml:9:7"]);
    }));

  it("finds a broken template in standard input", async () => {
    const input = katalog({ onCreate: { deployments: [{ image: "{{ .spec.image | uper }}" }] } });
    const { code, stderr } = await ork(["validate", "-f", "-"], { input });
    assert.equal(code, 1);
    assert.match(stderr, /:8:\d+: error: .*uper/);
  });

  it("names a file that isn't there", async () => {
    const { code, stderr } = await ork(["validate", "-f", "absent.yaml"]);
    assert.equal(code, 1);
    assert.match(stderr, /absent\.yaml/);
    assert.doesNotMatch(stderr, STACK);
  });
});

describe("ork render", () => {
  it("prints the same children as YAML documents and as a List", async () => {
    const yaml = await ork(["render", "--cr", "cr.yaml"], { cwd: WEBSITE });
    const list = JSON.parse((await ork(["render", "--cr", "cr.yaml", "-o", "json"], { cwd: WEBSITE })).stdout);
    assert.deepEqual(parseAllDocuments(yaml.stdout).map((document) => document.toJS()), list.items);
    assert.deepEqual([list.kind, ...list.items.map(({ kind }) => kind)], ["List", "Deployment", "Service"]);
    assert.equal(list.items[0].spec.replicas, 2);
  });

  it("prints nothing if any CR fails, and names each that does", async () => {
    const specs = { good: { image: "a" }, first: { image: "a", replicas: "many" }, second: { image: "a", port: [1] } };
    const input = Object.entries(specs).map(([name, spec]) => website(name, spec)).join("\n---\n");
    const { code, stdout, stderr } = await ork(["render", "--cr", "-"], { cwd: WEBSITE, input });
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /Cannot render Website "first".*replicas[^]*Cannot render Website "second"/);
    assert.doesNotMatch(stderr, STACK);
  });

  it("notes a child that waits, and prints it once --observed supplies what it reads", () => {
    const address = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "address" } };
    const resources = [{ manifest: { ...address, data: { ip: "at {{ .children.front.spec.clusterIP }}" } } }];
    const service = { apiVersion: "v1", kind: "Service", metadata: { name: "a-svc", namespace: "default" } };
    return inFolder({
      "katalog.yaml": katalog({
        onCreate: { services: [{ id: "front", port: 80, selector: { app: "a" } }], resources },
      }),
      "cr.json": website("a", {}),
      "live.json": JSON.stringify({ ...service, spec: { clusterIP: "10.0.0.7" } }),
    }, async (cwd) => {
      const waiting = await ork(["render", "--cr", "cr.json"], { cwd });
      assert.doesNotMatch(waiting.stdout, /ConfigMap/);
      assert.match(waiting.stderr, /^note: Website "a": /m);
      assert.match(
        (await ork(["render", "--cr", "cr.json", "--observed", "live.json"], { cwd })).stdout,
        /at 10\.0\.0\.7/,
      );
    });
  });

  async function rendered(text, ...objects) {
    const files = { "katalog.yaml": text, "hooks.js": "export function reconcile() {}" };
    const input = objects.join("\n---\n");
    const result = await inFolder(files, (cwd) => ork(["render", "--cr", "-", "-o", "json"], { cwd, input }));
    return { ...result, items: result.stdout && JSON.parse(result.stdout).items };
  }

  it("refuses a CR that its schema refuses", async () => {
    const text = katalog({ onCreate: { configMaps: [{}] } }, "schema: { spec: { size: integer } }");
    const { code, stdout, stderr } = await rendered(text, website("a", { size: "big" }));
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /Cannot render Website "a": spec.size must be of type integer/);
  });

  it("lets a CR name its child's namespace where the entry says that it is cluster-scoped", async () => {
    const text = katalog({ onCreate: { configMaps: [{ namespace: "{{ .spec.team }}" }] } }, "namespaced: false");
    const { items } = await rendered(text, website("a", { team: "blue" }));
    assert.deepEqual(items.map(({ metadata }) => metadata.namespace), ["blue"]);
  });

  it("notes what depends on the hook, however indirectly, and prints the rest", async () => {
    const text = katalog({
      hooks: { module: "./hooks.js" },
      cross: [{ apiVersion: "v1", kind: "ConfigMap", as: "picked", selector: { name: "{{ .hook.source }}" } }],
      onReconcile: {
        deployments: [{ id: "app", name: "app-{{ .hook.id }}", image: "web" }],
        hpa: [{ id: "scaler", maxReplicas: 3 }],
        configMaps: [{ id: "sizes", data: { size: '{{ .cross.picked.data.size | default "small" }}' } }],
        serviceAccounts: [{}],
      },
    });
    const { items, stderr } = await rendered(text, website("a", {}));
    assert.deepEqual(items.map(({ kind }) => kind), ["ServiceAccount"]);
    assert.deepEqual(stderr.match(/\w+(?= needs values from the hook)/g), ["app", "scaler", "sizes"]);
  });

  it("retains a namespace that holds a retained child", async () => {
    const onCreate = { namespaces: [{ name: "vault" }], secrets: [{ namespace: "vault", retain: true }] };
    const cr = { ...JSON.parse(website("a", {})), metadata: { name: "a", uid: "u-1" } };
    const text = katalog({ onCreate }, "namespaced: false");
    const { items: [{ kind, metadata }] } = await rendered(text, JSON.stringify(cr));
    assert.deepEqual(
      [kind, metadata.ownerReferences, metadata.annotations["orkestra.orkspace.io/retain"]],
      ["Namespace", undefined, "contents"],
    );
  });

  it("takes the other objects in a file of CRs as observed, but not a mistyped CR", async () => {
    const text = katalog({ onCreate: { secrets: [{ fromSecret: "login" }] } });
    const secret = JSON.stringify({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "login" },
      stringData: { a: "b" },
    });
    const { items } = await rendered(text, secret, website("a", {}));
    assert.deepEqual(items.map(({ data }) => data), [{ a: btoa("b") }]);
    const mistyped = await rendered(text, website("a", {}), website("b", {}).replace("v1alpha1", "v9"));
    assert.match(mistyped.stderr, /Cannot render Website "b": No entry is for Website/);
    const alone = await rendered(text, secret);
    assert.match(alone.stderr, /Cannot render Secret "login": No entry is for Secret/);
    assert.deepEqual([mistyped.code, alone.code], [1, 1]);
  });
});

describe("ork eval", () => {
  it("prints the text with no newline added", async () => {
    const result = await ork(["eval", "{{ .spec.image | upper }}", "--data", "cr.yaml"], { cwd: WEBSITE });
    assert.deepEqual(result, { code: 0, stdout: "NGINX:1.27", stderr: "" });
  });

  it("reads standard input, keeps big integers and has the Katalog's functions", async () => {
    const input = '{"id": 9007199254740993}';
    const { stdout } = await ork(["eval", "{{ .id }} {{ resourceExists .none }}", "--data", "-"], { input });
    assert.equal(stdout, "9007199254740993 false");
  });

  it("points at the fault in a template", async () => {
    const { code, stdout, stderr } = await ork(["eval", "a {{ nope 1 }}"]);
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /^template:1:6: error: .*nope/);
  });
});
