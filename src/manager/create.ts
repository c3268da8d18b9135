// Builds the manager that `ork run`, `ork dev` and `start()` run.
import { systemClock, whenAborted } from "../common/clock.ts";
import { type ListenAddress, PortTakenError } from "../common/listen.ts";
import { Metrics } from "../controller/metrics.ts";
import { inProcessRunner } from "../hooks/in-process-runner.ts";
import { ThreadRunner } from "../hooks/thread-runner.ts";
import type { Hooks } from "../hooks/types.ts";
import { TokenReviewer } from "../http/callers/token-reviewer.ts";
import { type OperationsOptions, type OperationsServer, serveOperations } from "../http/operations.ts";
import type { Environment } from "../kube/access.ts";
import { connect } from "../kube/connect.ts";
import type { ClusterTarget } from "../kube/find-access.ts";
import type { KatalogSnapshot } from "../load/katalog-reader.ts";
import { DEFAULT_INSTANCE, marksOf } from "../metadata/marks.ts";
import { PolicyKeeper } from "../protection/keeper.ts";
import { PermissionMonitor } from "../rbac/monitor.ts";
import { checkNamespaces } from "../reconcile/coverage.ts";
import type { Schedule } from "../webhooks/rotation.ts";
import type { WebhookSettings } from "../webhooks/settings.ts";
import { Webhooks } from "../webhooks/webhooks.ts";
import { ClusterSetup, type ClusterSetupOptions } from "./cluster-setup.ts";
import { Manager, type ManagerOptions } from "./manager.ts";
import { electionOf, type ReplicaSettings, watchRivals } from "./replicas.ts";

export interface Settings
  extends
    Pick<ManagerOptions, "log" | "signal" | "intercept" | "reloading" | "afterStart">,
    Pick<ClusterSetupOptions, "installCrds" | "adoptCrds" | "beforeInstall"> {
  flags: { instance?: string; namespace?: readonly string[] };
  cluster: ClusterTarget;
  /** Where proxy settings come from: the process's environment unless given. */
  env?: Environment;
  listen: ListenAddress;
  /** Whether any free port will do when that one is taken. */
  orFreePort?: boolean;
  /** Whether callers on loopback need a token too, to be shown CRs. */
  requireToken?: boolean;
  webhooks?: WebhookSettings;
  replicas?: ReplicaSettings;
  certificateSchedule?: Partial<Schedule>;
  /** By entry name. They take the place of the entry's module. */
  hooks?: ReadonlyMap<string, Hooks>;
}

/** Connects to the cluster, and writes nothing yet. Undefined if the signal aborts first. */
export async function createManager(first: KatalogSnapshot, settings: Settings): Promise<Manager | undefined> {
  const { log, env, signal, flags, installCrds, requireToken, replicas = {} } = settings;
  const { instance = DEFAULT_INSTANCE, namespace: namespaces = [] } = flags;
  const scope = { katalog: first.katalog.name, instance, namespaces: namespaces.length > 0 ? namespaces : undefined };
  checkNamespaces(first.revisions, scope.namespaces);
  const [clock, metrics, marks] = [systemClock, new Metrics(), marksOf(instance)];
  const direct = await Promise.race([
    connect(settings.cluster, { clock, log, env, onResponse: (verb, code) => metrics.requests.inc({ verb, code }) }),
    whenAborted(signal),
  ]);
  if (!direct) return undefined;

  const election = electionOf(replicas, direct);
  const rivals = watchRivals(replicas, direct, { scope, clock, log });
  const client = direct.client.guarded(() => rivals.requireNone());
  const common = { connection: { ...direct, client }, client, clock, log, metrics, instance, namespaces, rivals };
  // Reviews store nothing, so they are sent even while a rival leads.
  const reviews = { client: direct.client, clock, log };

  const { webhooks: wanted = {}, certificateSchedule: schedule } = settings;
  const { admission, tls } = wanted;
  const webhooks = new Webhooks({ ...common, settings: wanted, marks, katalogName: scope.katalog, schedule });
  const policies = new PolicyKeeper({ client, clock, log, scope, fieldManager: marks.manager });
  const place = { ownNamespace: direct.namespace, namespaces: flags.namespace, instance: flags.instance };
  const needs = { ...place, installCrds, admission, hasCertificate: !!tls, election };
  const permissions = new PermissionMonitor({ ...reviews, settings: needs });

  // A Service sends reviews to a pod that is ready, so it must have its certificate first.
  const needsWebhooks = !!(admission || first.katalog.admission) || first.conversions.length > 0;
  const isStarting = () => needsWebhooks && !webhooks.isOpen;
  const routes = { log, listen: settings.listen, requireToken, isStarting, reviewer: new TokenReviewer(reviews) };
  return new Manager(first, {
    ...settings,
    ...common,
    election,
    cluster: new ClusterSetup({ ...settings, ...common, webhooks, policies, permissions }),
    hooksFor({ entry: { name, hooks } }, log, modules) {
      const own = settings.hooks?.get(name);
      if (own) return inProcessRunner(own, { ...hooks, clock, log });
      return hooks && new ThreadRunner({ ...hooks, modules, clock, log });
    },
    serveRoutes: (runtime) => serveRoutes({ ...routes, runtime }, settings.orFreePort),
  });
}

async function serveRoutes(options: OperationsOptions, orFreePort = false): Promise<OperationsServer> {
  try {
    return await serveOperations(options);
  } catch (error) {
    if (!orFreePort || !(error instanceof PortTakenError)) throw error;
    options.log.info("The usual port is taken, so the routes are on another", { taken: options.listen.port });
    return await serveOperations({ ...options, listen: { ...options.listen, port: 0 } });
  }
}
