import { Buffer } from "node:buffer";
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { eventually } from "./eventually.ts";

const USERNAME = "publisher";
const PASSWORD = "correct-horse-battery";
// The registry takes only bcrypt, which neither runtime has. This is PASSWORD at the lowest cost.
const PASSWORD_HASH = "$2b$04$A6kAAKOHmbfB9Hgc0rwtJODrWWeC2iylxSXnrJHCkfZr0rgrdcvly";
const ATTEMPTS = 5;

/**
 * Runs the real `docker-registry` on loopback, with a password unless `auth` gives that section of its configuration.
 * `dockerConfig` is a folder for DOCKER_CONFIG that is logged in, and `storage` is where the blobs are.
 */
export async function startRegistry({ auth = undefined } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "ork-registry-"));
  const [storage, dockerConfig, passwords, config] = ["storage", "docker", "htpasswd", "config.yml"]
    .map((name) => join(folder, name));
  writeFileSync(passwords, `${USERNAME}:${PASSWORD_HASH}\n`);
  mkdirSync(dockerConfig);
  // Another process may take the port before the registry does.
  for (let attempt = 1;; attempt++) {
    const host = `127.0.0.1:${await freePort()}`;
    const settings = {
      version: "0.1",
      log: { level: "info", accesslog: { disabled: true } },
      storage: { filesystem: { rootdirectory: storage } },
      http: { addr: host, secret: "for-tests" },
      auth: auth ?? { htpasswd: { realm: "tests", path: passwords } },
    };
    writeFileSync(config, JSON.stringify(settings));
    const child = spawn("docker-registry", ["serve", config], { stdio: ["ignore", "ignore", "pipe"] });
    const kill = () => child.kill("SIGKILL");
    process.on("exit", kill);
    let log = "";
    let hasEnded = false;
    child.stderr.setEncoding("utf8").on("data", (text) => log = (log + text).slice(-10_000));
    const ended = new Promise((resolve) => child.on("close", resolve).on("error", (error) => resolve(log += error)))
      .then(() => {
        hasEnded = true;
        process.off("exit", kill);
      });
    const stop = async () => {
      kill();
      await ended;
      rmSync(folder, { recursive: true, force: true });
    };
    await eventually(() => hasEnded || log.includes("listening on"));
    if (!hasEnded) {
      const login = { auth: Buffer.from(`${USERNAME}:${PASSWORD}`).toString("base64") };
      writeFileSync(join(dockerConfig, "config.json"), JSON.stringify({ auths: { [host]: login } }));
      return { host, username: USERNAME, password: PASSWORD, dockerConfig, storage, stop };
    }
    if (attempt === ATTEMPTS || !log.includes("address already in use")) {
      await stop();
      throw new Error(`docker-registry did not start ("deno task test" installs it): ${log}`);
    }
  }
}

function freePort() {
  return new Promise((resolve, reject) => {
    const server = createServer().on("error", reject).listen(0, "127.0.0.1", () => {
      const { port } = server.address();
      server.close(() => resolve(port));
    });
  });
}
