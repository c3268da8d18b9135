// Disturbs three replicas while their CRs and their Katalog change, then checks what they left. See docs/resilience.md.
import { randomInt } from "node:crypto";
import { Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../src/common/duration.ts";
import { runScript, wholeNumber } from "./bench/support/script.ts";
import { type ChaosOptions, runChaos } from "./chaos/run.ts";

const LONGEST_MS = 24 * 3_600_000;

function duration(text: string): number {
  const ms = parseDuration(text);
  if (!ms || ms > LONGEST_MS) throw new InvalidArgumentError("Use a duration above zero and up to 24h, such as 10m");
  return ms;
}

const options = new Command("deno task chaos")
  .addOption(
    new Option("--seed <number>", "decides the changes, the editions and the faults")
      .argParser(wholeNumber(0, 2 ** 32)).default(randomInt(2 ** 32), "random"),
  )
  .addOption(
    new Option("--duration <duration>", "how long faults and rollouts go on").argParser(duration).default(
      600_000,
      "10m",
    ),
  )
  .option("--crs <number>", "how many CRs exist at any time, at least", wholeNumber(10, 10_000), 300)
  .option("--shard", "spread the entries over the replicas")
  .parse().opts<ChaosOptions>();

await runScript((signal) => runChaos(options, signal));
