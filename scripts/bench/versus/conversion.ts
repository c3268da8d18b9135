// An operator of two versions: how fast it converts, and its memory afterwards.
import { Buffer } from "node:buffer";
import { Agent, request } from "node:https";
import { UserError } from "../../../src/common/errors.ts";
import { asList, asObject, getPath, type JsonObject, parseJson } from "../../../src/common/json.ts";
import type { ServerProcess } from "../support/server-process.ts";
import { percentile } from "../support/statistics.ts";
import { until } from "../support/until.ts";
import { type Arena, CRDS, NAMESPACE } from "./arena.ts";
import type { Contender } from "./contenders.ts";
import { settledMemory, untilQuiet } from "./fleet.ts";
import type { Figures } from "./table.ts";
import { checkChildren, GROUP, Lookout, makeReady, namesOf, populate, REPLICAS, SPEC } from "./websites.ts";

const CRS = 100;
const OLD_SPEC = { image: SPEC.image, replicas: REPLICAS, theme: "dark" };

type Send = (body: Buffer) => Promise<Buffer>;

export async function measureConversion(arena: Arena, contender: Contender): Promise<Figures> {
  const operator = await contender.startVersioned(arena);
  await operator.untilReady();
  // They are written and watched in the old version, so the API server has each one converted several times.
  const population = { lookout: await Lookout.on(arena), names: namesOf(CRS), spec: OLD_SPEC };
  await populate(arena, population);
  await makeReady(arena, population);
  await checkChildren(arena, CRS);
  await untilQuiet(arena);

  const send = await connectToWebhook(arena);
  const meanSince = contender.conversionHistogram
    ? await markHistogram(operator, contender.conversionHistogram)
    : undefined;
  const convertOneMs = await timeReviews(send, { objects: 1, reviews: 5000 });
  const inHandler = meanSince && { convertHandlerMs: await meanSince() };
  const convertBatchMs = await timeReviews(send, { objects: 500, reviews: 100 });
  const { now, peak } = await settledMemory(arena, operator);
  return { ...inHandler, convertOneMs, convertBatchMs, versionsMb: now, versionsPeakMb: peak };
}

/** Gives a function for the mean, in ms, of what the histogram observes from now on. */
async function markHistogram(operator: ServerProcess, name: string): Promise<() => Promise<number>> {
  const read = () => Promise.all([operator.metric(`${name}_sum`), operator.metric(`${name}_count`)]);
  const [secondsBefore, countBefore] = await read();
  return async () => {
    const [seconds, count] = await read();
    if (count === countBefore) throw new UserError(`${name} observed nothing`);
    return 1000 * (seconds - secondsBefore) / (count - countBefore);
  };
}

/** The p95, after a quarter as many reviews to warm up. */
async function timeReviews(send: Send, { objects, reviews }: { objects: number; reviews: number }): Promise<number> {
  const body = Buffer.from(JSON.stringify(reviewOf(objects)));
  const times: number[] = [];
  for (let round = -reviews / 4; round < reviews; round++) {
    const start = performance.now();
    const answer = await send(body);
    if (round >= 0) times.push(performance.now() - start);
    if (round === -1 || round === reviews - 1) checkAnswer(answer.toString(), objects);
  }
  return percentile(times, 95);
}

function checkAnswer(text: string, objects: number): void {
  const converted = asList(getPath(parseJson(text), ["response", "convertedObjects"])).filter((object) =>
    getPath(object, ["spec", "seo", "enabled"]) === false &&
    JSON.stringify(getPath(object, ["metadata", "annotations"]) ?? "").includes(OLD_SPEC.theme)
  );
  if (converted.length !== objects) throw new UserError(`The conversion failed or lost a field: ${text.slice(0, 500)}`);
}

function reviewOf(objects: number): JsonObject {
  const apiVersion = `${GROUP}/v1alpha1`;
  const time = "2026-01-05T09:30:00Z";
  const fieldsV1 = { "f:spec": { ".": {}, "f:image": {}, "f:replicas": {}, "f:theme": {} } };
  const managedFields = [{
    manager: "kubectl",
    operation: "Update",
    apiVersion,
    time,
    fieldsType: "FieldsV1",
    fieldsV1,
  }];
  const websites = namesOf(objects).map((name) => ({
    apiVersion,
    kind: "Website",
    metadata: {
      name,
      namespace: NAMESPACE,
      uid: crypto.randomUUID(),
      generation: 1,
      creationTimestamp: time,
      managedFields,
    },
    spec: OLD_SPEC,
  }));
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "ConversionReview",
    request: { uid: crypto.randomUUID(), desiredAPIVersion: `${GROUP}/v1`, objects: websites },
  };
}

/** One kept-alive connection, to the address and with the authority that the CRD names. */
async function connectToWebhook({ client, signal, atEnd }: Arena): Promise<Send> {
  const crd = await until("the CRD", () => client.get(CRDS, { name: `websites.${GROUP}` }), { signal });
  const { url, caBundle } = asObject(getPath(crd, ["spec", "conversion", "webhook", "clientConfig"]));
  const agent = new Agent({ keepAlive: true, maxSockets: 1, ca: atob(String(caBundle)) });
  atEnd(() => agent.destroy());
  const options = { agent, method: "POST", headers: { "content-type": "application/json" } };
  return (body) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      request(String(url), options, (response) => {
        const chunks: Buffer[] = [];
        response.on("data", (chunk) => chunks.push(chunk)).on("end", () => resolve(Buffer.concat(chunks)));
      }).on("error", reject).end(body);
    });
}
