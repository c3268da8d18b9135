import type { Command } from "commander";
import type { Settings } from "../../manager/create.ts";
import { systemClock } from "../../common/clock.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import {
  addOptions,
  type ClusterFlags,
  clusterOptions,
  defaultListen,
  examples,
  runAndDevOptions,
  type RuntimeFlags,
  switchOption,
  type WebhookFlags,
  webhookOptions,
  webhookSettingsOf,
  withVariables,
} from "../options.ts";
import { type ReplicaFlags, replicaOptions, replicaSettingsOf } from "../replica-options.ts";
import { catchHangups, stopOn } from "../signals.ts";
import type { Terminal } from "../terminal.ts";
import { tuneDeno } from "../tune-deno.ts";

interface RunFlags extends RuntimeFlags, ClusterFlags, WebhookFlags, ReplicaFlags {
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
    .action((flags: RunFlags, command: Command) =>
      run(flags, { webhooks: webhookSettingsOf(command, flags), replicas: replicaSettingsOf(command, flags) }, terminal)
    );
}

async function run(
  flags: RunFlags,
  settings: Pick<Settings, "webhooks" | "replicas">,
  terminal: Terminal,
): Promise<void> {
  const hangups = catchHangups();
  tuneDeno();
  const { createManager } = await import("../../manager/create.ts");
  const { KatalogReader } = await import("../../load/katalog-reader.ts");
  const { openLog } = await import("../open-log.ts");
  const diagnostics = new Diagnostics();
  const reader = new KatalogReader(flags.file ?? [], flags);
  const first = await reader.read(diagnostics);
  const log = openLog(flags, diagnostics, terminal, terminal.interactive ? "text" : "json");
  const manager = await createManager(first, {
    flags,
    cluster: flags,
    log,
    signal: AbortSignal.any([stopOn(["SIGINT", "SIGTERM"], systemClock, log), hangups.terminalClosed]),
    listen: flags.listen ?? defaultListen(),
    requireToken: flags.requireToken,
    ...settings,
    installCrds: flags.installCrds || flags.adoptCrds,
    adoptCrds: flags.adoptCrds,
    reloading: { reader, wasAsked: hangups.wasAsked },
  });
  await manager?.run();
}
