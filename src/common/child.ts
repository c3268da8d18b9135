import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { setImmediate } from "node:timers";

const QUIET_MS = 1000;

/**
 * Calls `onEnd` once, when a program has exited and its output has been read. Its "close" would also wait for whatever
 * it left running with its pipes, such as an agent or a tunnel. While `isAwaited`, an open stdout is waited for.
 */
export function whenFinished(
  child: ChildProcess,
  onEnd: (code: number | null, killedBy: string | null) => void,
  isAwaited: () => boolean = () => false,
): void {
  const pipes = [child.stdout, child.stderr].filter((pipe) => pipe !== null);
  child.once("exit", (code, killedBy) => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let looks = 0;
    function finish(): void {
      looks++;
      clearTimeout(timer);
      // Closing a pipe would kill what was left running, at its next write.
      for (const pipe of pipes) (pipe.removeAllListeners("data").off("close", look).resume() as Socket).unref();
      onEnd(code, killedBy);
    }
    function look(): void {
      const [mine, open] = [++looks, pipes.filter((pipe) => pipe.readable)];
      clearTimeout(timer);
      // Only a failure has to be explained.
      if (open.every((pipe) => code === 0 && pipe === child.stderr)) return finish();
      if (code === 0 && isAwaited()) return;
      // If the thread was busy, the timer comes before output that is already there.
      timer = setTimeout(() => setImmediate(() => mine === looks && finish()), QUIET_MS);
    }
    child.stdout?.on("data", look);
    for (const pipe of pipes) pipe.on("close", look);
    look();
  });
}
