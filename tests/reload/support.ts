import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import process from "node:process";
import { startOrk } from "../cli/ork.ts";
import { afterTest } from "../support/cleanup.ts";
import { eventually, waitFor } from "../support/eventually.ts";

/** A folder that lasts as long as the test. `save` replaces a file as an editor does. */
export function useFolder(files = {}) {
  const root = mkdtempSync(join(tmpdir(), "ork-reload-"));
  afterTest(() => rmSync(root, { recursive: true, force: true }));
  const path = (name) => join(root, name);
  function save(name, text) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(`${name}~`), text);
    renameSync(path(`${name}~`), path(name));
  }
  for (const [name, text] of Object.entries(files)) save(name, text);
  return { root, path, save };
}

/** An entry whose child is a ConfigMap, named for the CR and the kind, that holds `value`. */
export function entryOf(op, kind, value, more = "") {
  return op.entry(
    `${more}\noperatorBox:\n  onCreate:\n    configMaps:\n` +
      `      - { name: "{{ .metadata.name }}-${kind.toLowerCase()}", data: { value: ${value} }, reconcile: true }`,
    kind,
    { resync: "10m" },
  );
}

export function holds(op, name, value) {
  return op.until("ConfigMap", name, ({ data }) => data.value === value);
}

/** The real `ork run`, in `folder`, until the test ends. */
export function runOrk(op, folder, args = [], options = {}) {
  const flags = [`--kubeconfig=${op.proxy.kubeconfig}`, `--instance=${op.instance}`, `--namespace=${op.namespace}`];
  return follow(["run", ...flags, ...args], folder, options);
}

export async function follow(args, folder, { input } = {}) {
  const env = { ORK_CACHE_DIR: folder.path(".cache") };
  const flags = ["--listen=127.0.0.1:0", "--log-format=json", "--log-level=debug"];
  const run = startOrk([...args, ...flags], { cwd: folder.root, input, env });
  afterTest(() => run.stop());
  let text = "";
  run.child.stderr.on("data", (chunk) => text += chunk);
  const [url] = await run.printed("stderr", /(?<=url":")http:\/\/[\d.:]+(?=")/);
  const records = () => text.split("\n").slice(0, -1).filter((line) => line[0] === "{").map((line) => JSON.parse(line));
  const verdicts = () =>
    records().filter(({ message }) => /^(Reloaded|Refused the new|No entry has changed)/.test(message));
  return {
    ...run,
    records,
    verdicts,
    hangUp: () => process.kill(run.child.pid, "SIGHUP"),
    overview: async () => await (await fetch(`${url}/katalog`)).json(),
    metrics: async () => await (await fetch(`${url}/metrics`)).text(),
    /** Waits for the read that follows the start. */
    settled: () => eventually(() => verdicts().length > 0),
    /** Does something, and gives the log's next word on a reload. */
    async after(change) {
      const count = verdicts().length;
      await change();
      return await waitFor(() => verdicts()[count]).catch((cause) => {
        throw new Error(`No reload followed:\n${text}`, { cause });
      });
    },
  };
}
