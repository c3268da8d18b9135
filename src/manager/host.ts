// The hosting that `ork run`, `ork dev` and `start()` share.
import { checkServed, misfitOf } from "../check/served.ts";
import { type Clock, sleep, systemClock, whenAborted } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import { VERSION } from "../common/version.ts";
import { installCrds } from "../crds/install-crds.ts";
import { PermissionMonitor } from "../rbac/monitor.ts";
import type { RunSettings } from "../rbac/needs.ts";
import { inProcessRunner } from "../hooks/in-process-runner.ts";
import { ThreadRunner } from "../hooks/thread-runner.ts";
import type { Hooks } from "../hooks/types.ts";
import { Diagnostics, errorOf } from "../katalog/diagnostics.ts";
import type { Environment } from "../kube/access.ts";
import { connect, type Connection } from "../kube/connect.ts";
import type { ClusterTarget } from "../kube/find-access.ts";
import { DEFAULT_INSTANCE, marksOf } from "../metadata/marks.ts";
import { Metrics } from "../controller/metrics.ts";
import type { Rivals } from "../election/rivals.ts";
import { Runtime } from "./runtime.ts";
import type { Interceptor } from "../controller/services.ts";
import { TokenReviewer } from "../http/callers/token-reviewer.ts";
import { type ListenAddress, PortTakenError } from "../common/listen.ts";
import { type OperationsOptions, type OperationsServer, serveOperations } from "../http/operations.ts";
import { PolicyKeeper } from "../protection/keeper.ts";
import type { Schedule } from "../webhooks/rotation.ts";
import type { WebhookSettings } from "../webhooks/settings.ts";
import { WebhookHost } from "../webhooks/webhook-host.ts";
import type { CompiledKatalog } from "../load/load.ts";
import { followFiles } from "./follow-files.ts";
import type { KatalogReader, Version } from "../load/katalog-reader.ts";
import { Reloader } from "./reloader.ts";
import { electionOf, type ReplicaSettings, watchRivals } from "./replicas.ts";
import { Rollout } from "./rollout.ts";

/** A Service goes on sending to a pod for a moment after it is told to stop. */
const SERVICE_LAG_MS = 5000;

export interface HostOptions extends CompiledKatalog {
  flags: { instance?: string; namespace?: readonly string[] };
  cluster: ClusterTarget;
  /** Where proxy settings come from: the process's environment unless given. */
  env?: Environment;
  log: Logger;
  signal: AbortSignal;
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
  intercept?: Interceptor;
  /** Whether to install the CRDs first, and those that change at each reload. */
  installCrds?: boolean;
  /** Whether that takes over the CRDs that neither a Katalog nor Helm has claimed. */
  adoptCrds?: boolean;
  reloading?: Reloading;
  /** Runs once the ports are ours and the webhooks answer, and before the operators start. */
  beforeStart?(hosting: Hosting): Promise<void>;
  /** Runs alongside the operators, or while they wait for another runtime to stop leading. If it fails, they stop. */
  afterStart?(hosting: Hosting): Promise<void>;
}

export interface Reloading {
  reader: KatalogReader;
  /** What `reader` gave for the Katalog that is hosted first. */
  first: Version;
  /** Follows the files. `wasAsked` says whether a reload has been asked for since it was last called. */
  watch?: { wasAsked(): boolean };
  /** Throws to refuse a version. */
  check?(version: Version): void;
  /** Runs once a version is known to be good, and before its operators start. */
  beforeSwitch?(version: Version, hosting: Hosting): Promise<void>;
}

export interface Hosting {
  connection: Connection;
  clock: Clock;
  url: string;
  webhooks: WebhookHost;
  policies: PolicyKeeper;
  /** Aborts when the operators are told to stop. */
  signal: AbortSignal;
  reloader?: Reloader;
}

