import assert from "node:assert/strict";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import process from "node:process";
import { describe, it } from "node:test";
import { SourceError } from "../../src/komposer/sources/download.ts";
import { gitDownload } from "../../src/komposer/sources/git.ts";
import { MIB } from "../../src/common/numbers.ts";
import { runProgram } from "../../src/komposer/sources/program.ts";
import { filesIn, folderWith, gitRepository, holdsPassword, PASSWORD, serve, withPassword } from "./git-support.ts";

const credentials = { type: "basic", username: "reader", password: PASSWORD };

async function fetched(source, signal = AbortSignal.timeout(30_000)) {
  const into = folderWith();
  await gitDownload(source).fetch(into, signal);
  return filesIn(into);
}

async function fails(source, message, transient = false) {
  await assert.rejects(fetched(source), (error) => {
    assert.ok(error instanceof SourceError, error);
    assert.match(error.message, message);
    assert.equal(error.transient, transient);
    return true;
  });
}

describe("a Git download", () => {
  it("gives one folder at a tag, a branch, a commit or the default branch", async () => {
    const repository = gitRepository({ "a/file": "one", "a/deep/é x": "", "b/other": "no" });
    repository.git("tag", "--annotate", "--message=First", "v1");
    repository.commit({ "a/file": "two" });
    repository.git("branch", "release/next");
    repository.commit({ "a/file": "three" });
    const url = `${(await serve(withPassword(repository.handle))).url}/repo.git`;
    const { first } = repository;
    const cases = [["v1", "one"], ["release/next", "two"], [first, "one"], [first.slice(0, 8), "one"], [
      undefined,
      "three",
    ]];
    for (const [ref, file] of cases) {
      assert.deepEqual(await fetched({ url, ref, folder: "./a/", credentials }), { file, "deep/é x": "" });
    }
    assert.deepEqual(Object.keys(await fetched({ url: repository.path })).sort(), ["a/deep/é x", "a/file", "b/other"]);
  });

  it("takes a repository whose hashes are SHA-256", async () => {
    const repository = gitRepository({ file: "one" }, "sha256");
    repository.commit({ file: "two" });
    const url = `${(await serve(withPassword(repository.handle))).url}/repo.git`;
    for (const ref of [repository.first, repository.first.slice(0, 8)]) {
      assert.deepEqual(await fetched({ url, ref, credentials }), { file: "one" });
    }
    assert.deepEqual(await fetched({ url: repository.path }), { file: "two" });
    await fails({ url, ref: "absent", credentials }, /no tag, branch or commit "absent"/);
  });

  it("is untouched by the user's line endings, filters and repository variables", async () => {
    const files = { ".gitattributes": "*.txt text eol=crlf filter=shout ident\n", "a.txt": "$Id$\nquiet\n" };
    const { path } = gitRepository(files);
    const home = folderWith({ config: '[core]\nautocrlf = true\n[filter "shout"]\nsmudge = tr a-z A-Z\n' });
    const env = {
      GIT_CONFIG_GLOBAL: join(home, "config"),
      GIT_OBJECT_DIRECTORY: join(home, "objects"),
      GIT_TRACE: join(home, "trace"),
    };
    assert.deepEqual(await fetched({ url: path, env }), files);
    assert.deepEqual(Object.keys(filesIn(home)), ["config"]);
  });

  it("copies a link within the folder and refuses one that leaves it", async () => {
    const outside = join(folderWith({ secret: "x" }), "secret");
    const { path: url } = gitRepository({
      "good/file": "text",
      "good/sub/link": { link: "../file" },
      "up/link": { link: "../good/file" },
      "absolute/link": { link: outside },
    });
    assert.deepEqual(await fetched({ url, folder: "good" }), { "file": "text", "sub/link": "text" });
    for (const folder of ["up", "absolute"]) await fails({ url, folder }, /^the link "link" does not lead to a file/);
    await fails({ url, folder: "absolute/link" }, /has no folder/);
  });

  it("names the cause of each failure, and says which may pass", async () => {
    const repository = gitRepository({ file: "x" });
    const server = await serve(withPassword(repository.handle));
    const url = `${server.url}/repo.git`;
    for (const ref of ["v9", "1".repeat(40), "abcdef12"]) {
      await fails({ url, ref, credentials }, new RegExp(`^the repository has no tag, branch or commit "${ref}"$`));
    }
    await fails({ url, folder: "nope", credentials }, /^the repository has no folder "nope"/);
    await fails({ url }, /^the server wants credentials/);
    await fails({ url, credentials: { ...credentials, password: "wrong" } }, /^the server refused the credentials$/);
    await fails({ url, credentials: { ...credentials, password: "e" } }, /^the server refused the credentials$/);
    await fails({ url: `${server.url}/other.git`, credentials }, /^there is no Git repository there$/);
    const busy = await serve((_, response) => response.writeHead(503).end());
    await fails({ url: `${busy.url}/repo.git` }, /503/, true);
    const stalled = await serve(() => {});
    await fails({ url: `${stalled.url}/repo.git`, env: { ORK_FETCH_TIMEOUT: "1s" } }, /^the download stalled$/, true);
    server.stop();
    await fails({ url, credentials }, /connect/i, true);
    await fails({ url, env: { PATH: folderWith() } }, /^it needs the program "git", which is not on the PATH$/);
  });

  it("offers a token as a bearer, and then as a password", async () => {
    const { handle } = gitRepository({ file: "x" });
    for (const accepted of ["Bearer t0ken", `Basic ${btoa("x-access-token:t0ken")}`]) {
      const url = `${(await serve(withPassword(handle, accepted))).url}/repo.git`;
      assert.deepEqual(await fetched({ url, credentials: { type: "bearer", token: "t0ken" } }), { file: "x" });
    }
  });

  it("follows a redirect only without credentials", async () => {
    const target = await serve(gitRepository({ file: "x" }).handle);
    const moved = await serve((request, response) =>
      response.writeHead(302, { location: target.url + request.url }).end()
    );
    await fails({ url: `${moved.url}/repo.git`, credentials }, /^the server redirects/);
    assert.deepEqual(target.requests, []);
    assert.deepEqual(await fetched({ url: `${moved.url}/repo.git` }), { file: "x" });
  });

  it("keeps credentials off the command line and out of its key", async () => {
    const url = `${(await serve(withPassword(gitRepository({ file: "x" }).handle))).url}/repo.git`;
    const bin = folderWith({ git: '#!/bin/sh\necho "$@" >> "$0.log"\nPATH="${PATH#*:}" exec git "$@"\n' });
    chmodSync(join(bin, "git"), 0o755);
    await fetched({ url, credentials, env: { PATH: bin + delimiter + process.env.PATH } });
    const log = readFileSync(join(bin, "git.log"), "utf8");
    assert.match(log, /^fetch .*--depth=1 -- http/m);
    assert.ok(!holdsPassword(log, gitDownload({ url, credentials }).key));
  });

  it("refuses what would be an option, a transport, a refspec or a way out", () => {
    const url = "https://example.com/repo.git";
    for (
      const bad of [
        "--upload-pack=x",
        "ext::x",
        "fd::0",
        "ssh://-oX=y/r",
        "ssh://git@-oX/r",
        "git@host:-x",
        "ftp://h/r",
      ]
    ) {
      assert.throws(() => gitDownload({ url: bad }), /it is not a Git URL/, bad);
    }
    assert.throws(() => gitDownload({ url: "ssh://git:word@example.com/r" }), /may hold no password/);
    for (const ref of ["--upload-pack=x", "+main", "a:b", "refs/*", "main^", "a b", ""]) {
      assert.throws(() => gitDownload({ url, ref }), /is not a valid name/, ref);
    }
    for (const folder of ["..", "a/../../b", "/etc", "a\nb"]) {
      assert.throws(() => gitDownload({ url, folder }), /stay inside/, folder);
    }
  });

  it("hangs up on a stalled server when aborted", async () => {
    const stop = new AbortController();
    const hungUp = Promise.withResolvers();
    const { url } = await serve((_, response) => {
      response.on("close", hungUp.resolve).write("0");
      stop.abort(new Error("Enough"));
    });
    await assert.rejects(fetched({ url: `${url}/repo.git` }, stop.signal), /Enough/);
    // The connection is held by git-remote-http, a descendant.
    await hungUp.promise;
  });
});

describe("a program", () => {
  it("is stopped when its output passes the limit", async () => {
    const cwd = folderWith();
    const options = { cwd, env: process.env, signal: AbortSignal.timeout(30_000), mostOutputBytes: MIB };
    const running = runProgram("sh", ["-c", "head -c 20000000 /dev/zero; touch finished"], options);
    await assert.rejects(running, /the output of sh is larger than the limit of 1 MiB/);
    assert.ok(!existsSync(join(cwd, "finished")));
  });
});
