import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { gzipSync } from "node:zlib";
import { WEBSITE } from "../cli/ork.ts";
import { eventually } from "../support/eventually.ts";
import { answer, entriesOf, errorsOf, guarded, katalog, komposer, serve, workspace } from "./url-server.ts";

const COMPOSE = ["compose", "-o", "json"];
const BEARER = { type: "bearer", fromEnv: "TOKEN" };

describe("importing from a URL", () => {
  it("reports faults in the same order, whichever download ends first", async () => {
    for (const [late, early] of [["a", "b"], ["b", "a"]]) {
      const server = await serve({});
      const faulty = komposer(`${server.url}/absent`);
      // The early file's own import shows that it has been read.
      const afterTheEarly = (status) => (request, response) =>
        eventually(() => assert.ok(server.requests.some(({ url }) => url === "/absent")))
          .then(() => answer(status, {}, faulty)(request, response));
      Object.assign(server.routes, { [`/${early}`]: faulty, [`/${late}`]: afterTheEarly(200) });
      const space = workspace({ "k.yaml": komposer(`${server.url}/a`, `${server.url}/b`) });

      const imported = await space.run(["validate", "-f", "k.yaml"]);
      assert.deepEqual([...imported.stderr.matchAll(/\/(\w):\d+:\d+: error/g)].map(([, name]) => name), ["a", "b"]);
      const given = errorsOf(await space.run(["validate", "-f", `${server.url}/gone`, "-f", "none.yaml"]));
      assert.deepEqual(given.map((message) => /gone|none/.exec(message)[0]), ["gone", "none"]);
    }
  });

  it("sends each kind of credentials to their own origin only, and keeps them nowhere", async () => {
    const basic = btoa("ci:s3cret@word");
    const other = await serve({ "/f": katalog("f") });
    const { url } = await serve({
      "/a": guarded("Bearer s3cret-token", katalog("a")),
      "/b": guarded("Bearer s3cret-token", katalog("b")),
      "/moved": answer(302, { location: "/b" }),
      "/c": guarded(`Basic ${basic}`, katalog("c")),
      "/d": guarded(`Basic ${basic}`, katalog("d")),
      "/e": (request, response) => response.end(katalog(request.url.endsWith("?t=s3cret-1") ? "e" : "g")),
      "/f": answer(307, { location: `${other.url}/f` }),
    });
    const space = workspace({
      "komposer.yaml": komposer(
        { url: `${url}/a`, auth: BEARER },
        { url: `${url}/moved`, auth: { type: "github", fromEnv: "TOKEN" } },
        { url: `${url}/c`, auth: { type: "basic", usernameFromEnv: "NAME", passwordFromEnv: "WORD" } },
        "$D",
        "$E",
        { url: `${url}/f`, auth: BEARER },
        "$G",
      ),
    });
    const env = {
      TOKEN: "s3cret-token",
      NAME: "ci",
      WORD: "s3cret@word",
      D: `${url.replace("//", "//ci:s3cret%40word@")}/d`,
      E: `${url}/e?t=s3cret-1`,
      G: `${url}/e?t=s3cret-2`,
    };
    const locked = await space.run(["lock"], env);
    const composed = await space.run([...COMPOSE, "--explain"], env);
    assert.match(locked.stdout, /Pinned 7 remote sources/, locked.stderr);
    assert.equal(JSON.parse(composed.stdout).katalog.spec.crds.map(({ name }) => name).join(""), "abcdefg");
    assert.deepEqual(other.requests.map(({ authorization }) => authorization), [undefined, undefined]);
    assert.doesNotMatch(JSON.stringify([locked, composed, space.everything()]), new RegExp(`s3cret|${basic}`));
  });

  it("gives one cause for each failed source, and no partial Katalog", async () => {
    const closed = await serve({});
    await closed.stop();
    const large = "#".repeat(8 * 2 ** 20 + 1);
    const faults = {
      missing: [undefined, "the server answered 404 Not Found"],
      private: [answer(401), "the server answered 401 Unauthorized: it was sent no credentials"],
      broken: [answer(503), "the server answered 503 Service Unavailable"],
      login: ["\n<!DOCTYPE html><form>", "the server sent an HTML page, such as a login page, in place of the file"],
      large: [large, "it is larger than the limit of 8 MiB"],
      packed: [answer(200, { "content-encoding": "gzip" }, gzipSync(large)), "it is larger than the limit of 8 MiB"],
      silent: [() => {}, "the download stalled: nothing arrived for 1s"],
      stalled: [(_, response) => response.write(katalog("half")), "the download stalled: nothing arrived for 1s"],
      cut: [
        (request, response) =>
          response.writeHead(200, { "content-length": 999 }).write("#", () => request.socket.destroy()),
        "the connection failed or broke off",
      ],
      loop: [answer(302, { location: "/loop" }), "it redirects more than 10 times"],
      local: [
        answer(302, { location: "file:///katalog.yaml" }),
        "it redirects to something that is not an http(s) URL",
      ],
    };
    const routes = Object.fromEntries(Object.entries(faults).map(([name, [route]]) => [`/${name}`, route]));
    const { url } = await serve({ ...routes, "/good": katalog("good"), "/refused": answer(401, {}, "s3cret") });
    const space = workspace({
      "komposer.yaml": komposer(
        `${url}/good`,
        ...Object.keys(routes).map((path) => url + path),
        { url: `${url}/refused`, auth: BEARER },
        { url: `${url}/unset`, auth: { type: "bearer", fromEnv: "NO_SUCH_TOKEN" } },
        { url: `${closed.url}/a` },
      ),
    });
    const result = await space.run(COMPOSE, { TOKEN: "s3cret", ORK_FETCH_TIMEOUT: "1s" });
    assert.deepEqual(errorsOf(result), [
      ...Object.entries(faults).map(([name, [, cause]]) => `Cannot import "${url}/${name}": ${cause}`),
      `Cannot import "${url}/refused": the server answered 401 Unauthorized: it refused the credentials`,
      `Cannot import "${url}/unset": the environment variable "NO_SUCH_TOKEN" is not set`,
      `Cannot import "${closed.url}/a": the connection was refused`,
    ]);
    assert.doesNotMatch(result.stderr, /s3cret/);
  });

  it("takes --file URL with its CRD and samples, and names URLs in diagnostics, less their secrets", async () => {
    const files = ["katalog.yaml", "crd.yaml", "cr.yaml"];
    const { url, routes } = await serve(
      Object.fromEntries(files.map((name) => [`/web/${name}`, readFileSync(join(WEBSITE, name), "utf8")])),
    );
    const space = workspace();
    const args = ["validate", "--file", `${url.replace("//", "//ci:s3cret@")}/web/katalog.yaml?t=s3cret`];
    assert.match((await space.run(args)).stdout, /is valid: 1 CRD entry/);
    routes["/web/katalog.yaml"] = routes["/web/katalog.yaml"].replace("workers:", "wrokers:");
    routes["/web/crd.yaml"] = "a: [";
    const { stderr } = await space.run(args);
    assert.match(stderr, new RegExp(`^${url}/web/katalog.yaml\\?…:\\d+:\\d+: error: .*wrokers`, "m"));
    assert.match(stderr, new RegExp(`^${url}/web/crd.yaml:1:\\d+: error`, "m"));
    assert.doesNotMatch(stderr, /s3cret/);
  });

  it("follows nested imports with the same credentials, fetches each once, and reports a cycle", async () => {
    const { url, routes, requests } = await serve({
      "/team/all.yaml": guarded("Bearer t0ken", komposer("./a.yaml", "../more.yaml")),
      "/team/a.yaml": guarded("Bearer t0ken", katalog("a")),
      "/more.yaml": guarded("Bearer t0ken", komposer("team/a.yaml")),
    });
    const space = workspace({ "komposer.yaml": komposer({ url: `${url}/team/all.yaml`, auth: BEARER }) });
    assert.deepEqual(entriesOf(await space.run(COMPOSE, { TOKEN: "t0ken" })).map(({ name }) => name), ["a"]);
    assert.equal(requests.length, 3);
    routes["/more.yaml"] = komposer("team/all.yaml");
    assert.deepEqual(errorsOf(await space.run(COMPOSE, { TOKEN: "t0ken" })), [
      `Cannot import "team/all.yaml": the imports form a cycle: ${url}/team/all.yaml → ${url}/more.yaml → ${url}/team/all.yaml`,
    ]);
  });

  it("keeps remote content from naming local files and variables", async () => {
    const space = workspace({ "local.yaml": katalog("local") });
    const path = join(space.folder, "local.yaml");
    const { url } = await serve({
      "/all": komposer(path, "$LOCAL", { url: "./a", auth: BEARER }, "./a", "./b"),
      "/a": katalog("a", { crdFile: path }),
      "/b": katalog("b", { crFiles: [`file://${path}`] }),
    });
    const errors = errorsOf(await space.run([...COMPOSE, "--file", `${url}/all`], { LOCAL: path, TOKEN: "t0ken" }));
    assert.deepEqual(errors.map((message) => message.split(": remote content may not ")[1]).sort(), [
      "name local files",
      "name local files",
      "name local files",
      'read the environment variable "LOCAL"',
      'read the environment variable "TOKEN"',
    ]);
  });

  it("brings along a hook's modules, only if trusted and only from the server", async () => {
    const { url, routes, requests } = await serve({
      "/app/katalog.yaml": katalog("a", { operatorBox: { hooks: { module: "./hooks.ts" } } }),
      "/app/hooks.ts":
        'import { zone } from "../my lib/zone.ts";\nexport const reconcile = () => ({ status: { zone } });',
      "/my lib/zone.ts": 'export const zone: string = "north";',
    });
    const space = workspace({ "komposer.yaml": komposer(`${url}/app/katalog.yaml`) });
    assert.match(errorsOf(await space.run(COMPOSE)).join("\n"), /^Cannot import ".\/hooks.ts": .*"trust: true"$/);
    assert.equal(requests.length, 1);
    space.write("komposer.yaml", komposer({ url: `${url}/app/katalog.yaml`, trust: true }));
    const locked = await space.run(["lock"]);
    assert.match(locked.stdout, /Pinned 3 remote sources/, locked.stderr);
    routes["/my lib/zone.ts"] = 'export * from "../../zone.ts";';
    assert.equal(entriesOf(await space.run([...COMPOSE, "--offline"])).length, 1);
    assert.match(errorsOf(await space.run(COMPOSE))[0], /it imports ".*zone.ts": its content has changed/);
    assert.deepEqual(errorsOf(await space.run(["lock"])), [
      'Cannot import "./hooks.ts": remote content may not name local files',
    ]);
  });
});
