import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { connect } from "node:tls";
import { createAuthority, issueCertificate } from "../../src/common/certificates.ts";
import { parseJson, stringifyJson } from "../../src/common/json.ts";
import { useWebhooks } from "../support/webhooks.ts";

export const CRD = "CustomResourceDefinition";

/** Site v1 drops `theme`, adds `seo`, and has `port` as an integer. */
export function sites(group, { storage = "v1", resync = "10m" } = {}) {
  const head = (version) => `
    name: site-${version}
    resync: ${resync}
    apiTypes: { group: ${group}, version: ${version}, kind: Site, plural: sites }`;
  return [
    `${head("v1alpha1")}
    schema:
      spec: { image: string, count: integer, theme: string, port: string }`,
    `${head("v1")}
    schema:
      spec: { image: string, count: integer, port: integer, seo: { enabled: boolean } }
    conversion:
      storageVersion: ${storage}
      paths:
        - { from: v1alpha1, to: v1, copy: true, spec: { port: "{{ .spec.port }}", seo: { enabled: false } } }
        - { from: v1, to: v1alpha1, copy: true, spec: { port: "{{ .spec.port }}", theme: default } }`,
  ];
}

/** `useWebhooks`, with ways to reach Sites and the certificates. */
export async function useSites(cluster) {
  const op = await useWebhooks(cluster);
  const path = (version) => `/apis/${op.group}/${version}/namespaces/${op.namespace}/sites`;
  const crdName = `sites.${op.group}`;
  const kubectl = async (args, input) =>
    (await cluster.kubectl([`--namespace=${op.namespace}`, ...args], { input })).stdout;
  const site = (version, name, spec, metadata) => ({
    apiVersion: `${op.group}/${version}`,
    kind: "Site",
    metadata: { name, namespace: op.namespace, ...metadata },
    spec,
  });
  const resource = (version) => ({ group: op.group, version, kind: "Site", plural: "sites", namespaced: true });
  return Object.assign(op, {
    crdName,
    kubectl,
    site,
    entries: sites(op.group),
    create: (version, ...rest) => op.client.create(resource(version), site(version, ...rest)),
    read: (version, name) => op.client.read(`${path(version)}/${name}`),
    kubectlGet: async (version, name = "") => parseJson(await kubectl(["get", `--raw=${path(version)}/${name}`])),
    kubectlApply: (manager, object) =>
      kubectl(
        ["apply", "--server-side", "--validate=false", `--field-manager=${manager}`, "-f-"],
        stringifyJson(object),
      ),
    settings: async () => (await op.get(CRD, crdName)).spec.conversion,
    bundle: async () => decode((await op.settings()).webhook.clientConfig.caBundle),
    secret: () => op.get("Secret", op.secretName, "default"),
    stored: async () => JSON.parse(decode((await op.secret()).data["certificates.json"])),
    editSecret: (patch) => op.patch("Secret", op.secretName, patch, { namespace: "default" }),
    writes: (...resources) =>
      op.proxy.requests.filter(({ method, resource }) => method !== "GET" && resources.includes(resource)),
    problems: () => op.log.records.filter(({ level }) => level === "warn" || level === "error"),
  });
}

function decode(base64) {
  return Buffer.from(base64, "base64").toString();
}

export function review(desiredAPIVersion, objects) {
  const request = { uid: "0a1b", desiredAPIVersion, objects };
  return { apiVersion: "apiextensions.k8s.io/v1", kind: "ConversionReview", request };
}

/** The fingerprint of the certificate that a new connection gets. Rejects unless `ca` vouches for it. */
export function presented(port, ca) {
  return new Promise((resolve, reject) => {
    const socket = connect({ host: "127.0.0.1", port, ca }, () => {
      resolve(socket.getPeerCertificate().fingerprint256);
      socket.destroy();
    }).on("error", reject);
  });
}

export async function ownAuthority() {
  const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 3_600_000) };
  const authority = await createAuthority({ commonName: "Test CA", ...validity });
  const request = { commonName: "Test", usages: ["server"], hosts: ["127.0.0.1"], ...validity };
  return { pem: authority.certificatePem, issue: () => issueCertificate(authority, request) };
}

/** Keeps the API server converting until the function that it gives is called, which asserts that nothing failed. */
export function convertSteadily(op, name) {
  const failures = [];
  let [count, running] = [0, true];
  const done = (async () => {
    for (; running; count++) {
      await op.read("v1alpha1", name).catch((error) => failures.push(error.message));
    }
  })();
  return async () => {
    running = false;
    await done;
    assert.deepEqual(failures, []);
    assert.ok(count > 10, `Only ${count} conversions were made`);
  };
}
