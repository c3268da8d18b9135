import process from "node:process";
import { InvalidArgumentError } from "commander";
import { UserError } from "../../../src/common/errors.ts";

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Use a whole number from ${least} to ${most}`);
  };
}

/** Exits with 0 only if `main` gives true. Its signal aborts on an interrupt, so that it can clean up. */
export async function runScript(main: (signal: AbortSignal) => Promise<boolean>): Promise<never> {
  const interrupted = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => interrupted.abort(new UserError("Interrupted")));
  try {
    process.exit(await main(interrupted.signal) ? 0 : 1);
  } catch (error) {
    const cause = interrupted.signal.reason ?? error;
    console.error(cause instanceof UserError ? cause.message : cause);
    process.exit(1);
  }
}
