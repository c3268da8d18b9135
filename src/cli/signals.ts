import process from "node:process";
import { isatty } from "node:tty";
import type { Logger } from "../common/logger.ts";

// `npx` and `deno task` forward the Ctrl-C that the terminal has already sent to the whole process group.
const ECHO_WINDOW_MS = 250;

/** A signal that aborts at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function stopSignal(log: Logger): AbortSignal {
  const controller = new AbortController();
  let firstAt = 0;
  for (const name of ["SIGINT", "SIGTERM"]) {
    process.on(name, () => {
      if (!controller.signal.aborted) {
        log.info("Stopping once the work in flight is done; signal again to stop at once", { signal: name });
        controller.abort();
        firstAt = performance.now();
      } else if (performance.now() - firstAt > ECHO_WINDOW_MS) {
        log.warn("Stopping at once", { signal: name });
        process.exit(1);
      }
    });
  }
  return controller.signal;
}

/** SIGHUP asks for a reload, which the next `wasAsked` tells, unless it comes because the terminal has gone. */
export function catchHangups(): { wasAsked(): boolean; terminalClosed: AbortSignal } {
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
