// Runs the product's own controller on the model, through a client that lags and fails on demand.
import { silentLogger } from "../../../src/common/logger.ts";
import { findBuiltinKinds } from "../../../src/kube/builtin-kinds.ts";
import { ConnectionError } from "../../../src/kube/errors.ts";
import { ANY } from "../../../src/kube/field-type.ts";
import { resourceName } from "../../../src/kube/objects.ts";
import { DEFAULT_INSTANCE, marksOf } from "../../../src/metadata/marks.ts";
import { KindCatalog } from "../../../src/engine/kind-catalog.ts";
import { WatchPool } from "../../../src/cache/watch-pool.ts";
import { Changes } from "../../../src/common/changes.ts";
import { Controller } from "../../../src/controller/controller.ts";
import { soleLeadership } from "../../../src/election/election.ts";
import { mergePatch } from "./fields.ts";
import { compiled, GROUP, manifestOf, RETURNED } from "./katalog.ts";

const DATABASE = {
  resource: { group: GROUP, version: "v1", kind: "Database", plural: "databases", namespaced: true, hasStatus: true },
  type: ANY,
};

const ignore = () => {};

function isSelected(object, { kind }, { namespace, labelSelector = "", fieldSelector }) {
  if (object?.kind !== kind || (namespace && object.metadata.namespace !== namespace)) return false;
  const labels = labelSelector.split(",").filter(Boolean).map((term) => term.split("="));
  return labels.every(([key, value]) => object.metadata.labels?.[key] === value) &&
    (!fieldSelector || fieldSelector === `metadata.name=${object.metadata.name}`);
}

/** Events come in order, each as late as its kind's lag was when it happened. */
function watch({ server, clock, lags }, resource, options, onEvent) {
  const late = [];
  function note([before, after], index) {
    const [was, is] = [before, after].map((object) => isSelected(object, resource, options));
    if (!was && !is) return;
    const event = is
      ? { type: was ? "MODIFIED" : "ADDED", object: after }
      : { type: "DELETED", object: mergePatch(before, { metadata: { resourceVersion: String(index + 2) } }) };
    const lag = lags[resource.kind];
    if (!lag && late.length === 0) return queueMicrotask(() => onEvent(event));
    if (late.push({ event, due: clock.now() + (lag ?? 0) }) === 1) clock.after(lag, deliver);
  }
  function deliver() {
    while (late[0]?.due <= clock.now()) onEvent(late.shift().event);
    if (late.length > 0) clock.after(late[0].due - clock.now(), deliver);
  }
  const listener = (...change) => note(change, server.changes.length - 1);
  options.onOpen();
  for (let index = options.resourceVersion - 1; index < server.changes.length; index++) {
    note(server.changes[index], index);
  }
  server.listeners.add(listener);
  return new Promise((resolve) => {
    options.signal.addEventListener("abort", () => resolve(server.listeners.delete(listener)));
  });
}

function clientOf(world, passes, stopped) {
  const { server } = world;
  const at = (resource, { name, namespace }) => ({
    kind: resource.kind,
    resource: resourceName(resource),
    metadata: { name, namespace },
  });
  async function request({ signal, fieldManager }, isWrite, perform) {
    const pass = passes.get(signal);
    const fault = pass && !stopped.aborted && world.takeFault();
    if (fault === "stall") await world.stall();
    if (fault === "crash") world.crash();
    if (fault === "refusal" || stopped.aborted) throw new ConnectionError("The request was lost");
    if (isWrite) world.writeRequests++;
    const answer = perform({ ...pass, manager: fieldManager });
    if (fault === "lost answer") throw new ConnectionError("The answer was lost");
    return answer;
  }
  const client = {
    guarded: () => client,
    watch: (...args) => watch(world, ...args),
    get: (resource, name, options) => request(options, false, () => server.get(at(resource, name))),
    list: (resource, options) =>
      request(options, false, () => ({
        items: server.all().filter((object) => isSelected(object, resource, options)),
        resourceVersion: String(server.version),
      })),
    create: (_, object, options) =>
      request(options, true, (actor) => options.dryRun ? object : server.create(object, actor)),
    apply: (resource, object, options) =>
      request(options, true, (actor) => server.apply(object, actor, options.subresource, resourceName(resource))),
    patch: (resource, name, patch, options) =>
      request(options, true, (actor) => server.patch(at(resource, name), patch, actor)),
    delete: (resource, name, options) =>
      request(options, true, (actor) => server.delete(at(resource, name), actor, options)),
  };
  return client;
}

function hooksOf(world) {
  const resourceOf = (role) => ({
    manifest: manifestOf(role, {}, { secret: `value-${world.server.version}` }),
    ...RETURNED[role].options,
  });
  return {
    reconcile: () => Promise.resolve({ ...world.hook, resources: world.hook.resources?.map(resourceOf) }),
    finalize: () => Promise.resolve(),
    close: ignore,
  };
}

export async function startRuntime(world) {
  const { clock, katalog } = world;
  const { revision, kind } = await compiled(katalog);
  const stop = new AbortController();
  const passes = new WeakMap();
  const base = { client: clientOf(world, passes, stop.signal), clock, log: silentLogger };
  const marks = marksOf(DEFAULT_INSTANCE);
  const find = (query) => Promise.resolve({ App: kind, Database: DATABASE }[query.kind] ?? findBuiltinKinds(query)[0]);
  const changes = new Changes(ignore);
  const controller = new Controller({
    own: { id: "", revision, hooks: katalog.hook && hooksOf(world) },
    peers: () => [],
    services: {
      ...base,
      marks,
      changes,
      katalog: "model",
      leadership: soleLeadership(clock),
      metrics: { addOperator: ignore, addWatch: ignore, countReconcile: ignore, repairs: { inc: ignore } },
      events: { record: ignore },
      kinds: new KindCatalog({ ...base, discovery: { find } }),
      watches: new WatchPool({ ...base, marks, onRestart: ignore, onPresence: ignore }),
      // With no rollout, every CR is on the Katalog's revision.
      writers: { during: (_controller, _kind, pass) => pass(true), isChosen: () => false },
      rollouts: { of: () => ({ listen: ignore }) },
      async intercept({ key, object, signal }, next) {
        passes.set(signal, { key, uid: object?.metadata.uid });
        const outcome = world.countPass()
          ? await next().catch((error) => ({ result: "retry", error }))
          : { result: "done" };
        if (stop.signal.aborted) return outcome;
        if (outcome.result === "retry") world.noteFailure(key, outcome.error);
        else if (outcome.result === "done") world.lastRun = katalog;
        return outcome;
      },
      onWatchRestart: ignore,
    },
  });
  controller.start(stop.signal);
  await changes.until(() => controller.isWorking, stop.signal);
  return {
    stop() {
      stop.abort();
      controller.stop();
    },
    requeueAll: () => controller.requeueAll(),
  };
}
