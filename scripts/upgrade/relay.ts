// Stands between `ork` and the API server. A child's hash is of what was sent, which the stored object doesn't show.
import { once } from "node:events";
import { createServer, request } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { createAuthority, issueCertificate } from "../../src/common/certificates.ts";
import type { KubeObject } from "../../src/kube/objects.ts";
import { kubeconfigText, LOOPBACK } from "../../src/tools/local-cluster/configuration.ts";
import type { ControlPlane } from "../../src/tools/local-cluster/control-plane.ts";

export interface Relay {
  readonly kubeconfigText: string;
  /** What was applied with success, oldest first. */
  readonly applied: readonly KubeObject[];
  /** When the last write arrived, by `performance.now()`. */
  lastWriteAt(): number;
  stop(): void;
}

export async function startRelay(plane: ControlPlane): Promise<Relay> {
  const validity = { notBefore: new Date(Date.now() - 36e5), notAfter: new Date(Date.now() + 36e5) };
  const authority = await createAuthority({ commonName: "relay-ca", ...validity });
  const leaf = await issueCertificate(authority, {
    commonName: "relay",
    usages: ["server"],
    hosts: [LOOPBACK],
    ...validity,
  });
  const applied: KubeObject[] = [];
  let lastWriteAt = 0;
  const server = createServer({ cert: leaf.certificatePem, key: leaf.keyPem }, async (asked, reply) => {
    const { method, url = "", headers: { host: _, ...headers } } = asked;
    const body = await buffer(asked);
    if (method !== "GET") lastWriteAt = performance.now();
    const isApply = headers["content-type"]?.includes("apply-patch") && !/dryRun=|\/status\?/.test(url);
    const passed = request(plane.server + url, { method, headers, ca: plane.caPem }, (answer) => {
      if (isApply && answer.statusCode! < 300) applied.push(JSON.parse(String(body)));
      reply.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      answer.on("error", () => reply.destroy()).pipe(reply);
    });
    passed.on("error", () => reply.destroy()).end(body);
  });
  await once(server.listen(0, LOOPBACK), "listening");
  const { port } = server.address() as AddressInfo;
  const access = { server: `https://${LOOPBACK}:${port}`, caPem: authority.certificatePem };
  return {
    kubeconfigText: kubeconfigText(access, plane.adminToken),
    applied,
    lastWriteAt: () => lastWriteAt,
    stop: () => server.close().closeAllConnections(),
  };
}
