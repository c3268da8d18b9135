import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { getEventListeners, once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect as connectTcp, createServer as createTcpServer } from "node:net";
import { text } from "node:stream/consumers";
import { describe, it } from "node:test";
import { inspect } from "node:util";
import { ConnectionError } from "../../src/kube/errors.ts";
import { proxyFromEnvironment } from "../../src/kube/proxy-settings.ts";
import { WatchDecoder } from "../../src/kube/watch-decoder.ts";
import { eventually } from "../support/eventually.ts";
import { base64, withStubs } from "../support/stub-server.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

const PODS = { group: "", version: "v1", kind: "Pod", plural: "pods", namespaced: true, hasStatus: true };
const POD = { apiVersion: "v1", kind: "Pod", metadata: { name: "a", namespace: "b" } };
const EVENT = `${JSON.stringify({ type: "ADDED", object: POD })}\n`;
const WATCH = { resourceVersion: "1", timeoutSeconds: 1 };

function answerPod(_request, response) {
  response.end(JSON.stringify(POD));
}

for (const protocol of ["h2", "https", "http"]) {
  describe(`the transport over ${protocol}`, () => {
    it(
      "reuses one connection, under the server's path prefix",
      withStubs(async ({ serve, clientFor }) => {
        const server = await serve(answerPod, { protocol });
        const client = await clientFor({ ...server.cluster, server: `${server.url}/k8s/c-1/` }, { token: "secret" });
        for (let count = 0; count < 3; count++) assert.deepEqual(await client.get(PODS, POD.metadata), POD);
        const { url, headers } = server.requests[0];
        assert.equal(url, "/k8s/c-1/api/v1/namespaces/b/pods/a");
        assert.equal(headers["user-agent"], "orkestra");
        assert.equal(headers.authorization, protocol === "http" ? undefined : "Bearer secret");
        assert.equal(server.sockets.length, 1);
      }),
    );

    it(
      "sends a DELETE's preconditions",
      withStubs(async ({ serve, clientFor }) => {
        let body;
        const server = await serve(async (request, response) => {
          body = await text(request);
          answerPod(request, response);
        }, { protocol });
        await (await clientFor(server.cluster)).delete(PODS, POD.metadata, { uid: "u" });
        assert.deepEqual(JSON.parse(body).preconditions, { uid: "u" });
      }),
    );

    it(
      "carries large bodies for many callers at once",
      withStubs(async ({ serve, clientFor }) => {
        const server = await serve(async (request, response) => response.end(await text(request)), { protocol });
        const client = await clientFor(server.cluster);
        const pods = Array.from({ length: 20 }, (_, index) => ({ ...POD, data: `${index}é`.repeat(50_000) }));
        assert.deepEqual(await Promise.all(pods.map((pod) => client.create(PODS, pod))), pods);
      }),
    );

    it(
      "fails a watch whose connection is lost between events",
      withStubs(async ({ serve, clientFor }) => {
        const server = await serve((_request, response) => response.write(EVENT), { protocol });
        const client = await clientFor(server.cluster);
        await assert.rejects(client.watch(PODS, WATCH, () => server.sockets[0].destroy()), ConnectionError);
        assert.equal(server.requests.length, 1);
      }),
    );

    it(
      "repeats a GET on a broken connection, but not a write",
      withStubs(async ({ serve, clientFor }) => {
        const server = await serve((request, response, count) => {
          if (count === 2) answerPod(request, response);
          else response.write(JSON.stringify(POD), () => server.sockets.at(-1).destroy());
        }, { protocol });
        const client = await clientFor(server.cluster);
        assert.deepEqual(await client.get(PODS, POD.metadata), POD);
        await assert.rejects(client.create(PODS, POD), ConnectionError);
        assert.deepEqual(server.requests.map(({ method }) => method), ["GET", "GET", "POST"]);
      }),
    );

    it(
      "gives up on a watch that outlives its timeout",
      withStubs(async ({ serve, clientFor }) => {
        const clock = new VirtualClock();
        const server = await serve((_request, response) => response.write(EVENT), { protocol });
        const client = await clientFor(server.cluster, {}, { clock });
        await assert.rejects(client.watch(PODS, WATCH, () => clock.advance(11_000)), /timed out after 11s$/);
      }),
    );

    it(
      "leaves no listener, timer or socket behind",
      withStubs(async ({ serve, clientFor }) => {
        const clock = new VirtualClock();
        const { signal } = new AbortController();
        const server = await serve((request, response) => {
          if (request.url.includes("watch")) response.write(EVENT);
          else answerPod(request, response);
        }, { protocol });
        const client = await clientFor(server.cluster, {}, { clock });
        await Promise.all(Array.from({ length: 20 }, () => client.get(PODS, POD.metadata, { signal })));
        await assert.rejects(client.watch(PODS, { ...WATCH, signal }, () => client.close()), /the client is closed$/);
        await assert.rejects(client.get(PODS, POD.metadata), /the client is closed$/);
        assert.equal(getEventListeners(signal, "abort").length, 0);
        assert.equal(clock.timers, 0);
        await eventually(() => server.sockets.every((socket) => socket.destroyed));
      }),
    );
  });
}

