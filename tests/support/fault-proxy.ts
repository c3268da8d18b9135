import { Buffer } from "node:buffer";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { connect, constants, createSecureServer } from "node:http2";
import { connect as connectTcp, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAuthority, issueCertificate } from "../../src/common/certificates.ts";
import { parseJson } from "../../src/common/json.ts";
import { surviveGoaway } from "../../src/kube/survive-goaway.ts";
import { kubeconfigText } from "../../src/tools/local-cluster/configuration.ts";

const { NGHTTP2_CANCEL } = constants;
const VERBS = { POST: "create", PUT: "update", PATCH: "patch", DELETE: "delete" };
/** One set serves every proxy of a process. */
let certificates;

/**
 * A TLS and HTTP/2 proxy in front of a real API server, which logs requests and injects faults.
 *
 * A `match` is a function of a logged request, or some of its fields (each a value, a list of values or a RegExp),
 * as in `{ verb: "patch", resource: "deployments" }`. An apply has the verb `patch`, and `apply: true`.
 * A lasting fault gives a function that switches it off, and most take `{ times }`.
 */
export async function startFaultProxy(cluster, { token = cluster.adminToken, namespace = "default" } = {}) {
  const requests = [];
  const faults = new Set();
  const watches = new Set();
  const sockets = new Set();
  const upstreams = new Set();
  let upstream;
  let swallowing = false;
  let connections = 0;

  function upstreamSession() {
    if (upstream && !upstream.closed && !upstream.destroyed) return upstream;
    const session = upstream = connect(cluster.server, { ca: cluster.caPem, maxSessionMemory: 256 });
    upstreams.add(surviveGoaway(session).on("error", () => {}).on("close", () => upstreams.delete(session)));
    return session;
  }

  function addFault(kind, match, { times = Infinity, ...details } = {}) {
    const fault = { kind, match, times, ...details };
    faults.add(fault);
    return () => void faults.delete(fault);
  }

  function findFault(kind, request) {
    return [...faults].find((fault) => fault.kind === kind && fault.times > 0 && matches(fault.match, request));
  }

  function takeFault(kind, request) {
    const fault = findFault(kind, request);
    if (fault) fault.times--;
    return fault;
  }

  async function serve(stream, headers, body) {
    const request = describeRequest(headers, body);
    requests.push(request);
    await takeFault("before", request)?.callback(request);
    await takeFault("hang", request)?.released;
    if (stream.closed || stream.destroyed) return;
    const answer = takeFault("answer", request);
    if (!answer) return forward(stream, headers, body, request);
    request.status = answer.status;
    stream.respond({ ":status": answer.status, "content-type": "application/json", ...answer.headers });
    stream.end(answer.body ?? JSON.stringify(statusOf(answer.status, answer)));
  }

  function forward(stream, headers, body, request) {
    const passed = Object.fromEntries(Object.entries(headers).filter(([name]) => name !== ":authority"));
    // The watch faults work on whole lines, which compression would hide.
    delete passed["accept-encoding"];
    const source = upstreamSession().request(passed, { endStream: body.length === 0 });
    if (body.length > 0) source.end(body);
    const reset = takeFault("reset", request);
    let queue = Promise.resolve();
    let partialLine = Buffer.alloc(0);
    let finished = false;
    const open = () => !finished && !stream.closed && !stream.destroyed;
    const watch = {
      request,
      end(last = "") {
        if (open()) stream.end(last);
        finished = true;
        watches.delete(watch);
      },
      cut() {
        if (open()) stream.destroy(new Error("Cut by the fault proxy"));
        finished = true;
        watches.delete(watch);
      },
    };
    stream.on("close", () => {
      watches.delete(watch);
      source.close(NGHTTP2_CANCEL);
    });
    source.on("response", (reply) => {
      request.status = reply[":status"];
      // Not earlier: Deno would deliver data ahead of the headers.
      source.on("data", pass);
      if (!open()) return;
      stream.respond(Object.fromEntries(Object.entries(reply)));
      if (request.verb === "watch" && request.status === 200) watches.add(watch);
    });
    function pass(chunk) {
      if (!open()) return;
      if (reset) return source.pause(), stream.write(chunk.subarray(0, chunk.length >> 1), watch.cut);
      if (!watches.has(watch)) return stream.write(chunk);
      const bytes = Buffer.concat([partialLine, chunk]);
      const lines = bytes.subarray(0, bytes.lastIndexOf(10) + 1);
      partialLine = bytes.subarray(lines.length);
      const delayed = findFault("delay", request)?.wait();
      queue = queue.then(() => delayed).then(() => open() && lines.length > 0 && stream.write(lines));
    }
    source.on("error", () => {});
    source.on("close", () => {
      const whole = request.status !== undefined && !source.rstCode && !reset;
      queue.then(() => whole ? watch.end() : watch.cut());
    });
  }

  const { authority, leaf } = await (certificates ??= issueCertificates());
  const secure = createSecureServer({ cert: leaf.certificatePem, key: leaf.keyPem, maxSessionMemory: 256 });
  secure.on("session", (session) => surviveGoaway(session).on("error", () => {}));
  secure.on("stream", (stream, headers) => {
    const chunks = [];
    stream.on("error", () => {}).on("data", (chunk) => chunks.push(chunk));
    stream.on("end", () => stream.rstCode || serve(stream, headers, Buffer.concat(chunks)));
  });
  await once(secure.listen(0, "127.0.0.1"), "listening");

  // A plain TCP relay in front, so that even PINGs can be dropped.
  const relay = createServer((outer) => {
    const inner = connectTcp(secure.address().port, "127.0.0.1");
    let damaged = false;
    connections++;
    for (const [from, to] of [[outer, inner], [inner, outer]]) {
      sockets.add(from.setNoDelay(true).on("error", () => {}));
      from.on("data", (chunk) => (damaged ||= swallowing) || to.write(chunk));
      from.on("close", () => {
        sockets.delete(from);
        if (from === outer || !(damaged ||= swallowing)) to.end();
      });
    }
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");

  const server = `https://127.0.0.1:${relay.address().port}`;
  const caPem = authority.certificatePem;
  const directory = await mkdtemp(join(tmpdir(), "ork-fault-proxy-"));
  const kubeconfig = join(directory, "kubeconfig");
  await writeFile(kubeconfig, kubeconfigText({ server, caPem }, token, namespace), { mode: 0o600 });

  function watchesMatching(match) {
    return [...watches].filter(({ request }) => matches(match, request));
  }

  function dropConnections() {
    for (const socket of sockets) socket.destroy();
  }

  /** A fault that holds something back until it is switched off. */
  function addGate(kind, match, details) {
    const { promise: released, resolve } = Promise.withResolvers();
    const remove = addFault(kind, match, { released, ...details(released) });
    return () => {
      remove();
      resolve();
    };
  }

  return {
    server,
    caPem,
    kubeconfig,
    /** Every request so far. `status` is undefined until there is a reply. Set `length` to 0 to start again. */
    requests,
    matching: (match) => requests.filter((request) => matches(match, request)),
    writes: (match) => requests.filter((request) => request.method !== "GET" && matches(match, request)),
    /** The requests of the watches that are open now. */
    openWatches: (match) => watchesMatching(match).map(({ request }) => request),
    /** Answers without forwarding. Options: `times`, `headers`, `reason`, `message`, or a whole `body`. */
    answer: (match, status, options) => addFault("answer", match, { status, ...options }),
    /** Holds requests. Switching it off forwards those whose callers still wait. */
    hang: (match, options) => addGate("hang", match, () => options),
    /** Awaits `callback(request)` before forwarding. */
    before: (match, callback, options) => addFault("before", match, { callback, ...options }),
    /** Forwards the request, so a write does happen, and resets the stream halfway through the reply. */
    resetMidReply: (match, options) => addFault("reset", match, options),
    endWatches: (match) => watchesMatching(match).forEach((watch) => watch.end()),
    cutWatches: (match) => watchesMatching(match).forEach((watch) => watch.cut()),
    /** Ends open watches with an ERROR event. */
    injectWatchError(match, code = 410, details = { reason: code === 410 ? "Expired" : undefined }) {
      const line = `${JSON.stringify({ type: "ERROR", object: statusOf(code, details) })}\n`;
      for (const watch of watchesMatching(match)) watch.end(line);
    },
    /** Delays each event by `ms`, or without `ms` until this is switched off. Their order is kept. */
    delayWatchEvents: (match, ms) =>
      addGate("delay", match, (released) => ({
        wait: () => ms === undefined ? released : new Promise((resolve) => setTimeout(resolve, ms)),
      })),
    /** Drops every byte and keeps the sockets open. A connection that lost bytes stays dead afterwards. */
    blackHole() {
      swallowing = true;
      return () => void (swallowing = false);
    },
    dropConnections,
    /** How many connections have been opened so far. */
    connectionCount: () => connections,
    /** Limits the requests that each later connection may have open. */
    limitStreams: (maxConcurrentStreams) => secure.updateSettings({ maxConcurrentStreams }),
    async stop() {
      dropConnections();
      for (const session of upstreams) session.destroy();
      await Promise.all([relay, secure].map((listener) => new Promise((resolve) => listener.close(resolve))));
      await rm(directory, { recursive: true, force: true });
    },
  };
}

async function issueCertificates() {
  const validity = { notBefore: new Date(Date.now() - 36e5), notAfter: new Date(Date.now() + 864e5) };
  const authority = await createAuthority({ commonName: "fault-proxy-ca", ...validity });
  const request = { commonName: "fault-proxy", usages: ["server"], hosts: ["127.0.0.1"], ...validity };
  return { authority, leaf: await issueCertificate(authority, request) };
}

function matches(match = {}, request) {
  if (typeof match === "function") return match(request);
  return Object.entries(match).every(([field, wanted]) =>
    wanted instanceof RegExp ? wanted.test(request[field] ?? "") : [wanted].flat().includes(request[field])
  );
}

function statusOf(code, { reason, message = `The fault proxy injected a ${code}` }) {
  return { apiVersion: "v1", kind: "Status", metadata: {}, status: "Failure", code, reason, message };
}

function describeRequest(headers, body) {
  const method = headers[":method"];
  const url = new URL(headers[":path"], "https://proxy");
  const query = Object.fromEntries(url.searchParams);
  const parts = url.pathname.split("/").slice(1).map(decodeURIComponent);
  const rest = parts[0] === "api" ? parts.slice(2) : parts[0] === "apis" ? parts.slice(3) : [];
  const scoped = rest[0] === "namespaces" && rest.length > 2 && !["status", "finalize"].includes(rest[2]);
  const [resource, name, subresource] = scoped ? rest.slice(2) : rest;
  return {
    method,
    path: url.pathname,
    query,
    verb: VERBS[method] ?? (query.watch ? "watch" : resource && !name ? "list" : "get"),
    apply: headers["content-type"] === "application/apply-patch+yaml",
    namespace: scoped ? rest[1] : undefined,
    resource,
    subresource,
    name,
    headers,
    at: performance.now(),
    status: undefined,
    body: parseBody(body.toString()),
  };
}

function parseBody(text) {
  try {
    return parseJson(text);
  } catch {
    return text || undefined;
  }
}
