// Checks the format of the benchmark's Go operator, and vets it.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { runGo } from "./bench/support/go.ts";
import { runScript } from "./bench/support/script.ts";

await runScript(async (signal) => {
  await runGo(["vet", "./..."], signal);
  const gofmt = join(await runGo(["env", "GOROOT"], signal), "bin", "gofmt");
  const unformatted = execFileSync(gofmt, ["-l", join(import.meta.dirname!, "bench", "go-operator")]).toString();
  console.error(unformatted ? `Run gofmt -w on:\n${unformatted}` : "The Go operator passes gofmt and go vet");
  return !unformatted;
});