describe("HTTP/2", () => {
  for (const isRetired of [false, true]) {
    it(
      `keeps a quiet watch for as long as PINGs are answered${isRetired ? ", after a GOAWAY too" : ""}`,
      withStubs(async ({ serve, clientFor }) => {
        const clock = new VirtualClock();
        const server = await serve(({ stream }, response) => {
          if (isRetired) stream.session.goaway(0, stream.id);
          response.write(EVENT);
        });
        const client = await clientFor(server.cluster, {}, { clock });
        let events = 0;
        const watch = client.watch(PODS, { ...WATCH, timeoutSeconds: 300 }, () => events++);
        await eventually(() => events === 1);
        const { stream } = server.requests[0];
        for (let round = 0; round < 3; round++) {
          const pinged = once(stream.session, "ping");
          await clock.advance(10_000);
          await Promise.race([pinged, watch]);
          // The answer to this one shows that the client has read the answer to its own.
          await new Promise((resolve) => stream.session.ping(resolve));
          await clock.advance(12_000);
        }
        server.requests[0].stream.end(EVENT);
        await watch;
        assert.equal(events, 2);
        // A connection has a timer for as long as it is open.
        if (isRetired) await eventually(() => clock.timers === 0);
      }),
    );
  }

  it(
    "opens another connection when watches fill the stream limit",
    withStubs(async ({ serve, clientFor }) => {
      const server = await serve((_request, response) => response.write(EVENT), {
        settings: { maxConcurrentStreams: 2 },
      });
      const client = await clientFor(server.cluster);
      let events = 0;
      const watches = Promise.allSettled(Array.from({ length: 5 }, () => client.watch(PODS, WATCH, () => events++)));
      await eventually(() => events === 5);
      assert.equal(server.sockets.length, 3);
      client.close();
      await watches;
    }),
  );

  it(
    "finishes a request after GOAWAY, and moves to a new connection",
    withStubs(async ({ serve, clientFor }) => {
      const server = await serve((request, response, count) => {
        if (count === 1) request.stream.session.goaway(0, request.stream.id);
        answerPod(request, response);
      });
      const client = await clientFor(server.cluster);
      for (let count = 0; count < 2; count++) assert.deepEqual(await client.create(PODS, POD), POD);
      assert.equal(server.sockets.length, 2);
    }),
  );

  it(
    "repeats a write whose stream is refused again and again, and counts no failure",
    withStubs(async ({ serve, clientFor }) => {
      const server = await serve((request, response, count) => {
        if (count <= 4) request.stream.on("error", () => {}).close(7);
        else answerPod(request, response);
      });
      const codes = [];
      const client = await clientFor(server.cluster, {}, { onResponse: (_verb, code) => codes.push(code) });
      assert.deepEqual(await client.create(PODS, POD), POD);
      assert.deepEqual(codes, [200, 200]);
    }),
  );

  it(
    "gives a hung request 30 s on a connection that answers PING",
    withStubs(async ({ serve, clientFor }) => {
      const clock = new VirtualClock();
      const server = await serve((request, response) => request.url === "/hang" || answerPod(request, response));
      const client = await clientFor(server.cluster, {}, { clock });
      const hung = assert.rejects(client.read("/hang"), /timed out after 30s$/);
      for (let step = 0; step < 6; step++) {
        await client.read("/round-trip");
        await clock.advance(5000);
      }
      await hung;
      assert.equal(server.sockets.length, 1);
    }),
  );

  it(
    "gives a dedicated client its own connection",
    withStubs(async ({ serve, clientFor, open, directory }) => {
      const server = await serve(answerPod);
      (await clientFor(server.cluster)).close();
      const { client, dedicatedClient } = await open({ kubeconfig: `${directory}/kubeconfig` });
      const dedicated = dedicatedClient();
      await dedicated.get(PODS, POD.metadata);
      assert.equal(server.sockets.length, 3);
      client.close();
      assert.deepEqual(await dedicated.get(PODS, POD.metadata), POD);
      dedicated.close();
    }),
  );
});

