import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { createAuthority, issueCertificate } from "../../src/common/certificates.ts";
import { systemClock } from "../../src/common/clock.ts";
import { parseJson, stringifyJson } from "../../src/common/json.ts";
import { compileConversions } from "../../src/conversion/conversion.ts";
import { Converter } from "../../src/conversion/converter.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { connect } from "../../src/kube/connect.ts";
import { splitApiVersion } from "../../src/kube/objects.ts";
import { marksOf } from "../../src/metadata/marks.ts";
import { Admission } from "../../src/webhooks/admission/mod.ts";
import { configurationName, CONFIGURATIONS } from "../../src/metadata/webhook-names.ts";
import { eventually } from "../support/eventually.ts";
import { compile, katalogOf } from "../support/operator.ts";
import { afterTest } from "../support/cleanup.ts";

/**
 * Admission alone, with no reconciler, behind a bare HTTPS server. `goDown` makes its two paths fail, while `/convert`
 * keeps answering. Afterwards the configurations go, and so do the CRDs that `installCrds` made.
 */
export async function useAdmission(op, entries, options = {}) {
  const { client } = await connect({ kubeconfig: op.proxy.kubeconfig }, { clock: systemClock, log: op.log });
  const { client: direct } = await connect({ kubeconfig: options.cluster.kubeconfig }, {
    clock: systemClock,
    log: op.log,
  });
  let compiled, isDown = false;
  const counted = [];
  const admission = new Admission({
    compiled: () => compiled,
    client,
    clock: systemClock,
    log: op.log,
    marks: marksOf(op.instance),
    katalogName: "test",
    registry: { addAdmission() {}, countAdmission: (...labels) => counted.push(labels.join(" ")) },
    ...options,
  });
  async function answer(path, review) {
    if (path !== "/convert") return await admission.review(path, review);
    const { uid, objects, desiredAPIVersion } = review.request;
    const converter = new Converter(compiled.conversions[0]);
    // Server-side apply converts pruned objects, which may have no metadata.
    const convertedObjects = objects.map((one) =>
      converter.convert({ metadata: {}, ...one }, splitApiVersion(desiredAPIVersion).version).object
    );
    return { ...review, request: undefined, response: { uid, convertedObjects, result: { status: "Success" } } };
  }
  const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 3_600_000) };
  const authority = await createAuthority({ commonName: "authority", ...validity });
  const leaf = await issueCertificate(authority, {
    commonName: "test",
    usages: ["server"],
    hosts: ["127.0.0.1"],
    ...validity,
  });
  const server = createServer({ cert: leaf.certificatePem, key: leaf.keyPem }, async (request, response) => {
    const [path] = request.url.split("?");
    const review = parseJson(await text(request));
    if (isDown && path !== "/convert") return void response.writeHead(503).end();
    response.setHeader("content-type", "application/json");
    response.end(stringifyJson(await answer(path, review)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `https://127.0.0.1:${server.address().port}`;
  const clientConfig = (path) => ({
    url: url + path,
    caBundle: Buffer.from(authority.certificatePem).toString("base64"),
  });
  const name = configurationName(op.instance, "test");
  const stop = new AbortController();
  const crds = new Set();
  let running;
  afterTest(async () => {
    stop.abort();
    await running;
    for (const resource of Object.values(CONFIGURATIONS)) await direct.delete(resource, { name });
    if (crds.size > 0) await options.cluster.kubectl(["delete", "crd", ...crds]);
    server.closeAllConnections();
    server.close();
    client.close();
    direct.close();
  });

  const hooks = {
    admission,
    name,
    clientConfig,
    counted,
    goDown: () => void (isDown = true),
    stored: (path) => direct.get(CONFIGURATIONS[path], { name }),
    async load(entries) {
      const { katalog, revisions } = await compile(katalogOf(...[entries].flat()), options.directory);
      compiled = { revisions, conversions: compileConversions(katalog, new Diagnostics()) };
    },
    async installCrds() {
      for (const { crd } of compiled.conversions) {
        const webhook = { conversionReviewVersions: ["v1"], clientConfig: clientConfig("/convert") };
        await op.install({ ...crd, spec: { ...crd.spec, conversion: { strategy: "Webhook", webhook } } });
        crds.add(crd.metadata.name);
      }
    },
    async start() {
      running = admission.registrar.run(stop.signal);
      await admission.registrar.register(clientConfig);
    },
  };
  await hooks.load(entries);
  return hooks;
}

/** Waits until the API server has taken up the registration. `attempt` must change nothing. */
export function untilRefused(attempt, message) {
  return eventually(() => assert.rejects(attempt, message));
}

export async function dryRun(op, object) {
  const resource = await op.resourceOf(object.kind, object.apiVersion);
  const apiVersion = [resource.group, resource.version].filter(Boolean).join("/");
  const metadata = { namespace: op.namespace, ...object.metadata ?? { name: "probe" } };
  return await op.client.create(resource, { apiVersion, ...object, metadata }, { dryRun: true });
}
