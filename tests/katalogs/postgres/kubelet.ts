// Stands in for the kubelet, the cluster's DNS and its volumes in one namespace. Pods run as processes on loopback.
import { Buffer } from "node:buffer";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { systemClock } from "../../../src/common/clock.ts";
import { Informer } from "../../../src/engine/informer.ts";
import { builtinResource } from "../../../src/kube/builtin-kinds.ts";
import { hasCode } from "../../../src/kube/errors.ts";
import { afterTest } from "../../support/cleanup.ts";
import { recordingLogger } from "../../support/operator.ts";
import { ENTRYPOINT, imageOf, startContainer } from "./container.ts";

const FINALIZER = "test.orkestra.io/kubelet";
const PROBE_PERIOD_MS = 400;
const RESTART_DELAY_MS = 500;
const GRACE_PERIOD_MS = 10_000;
const HOSTS_BYTES = 4096;

/** `op` needs `manualPods`. Everything stops with the test. */
export async function useKubelet(op) {
  const kubelet = new Kubelet(op, await freePort());
  afterTest(() => kubelet.close());
  return kubelet;
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

class Kubelet {
  /** Every pod that has been seen, in order. */
  pods = [];
  /** Stands for 5432. */
  port;
  /** A folder that goes with the test. */
  root = mkdtempSync(join(tmpdir(), "ork-kubelet-"));
  /** Pods whose names match this don't start. */
  pending = /^$/;
  #op;
  #network = `127.${randomInt(1, 255)}.${randomInt(256)}`;
  #objects = {};
  #trouble = new Map();
  #stop = new AbortController();
  #tasks = [];

  constructor(op, port) {
    this.#op = op;
    this.port = port;
    for (const kind of ["Pod", "Service", "Secret", "ConfigMap", "PersistentVolumeClaim"]) {
      const objects = this.#objects[kind] = new Map();
      const onChange = (before, after) => {
        if (after) objects.set(after.metadata.name, after);
        else objects.delete(before.metadata.name);
        if (kind === "Pod" && after) this.#admit(after);
        this.#publish();
      };
      const services = { client: op.client, clock: systemClock, log: recordingLogger() };
      const informer = new Informer({
        ...services,
        resource: builtinResource(kind),
        namespaces: [op.namespace],
        onChange,
      });
      this.#tasks.push(informer.run(this.#stop.signal));
    }
  }

  /** The folder that holds a claim's files. */
  volume(claim) {
    const { uid } = this.#objects.PersistentVolumeClaim.get(claim).metadata;
    mkdirSync(join(this.root, uid), { recursive: true });
    return join(this.root, uid);
  }

  /** A pod's address, whether or not others can find it. */
  addressOf(name) {
    return this.pods.findLast((pod) => pod.name === name).address;
  }

  /** Where a Service leads. */
  resolve(name) {
    return this.#records().find((record) => record.name === name)?.address;
  }

  /** Kills a pod's processes, and keeps them down. */
  crash(name) {
    this.#trouble.set(name, "crashed");
    this.pods.findLast((pod) => pod.name === name).container?.kill();
  }

  /** The pod runs on and keeps its connections, but is not ready, and it and the others can't find each other. */
  cutOff(name) {
    this.#trouble.set(name, "cut off");
    this.#publish();
  }

  heal(name) {
    this.#trouble.delete(name);
    this.#publish();
  }

  logs() {
    return this.pods.flatMap(({ name, runs }) => runs.map(({ log }) => `--- ${name}\n${log}`)).join("");
  }

  async close() {
    this.#stop.abort();
    for (const pod of this.pods) pod.container?.kill();
    const results = await Promise.allSettled(this.#tasks);
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
    for (const { status, reason } of results) if (status === "rejected") throw reason;
  }

  #admit({ metadata, spec, status }) {
    const known = this.pods.find(({ uid }) => uid === metadata.uid);
    if (known || status.phase !== "Pending" || this.#stop.signal.aborted) return;
    const directory = join(this.root, metadata.uid);
    const address = `${this.#network}.${this.pods.length + 1}`;
    const pod = { ...metadata, spec, directory, address, runs: [], files: new Map(), isReady: false };
    mkdirSync(directory);
    writeFileSync(join(directory, "hosts"), "");
    this.pods.push(pod);
    const task = this.#run(pod);
    task.catch((error) => console.error(`Cannot run ${pod.name}:`, error));
    this.#tasks.push(task);
  }

  #isWanted({ name, uid }) {
    const { metadata } = this.#objects.Pod.get(name) ?? {};
    return !this.#stop.signal.aborted && metadata?.uid === uid && !metadata.deletionTimestamp;
  }

  async #run(pod) {
    // With no node, a deleted pod would be gone before its processes.
    await this.#patch(pod, { metadata: { finalizers: [FINALIZER] } });
    let ending;
    while (this.#isWanted(pod)) {
      const inputs = this.#trouble.get(pod.name) !== "crashed" && !this.pending.test(pod.name) && this.#inputsOf(pod);
      if (!inputs) {
        await delay(50);
        continue;
      }
      ending = await this.#runContainer(pod, inputs, ending && { terminated: ending });
      if (pod.spec.restartPolicy === "Never") break;
      await this.#report(pod, "Running", { waiting: { reason: "CrashLoopBackOff" } }, { terminated: ending });
      await delay(RESTART_DELAY_MS);
    }
    if (ending) await this.#report(pod, ending.exitCode === 0 ? "Succeeded" : "Failed", { terminated: ending });
    await this.#patch(pod, { metadata: { "$deleteFromPrimitiveList/finalizers": [FINALIZER] } });
  }

  async #runContainer(pod, inputs, lastState) {
    const container = pod.container = startContainer({
      ...inputs,
      directory: join(pod.directory, `${pod.runs.length}`),
    });
    pod.runs.push(container);
    const probe = pod.spec.containers[0].readinessProbe?.exec.command;
    let ending, reported, stoppedAt;
    const ended = container.ended.then((result) => ending = result);
    while (!ending) {
      if (!this.#isWanted(pod)) {
        if (!stoppedAt) container.stop();
        stoppedAt ??= performance.now();
        if (performance.now() - stoppedAt > GRACE_PERIOD_MS) container.kill();
      }
      pod.isReady = !stoppedAt && !this.#trouble.has(pod.name) && (!probe || await container.probe(probe));
      if (reported !== pod.isReady) await this.#report(pod, "Running", { running: {} }, lastState);
      reported = pod.isReady;
      await Promise.race([ended, delay(PROBE_PERIOD_MS)]);
    }
    Object.assign(pod, { container: undefined, isReady: false });
    return { ...ending, reason: ending.exitCode === 0 ? "Completed" : "Error" };
  }

  /** Undefined while something that the pod needs is missing. */
  #inputsOf(pod) {
    const [{ image: imageName, command = ENTRYPOINT, env: variables = [], envFrom = [], volumeMounts = [] }] =
      pod.spec.containers;
    const env = { HOSTNAME: pod.name, POD_IP: pod.address, PGPORT: String(this.port) };
    for (const { prefix = "", secretRef } of envFrom) {
      const data = this.#dataOf("Secret", secretRef.name);
      if (!data) return;
      for (const [key, value] of Object.entries(data)) env[prefix + key] = value;
    }
    const expand = (text) => text.replace(/\$\$|\$\((\w+)\)/g, (all, name) => name ? env[name] ?? all : "$");
    for (const { name, value = "", valueFrom: { secretKeyRef: from } = {} } of variables) {
      env[name] = from ? this.#dataOf("Secret", from.name)?.[from.key] : expand(value);
      if (env[name] === undefined) return;
    }
    const mounts = volumeMounts.map(({ name, mountPath, readOnly }) => {
      const volume = pod.spec.volumes.find((volume) => volume.name === name);
      return [this.#mount(pod, volume), mountPath, readOnly || !volume.persistentVolumeClaim];
    });
    const image = imageOf(imageName);
    if (!image || mounts.some(([source]) => !source)) return;
    this.#publish();
    return {
      image,
      env,
      command: command.map(expand),
      mounts: [...mounts, [join(pod.directory, "hosts"), "/etc/hosts"]],
    };
  }

  #dataOf(kind, name) {
    const object = this.#objects[kind].get(name);
    const decode = ([key, value]) => [key, kind === "Secret" ? Buffer.from(value, "base64").toString() : value];
    return object && Object.fromEntries(Object.entries(object.data ?? {}).map(decode));
  }

  /** Brings a volume's files up to date, and gives its folder. */
  #mount(pod, { name, persistentVolumeClaim: claim, secret, configMap, projected }) {
    if (claim) return this.#objects.PersistentVolumeClaim.has(claim.claimName) && this.volume(claim.claimName);
    const data = projected
      ? {}
      : this.#dataOf(...secret ? ["Secret", secret.secretName] : ["ConfigMap", configMap.name]);
    if (!data) return;
    const folder = join(pod.directory, `volume-${name}`);
    mkdirSync(folder, { recursive: true });
    for (const [key, text] of Object.entries(data)) {
      if (pod.files.get(join(name, key)) === text) continue;
      pod.files.set(join(name, key), text);
      writeFileSync(join(pod.directory, "next"), text);
      renameSync(join(pod.directory, "next"), join(folder, key));
    }
    return folder;
  }

  /** The names that Services give, with ready pods only unless a Service says otherwise. */
  #records() {
    const reachable = this.pods.filter((pod) => this.#isWanted(pod) && this.#trouble.get(pod.name) !== "cut off");
    return [...this.#objects.Service.values()].flatMap(({ metadata: { name }, spec }) =>
      reachable
        .filter((pod) => Object.entries(spec.selector).every(([key, value]) => pod.labels?.[key] === value))
        .filter((pod) => pod.isReady || spec.publishNotReadyAddresses)
        .flatMap(({ address, spec: { hostname, subdomain } }) => [
          { address, name },
          ...subdomain === name ? [{ address, name: `${hostname}.${name}` }] : [],
        ])
    );
  }

  #publish() {
    if (this.#stop.signal.aborted) return;
    const hosts = this.#records().map(({ address, name }) => `${address} ${name}\n`).join("");
    for (const pod of this.pods.filter((pod) => this.#isWanted(pod))) {
      const text = `127.0.0.1 localhost\n${this.#trouble.get(pod.name) === "cut off" ? "" : hosts}`;
      // In place and at one length, since the file is mounted and may be read at any moment.
      if (text !== pod.hosts) {
        writeFileSync(join(pod.directory, "hosts"), text.padEnd(HOSTS_BYTES, "\n"), { flag: "r+" });
      }
      pod.hosts = text;
      for (const volume of pod.spec.volumes ?? []) this.#mount(pod, volume);
    }
  }

  async #report(pod, phase, state, lastState = null) {
    this.#publish();
    const [{ name, image }] = pod.spec.containers;
    const restartCount = pod.runs.length - 1;
    const status = {
      phase,
      conditions: [{
        type: "Ready",
        status: pod.isReady ? "True" : "False",
        lastTransitionTime: new Date().toISOString(),
      }],
      containerStatuses: [{ name, image, imageID: "", ready: pod.isReady, restartCount, state, lastState }],
    };
    await this.#patch(pod, { status }, { subresource: "status", type: "merge" });
  }

  async #patch({ name, uid }, { metadata, ...rest }, options = { type: "strategic-merge" }) {
    if (this.#stop.signal.aborted) return;
    // The pod may have gone, or be going.
    await this.#op.patch("Pod", name, { metadata: { ...metadata, uid }, ...rest }, options).catch((error) => {
      if (!hasCode(error, 404, 409) && this.#isWanted({ name, uid })) throw error;
    });
  }
}
