// Runs `git` and `helm`: no shell, no terminal, bounded output, and nothing left behind.
import { Buffer } from "node:buffer";
import { spawn } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { whenFinished } from "../../common/child.ts";
import { codeOf, messageOf } from "../../common/errors.ts";
import { MIB } from "../../common/numbers.ts";
import type { Environment } from "../../kube/access.ts";
import { SourceError } from "./download.ts";

const KEPT_STDERR_BYTES = 16 * 1024;
const LONGEST_COMPLAINT = 600;

export interface ProgramOptions {
  cwd: string;
  env: Environment;
  input?: string;
  signal: AbortSignal;
  mostOutputBytes: number;
}

export interface Finished {
  ok: boolean;
  stdout: Buffer;
  /** Only the end is kept, if it was long. */
  stderr: string;
}

export function runProgram(name: string, args: readonly string[], options: ProgramOptions): Promise<Finished> {
  const { cwd, env, input = "", signal, mostOutputBytes } = options;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    // In a session of its own it has no terminal to prompt on, and its descendants can be killed as a group.
    const child = spawn(name, args, { cwd, env, detached: process.platform !== "win32" });
    const stdout: Buffer[] = [];
    let stdoutBytes = 0;
    let stderr = Buffer.alloc(0);
    let failure: unknown;

    function kill(): void {
      try {
        if (child.pid) process.kill(process.platform === "win32" ? child.pid : -child.pid, "SIGKILL");
      } catch {
        child.kill("SIGKILL");
      }
    }
    function stop(reason: unknown): void {
      failure ??= reason;
      kill();
      // A descendant that left the group must not hold us by the pipes.
      child.stdout?.destroy();
      child.stderr?.destroy();
    }
    function abort(): void {
      stop(signal.reason);
    }
    function settle(code: number | null): void {
      signal.removeEventListener("abort", abort);
      if (failure) reject(failure);
      else resolve({ ok: code === 0, stdout: Buffer.concat(stdout), stderr: stderr.toString() });
    }

    signal.addEventListener("abort", abort);
    whenFinished(child, settle);
    child.on("error", (error) => {
      const missing = codeOf(error) === "ENOENT" && `it needs the program "${name}", which is not on the PATH`;
      failure ??= new SourceError(missing || `cannot start "${name}": ${messageOf(error)}`);
      settle(null);
    });
    child.stdout?.on("data", (chunk: Buffer) => {
      stdoutBytes += chunk.length;
      if (stdoutBytes <= mostOutputBytes) stdout.push(chunk);
      else stop(new SourceError(`the output of ${name} is larger than the limit of ${mostOutputBytes / MIB} MiB`));
    });
    child.stderr?.on("data", (chunk: Buffer) => stderr = Buffer.concat([stderr, chunk]).subarray(-KEPT_STDERR_BYTES));
    // A program that ends without reading its input says why by itself.
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** What a program said, as one short line that is safe on a terminal. */
export function complaint(text: string): string {
  const line = text.replace(/[\s\0-\x1f\x7f-\x9f]+/g, " ").trim();
  return line.length > LONGEST_COMPLAINT ? `${line.slice(0, LONGEST_COMPLAINT)}…` : line || "it gave no reason";
}

/** Runs `work` with a private folder, which is then removed. */
export async function inScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "ork-source-"));
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
