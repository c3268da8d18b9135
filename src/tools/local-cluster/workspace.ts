import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { closeSync, openSync, readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import process from "node:process";
import { messageOf, UserError } from "../../common/errors.ts";
import type { Environment } from "../../kube/access.ts";

export interface RunningProgram {
  /** Resolves when it has ended, for any reason. `report` says how, and ends with the last lines of its log. */
  ended: Promise<{ succeeded: boolean; killedByUs: boolean; report: string }>;
  kill(): Promise<void>;
}

// Each line of input lists the live process groups. Input ends however our process does, SIGKILL included.
const JANITOR = `
trap '' HUP INT TERM
groups=
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
[ -z "$groups" ] || sleep 1
rm -rf -- "$1"`;

// A program waits here until the janitor knows of it, so there is no moment at which it could be orphaned.
const GATE = 'read -r go && exec "$@"';

const LOG_TAIL_LINES = 12;
const LOG_LINE_LENGTH = 400;

/**
 * A private temporary folder and the programs that run in it, none of which outlives this process.
 * Programs get their own sessions, so Ctrl-C reaches only us and we choose when they stop.
 */
export class Workspace {
  readonly directory: string;
  readonly #janitor: ChildProcess;
  readonly #janitorEnded: Promise<unknown>;
  readonly #running = new Map<number, RunningProgram>();
  #closing: Promise<void> | undefined;

  private constructor(directory: string) {
    this.directory = directory;
    this.#janitor = spawn("/bin/sh", ["-c", JANITOR, "ork-janitor", directory], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
      env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" },
    });
    this.#janitorEnded = whenEnded(this.#janitor);
  }

  static async create(parent: string, prefix: string): Promise<Workspace> {
    const workspace = new Workspace(resolve(parent, `${prefix}${randomBytes(6).toString("hex")}`));
    try {
      await mkdir(workspace.directory, { mode: 0o700, recursive: true });
      return workspace;
    } catch (error) {
      await workspace.close();
      throw new UserError(`Cannot create a folder in "${parent}": ${messageOf(error)}`);
    }
  }

  /** Its output goes to `<name>.log` in the folder. */
  run(name: string, command: readonly string[], env: Environment): RunningProgram {
    if (this.#closing) throw new UserError(`Cannot start ${name}: it is being shut down`);
    const log = openSync(join(this.directory, `${name}.log`), "a", 0o600);
    const child = spawn("/bin/sh", ["-c", `umask 077; ${GATE}`, name, ...command], {
      detached: true,
      stdio: ["pipe", log, log],
      cwd: this.directory,
      env,
    });
    const { pid } = child;
    let killedByUs = false;
    const program: RunningProgram = {
      ended: whenEnded(child).then((how) => {
        closeSync(log);
        if (pid !== undefined) {
          // Kill the process group, to end whatever the program started.
          killGroup(pid);
          this.#running.delete(pid);
          this.#tellJanitor();
        }
        return { succeeded: child.exitCode === 0, killedByUs, report: `${name} ${how}${this.logTail(name)}` };
      }),
      kill: async () => {
        killedByUs = true;
        if (pid !== undefined && this.#running.has(pid)) child.kill("SIGKILL");
        await program.ended;
      },
    };
    if (pid !== undefined) this.#running.set(pid, program);
    this.#tellJanitor(() => child.stdin?.end("\n"));
    return program;
  }

  /** The last lines of a program's log, as a suffix for a message. */
  logTail(name: string): string {
    try {
      const log = readFileSync(join(this.directory, `${name}.log`), "utf8");
      const lines = log.split("\n").filter((line) => line.trim()).slice(-LOG_TAIL_LINES);
      if (lines.length === 0) return "";
      return `. Its log ends:\n${lines.map((line) => `  ${line.slice(0, LOG_LINE_LENGTH)}`).join("\n")}`;
    } catch (error) {
      return `. Its log cannot be read: ${messageOf(error)}`;
    }
  }

  close(): Promise<void> {
    return this.#closing ??= this.#close();
  }

  async #close(): Promise<void> {
    await Promise.all([...this.#running.values()].map((program) => program.kill()));
    this.#janitor.stdin?.end();
    await this.#janitorEnded;
  }

  #tellJanitor(then?: () => void): void {
    this.#janitor.stdin?.write(`${[...this.#running.keys()].join(" ")}\n`, then);
  }
}

function whenEnded(child: ChildProcess): Promise<string> {
  // A broken pipe only means that the child has ended, which is reported below.
  child.stdin?.on("error", () => {});
  return new Promise((resolve) => {
    child.once("error", (error) => resolve(`could not be started: ${error.message}`));
    child.once("exit", (code, signal) => resolve(signal ? `was ended by ${signal}` : `exited with code ${code}`));
  });
}

function killGroup(id: number): void {
  try {
    process.kill(-id, "SIGKILL");
  } catch {
    // The group is already empty.
  }
}
