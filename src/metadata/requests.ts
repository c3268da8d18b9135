// The annotations by which people ask something of the runtime for one CR.
import { asList, asObject, isObject, type Json, jsonObjectIn } from "../common/json.ts";
import { shellWord } from "../common/shell.ts";
import { type ApiResource, keyOf, type KubeObject, resourceName } from "../kube/objects.ts";
import { KEY_PREFIX, type Marks } from "./marks.ts";

export const PAUSED_ANNOTATION = `${KEY_PREFIX}paused`;
/** Each request has a key of its own, so that two commands at once don't overwrite each other's. */
export const REQUEST_PREFIX = `${KEY_PREFIX}request-`;

export function isPaused(cr: KubeObject): boolean {
  return cr.metadata.annotations?.[PAUSED_ANNOTATION] === "true";
}

/** Asks for a reconcile. The runtime puts its answer in the request's place, and then removes the annotation. */
export type Request = {
  /** The runtime that is to answer. Otherwise it is the one that manages the CR. */
  readonly instance?: string;
  /** A child's id or name, to ask which Jobs it stands for. */
  readonly child?: string;
  /** What is asked of an operation, as `orderIn` reads it. */
  readonly order?: Json;
};

export type EndedJob = { readonly name: string; readonly namespace: string };

export type Answer = {
  readonly state: "ready" | "reconciling" | "retrying" | "stalled";
  readonly message?: string;
  /** For a request with `child`: its Jobs, which may all run again, or else why there are none. */
  readonly jobs?: EndedJob[];
  readonly refusal?: string;
  /** For a request with `order`: how many runs had begun when it was recorded. */
  readonly runs?: number;
};

const MOST_REQUESTS = 10;
const STATES = ["ready", "reconciling", "retrying", "stalled"] as const;

export function requestsIn({ metadata }: KubeObject): (Request & { key: string; answer?: Answer })[] {
  return Object.keys(metadata.annotations ?? {}).filter((key) => key.startsWith(REQUEST_PREFIX)).map((key) => {
    const { instance, child, order, answer } = jsonObjectIn(metadata.annotations![key]!) ?? {};
    return { key, instance: textOf(instance), child: textOf(child), order, answer: answerIn(answer) };
  });
}

/** The first few that are for this runtime. A CR's author can write any number. */
export function requestsFor(cr: KubeObject, marks: Marks): ReturnType<typeof requestsIn> {
  return requestsIn(cr).filter(({ instance = marks.instance }) => instance === marks.instance).slice(0, MOST_REQUESTS);
}

function answerIn(value: Json | undefined): Answer | undefined {
  if (!isObject(value)) return undefined;
  return {
    state: STATES.find((state) => state === value.state) ?? "reconciling",
    message: textOf(value.message),
    jobs: asList(value.jobs).map(asObject).map((job) => ({ name: String(job.name), namespace: String(job.namespace) })),
    refusal: textOf(value.refusal),
    runs: typeof value.runs === "number" ? value.runs : undefined,
  };
}

function textOf(value: Json | undefined): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** A command on one CR, for a message. */
export function commandOn(verb: string, resource: ApiResource, { metadata }: KubeObject, ...rest: string[]): string {
  return ["ork", verb, resourceName(resource), keyOf(metadata), ...rest].map(shellWord).join(" ");
}