/** Runs the operators and their routes until `signal` aborts and the work in flight is done. */
export async function hostOperators(options: HostOptions): Promise<void> {
  const { katalog: { name }, revisions, log, env, signal, reloading } = options;
  const { instance = DEFAULT_INSTANCE, namespace: namespaces = [] } = options.flags;
  const clock = systemClock;
  const metrics = new Metrics();
  const direct = await Promise.race([
    connect(options.cluster, { clock, log, env, onResponse: (verb, code) => metrics.countRequest(verb, code) }),
    whenAborted(signal),
  ]);
  if (!direct) return;
  const scope = { katalog: name, instance, namespaces: namespaces.length > 0 ? namespaces : undefined };
  const rivals = watchRivals(options.replicas ?? {}, direct, { scope, clock, log });
  const connection = { ...direct, client: direct.client.guarded(() => rivals.requireNone()) };
  const webhooks = new WebhookHost({
    settings: options.webhooks ?? {},
    connection,
    clock,
    log,
    metrics,
    marks: marksOf(instance),
    katalogName: name,
    namespaces,
    schedule: options.certificateSchedule,
  });
  const policies = new PolicyKeeper({
    client: connection.client,
    clock,
    log,
    scope,
    fieldManager: marksOf(instance).manager,
  });
  // A pod that is ready gets reviews, so it must have its certificate first.
  const needsWebhooks = options.webhooks?.admission || options.katalog.admission || options.conversions.length > 0;
  const isStarting = () => needsWebhooks && !webhooks.isOpen;
  let server: OperationsServer | undefined;
  let rollout: Rollout | undefined;
  let permissions: PermissionMonitor | undefined;
  try {
    const diagnostics = new Diagnostics();
    await checkServed(options, { client: connection.client, clock, signal }, diagnostics);
    if (diagnostics.failed) throw errorOf(diagnostics.errors);
    const settings = runSettingsOf(options, connection);
    permissions = new PermissionMonitor({ settings, client: direct.client, clock, log });
    const runtime: Runtime = new Runtime({
      name,
      revisions,
      connection,
      clock,
      log,
      metrics,
      instance,
      namespaces,
      hooksFor({ entry: { name, hooks } }, log) {
        const own = options.hooks?.get(name);
        if (own) return inProcessRunner(own, { ...hooks, clock, log });
        const modules = (rollout?.running ?? reloading?.first)?.hookModules.get(name);
        return hooks && new ThreadRunner({ ...hooks, modules, clock, log });
      },
      intercept: options.intercept,
      misfitOf,
      election: electionOf(options.replicas ?? {}, connection),
      rivals,
      conversionReport: (entry) => webhooks.report(entry),
      problemOf: (name) => policies.problemOf(name),
    });
    let reloader: Reloader | undefined;
    if (reloading) {
      const { reader, first } = reloading;
      const beforeSwitch = async (version: Version, hosting: Hosting) => {
        rivals.requireNone(version.revisions);
        permissions?.check(version);
        await reloading.beforeSwitch?.(version, hosting);
      };
      const crds = { installsCrds: !!options.installCrds, adoptsCrds: options.adoptCrds };
      rollout = new Rollout(first, { runtime, log, instance, ...crds, beforeSwitch });
      const check = (version: Version) => {
        runtime.check(version.revisions);
        reloading.check?.(version);
      };
      reloader = new Reloader({ reader, rollout, clock, log, metrics, check });
    }
    server = await serve({
      runtime: runtime.view,
      log,
      isStarting,
      reloadReport: () => reloader?.report(),
      // A review stores nothing, so it is sent beside a rival too.
      reviewer: new TokenReviewer({ client: direct.client, clock, log }),
      requireToken: options.requireToken,
    }, options);
    log.info("Listening", { url: server.url, katalog: name, cluster: connection.client.server, version: VERSION });
    permissions.check(options);
    await run(runtime, rivals, options, { connection, clock, url: server.url, webhooks, policies, reloader });
    log.info("Stopped");
  } catch (error) {
    await permissions?.settle();
    throw error;
  } finally {
    permissions?.stop();
    await Promise.all([webhooks.close(), policies.close(), server?.close()]);
    rivals.close();
    connection.client.close();
  }
}

function runSettingsOf({ flags, installCrds, webhooks, replicas }: HostOptions, connection: Connection): RunSettings {
  return {
    ownNamespace: connection.namespace,
    namespaces: flags.namespace,
    instance: flags.instance,
    installCrds,
    admission: webhooks?.admission,
    hasCertificate: !!webhooks?.tls,
    election: electionOf(replicas ?? {}, connection),
  };
}

async function serve(
  served: Omit<OperationsOptions, "listen">,
  { listen, orFreePort, log }: HostOptions,
): Promise<OperationsServer> {
  try {
    return await serveOperations({ ...served, listen });
  } catch (error) {
    if (!orFreePort || !(error instanceof PortTakenError)) throw error;
    log.info("The usual port is taken, so the routes are on another", { taken: listen.port });
    return await serveOperations({ ...served, listen: { ...listen, port: 0 } });
  }
}

async function run(
  runtime: Runtime,
  rivals: Rivals,
  options: HostOptions,
  services: Omit<Hosting, "signal">,
): Promise<void> {
  const failure = new AbortController();
  const signal = AbortSignal.any([options.signal, failure.signal]);
  const hosting = { ...services, signal };
  function fail(error: unknown): void {
    // Work that a stop cuts short has not failed.
    if (!signal.aborted) failure.abort(error);
  }
  const { webhooks, connection, clock, reloader } = services;
  const { reloading } = options;
  async function operate(): Promise<void> {
    if (signal.aborted) return;
    const linger = () => connection.inPod && webhooks.isOpen ? sleep(clock, SERVICE_LAG_MS) : undefined;
    await Promise.all([
      runtime.run(signal),
      reloader && reloading?.watch && followFiles(reloader, hosting, reloading.watch.wasAsked).catch(fail),
      whenAborted(signal).then(linger),
    ]);
  }
  const prepared = rivals.whenClear(() => prepareCluster(options, hosting), signal).catch(fail);
  const started = Promise.race([prepared, rivals.untilOne(signal)]);
  await Promise.all([
    prepared.then(operate),
    started.then(() => signal.aborted ? undefined : options.afterStart?.(hosting)).catch(fail),
  ]);
  await reloader?.idle();
  failure.signal.throwIfAborted();
}

/** Opens the webhooks, and installs the CRDs and the admission policies. */
async function prepareCluster(options: HostOptions, hosting: Hosting): Promise<void> {
  const { webhooks, policies, connection, clock, signal } = hosting;
  const { log, flags: { instance = DEFAULT_INSTANCE } } = options;
  await webhooks.update({ ...options, admission: options.katalog.admission }, signal);
  if (!signal.aborted) await options.beforeStart?.(hosting);
  if (!signal.aborted && options.installCrds) {
    const install = { client: connection.client, clock, log, instance, signal, webhooks };
    await installCrds(options.katalog, { ...install, adopts: options.adoptCrds, isStarting: true });
  }
  if (!signal.aborted) await policies.update(options.katalog.entries, signal);
  // An operator that wrote while its CRD converts by "None" would lose the other version's fields.
  await webhooks.untilPublished(signal);
}
