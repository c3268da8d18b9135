import assert from "node:assert/strict";
import { test } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { sendRequest } from "../../src/reconcile/external/send.ts";
import { renderer } from "../render/rendering.ts";
import { eventually } from "../support/eventually.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { useServer } from "./support.ts";

async function send(url, rest = "", options = {}) {
  const render = await renderer(`onReconcile: { external: [{ name: a, url: "${url}", ${rest} }] }`);
  const [{ call, request }] = render().calls;
  return sendRequest(call, request, { clock: systemClock, signal: new AbortController().signal, env: {}, ...options });
}

test("an answer has the status, the body and its JSON, and an error unless it is expected", async () => {
  const api = await useServer(({ url }) => url === "/a" ? [200, '{"id": 9007199254740993}'] : [404, "no"]);
  const json = { id: 9007199254740993n };
  assert.deepEqual(await send(`${api.url}/a`), { status: 200, body: '{"id": 9007199254740993}', json, error: "" });
  const error = `GET ${api.url}: the server answered 404 Not Found`;
  assert.deepEqual(await send(`${api.url}/b?key=hidden`), { status: 404, body: "no", error });
  assert.equal((await send(`${api.url}/b`, "expectedStatus: [200, 404]")).error, "");
  assert.match((await send(`${api.url}/a`, "expectedStatus: 201")).error, /answered 200 OK, not 201$/);
});

test("a token is sent, and taken out of an answer that repeats it", async () => {
  const api = await useServer(({ headers }) => [401, { got: headers.authorization ?? headers["x-key"] }]);
  const env = { TOKEN: 's3cret/"token"\n' };
  const options = { env, credential: { env: "TOKEN" }, headers: { "idempotency-key": "k" } };
  assert.deepEqual((await send(api.url, "auth: { env: TOKEN }", options)).json, { got: "Bearer (masked)" });
  assert.deepEqual((await send(api.url, "auth: { env: TOKEN, header: X-Key }", options)).json, { got: "(masked)" });
  const [bearer, plain] = api.requests.map(({ headers }) => headers);
  assert.deepEqual([bearer.authorization, bearer["idempotency-key"]], ['Bearer s3cret/"token"', "k"]);
  assert.deepEqual([plain.authorization, plain["x-key"]], [undefined, 's3cret/"token"']);
  assert.match((await send(api.url, "auth: { env: TOKEN }", { ...options, env: {} })).error, /has no variable TOKEN$/);
  assert.equal(api.requests.length, 2);
});

test("redirects stay on the origin", async () => {
  const other = await useServer();
  const places = { "/here": "/end", "/away": other.url, "/loop": "/loop" };
  const api = await useServer(({ url }) => places[url] ? [302, "", { location: places[url] }] : [200, "end"]);
  assert.equal((await send(`${api.url}/here`)).body, "end");
  assert.match((await send(`${api.url}/away`)).error, /it redirects to another server$/);
  assert.match((await send(`${api.url}/loop`)).error, /redirects more than 10 times$/);
  assert.deepEqual(await send(`${api.url}/away`, "expectedStatus: 302"), { status: 302, body: "", error: "" });
  assert.deepEqual(other.requests, []);
});

test("an answer's size and time are bounded", async () => {
  const api = await useServer(({ url }, response) =>
    url === "/slow" ? void response.writeHead(200).write("a start") : [200, "x".repeat(2 ** 20 + Number(url.slice(1)))]
  );
  assert.equal((await send(`${api.url}/0`)).body.length, 2 ** 20);
  assert.match((await send(`${api.url}/1`)).error, /larger than the limit of 1 MiB$/);

  const clock = new VirtualClock();
  const slow = send(`${api.url}/slow`, "timeout: 3s", { clock });
  await eventually(() => api.requests.length === 3);
  await clock.advance(3000);
  assert.match((await slow).error, /no whole answer within 3s$/);

  const stop = new AbortController();
  const stopped = send(`${api.url}/slow`, "", { clock, signal: stop.signal });
  await eventually(() => api.requests.length === 4);
  stop.abort(new Error("stopping"));
  await assert.rejects(stopped, /stopping/);
});
