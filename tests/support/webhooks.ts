import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { request } from "node:https";
import { connect, createServer } from "node:net";
import { loadModules } from "../../src/hooks/modules.ts";
import { load } from "../../src/load/load.ts";
import { createManager } from "../../src/manager/create.ts";
import { parseJson, stringifyJson } from "../../src/common/json.ts";
import { crdsOf } from "../../src/crds/crds.ts";
import { installCrds } from "../../src/crds/install-crds.ts";
import { Diagnostics, formatDiagnostic } from "../../src/katalog/diagnostics.ts";

import { certificateSecretName } from "../../src/metadata/webhook-names.ts";
import { eventually } from "./eventually.ts";
import { katalogOf, recordingLogger, snapshotOf, useOperator } from "./operator.ts";
import { afterTest } from "./cleanup.ts";

const FREE_PORT = { host: "127.0.0.1", port: 0 };

/** Compiles entries, or a whole Katalog, with its conversions. */
export async function compileAll(entries, directory = ".") {
  const text = /^apiVersion:/m.test([entries].flat()[0]) ? entries : katalogOf(...[entries].flat());
  const diagnostics = new Diagnostics();
  const compiled = await load([{ name: "katalog.yaml", text, directory }], {}, diagnostics);
  assert.ok(!diagnostics.failed, diagnostics.all.map((found) => formatDiagnostic(found)).join("\n"));
  return compiled;
}

/**
 * `useOperator`, plus `host`, which runs a Katalog as `ork run --install-crds` does. The API server reaches every
 * replica through one address, as through a Service. What would call a stopped runtime is switched off with the test.
 */
export async function useWebhooks(cluster, options) {
  const replicas = new Set();
  const crdNames = new Set();
  const balancer = await startBalancer();
  // Registered first, so that it runs while `useOperator`'s client is still open.
  afterTest(async () => {
    await Promise.all([...replicas].map((replica) => replica.stop()));
    await unregister(op, crdNames);
    await balancer.stop();
  });
  const op = await useOperator(cluster, options);

  return Object.assign(op, {
    webhookUrl: balancer.url,
    secretName: certificateSecretName({ instance: op.instance, katalog: "test" }),

    /**
     * Resolves once the cluster calls the webhooks, and stops the replicas before unless `alongside`.
     * `webhooks` adds to the settings, as in `{ admission: true }`; other options go to `createManager`.
     */
    async host(entries, { directory, alongside = false, install = true, webhooks, ...more } = {}) {
      if (!alongside) await Promise.all([...replicas].map((replica) => replica.stop()));
      const compiled = await compileAll(entries, directory);
      for (const { group, kind, crd, entries: [{ apiTypes }] } of compiled.conversions) {
        crdNames.add(crd?.metadata.name ?? `${apiTypes.plural ?? `${kind.toLowerCase()}s`}.${group}`);
      }
      const hookModules = new Map();
      for (const { name, hooks } of compiled.katalog.entries) {
        if (hooks) hookModules.set(name, await loadModules(hooks.module));
      }
      const log = recordingLogger(op.log.records);
      const stopping = new AbortController();
      const started = Promise.withResolvers();
      let port;
      let served;
      const done = createManager(snapshotOf({ ...compiled, hookModules }), {
        flags: { instance: op.instance },
        cluster: { kubeconfig: op.proxy.kubeconfig },
        listen: FREE_PORT,
        webhooks: { listen: FREE_PORT, url: new URL(balancer.url), ...webhooks },
        signal: stopping.signal,
        log: {
          ...log,
          info(message, fields) {
            if (message === "Serving webhooks") balancer.ports.add(port = Number(fields.address.split(":").at(-1)));
            log.info(message, fields);
          },
        },
        afterStart: started.resolve,
        ...more,
        async beforeInstall(_, context) {
          served = context.webhooks;
          if (more.beforeInstall) await more.beforeInstall();
          else if (install) await installCrds(compiled.katalog, context);
        },
      }).then((manager) => manager?.run());
      const replica = {
        compiled,
        stop() {
          replicas.delete(replica);
          balancer.ports.delete(port);
          stopping.abort();
          return done.catch(() => {});
        },
      };
      replicas.add(replica);
      const { url } = await Promise.race([started.promise, done]);
      for (const { spec } of install ? crdsOf(compiled.katalog) : []) {
        const { name } = spec.versions.find(({ served }) => served);
        await eventually(() => op.client.read(`/apis/${spec.group}/${name}/${spec.names.plural}?limit=1`));
      }
      return Object.assign(replica, { url, webhooks: served, port });
    },
  });
}

/** A webhook that is gone would hold up other tests' writes, and the garbage collector. */
async function unregister(op, crdNames) {
  for (const kind of ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"]) {
    for (const { metadata, webhooks = [] } of await op.list(kind, "")) {
      const isOurs = webhooks.some(({ clientConfig }) => clientConfig.url?.startsWith(`${op.webhookUrl}/`));
      if (isOurs) await op.delete(kind, metadata.name);
    }
  }
  for (const name of crdNames) {
    const patch = { spec: { conversion: { strategy: "None", webhook: null } } };
    await op.patch("CustomResourceDefinition", name, patch).catch((error) => assert.equal(error.code, 404));
  }
}

/** Posts a review, as an object or as text, and gives the status and the parsed answer. */
export function postReview(url, review, options) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: "POST", agent: false, ...options }, (response) => {
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
      response.on("end", () => resolve({ status: response.statusCode, body: parseJson(`${Buffer.concat(chunks)}`) }));
    });
    sent.on("error", reject).end(typeof review === "string" ? review : stringifyJson(review));
  });
}

/** Hands each connection to the next of `ports`. */
async function startBalancer() {
  const ports = new Set();
  const sockets = new Set();
  let turn = 0;
  const server = createServer({ noDelay: true }, (near) => {
    if (ports.size === 0) return void near.destroy();
    const far = connect({ host: "127.0.0.1", port: [...ports][turn++ % ports.size], noDelay: true });
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from);
      from.on("error", () => to.destroy()).on("close", () => sockets.delete(from)).pipe(to);
    }
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    url: `https://127.0.0.1:${server.address().port}`,
    ports,
    stop() {
      for (const socket of sockets) socket.destroy();
      return new Promise((resolve) => server.close(resolve));
    },
  };
}
