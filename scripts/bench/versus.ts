// Measures Orkestra's bundled build beside a Go operator and a bare client. docs/performance.md has the method.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { Argument, Command, Option } from "commander";
import { UserError } from "../../src/common/errors.ts";
import { type CaseName, CASES } from "./neighbours/cases.ts";
import { measureCase } from "./neighbours/measure.ts";
import { judge, type Row, tabulateCases } from "./neighbours/report.ts";
import { runGo } from "./support/go.ts";
import { runScript, wholeNumber } from "./support/script.ts";
import { describeMachine } from "./support/statistics.ts";
import { type Arena, inArena } from "./versus/arena.ts";
import { measureChurn } from "./versus/churn.ts";
import { buildGoOperator, buildOrkestra, type Contender, type Orkestra } from "./versus/contenders.ts";
import { measureConversion } from "./versus/conversion.ts";
import { measureFleet, measureRate } from "./versus/fleet.ts";
import { measureFloor } from "./versus/floor.ts";
import { measureAddressed, measureHeadless } from "./versus/large.ts";
import { measureHosted, measureSeparate } from "./versus/operators.ts";
import { type Change, timeChange } from "./versus/rollout.ts";
import { type Figures, type Side, SIDES, tabulate, type Trial } from "./versus/table.ts";
import { measureWrites } from "./versus/writes.ts";

type Measure = (arena: Arena, orkestra: Orkestra) => Promise<Figures>;

interface Scenario {
  /** Several take turns, as the contenders do. */
  orkestra: Measure | Measure[];
  go?(arena: Arena, go: Contender): Promise<Figures>;
  floor?(arena: Arena): Promise<Figures>;
  isComplete?: boolean;
  /** In place of `--rounds`, which is given. */
  rounds?(asked: number): number;
}

interface Flags {
  rounds: number;
  only?: Side;
  churnMinutes: number;
  rolloutCrs: number;
  case?: CaseName;
  profiles?: string;
}

function alike(measure: (arena: Arena, contender: Contender) => Promise<Figures>): Scenario {
  return { orkestra: measure, go: measure };
}

function changing(change: Change): Scenario {
  return {
    orkestra: [false, true].map((inWaves) => async (arena, orkestra) => ({
      rolloutCrs: flags.rolloutCrs,
      [`${change}${inWaves ? "InWaves" : "AtOnce"}Seconds`]: await timeChange(arena, orkestra, {
        change,
        inWaves,
        count: flags.rolloutCrs,
      }),
    })),
  };
}

const SCENARIOS: Record<string, Scenario> = {
  rate: {
    ...alike((arena, contender) => measureRate(arena, contender, 1000)),
    floor: (arena) => measureFloor(arena, 1000),
    // It is short, and its margins are narrow.
    rounds: (asked) => asked * 2 - 1,
  },
  fleet: alike((arena, contender) => measureFleet(arena, contender, 1000)),
  conversion: alike(measureConversion),
  large: { orkestra: measureHeadless },
  addresses: { orkestra: measureAddressed, rounds: () => 1 },
  writes: { ...alike(measureWrites), isComplete: true },
  operators: { orkestra: measureHosted, go: measureSeparate },
  "rollout-pods": changing("pods"),
  "rollout-config": changing("config"),
  churn: { orkestra: (arena, orkestra) => measureChurn(arena, orkestra, flags.churnMinutes), rounds: () => 1 },
};

const command = new Command("deno task bench")
  .addArgument(new Argument("[scenario...]", "all unless given").choices([...Object.keys(SCENARIOS), "neighbours"]))
  .option("--rounds <number>", "trials of each contender", wholeNumber(1, 25), 3)
  .addOption(new Option("--only <contender>", "leave the others out").choices(SIDES))
  .option("--churn-minutes <number>", "how long the churn lasts", wholeNumber(1, 1440), 30)
  .option("--rollout-crs <number>", "how many CRs a rollout reaches", wholeNumber(2, 10_000), 1000)
  .addOption(new Option("--case <name>", "the only one of neighbours to run").choices(Object.keys(CASES)))
  .option("--profiles <folder>", "where each Orkestra process leaves a CPU profile; it slows them down")
  .parse();
const flags = command.opts<Flags>();

await runScript(async (signal) => {
  if (process.platform !== "linux") throw new UserError("The benchmark reads /proc, so it needs Linux");
  const isChosen = (name: string) => command.args.length === 0 || command.args.includes(name);
  const chosen = Object.entries(SCENARIOS).filter(([name]) => isChosen(name));
  const cases = Object.entries(CASES).filter(([name]) =>
    isChosen("neighbours") && (flags.only ?? "orkestra") === "orkestra" && name === (flags.case ?? name)
  );
  const sidesOf = (scenario: Scenario) => SIDES.filter((side) => scenario[side] && side === (flags.only ?? side));
  const folder = await mkdtemp(join(tmpdir(), "ork-bench-"));
  const trials: Trial[] = [];
  const verdicts = new Map<string, Row[]>();
  try {
    console.error("Building the contenders");
    const orkestra = await buildOrkestra(folder, flags.profiles && resolve(flags.profiles));
    const needsGo = chosen.some(([, scenario]) => sidesOf(scenario).includes("go"));
    const go = needsGo ? await buildGoOperator(folder, signal) : undefined;
    console.log([describeMachine(), ...go ? [await runGo(["env", "GOVERSION"], signal)] : []].join(", "));
    for (const [name, scenario] of chosen) {
      const measures = {
        orkestra: [scenario.orkestra].flat().map((measure) => (arena: Arena) => measure(arena, orkestra)),
        go: [(arena: Arena) => scenario.go!(arena, go!)],
        floor: [(arena: Arena) => scenario.floor!(arena)],
      };
      const turns = sidesOf(scenario).flatMap((side) => measures[side].map((measure) => ({ side, measure })));
      for (let round = 0; round < (scenario.rounds?.(flags.rounds) ?? flags.rounds); round++) {
        // The order turns round, so that a machine that warms up or slows down favours nobody.
        for (const { side, measure } of round % 2 ? turns.toReversed() : turns) {
          const figures = await inArena({ signal, isComplete: scenario.isComplete }, measure);
          const words = Object.entries(figures).map(([figure, value]) => `${figure} ${Number(value.toFixed(2))}`);
          console.error(`${name} ${round + 1}, ${side}: ${words.join(", ")}`);
          trials.push({ side, figures });
        }
      }
    }
    for (const [name, trouble] of cases) {
      const result = await inArena({ signal, auditLog: true }, (arena) => measureCase(arena, orkestra, trouble));
      console.error(`neighbours, ${name}: ${result.messages.length} have a status. ${result.messages[0] ?? ""}`);
      verdicts.set(name, judge(trouble, result));
    }
  } finally {
    await rm(folder, { recursive: true, force: true });
    // An hour's trials shouldn't be lost to one that fails.
    if (trials.length > 0) console.log(`\n${tabulate(trials).text}`);
    if (verdicts.size > 0) console.log(`\nTimes are the median / p95 / worst.\n\n${tabulateCases(verdicts)}`);
  }
  return !tabulate(trials).hasMiss && [...verdicts.values()].flat().every(({ isMet }) => isMet);
});
