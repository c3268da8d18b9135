import { Buffer } from "node:buffer";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Header } from "tar";
import { ociDownload } from "../../src/komposer/sources/oci.ts";
import { afterTest } from "../support/cleanup.ts";

export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "ork-oci-"));
  afterTest(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: 0o755 });
  }
  return folder;
}

export function filesIn(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name), "utf8")]));
}

/** Writes headers as given, which a packer would clean up. */
export function tarOf(entries) {
  const blocks = entries.flatMap(({ text = "", ...fields }) => {
    const block = Buffer.alloc(512);
    new Header({ type: "File", mode: 0o644, size: text.length, mtime: new Date(0), ...fields }).encode(block);
    return [block, Buffer.from(text), Buffer.alloc(-text.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

export async function oras(registry, cwd, ...args) {
  const flags = ["--plain-http", "--registry-config", join(registry.dockerConfig, "config.json")];
  return (await promisify(execFile)("oras", [...args, ...flags], { cwd })).stdout;
}

/** The files of an artifact, fetched with no stored credentials but those that the test gives. */
export async function pulled(reference, { credentials, env } = {}) {
  const into = folderWith();
  const download = ociDownload(`oci://${reference}`, { credentials, env: { DOCKER_CONFIG: folderWith(), ...env } });
  await download.fetch(into, new AbortController().signal);
  return filesIn(into);
}

/** Serves on loopback until the test ends, and gives the host. */
export async function serve(handle) {
  const server = createServer(handle);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  afterTest(() => {
    server.close();
    server.closeAllConnections();
  });
  return `127.0.0.1:${server.address().port}`;
}
