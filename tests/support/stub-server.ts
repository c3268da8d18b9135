import { Buffer } from "node:buffer";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer as createHttpServer } from "node:http";
import { createSecureServer } from "node:http2";
import { createServer as createHttpsServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAuthority, issueCertificate } from "../../src/common/certificates.ts";
import { systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { connect } from "../../src/kube/connect.ts";
import { surviveGoaway } from "../../src/kube/survive-goaway.ts";

const validity = { notBefore: new Date(Date.now() - 36e5), notAfter: new Date(Date.now() + 864e5) };
const authority = await createAuthority({ commonName: "stub-ca", ...validity });

export const STUB_CA = authority.certificatePem;

export function stubCertificate(commonName, hosts = []) {
  return issueCertificate(authority, { commonName, usages: ["server", "client"], hosts, ...validity });
}

export function base64(text) {
  return Buffer.from(text).toString("base64");
}

/** Servers, files and clients for one test of the transport or of credentials, all gone when it ends. */
export function withStubs(test) {
  return async () => {
    const directory = await mkdtemp(join(tmpdir(), "ork-stub-"));
    const cleanUps = [() => rm(directory, { recursive: true })];

    async function listen(server) {
      const sockets = [];
      server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
      server.on("session", surviveGoaway);
      await once(server.listen(0, "127.0.0.1"), "listening");
      cleanUps.push(() => {
        for (const socket of sockets) socket.destroy();
        server.close();
      });
      return { port: server.address().port, sockets };
    }

    /** Answers `/api` itself unless `checked`, and leaves the rest to `handle`. */
    async function serve(handle, { protocol = "h2", hosts = ["127.0.0.1"], checked = false, ...options } = {}) {
      const { certificatePem: cert, keyPem: key } = await stubCertificate("stub", hosts);
      const create = { h2: createSecureServer, https: createHttpsServer, http: createHttpServer }[protocol];
      const requests = [];
      const server = create({ cert, key, ca: STUB_CA, ...options }, (request, response) => {
        if (request.url.endsWith("/api") && !checked) return response.end('{"versions":["v1"]}');
        requests.push(request);
        handle(request, response, requests.length);
      });
      const { port, sockets } = await listen(server);
      const url = `${protocol === "http" ? "http" : "https"}://127.0.0.1:${port}`;
      return {
        url,
        port,
        sockets,
        requests,
        cluster: { "server": url, "certificate-authority-data": base64(STUB_CA) },
      };
    }

    async function file(name, content, mode = 0o600) {
      const path = join(directory, name);
      await writeFile(path, typeof content === "string" ? content : JSON.stringify(content), { mode });
      return path;
    }

    async function open(target, services = {}) {
      const env = { HOME: directory, ...services.env };
      const connection = await connect(target, { clock: systemClock, log: silentLogger, ...services, env });
      cleanUps.push(() => connection.client.close());
      return connection;
    }

    async function clientFor(cluster, user = {}, services = {}) {
      const kubeconfig = await file("kubeconfig", {
        "current-context": "test",
        "contexts": [{ name: "test", context: { cluster: "test", user: "test" } }],
        "clusters": [{ name: "test", cluster }],
        "users": [{ name: "test", user }],
      });
      return (await open({ kubeconfig }, services)).client;
    }

    try {
      await test({ directory, listen, serve, file, open, clientFor });
    } finally {
      for (const cleanUp of cleanUps.reverse()) await cleanUp();
    }
  };
}
