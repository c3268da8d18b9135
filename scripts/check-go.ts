// Checks the format of the benchmark's Go operator, and vets it if it has changed since it last passed.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runGo } from "./bench/support/go.ts";
import { runScript } from "./bench/support/script.ts";

const MODULE = join(import.meta.dirname!, "bench", "go-operator");
/** Vetting compiles client-go first, which takes minutes on a new machine, so the sources that passed are recorded. */
const VETTED = join(MODULE, "vetted.sha256");

function digestOfSources(): string {
  const names = readdirSync(MODULE, { recursive: true, encoding: "utf8" }).filter((name) =>
    /\.(go|mod|sum)$/.test(name)
  );
  const sources = names.sort().map((name) => [name, readFileSync(join(MODULE, name), "utf8")]);
  return `${createHash("sha256").update(JSON.stringify(sources)).digest("hex")}\n`;
}

await runScript(async (signal) => {
  const digest = digestOfSources();
  if (readFileSync(VETTED, "utf8") === digest) console.error("The Go operator is unchanged since it passed go vet");
  else {
    await runGo(["vet", "./..."], signal);
    writeFileSync(VETTED, digest);
    console.error(`The Go operator passes go vet. Commit ${VETTED}`);
  }
  const gofmt = join(await runGo(["env", "GOROOT"], signal), "bin", "gofmt");
  const unformatted = execFileSync(gofmt, ["-l", MODULE]).toString();
  console.error(unformatted ? `Run gofmt -w on:\n${unformatted}` : "The Go operator passes gofmt");
  return !unformatted;
});
