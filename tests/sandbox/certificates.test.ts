import assert from "node:assert/strict";
import { createPrivateKey, X509Certificate } from "node:crypto";
import { describe, it } from "node:test";
import { createAuthority, issueCertificate } from "../../src/common/certificates.ts";

describe("certificates", () => {
  it("issues a leaf with the given names and validity, signed by the authority", async () => {
    const validity = { notBefore: new Date("2030-01-01T00:00:00Z"), notAfter: new Date("2031-02-03T00:00:00Z") };
    const authority = await createAuthority({ commonName: "ca", ...validity });
    const hosts = ["hook.example.svc", "127.0.0.1"];
    const issued = await issueCertificate(authority, { commonName: "hook", usages: ["server"], hosts, ...validity });
    const [ca, leaf] = [authority, issued].map(({ certificatePem }) => new X509Certificate(certificatePem));
    assert.deepEqual([ca.ca, leaf.ca, leaf.verify(ca.publicKey)], [true, false, true]);
    assert.equal(leaf.checkPrivateKey(createPrivateKey(issued.keyPem)), true);
    assert.equal(leaf.subjectAltName, "DNS:hook.example.svc, IP Address:127.0.0.1");
    assert.deepEqual(new Date(leaf.validTo), validity.notAfter);
  });
});
