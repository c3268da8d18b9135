// Does what a step asks of the API server, or of another server.
import { messageOf } from "../../common/errors.ts";
import { asList, asText, getKey, getPath } from "../../common/json.ts";
import { MAIN } from "../../compile/shorthands/pod-template.ts";
import { builtinResource } from "../../kube/builtin-kinds.ts";
import { hasCode } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { hasCondition } from "../../metadata/conditions.ts";
import type { Child } from "../../render/child.ts";
import { mountsOf } from "../decide/safety.ts";
import { execute } from "../execute/execute.ts";
import { sendRequest } from "../external/send.ts";
import type { Run } from "../run.ts";
import { JOBS } from "./job-step.ts";
import type { Creation, JobEnd, Move, Task } from "./move.ts";

const PODS = builtinResource("Pod");

/** Gives the move that follows from its outcome, if one does. */
export async function perform(run: Run, task: Task): Promise<Move | undefined> {
  const { context: { clock }, signal } = run;
  switch (task.is) {
    case "create job":
      return task.next(await createJob(run, task.job));
    case "read job":
      return task.next(await readJob(run, task.job));
    case "stop job":
      return void await stopJob(run, task.job);
    case "call": {
      const { call, request, credential, key } = task;
      const options = { clock, signal, credential, headers: { "idempotency-key": key } };
      return task.next(await sendRequest(call, request, options));
    }
  }
}

async function createJob(run: Run, child: Child): Promise<Creation> {
  const { key, kind, name, desired } = child;
  const result = (await execute(run, [{ is: "create", key, child, desired: desired!, reason: "a step runs it" }]))[0]!;
  if (result.is === "blocked") {
    if (result.error) throw result.error;
    return { refusal: result.blocker };
  }
  const job = result.is === "name taken" ? result.existing : run.world.child(kind, name);
  // The watch may have shown it going already. The next move then finds that out.
  return { uid: job?.metadata.uid ?? "gone" };
}

async function readJob({ context: { client }, signal }: Run, job: KubeObject): Promise<JobEnd> {
  const { uid, namespace } = job.metadata;
  if (!uid) return { lost: "it has been deleted" };
  const labelSelector = `batch.kubernetes.io/controller-uid=${uid}`;
  let pods: readonly KubeObject[];
  try {
    pods = (await client.list(PODS, { namespace, labelSelector, signal })).items;
  } catch (error) {
    if (hasCode(error, 403)) return { lost: messageOf(error) };
    throw error;
  }
  const phase = hasCondition(job, "Complete") ? "Succeeded" : "Failed";
  const pod = pods.filter(({ metadata, status }) =>
    getKey(status, "phase") === phase && metadata.ownerReferences?.some((owner) => owner.uid === uid)
  ).sort((a, b) => a.metadata.creationTimestamp! < b.metadata.creationTimestamp! ? -1 : 1).at(-1);
  if (!pod) return { lost: "its pod is gone" };
  const ends = ["initContainerStatuses", "containerStatuses"].flatMap((list) => asList(getKey(pod.status, list)))
    .map((one) => ({ name: getKey(one, "name"), end: getPath(one, ["state", "terminated"]) }));
  const { end } = (phase === "Failed" ? ends.find(({ end }) => getKey(end, "exitCode")) : undefined) ??
    ends.find(({ name }) => name === MAIN) ?? {};
  return { message: asText(getKey(end, "message")), exitCode: Number(getKey(end, "exitCode")), mounts: mountsOf(pod) };
}

async function stopJob(
  { context: { client, cache }, memory, reporter, lookups, signal }: Run,
  job: KubeObject,
): Promise<void> {
  const { metadata } = job;
  const options = { uid: metadata.uid, propagation: "Foreground" as const, signal };
  const terminating = await memory.children.removing(job, () => client.delete(JOBS.resource, metadata, options));
  if (terminating) cache.remember(JOBS.resource, terminating);
  else cache.forget(JOBS.resource, job);
  lookups.forgetObjects();
  reporter.changed("Deleted", `Deleted Job ${metadata.namespace}/${metadata.name}, to stop its step`);
}
