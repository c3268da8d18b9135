import type { Command } from "commander";
import process from "node:process";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import type { ClusterTarget } from "../../kube/find-access.ts";
import {
  addOptions,
  clusterOptions,
  DEFAULT_PORT,
  examples,
  runAndDevOptions,
  type RuntimeFlags,
  switchOption,
  withVariables,
} from "../options.ts";
import { type ReplicaFlags, replicaOptions, replicaSettingsOf } from "../replica-options.ts";
import { catchHangups, stopSignal } from "../signals.ts";
import type { Terminal } from "../terminal.ts";
import { tuneDeno } from "../tune-deno.ts";
import { type WebhookFlags, webhookOptions, webhookSettingsOf } from "../webhook-options.ts";

interface RunFlags extends RuntimeFlags, ClusterTarget, WebhookFlags, ReplicaFlags {
  installCrds?: boolean;
  adoptCrds?: boolean;
  requireToken?: boolean;
}

export function addRun(program: Command, terminal: Terminal): void {
  const install = switchOption("--install-crds", "first install or update the CRDs from schema and crdFile");
  const adopt = switchOption("--adopt-crds", "as --install-crds, and take over CRDs that kubectl or GitOps applied");
  const token = switchOption("--require-token", "show CRs only to a token that may list them, even on loopback");
  const options = [...runAndDevOptions(), token, ...webhookOptions(), ...replicaOptions(), install, adopt];
  addOptions(program.command("run"), withVariables([...options, ...clusterOptions()]))
    .description("Host a Katalog's operators against a cluster")
    .addHelpText("after", examples("ork run --file katalog.yaml --namespace shop,blog --listen :9090"))
    .action((flags: RunFlags, command: Command) => run(flags, command, terminal));
}

async function run(flags: RunFlags, command: Command, terminal: Terminal): Promise<void> {
  const webhooks = webhookSettingsOf(command, flags);
  const replicas = replicaSettingsOf(command, flags);
  const hangups = catchHangups();
  tuneDeno();
  const { createManager } = await import("../../manager/create.ts");
  const { KatalogReader } = await import("../../load/katalog-reader.ts");
  const { openLog } = await import("../open-log.ts");
  const diagnostics = new Diagnostics();
  const reader = new KatalogReader(flags.file ?? [], { offline: flags.offline, cluster: flags });
  const first = await reader.read(diagnostics);
  const log = openLog(flags, diagnostics, terminal, terminal.interactive ? "text" : "json");
  // Probes and scrapers come from outside a pod; anywhere else the routes stay private.
  const host = process.env.KUBERNETES_SERVICE_HOST ? "0.0.0.0" : "127.0.0.1";
  const manager = await createManager(first, {
    flags,
    cluster: flags,
    log,
    signal: AbortSignal.any([stopSignal(log), hangups.terminalClosed]),
    reloading: { reader, wasAsked: hangups.wasAsked },
    listen: flags.listen ?? { host, port: DEFAULT_PORT },
    requireToken: flags.requireToken,
    webhooks,
    replicas,
    installCrds: flags.installCrds || flags.adoptCrds,
    adoptCrds: flags.adoptCrds,
  });
  await manager?.run();
}
