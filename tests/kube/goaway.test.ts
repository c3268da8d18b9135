import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { constants, createServer } from "node:http2";
import process from "node:process";
import { it } from "node:test";
import { promisify } from "node:util";
import { surviveGoaway } from "../../src/kube/survive-goaway.ts";
import { afterTest } from "../support/cleanup.ts";

const ROUNDS = 20;
const source = (path) => JSON.stringify(new URL(`../../src/${path}`, import.meta.url).href);
const CLIENT = `
  import { once } from "node:events";
  import { connect } from "node:net";
  import { systemClock } from ${source("common/clock.ts")};
  import { Http2Channel } from ${source("kube/http2-channel.ts")};
  let closed = 0;
  while (closed < ${ROUNDS}) {
    const socket = connect(Number(process.env.PORT), "127.0.0.1");
    await once(socket, "connect");
    await new Promise((resolve) => new Http2Channel(socket, "http://localhost", systemClock, resolve).ready.catch(() => {}));
    closed++;
  }
  console.log(closed);`;

for (const code of ["NGHTTP2_NO_ERROR", "NGHTTP2_INTERNAL_ERROR"]) {
  it(`a GOAWAY with ${code} closes an idle connection, and the process lives`, async () => {
    const server = createServer().on("session", (session) => {
      surviveGoaway(session).on("error", () => {}).once(
        "localSettings",
        () => session.destroy(undefined, constants[code]),
      );
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    afterTest(() => void server.close());
    const args = process.versions.deno ? ["eval", CLIENT] : ["--input-type=module", "--eval", CLIENT];
    // glibc then overwrites freed memory, so that using it always crashes.
    const env = { ...process.env, NO_COLOR: "1", MALLOC_PERTURB_: "165", PORT: `${server.address().port}` };
    const { stdout } = await promisify(execFile)(process.execPath, args, { env });
    assert.equal(stdout, `${ROUNDS}\n`);
  });
}
