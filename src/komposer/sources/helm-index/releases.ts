import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { messageOf } from "../../../common/errors.ts";
import { Semaphore } from "../../../common/semaphore.ts";
import { quote } from "../../../katalog/diagnostics.ts";
import { SourceError } from "../download.ts";
import { WORKER_ENTRY } from "./worker-entry.ts";

export interface Release {
  version: string;
  url: string;
  digest: string;
}

export interface IndexQuestion {
  /** As text, since Deno takes seconds to hand a thread so many bytes. */
  index: string;
  chart: string;
}

/** The chart's releases, or what is wrong with the index. */
export type IndexAnswer = Release[] | string;

/** A large index takes hundreds of megabytes to read. */
const oneAtATime = new Semaphore(1);

/** It takes seconds for a large index, and the main thread has Leases to renew, so another thread does it. */
export async function releasesIn(bytes: Uint8Array, chart: string, signal: AbortSignal): Promise<Release[]> {
  const index = new TextDecoder().decode(bytes);
  if (/^\s*</.test(index)) {
    throw new SourceError("the server sent an HTML page, such as a login page, in place of index.yaml");
  }
  const answer = await oneAtATime.run(() => ask({ index, chart }, signal), signal);
  if (typeof answer === "string") throw new SourceError(`its index.yaml ${answer}`);
  if (answer.length === 0) throw new SourceError(`the repository has no chart ${quote(chart)}`);
  return answer;
}

async function ask(workerData: IndexQuestion, signal: AbortSignal): Promise<IndexAnswer> {
  const worker = new Worker(WORKER_ENTRY, { eval: typeof WORKER_ENTRY === "string", execArgv: [], workerData });
  try {
    return (await once(worker, "message", { signal }))[0];
  } catch (error) {
    signal.throwIfAborted();
    return `cannot be read: ${messageOf(error)}`;
  } finally {
    void worker.on("error", () => {}).terminate();
  }
}