describe("proxies", () => {
  function splice(socket, port) {
    socket.pipe(connectTcp(port, "127.0.0.1").on("error", () => {})).pipe(socket);
  }

  function tunnelTo(port, seen) {
    return createHttpServer().on("connect", (request, socket) => {
      seen.push(request.url);
      if (request.headers["proxy-authorization"] !== `Basic ${base64("me:p@ss")}`) {
        return socket.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
      }
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      splice(socket, port);
    });
  }

  for (const protocol of ["h2", "https", "http"]) {
    it(
      `tunnels ${protocol} through proxy-url`,
      withStubs(async ({ serve, listen, clientFor }) => {
        const seen = [];
        const server = await serve(answerPod, { protocol });
        const { port } = await listen(tunnelTo(server.port, seen));
        const client = await clientFor({ ...server.cluster, "proxy-url": `http://me:p%40ss@127.0.0.1:${port}` });
        assert.deepEqual(await client.get(PODS, POD.metadata), POD);
        assert.deepEqual(seen, [`127.0.0.1:${server.port}`]);
      }),
    );
  }

  it(
    "reports a proxy's refusal without its password",
    withStubs(async ({ serve, listen, clientFor }) => {
      const server = await serve(answerPod);
      const { port } = await listen(tunnelTo(server.port, []));
      await assert.rejects(clientFor({ ...server.cluster, "proxy-url": `http://me:wrong@127.0.0.1:${port}` }), {
        message: `Cannot reach the API server at ${server.url} through the proxy http://127.0.0.1:${port}: ` +
          `the proxy answered "407 Proxy Authentication Required"`,
      });
    }),
  );

  it(
    "refuses an https proxy whose certificate it can't trust",
    withStubs(async ({ serve, clientFor }) => {
      const [server, proxy] = [await serve(answerPod), await serve(answerPod, { protocol: "https" })];
      const cluster = { "server": server.url, "insecure-skip-tls-verify": true, "proxy-url": proxy.url };
      await assert.rejects(clientFor(cluster), /certificate is not trusted/);
    }),
  );

  /** Gives each reply in turn, and then connects the client to `port`, whatever it asked for. */
  function socksProxy(replies, port, seen = []) {
    return createTcpServer(async (socket) => {
      socket.on("error", () => {});
      for (const reply of replies) {
        seen.push((await once(socket, "data"))[0]);
        socket.write(Buffer.from(reply));
      }
      if (port) splice(socket, port);
      else socket.end();
    });
  }

  for (const [host, address] of [["127.0.0.1", "\x01\x7f\x00\x00\x01"], ["localhost", "\x03\x09localhost"]]) {
    it(
      `tunnels through SOCKS 5 to ${host}`,
      withStubs(async ({ serve, listen, clientFor }) => {
        const server = await serve(answerPod);
        const seen = [];
        const { port } = await listen(socksProxy([[5, 2], [1, 0], [5, 0, 0, 1, 0, 0, 0, 0, 0, 0]], server.port, seen));
        const client = await clientFor({
          ...server.cluster,
          "server": `https://${host}:${server.port}`,
          "tls-server-name": "127.0.0.1",
          "proxy-url": `socks5://me:pw@127.0.0.1:${port}`,
        });
        assert.deepEqual(await client.get(PODS, POD.metadata), POD);
        assert.equal(seen[1].toString(), "\x01\x02me\x02pw");
        assert.equal(seen[2].subarray(0, -2).toString(), `\x05\x01\x00${address}`);
        assert.equal(seen[2].readUInt16BE(seen[2].length - 2), server.port);
      }),
    );
  }

  for (
    const [what, replies, reason] of [
      ["refuses the login", [[5, 2], [1, 1]], /the SOCKS handshake failed \(.*Authentication failed\)$/],
      [
        "cannot connect",
        [[5, 0], [5, 5, 0, 1, 0, 0, 0, 0, 0, 0]],
        /the SOCKS handshake failed \(.*ConnectionRefused\)$/,
      ],
      ["hangs up", [[5, 2]], /the SOCKS handshake failed/],
    ]
  ) {
    it(
      `reports a SOCKS proxy that ${what}, without its password`,
      withStubs(async ({ serve, listen, clientFor }) => {
        const server = await serve(answerPod);
        const { port } = await listen(socksProxy(replies));
        await assert.rejects(
          clientFor({ ...server.cluster, "proxy-url": `socks5://me:hunter2@127.0.0.1:${port}` }),
          (error) => reason.test(error.message) && !inspect(error, { depth: null }).includes("hunter2"),
        );
      }),
    );
  }

  it("follows HTTPS_PROXY and NO_PROXY", () => {
    const cases = [
      ["api.example.test", "", true],
      ["api.example.test", "*", false],
      ["api.example.test", "other, EXAMPLE.test", false],
      ["api.example.test", "ample.test", true],
      ["example.test", ".example.test", true],
      ["api.example.test", "*.example.test", false],
      ["api.example.test:6443", "example.test:443", true],
      ["api.example.test", "example.test:443", false],
      ["192.0.2.7", "192.0.2.0/24", false],
      ["192.0.2.7", "192.0.2.0/30,192.0.2.0/99", true],
      ["[2001:db8::1]", "2001:db8::/32", false],
      ["[2001:db8::1]:6443", "[2001:db8::1]:6443", false],
      ["localhost", "", false],
      ["127.0.0.1", "", false],
    ];
    for (const [host, NO_PROXY, proxied] of cases) {
      const proxy = proxyFromEnvironment(new URL(`https://${host}`), { HTTPS_PROXY: "proxy.test:3128", NO_PROXY });
      assert.equal(proxy?.href, proxied ? "http://proxy.test:3128/" : undefined, `${host} with "${NO_PROXY}"`);
    }
  });
});

describe("the watch decoder", () => {
  it("gives the same events wherever the bytes are split", () => {
    const bytes = Buffer.from(
      `${EVENT}\n{"type":"DELETED","object":{"metadata":{"name":"é🎻"},"n":9007199254740993}}\n`,
    );
    for (let size = 1; size <= bytes.length; size++) {
      const events = [];
      const decoder = new WatchDecoder((event) => events.push(event.object));
      for (let at = 0; at < bytes.length; at += size) decoder.push(bytes.subarray(at, at + size));
      decoder.end();
      assert.deepEqual(events, [POD, { metadata: { name: "é🎻" }, n: 9007199254740993n }]);
    }
  });

  it("refuses a line that is too long, cut short or not an event", () => {
    const cases = [["x".repeat(101), /longer than 100/], ['{"type":', /cut short/], [
      '{"type":"ADDED"}\n',
      /no object/,
    ]];
    for (const [input, message] of cases) {
      const decoder = new WatchDecoder(() => assert.fail("No event was expected"), 100);
      assert.throws(() => (decoder.push(Buffer.from(input)), decoder.end()), message);
    }
  });
});
