// Stands in for a container runtime and the `postgres` images, with bubblewrap and PostgreSQL's real programs.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";

const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc"];

const ETC = {
  // One user is mapped, so `postgres` is the owner of the files both before and after gosu.
  passwd: "postgres:x:0:0::/tmp:/bin/sh\npostgres:x:999:999::/tmp:/bin/sh\n",
  // No name is looked up beyond this machine.
  "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
  "host.conf": "multi on\n",
};

const SHIMS = {
  gosu: 'shift; exec unshare --map-user=999 --map-group=999 "$@"',
  // Pods share the machine's network, so each keeps to its own loopback address.
  postgres: 'exec "$PG_BIN/postgres" "$@" -c listen_addresses="$POD_IP" -c fsync=off -c shared_buffers=16MB',
  pg_isready: 'exec "$PG_BIN/pg_isready" $(echo "$@" | sed "s/127.0.0.1/$POD_IP/")',
  initdb: 'exec "$PG_BIN/initdb" --no-sync "$@"',
  // The scripts' loops go round faster.
  sleep: "exec /bin/sleep 0.3",
};

/** What the images do for a container that has no command. */
export const ENTRYPOINT = [
  "gosu",
  "postgres",
  "bash",
  "-ec",
  `if [ ! -e "$PGDATA/PG_VERSION" ]; then
    initdb --username=postgres --pwfile=<(printenv POSTGRES_PASSWORD)
    echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
    echo "CREATE DATABASE $POSTGRES_DB" | "$PG_BIN/postgres" --single postgres
  fi
  exec postgres`,
];

const images = new Map();

/** Where the programs of `postgres:MAJOR…` are, or undefined for an image that can't be pulled. */
export function imageOf(name) {
  const [, major] = /^postgres:(16|17)\b/.exec(name) ?? [];
  if (major && !images.has(major)) {
    const config = (flag) => execFileSync(`pg_config-${major}`, [flag], { encoding: "utf8" }).trim();
    const bin = config("--bindir");
    // The programs look for their files where they were installed, before the folder was moved into the cache.
    const [, installedAt] = /--prefix=([^']+)/.exec(config("--configure")) ?? [];
    const moved = installedAt && !existsSync(installedAt) ? [installedAt] : [];
    images.set(major, { bin, mounts: [dirname(bin), ...moved].map((target) => [dirname(bin), target, true]) });
  }
  return images.get(major);
}

/** One run of a container. `mounts` are `[source, target, isReadOnly]`, and `directory` is its own. */
export function startContainer({ image, directory, mounts, env, command }) {
  const own = (name) => join(directory, name);
  for (const folder of ["tmp", "shims"]) mkdirSync(own(folder), { recursive: true });
  for (const [name, text] of Object.entries({ ...ETC, "termination-log": "" })) writeFileSync(own(name), text);
  for (const [name, text] of Object.entries(SHIMS)) {
    writeFileSync(own(`shims/${name}`), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  }
  const sandbox = [
    ["--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "CAP_SETFCAP"],
    ["--unshare-pid", "--unshare-ipc", "--as-pid-1", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"],
    ...SYSTEM_FOLDERS.map((folder) => ["--ro-bind-try", folder, folder]),
    ...Object.keys(ETC).map((name) => ["--ro-bind", own(name), `/etc/${name}`]),
    ["--bind", own("tmp"), "/tmp", "--ro-bind", own("shims"), "/shims"],
    ["--bind", own("termination-log"), "/dev/termination-log"],
    ...[...image.mounts, ...mounts].map((
      [source, target, isReadOnly],
    ) => [isReadOnly ? "--ro-bind" : "--bind", source, target]),
    ...Object.entries({ PATH: `/shims:${image.bin}:/usr/bin:/bin`, PG_BIN: image.bin, LANG: "C.UTF-8", ...env })
      .map((variable) => ["--setenv", ...variable]),
  ].flat();
  const options = { env: { PATH: process.env.PATH } };
  const child = spawn("bwrap", [...sandbox, ...command], { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const container = {
    log: "",
    /** Gives the exit code and the termination message. */
    ended: once(child, "close").then(([code]) => ({
      exitCode: code ?? 137,
      message: readFileSync(own("termination-log"), "utf8") || undefined,
    })),
    /** As the images' STOPSIGNAL does. */
    stop() {
      try {
        const first = Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8"));
        if (first > 0) return void process.kill(first, "SIGINT");
      } catch { /* It has ended. */ }
      container.kill();
    },
    kill: () => void child.kill("SIGKILL"),
    /** Whether a command succeeds on the container's files. */
    probe: (command) =>
      new Promise((resolve) => execFile("bwrap", [...sandbox, ...command], options, (error) => resolve(!error))),
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => container.log += chunk);
  return container;
}
