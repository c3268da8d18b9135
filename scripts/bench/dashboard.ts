// Times the dashboard's pages and the CR routes with 5,000 CRs, on a real control plane.
import { join } from "node:path";
import process from "node:process";
import { systemClock as clock } from "../../src/common/clock.ts";
import { silentLogger as log } from "../../src/common/logger.ts";
import { mapPooled } from "../../src/common/pool.ts";
import { connect } from "../../src/kube/connect.ts";
import { startControlPlane } from "../../src/tools/local-cluster/control-plane.ts";
import { startOrk } from "./support/ork-process.ts";
import { runScript } from "./support/script.ts";
import { describeMachine, percentile } from "./support/statistics.ts";
import { until } from "./support/until.ts";

const CRS = 5000;
const TARGET_MS = 200;
const ROUNDS = 50;
const WRITERS = 16;
const NOTES = {
  group: "bench.orkestra.io",
  version: "v1",
  kind: "Note",
  plural: "notes",
  namespaced: true,
  hasStatus: true,
};
const PAGES = ["/", "/?crd=note", "/?crd=note&search=note-49", "/?crd=note&cr=default/note-1", "/katalog/note/cr"];

await runScript(async (signal) => {
  const plane = await startControlPlane({ controllers: false, signal });
  const { client } = await connect(plane, { clock, log });
  try {
    const args = ["--install-crds", "--log-level=error", `--file=${join(import.meta.dirname!, "dashboard.yaml")}`];
    const ork = await startOrk({ kubeconfig: plane.kubeconfig, args, logFile: join(plane.directory, "ork.log") });
    await until("the CRD", () => client.list(NOTES), { signal });
    await mapPooled(Array(CRS).keys(), WRITERS, async (number) => {
      const metadata = { name: `note-${number}`, namespace: "default" };
      const note = { apiVersion: "bench.orkestra.io/v1", kind: "Note", metadata, spec: { number } };
      await client.create(NOTES, note, { signal });
    });
    const isSettled = async () => {
      const { ready, stalled } = JSON.parse(await ork.read("/katalog/note")).counts;
      return ready + stalled === CRS;
    };
    await until("every CR's status", isSettled, { signal, timeoutMs: 600_000 });

    process.stdout.write(`${CRS} CRs; ${describeMachine()}\n`);
    let slowest = 0;
    for (const page of PAGES) {
      const samples: number[] = [];
      for (let round = 0; round < ROUNDS; round++) {
        const start = performance.now();
        await ork.read(page);
        samples.push(performance.now() - start);
      }
      slowest = Math.max(slowest, ...samples);
      process.stdout.write(
        `${page}: median ${percentile(samples, 50).toFixed(1)} ms, slowest ${percentile(samples, 100).toFixed(1)} ms\n`,
      );
    }
    return slowest <= TARGET_MS;
  } finally {
    client.close();
    await plane.stop();
  }
});
