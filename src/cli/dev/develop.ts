import { createServer } from "node:net";
import { UserError } from "../../common/errors.ts";
import { type ListenAddress, listenOn } from "../../common/listen.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { KatalogReader } from "../../load/katalog-reader.ts";
import { createManager } from "../../manager/create.ts";
import { startSandbox } from "../../tools/local-cluster/sandbox.ts";
import { readSamples } from "../inputs.ts";
import { openLog } from "../open-log.ts";
import { DEFAULT_PORT, type RuntimeFlags } from "../options.ts";
import { catchHangups, stopSignal } from "../signals.ts";
import type { Terminal } from "../terminal.ts";
import { nextSteps } from "./next-steps.ts";
import { applySamples, createNamespaces } from "./seed.ts";

/** Runs a Katalog on a control plane that lasts as long as this call. */
export async function develop(flags: RuntimeFlags, terminal: Terminal): Promise<void> {
  const diagnostics = new Diagnostics();
  const hangups = catchHangups();
  const reader = new KatalogReader(flags.file ?? [], flags);
  const first = await reader.read(diagnostics);
  const samples = await readSamples(first.katalog, diagnostics);
  const log = openLog(flags, diagnostics, terminal, "text");
  for (const address of [flags.listen, flags.webhookListen]) if (address) await checkFree(address);

  const watched = flags.namespace ?? [];
  const stop = AbortSignal.any([stopSignal(log), hangups.terminalClosed]);
  const plane = await startSandbox({ log, signal: stop, progress: (message) => log.info(message) })
    .catch((error: unknown) => {
      if (!stop.aborted) throw error;
    });
  if (!plane) return;
  const down = new AbortController();
  plane.exited.then((report) => down.abort(new UserError(`The local control plane failed: ${report}`)));
  try {
    const manager = await createManager(first, {
      flags,
      log,
      cluster: { kubeconfig: plane.kubeconfig },
      env: {},
      signal: AbortSignal.any([stop, down.signal]),
      listen: flags.listen ?? { host: "127.0.0.1", port: DEFAULT_PORT },
      orFreePort: !flags.listen,
      webhooks: { listen: flags.webhookListen ?? { host: "127.0.0.1", port: 0 }, admission: flags.admission },
      installCrds: true,
      reloading: { reader, wasAsked: hangups.wasAsked },
      beforeInstall(snapshot, context) {
        const objects = snapshot === first ? samples.map(({ object }) => object.metadata) : [];
        const named = [...snapshot.katalog.entries, ...objects].flatMap(({ namespace }) => namespace || []);
        return createNamespaces([...watched, ...named], context);
      },
      async afterStart({ url, signal }) {
        const applied = await applySamples(samples, { plane, watched, log, signal });
        if (!signal.aborted) terminal.out.write(nextSteps({ katalog: first.katalog, plane, applied, url }));
      },
    });
    await manager?.run();
    if (!stop.aborted) down.signal.throwIfAborted();
  } finally {
    await plane.stop();
  }
}

/** Finds a taken port now, rather than after the control plane has started. */
async function checkFree(address: ListenAddress): Promise<void> {
  const server = createServer((socket) => socket.destroy());
  await listenOn(server, address);
  await new Promise((resolve) => server.close(resolve));
}
