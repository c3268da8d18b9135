// Builds the two operators, and starts them alike.
import { execFileSync } from "node:child_process";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import process from "node:process";
import { load } from "../../../src/load/load.ts";
import { createAuthority, issueCertificate } from "../../../src/common/certificates.ts";
import { withPath } from "../../../src/common/json.ts";
import { crdsOf } from "../../../src/crds/crds.ts";
import { Diagnostics } from "../../../src/katalog/diagnostics.ts";
import type { KubeObject } from "../../../src/kube/objects.ts";
import { LOOPBACK } from "../../../src/tools/local-cluster/configuration.ts";
import { ROOT } from "../../build/bundle.ts";
import { buildProgram } from "../../build/dist.ts";
import { DENO_FLAGS } from "../../build/flags.ts";
import { runGo } from "../support/go.ts";
import { freeAddress, type ServerProcess, startServer } from "../support/server-process.ts";
import { type Arena, installCrd } from "./arena.ts";

export const WEBSITE_KATALOG = join(ROOT, "katalogs/website/katalog.yaml");
const VERSIONED_KATALOG = join(ROOT, "katalogs/versioned-website/katalog.yaml");
/** As in both Katalogs. */
export const WORKERS = 3;

export interface Contender {
  /** On the plain Website CRD, which must be there. It doesn't wait for the process to be ready. */
  start(arena: Arena): Promise<ServerProcess>;
  /** Installs the CRD of two versions, and serves its conversions. */
  startVersioned(arena: Arena): Promise<ServerProcess>;
  /** The histogram in which it times each object's conversion, if it has one. */
  conversionHistogram?: string;
}

export interface Orkestra extends Contender {
  run(arena: Arena, args: readonly string[], denoFlags?: readonly string[]): Promise<ServerProcess>;
}

/** `profiles` is a folder in which each process leaves a CPU profile. */
export async function buildOrkestra(folder: string, profiles?: string): Promise<Orkestra> {
  const program = await buildProgram(folder);
  // Deno analyses a file at its first run, which a compiled binary never has to do.
  execFileSync(process.execPath, ["run", ...DENO_FLAGS, program, "--version"]);
  const profiling = profiles ? ["--cpu-prof", `--cpu-prof-dir=${profiles}`] : [];
  const run: Orkestra["run"] = (arena, args, denoFlags = []) =>
    launch(arena, [process.execPath, "run", ...DENO_FLAGS, ...profiling, ...denoFlags, program, "run", ...args]);
  return {
    run,
    conversionHistogram: "orkestra_conversion_duration_seconds",
    start: (arena) => run(arena, [`--file=${WEBSITE_KATALOG}`]),
    async startVersioned(arena) {
      const address = await freeAddress();
      const webhook = [`--webhook-listen=${address}`, `--webhook-url=https://${address}`];
      return await run(arena, [`--file=${VERSIONED_KATALOG}`, "--install-crds", ...webhook]);
    },
  };
}

export async function buildGoOperator(folder: string, signal: AbortSignal): Promise<Contender> {
  const program = join(folder, "website-operator");
  await runGo(["build", "-trimpath", "-o", program, "."], signal);
  const command = [program, `--workers=${WORKERS}`];
  return {
    start: (arena) => launch(arena, command),
    async startVersioned(arena) {
      const [address, { directory }] = [await freeAddress(), arena.plane];
      const certificates = await mkdtemp(join(directory, "webhook-"));
      const clientConfig = { url: `https://${address}/convert`, caBundle: btoa(await writeCertificate(certificates)) };
      const conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
      await installCrd(arena, withPath(await crdOf(VERSIONED_KATALOG), ["spec", "conversion"], conversion));
      return await launch(arena, [...command, `--webhook-listen=${address}`, `--certificates=${certificates}`]);
    },
  };
}

export async function crdOf(katalog: string): Promise<KubeObject> {
  return crdsOf((await load([katalog], {}, new Diagnostics())).katalog)[0]!;
}

export async function stop(operator: ServerProcess): Promise<void> {
  operator.signal("SIGTERM");
  await operator.ended;
}

async function launch(arena: Arena, command: readonly string[]): Promise<ServerProcess> {
  const logFile = join(arena.plane.directory, "operator.log");
  const operator = await startServer([...command, `--kubeconfig=${arena.kubeconfig}`], logFile);
  arena.atEnd(() => stop(operator));
  return operator;
}

/** Gives the authority's certificate. */
async function writeCertificate(folder: string): Promise<string> {
  const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 86_400_000) };
  const authority = await createAuthority({ commonName: "Benchmark CA", ...validity });
  const subject = { commonName: "Benchmark", hosts: [LOOPBACK], ...validity };
  const { certificatePem, keyPem } = await issueCertificate(authority, { ...subject, usages: ["server"] });
  await writeFile(join(folder, "tls.crt"), certificatePem);
  await writeFile(join(folder, "tls.key"), keyPem, { mode: 0o600 });
  return authority.certificatePem;
}
