// Decides which test files run under which runtime, together with which others, and in what order.
import { dirname } from "node:path";

/** What a whole run repeats under Node. The rest is plain JavaScript, which both runtimes give to V8. */
export const RUNTIME_DEPENDENT: readonly string[] = [
  // Sockets, TLS and HTTP clients
  "tests/external/send.test.ts",
  "tests/faults/silence.test.ts",
  "tests/komposer/oci.test.ts",
  "tests/komposer/plain-http.test.ts",
  "tests/komposer/servers.test.ts",
  "tests/komposer/url.test.ts",
  "tests/kube/client.test.ts",
  "tests/kube/credentials.test.ts",
  "tests/kube/goaway.test.ts",
  "tests/kube/transport.test.ts",
  "tests/kube/trust.test.ts",
  "tests/sandbox/certificates.test.ts",
  "tests/secrets/certificates.test.ts",
  // HTTP servers
  "tests/dashboard/routes.test.ts",
  "tests/server",
  "tests/webhooks/reviews.test.ts",
  "tests/webhooks/settings.test.ts",
  // Threads and the event loop
  "tests/engine/workers.test.ts",
  "tests/hooks",
  "tests/reload/hooks.test.ts",
  // Signals, child processes and files
  "tests/cli/offline.test.ts",
  "tests/cli/run.test.ts",
  "tests/katalog/reading.test.ts",
  "tests/komposer/archive.test.ts",
  "tests/komposer/cache.test.ts",
  "tests/komposer/git.test.ts",
  "tests/reload/files.test.ts",
  "tests/replicas/command.test.ts",
  "tests/runtime/logging.test.ts",
  "tests/sandbox/workspace.test.ts",
  // The bundle. tests/dist starts both runtimes by itself.
  "tests/build",
  // End to end
  "tests/api",
  "tests/katalogs/backup.test.ts",
  "tests/reconcile/website.test.ts",
];

/** These wait for real time nearly throughout, so they run beside the rest and take no turn. */
const IDLE = [
  "tests/faults/late-events.test.ts",
  "tests/faults/silence.test.ts",
  "tests/faults/token.test.ts",
  "tests/katalogs/postgres/failover.test.ts",
  "tests/katalogs/postgres/upgrade.test.ts",
];

/** These start first, so that the run doesn't end on one of them with a core to spare. */
const SLOW_FOLDERS = [
  "tests/katalogs/postgres",
  "tests/dist",
  "tests/convergence",
  "tests/webhooks",
  "tests/maintenance",
  "tests/reconcile",
  "tests/runtime",
  "tests/safety",
  "tests/upgrade",
];

/** Loading and warming up the source costs more than most files' tests, so files share a process. */
const FILES_IN_A_BATCH = 10;

export interface Batch {
  runtime: "deno" | "node";
  /** They run one after another. */
  files: string[];
  isIdle: boolean;
}

/** In the order in which they should start. */
export function batchesOf(files: Record<Batch["runtime"], readonly string[]>): Batch[] {
  return (["deno", "node"] as const).flatMap((runtime) => {
    const idle = files[runtime].filter((file) => IDLE.includes(file));
    const rest = files[runtime].filter((file) => !idle.includes(file));
    // Node runs too few files of each folder to fill a batch.
    const folders = Map.groupBy(rest, (file) => runtime === "deno" ? dirname(file) : "tests");
    const busy = [...new Set([...SLOW_FOLDERS, ...folders.keys()])].flatMap((name) => split(folders.get(name) ?? []));
    return [
      ...idle.map((file) => ({ runtime, files: [file], isIdle: true })),
      ...busy.map((files) => ({ runtime, files, isIdle: false })),
    ];
  });
}

/** Into as few batches as will do, of even sizes. */
function split(files: readonly string[]): string[][] {
  const length = Math.ceil(files.length / FILES_IN_A_BATCH);
  return Array.from({ length }, (_, batch) => files.filter((_, index) => index % length === batch));
}
