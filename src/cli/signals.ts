import process from "node:process";
import { isatty } from "node:tty";
import type { Clock } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";

// `npx` and `deno task` forward the Ctrl-C that the terminal has already sent to the whole process group.
const ECHO_WINDOW_MS = 250;

/** A signal that aborts at the first of `names`. A second one ends the process at once. */
export function stopOn(names: readonly NodeJS.Signals[], clock: Clock, log: Logger): AbortSignal {
  const controller = new AbortController();
  let firstAt = 0;
  for (const name of names) {
    process.on(name, () => {
      if (!controller.signal.aborted) {
        log.info("Stopping once the work in flight is done; signal again to stop at once", { signal: name });
        controller.abort();
        firstAt = clock.now();
      } else if (clock.now() - firstAt > ECHO_WINDOW_MS) {
        log.warn("Stopping at once", { signal: name });
        process.exit(1);
      }
    });
  }
  return controller.signal;
}

export interface Hangups {
  /** Whether there has been a SIGHUP since the last call. */
  wasAsked(): boolean;
  terminalClosed: AbortSignal;
}

/** SIGHUP asks for a reload, unless it comes because the process's terminal has gone. */
export function catchHangups(): Hangups {
  const terminals = [0, 1, 2].filter((descriptor) => isatty(descriptor));
  const closed = new AbortController();
  let isAsked = false;
  // The shell may pass the signal on a moment before the terminal is seen to be gone.
  function checkTerminal(): void {
    if (!terminals.every((descriptor) => isatty(descriptor))) closed.abort();
  }
  let wasSignalled = false;
  process.on("SIGHUP", () => {
    isAsked = wasSignalled = true;
    checkTerminal();
  });
  return {
    terminalClosed: closed.signal,
    wasAsked() {
      if (wasSignalled) checkTerminal();
      const answer = isAsked;
      isAsked = false;
      return answer;
    },
  };
}
