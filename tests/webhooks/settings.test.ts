import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { X509Certificate } from "node:crypto";
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { crdsOf } from "../../src/crds/crds.ts";
import { checkReachable, listenAddressOf, targetOf } from "../../src/webhooks/settings.ts";
import { inFolder, ork, startOrk } from "../cli/ork.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { katalogOf } from "../support/operator.ts";
import { compileAll } from "../support/webhooks.ts";
import { CRD, ownAuthority, presented, useSites } from "./support.ts";

const cluster = await useCluster();

describe("webhook settings", () => {
  it("use the listening address only for an API server on loopback", () => {
    const local = { inPod: false, namespace: "ops", server: "https://[::1]:6443" };
    const pod = { ...local, inPod: true };
    checkReachable({}, local);
    assert.throws(() => checkReachable({}, { ...local, server: "https://127.example.com" }), /pass --webhook-url/);
    assert.throws(() => checkReachable({}, pod), /pass --webhook-service/);
    assert.deepEqual([local, pod].map((place) => listenAddressOf({}, place).host), ["127.0.0.1", "0.0.0.0"]);

    const config = (settings) => targetOf(settings, { host: "0.0.0.0", port: 99 }, local).clientConfig("/convert");
    assert.deepEqual(config({}), { url: "https://127.0.0.1:99/convert" });
    assert.deepEqual(config({ url: new URL("https://example.com/ork/") }), { url: "https://example.com/ork/convert" });
    assert.equal(config({ service: { name: "ork", port: 443 } }).service.namespace, "ops");
  });

  it("are checked, as flags, variables and options", async () => {
    for (
      const [args, env, message] of [
        [["--webhook-url=http://localhost"], {}, /https:\/\/ URL/],
        [[], { ORK_WEBHOOK_SERVICE: "a/b/c" }, /\[NAMESPACE\/\]NAME/],
        [["--webhook-url=https://localhost", "--webhook-service=ork"], {}, /cannot be used with/],
        [[], { ORK_TLS_CERT: "tls.crt" }, /both --tls-cert and --tls-key/],
      ]
    ) {
      const { code, stderr } = await ork(["run", ...args], { env });
      assert.equal(code, 2);
      assert.match(stderr, message);
    }
    await assert.rejects(start({ katalog: [], webhooks: { service: "ork:0" } }), /"webhooks.service" is invalid/);
    await assert.rejects(start({ katalog: [], webhooks: { tls: { cert: "tls.crt" } } }), /both a "cert" and a "key"/);
  });

  it("need no more than a port with ork run and start", async () => {
    const op = await useSites(cluster);
    const text = katalogOf(...op.entries);
    const flags = ["-f-", "--install-crds", "--listen=0", `--instance=${op.instance}`];
    const run = startOrk(["run", ...flags], {
      input: text,
      env: { KUBECONFIG: cluster.kubeconfig, ORK_WEBHOOK_LISTEN: "0" },
    });
    try {
      await run.printed("stderr", /Installed a CRD/);
      await eventually(() => op.create("v1alpha1", "a", { port: "80" }));
    } finally {
      assert.equal((await run.stop()).code, 0);
    }
    const { instance, log } = op;
    const orkestra = await start({
      katalog: { text },
      kubeconfig: cluster.kubeconfig,
      instance,
      log,
      webhooks: { listen: { port: 0 } },
    });
    try {
      assert.equal((await eventually(() => op.read("v1alpha1", "a"))).spec.port, "80");
      await op.delete(CRD, op.crdName);
      await op.gone(CRD, op.crdName);
    } finally {
      await orkestra.stop();
    }
  });

  it("reload certificate files on a symlink swap, and leave caBundle alone", () =>
    inFolder({}, async (folder) => {
      const op = await useSites(cluster);
      const authority = await ownAuthority();
      const [first, second] = [await authority.issue(), await authority.issue()];
      function mount(name, { certificatePem, keyPem }) {
        mkdirSync(join(folder, name));
        writeFileSync(join(folder, name, "tls.crt"), certificatePem);
        writeFileSync(join(folder, name, "tls.key"), keyPem);
        symlinkSync(name, join(folder, "next"));
        renameSync(join(folder, "next"), join(folder, "data"));
      }
      const tls = { cert: join(folder, "data/tls.crt"), key: join(folder, "data/tls.key") };
      await assert.rejects(
        op.host(op.entries, { webhooks: { tls } }),
        /Cannot read the TLS certificate .*no such file/,
      );

      mount("first", first);
      const [crd] = crdsOf((await compileAll(op.entries)).katalog);
      const clientConfig = {
        url: `${op.webhookUrl}/elsewhere`,
        caBundle: Buffer.from(authority.pem).toString("base64"),
      };
      crd.spec.conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
      await op.install(crd);
      const { port } = await op.host(op.entries, { webhooks: { tls } });
      await eventually(() => op.create("v1alpha1", "a", {}));
      const presents = async ({ certificatePem }) =>
        assert.equal(await presented(port, authority.pem), new X509Certificate(certificatePem).fingerprint256);

      mount("mismatched", { ...second, keyPem: first.keyPem });
      await waitFor(() => op.problems().find(({ error }) => /key belongs to another certificate/.test(error)));
      await presents(first);
      mount("second", second);
      await eventually(() => presents(second));
      assert.equal(await op.bundle(), authority.pem);
      assert.equal(await op.secret(), undefined);
    }));
});
