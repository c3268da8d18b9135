import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { describe, it } from "node:test";
import { connect, createServer } from "node:tls";
import { createAuthority } from "../../src/common/certificates.ts";
import { useAccount } from "../generate/rbac-support.ts";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { compileAll } from "../support/webhooks.ts";
import { countOf, DAY, PREFIX, useAging, valuesOf } from "./support.ts";

const cluster = await useCluster();

const entry = (options = "") => `
  validation: { rules: [{ field: spec.bad, exists: false, message: is bad }] }
  operatorBox:
    onCreate:
      secrets:
        - id: cert
          name: cert
          labels: { tier: "{{ .spec.tier }}" }
          tls: { commonName: db, dnsNames: ["{{ .spec.host }}", 127.0.0.1], validFor: 90d }
          ${options}
    status: { fields: [{ path: expiresAt, value: "{{ .children.cert.rotation.expiresAt }}" }] }`;

/** Throws unless a client that trusts only `ca` accepts the Secret's certificate for that name. */
async function handshake(secret, ca, servername) {
  const { "tls.crt": cert, "tls.key": key } = valuesOf(secret);
  const server = createServer({ cert, key }, (socket) => socket.on("error", () => {}).end("hello"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const client = connect({ host: "127.0.0.1", port: server.address().port, ca, servername });
  try {
    assert.equal(String(await once(client, "data")), "hello");
  } finally {
    client.destroy();
    server.close();
  }
}

async function put(op, spec) {
  await op.put("a", { host: "db.shop.svc", ...spec });
  await op.ready("a");
  return await op.get("Secret", "cert");
}

const renewed = (op, count) => op.until("Secret", "cert", (secret) => countOf(secret) === count);

describe("tls", () => {
  it("serves its names under one authority through changes, edits and deletion", async () => {
    const op = await useAging(cluster);
    const { proxy } = await useAccount(cluster, op, await compileAll(op.entryOf(entry())));
    await op.run(entry(), { kubeconfig: proxy.kubeconfig });
    const first = await put(op);
    const { "ca.crt": ca, "ca.key": caKey } = valuesOf(await op.get("Secret", "cert-ca"));
    assert.deepEqual([first.type, Object.keys(first.data)], ["kubernetes.io/tls", ["ca.crt", "tls.crt", "tls.key"]]);
    assert.equal(valuesOf(first)["ca.crt"], ca);
    assert.ok(!Object.values(valuesOf(first)).includes(caKey));
    await handshake(first, ca, "db.shop.svc");
    await handshake(first, ca, undefined);
    await assert.rejects(handshake(first, ca, "other.svc"));

    const relabelled = await put(op, { tier: "gold" });
    assert.deepEqual([relabelled.metadata.labels.tier, relabelled.data], ["gold", first.data]);
    await handshake(await put(op, { host: "*.other.svc" }), ca, "db.other.svc");
    await op.patch("Secret", "cert", { data: { "tls.key": first.data["tls.key"] } });
    await handshake(await renewed(op, 2), ca, "db.other.svc");
    await op.delete("Secret", "cert");
    await handshake(await renewed(op, 0), ca, "db.other.svc");
  });

  it("keeps names and addresses as they are written", async () => {
    const op = await useAging(cluster);
    const addresses = ["::", "::1", "fe80::", "2001:DB8::8:1", "::ffff:10.1.2.3", "1:2:3:4:5:6:7:8"];
    const tls = JSON.stringify({ commonName: "#a+O=ü", dnsNames: addresses });
    await op.run(`operatorBox: { onCreate: { secrets: [{ name: cert, tls: ${tls} }] } }`);
    const { subjectName, extensions } = new x509.X509Certificate(valuesOf(await put(op))["tls.crt"]);
    assert.deepEqual([subjectName.getField("CN"), subjectName.getField("O")], [["#a+O=ü"], []]);
    const encoded = Buffer.from(extensions.find(({ type }) => type === "2.5.29.17").value).toString("hex");
    assert.deepEqual(encoded.match(/(?<=8710).{32}/g).toSorted(), [
      "00000000000000000000000000000000",
      "00000000000000000000000000000001",
      "00000000000000000000ffff0a010203",
      "00010002000300040005000600070008",
      "20010db8000000000000000000080001",
      "fe800000000000000000000000000000",
    ]);
  });

  it("renews at two thirds of its life, even for a denied CR, and only once from a stale cache", async () => {
    const op = await useAging(cluster);
    await op.run(entry());
    const first = await put(op);
    const endOf = (secret) => Date.parse(new X509Certificate(valuesOf(secret)["tls.crt"]).validTo);
    assert.equal(Date.parse((await op.get("App", "a")).status.expiresAt), endOf(first));
    await op.leap(59 * DAY);
    assert.deepEqual((await put(op, { other: 1 })).data, first.data);

    await op.put("a", { host: "wrong", bad: true });
    await op.condition("a", "Stalled");
    const catchUp = op.proxy.delayWatchEvents({ resource: "secrets" });
    op.proxy.resetMidReply({ resource: "secrets", verb: "patch" }, { times: 1 });
    await op.leap(DAY);
    const second = await renewed(op, 1);
    await op.put("a", { host: "wrong", bad: 2 });
    await op.until("App", "a", () => op.proxy.writes({ resource: "secrets", status: 409 }).length > 0);
    catchUp();
    assert.deepEqual((await put(op)).data, second.data);

    const certificate = new X509Certificate(valuesOf(second)["tls.crt"]);
    assert.equal(Math.round((endOf(second) - endOf(first)) / DAY), 60);
    assert.ok(certificate.verify(new X509Certificate(valuesOf(first)["ca.crt"]).publicKey));
    assert.match(certificate.subjectAltName, /db\.shop\.svc/);
    assert.notEqual(second.data["tls.key"], first.data["tls.key"]);
  });

  it("makes no new authority unasked, and signs with none that is broken or someone else's", async () => {
    const op = await useAging(cluster);
    const theirs = await createAuthority({ commonName: "theirs", notBefore: new Date(0), notAfter: new Date(4e12) });
    const stringData = { "ca.crt": theirs.certificatePem, "ca.key": theirs.keyPem };
    await op.apply({ kind: "Secret", metadata: { name: "cert-ca" }, stringData });
    await op.run(entry());
    await op.put("a", { host: "db.shop.svc", tier: "early" });
    assert.match((await op.condition("a", "Stalled")).message, /cert-ca already exists/);
    assert.equal(await op.get("Secret", "cert"), undefined);
    await op.delete("Secret", "cert-ca");
    const first = await put(op);

    await op.patch("Secret", "cert-ca", { stringData: { "ca.key": theirs.keyPem } });
    // A cache that is behind would still have the good key.
    await op.run(entry());
    await op.put("a", { host: "renamed" });
    assert.match((await op.condition("a", "Stalled")).message, /cert-ca must hold a certificate/);
    await put(op);
    await op.delete("Secret", "cert-ca");
    assert.equal((await op.condition("a", "Stalled")).reason, "GeneratedValueLost");
    assert.deepEqual((await op.get("Secret", "cert")).data, first.data);

    await op.patch("App", "a", { metadata: { annotations: { [`${PREFIX}remake`]: "cert-ca" } } });
    const second = await renewed(op, 1);
    await handshake(second, valuesOf(await op.get("Secret", "cert-ca"))["ca.crt"], "db.shop.svc");
    await assert.rejects(handshake(second, valuesOf(first)["ca.crt"], "db.shop.svc"));
  });

  it("is planned without keys, and with retain passes to a new CR as it is", async () => {
    const op = await useAging(cluster);
    await op.put("a", { host: "db.shop.svc" });
    const { lines, groups } = await planOf(op, op.entryOf(entry("retain: true")));
    assert.deepEqual(lines.filter((line) => line.includes("Secret")), ["create Secret cert", "create Secret cert-ca"]);
    assert.doesNotMatch(JSON.stringify(groups), /BEGIN|LS0tLS1CRUdJTi/);

    await op.run(entry("retain: true"));
    const first = await put(op);
    await op.delete("App", "a");
    await op.gone("App", "a");
    assert.deepEqual((await put(op)).data, first.data);
    assert.equal((await op.get("Secret", "cert-ca")).data["ca.crt"], first.data["ca.crt"]);
  });
});
