import { type Command, InvalidArgumentError, Option } from "commander";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { type ReplicaSettings, USUAL_NAMESPACE } from "../../manager/replicas.ts";
import type { UnplacedSettings } from "../../rbac/manifests.ts";
import type { CompiledKatalog } from "../../load/load.ts";
import {
  addOptions,
  examples,
  katalogCommand,
  outputOption,
  parseNamespace,
  type PrintFlags,
  runAndDevOptions,
  type RuntimeFlags,
  switchOption,
} from "../options.ts";
import { replicaOptions } from "../replica-options.ts";
import type { Terminal } from "../terminal.ts";

export interface RbacFlags
  extends PrintFlags, Pick<RuntimeFlags, "namespace" | "instance" | "admission">, ReplicaSettings {
  serviceAccount?: string;
  serviceAccountNamespace?: string;
  installCrds?: boolean;
  tlsCert?: string;
}

const SHARED_WITH_RUN = ["namespace", "instance", "admission", "leader-elect", "shard", "lease-namespace"];
const ACCOUNT_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export function addGenerateRbac(generate: Command, terminal: Terminal): void {
  addOptions(katalogCommand(generate, "rbac"), rbacOptions(USUAL_NAMESPACE))
    .description("Print a ServiceAccount with the least permissions for run in a pod, given the same flags")
    .addHelpText("after", examples("ork generate rbac --file katalog.yaml --namespace shop | kubectl apply -f -"))
    .action(async (flags: RbacFlags, command: Command) => {
      const given = rbacSettingsOf(command, flags);
      const { placedIn, rbacManifests } = await import("../../rbac/manifests.ts");
      const settings = placedIn(given.ownNamespace ?? USUAL_NAMESPACE, given);
      await printManifests(flags, terminal, (compiled, diagnostics) => rbacManifests(compiled, settings, diagnostics));
    });
}

/** The format, the account, and the flags of `run` that change what it needs. */
export function rbacOptions(defaultNamespace: string): Option[] {
  return [
    outputOption("YAML documents, or a JSON List").default("yaml"),
    new Option("--service-account <name>", "the account's name; otherwise made from the Katalog's")
      .argParser(parseAccountName),
    new Option("--service-account-namespace <name>", `an existing namespace to run in; otherwise ${defaultNamespace}`)
      .argParser(parseNamespace),
    ...[...runAndDevOptions(), ...replicaOptions()].filter((option) => SHARED_WITH_RUN.includes(option.name())),
    switchOption("--install-crds", "the runtime installs and updates the CRDs"),
    new Option("--tls-cert <path>", "the webhooks have a certificate of your own; the file is not read"),
  ];
}

export function rbacSettingsOf(command: Command, flags: RbacFlags): UnplacedSettings {
  const { instance, installCrds, admission, leaderElect = true, shard = false } = flags;
  if (shard && !leaderElect) command.error("error: --shard needs leader election");
  return {
    account: flags.serviceAccount,
    ownNamespace: flags.serviceAccountNamespace,
    namespaces: flags.namespace,
    instance,
    installCrds,
    admission,
    hasCertificate: !!flags.tlsCert,
    election: leaderElect ? { namespace: flags.leaseNamespace, shard } : undefined,
  };
}

function parseAccountName(name: string): string {
  if (ACCOUNT_NAME.test(name)) return name;
  throw new InvalidArgumentError(`Use 1 to 253 lower-case letters, digits and inner hyphens and dots, not "${name}"`);
}

export async function printManifests(
  flags: RbacFlags,
  terminal: Terminal,
  generate: (compiled: CompiledKatalog, diagnostics: Diagnostics) => KubeObject[] | Promise<KubeObject[]>,
): Promise<void> {
  const { compileKatalog } = await import("../inputs.ts");
  const diagnostics = new Diagnostics();
  const compiled = await compileKatalog(flags, diagnostics);
  const manifests = diagnostics.failed ? [] : await generate(compiled, diagnostics);
  terminal.report(diagnostics);
  terminal.printManifests(manifests, flags.output);
}
