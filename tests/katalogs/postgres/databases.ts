// The postgres example on real servers, as its users meet it: through the CR, the Service and the published Secret.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFile } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { connect } from "node:tls";
import { systemClock } from "../../../src/common/clock.ts";
import { afterTest } from "../../support/cleanup.ts";
import { eventually, waitFor } from "../../support/eventually.ts";
import { useExample } from "../example.ts";
import { imageOf } from "./container.ts";
import { useKubelet } from "./kubelet.ts";

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;
export const ORDERS = "CREATE TABLE IF NOT EXISTS orders (id int PRIMARY KEY)";

const LONGEST_RUN_MS = 180_000;

/** A runtime whose day begins at noon, and whose time can `leap`. */
export async function useDatabases(cluster) {
  const op = await useExample(cluster, "postgres", { manualPods: true, resync: "0" });
  // The servers check certificates by the real time, so the leaps must end before today.
  const clock = leapingClock(Date.now() - Date.now() % DAY - 70 * DAY + 12 * HOUR);
  const kubelet = await useKubelet(op);
  await op.run({ clock });
  return Object.assign(op, {
    kubelet,
    leap: clock.leap,
    restart: () => op.run({ clock }),
    /** Makes a Postgres, and doesn't wait for it. */
    async create(name, spec) {
      await op.put(name, spec, { kind: "Postgres" });
      return databaseOf(op, kubelet, name);
    },
  });
}

/** A leap is one step. From timer to timer, it would time out reconcile after reconcile, and leave a long backoff. */
function leapingClock(start) {
  const offset = start - Date.now();
  const timers = new Set();
  let leapt = 0;
  const clock = {
    ...systemClock,
    now: () => systemClock.now() + leapt,
    date: () => new Date(Date.now() + offset + leapt),
    after(ms, callback) {
      const timer = { due: clock.now() + ms, fire: () => timers.delete(timer) && callback() };
      timer.set = () => timer.cancel = systemClock.after(Math.max(0, timer.due - clock.now()), timer.fire);
      timers.add(timer);
      timer.set();
      return () => (timers.delete(timer), timer.cancel());
    },
    leap(ms) {
      leapt += ms;
      for (const timer of timers) {
        timer.cancel();
        timer.set();
      }
    },
  };
  return clock;
}

export function databaseOf(op, kubelet, name) {
  /** Adds the pods' logs to a failure, which says little without them. */
  const explain = (error) => {
    error.message += `\n${kubelet.logs()}`;
    throw error;
  };
  const until = (check) =>
    eventually(async () => {
      const { status } = await op.get("Postgres", name);
      assert.ok(check(status), `${check} fails for ${JSON.stringify(status)}`);
      return status;
    }, { timeoutMs: LONGEST_RUN_MS }).catch(explain);
  const db = {
    until,
    status: async () => (await op.get("Postgres", name)).status,
    patch: (spec) => op.patch("Postgres", name, { spec }),
    request: (text) =>
      op.patch("Postgres", name, { metadata: { annotations: { "orkestra.orkspace.io/operate": text } } }),
    files: (claim) => readdirSync(kubelet.volume(claim)).sort(),

    async ready(servers = 1) {
      await until((status) =>
        status.readyReplicas === servers && status.phase === "Running" && !status.operations.current
      );
      await op.ready(name, "Postgres").catch(explain);
      await waitFor(() => kubelet.resolve(name));
    },

    /** Gives the run of an operation that `cause` leads to, once that has ended. */
    async runOf(operation, cause = () => db.request(operation)) {
      const latest = (status) => status.operations.recent.find((run) => run.name === operation);
      const before = latest(await db.status())?.run;
      await cause();
      return latest(await until((status) => latest(status)?.run !== before));
    },

    async succeeds(operation, cause) {
      const run = await db.runOf(operation, cause);
      if (run.result !== "Succeeded") explain(new Error(JSON.stringify(run)));
    },

    async remove() {
      await op.delete("Postgres", name);
      await op.gone("Postgres", name);
      await eventually(async () =>
        (await op.list("Pod")).every(({ metadata }) => !metadata.name.startsWith(`${name}-`))
      );
    },

    async login(secret = "app") {
      const { data } = await op.get("Secret", `${name}-${secret}`);
      return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, `${Buffer.from(text, "base64")}`]));
    },

    /** Through the Service unless `address` is given. A login that has `ca.crt` verifies the server. */
    async sql(text, { login, address = kubelet.resolve(name), database = "app" } = {}) {
      const { username, password, "ca.crt": authority } = login ?? await db.login();
      assert.ok(address, `Service ${name} leads nowhere`);
      const env = { PATH: process.env.PATH, PGHOST: name, PGHOSTADDR: address, PGPORT: String(kubelet.port) };
      Object.assign(env, { PGUSER: username, PGPASSWORD: password, PGDATABASE: database });
      if (authority) {
        Object.assign(env, { PGSSLMODE: "verify-full", PGSSLROOTCERT: join(kubelet.root, `${name}-ca.crt`) });
        if (!existsSync(env.PGSSLROOTCERT)) writeFileSync(env.PGSSLROOTCERT, authority);
      }
      return new Promise((resolve, reject) => {
        const psql = join(imageOf("postgres:17").bin, "psql");
        const done = (error, stdout, stderr) => error ? reject(new Error(stderr)) : resolve(stdout.trim());
        const child = execFile(psql, ["-XAtqc", text], { env, timeout: LONGEST_RUN_MS }, done);
        afterTest(() => void child.kill());
      });
    },

    /** What the server presents. Version 17 takes TLS from the first byte. */
    async certificate() {
      const { "ca.crt": ca } = await db.login();
      const socket = connect({
        host: kubelet.resolve(name),
        port: kubelet.port,
        servername: name,
        ca,
        ALPNProtocols: ["postgresql"],
      });
      await once(socket, "secureConnect");
      const { raw } = socket.getPeerCertificate();
      socket.destroy();
      return new X509Certificate(raw).toString().trim();
    },

    order: (id, options) => db.sql(`INSERT INTO orders VALUES (${id})`, options),
    orders: async (options) =>
      JSON.parse(await db.sql("SELECT coalesce(json_agg(id ORDER BY id), '[]') FROM orders", options)),
  };
  return db;
}
