// Finds list items that someone has put in place of ours, such as a renamed container. An apply would add ours beside it.
import {
  asList,
  asObject,
  entriesOf,
  getKey,
  getPath,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
} from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf, keyFieldsOf, namesItem, stepOfItem, type Steps, valueAt } from "../../metadata/field-set.ts";
import { HASH_ANNOTATION } from "../../metadata/marks.ts";
import { repositoryOf } from "../../metadata/pods.ts";

/** Another manager's item, in a list that lacks some of ours. It may just be an addition. */
interface Suspect {
  readonly steps: Steps;
  readonly lostItems: readonly Json[];
}

/** It needs only `managedFields`, so a cached object will do. */
export function findSuspects(live: KubeObject, body: KubeObject, manager: string): Suspect[] {
  const ours = asObject(applyEntryOf(live, manager)?.fieldsV1);
  // An apply can only add to our list, so only an update can have replaced an item.
  const theirs = (live.metadata.managedFields ?? [])
    .filter(({ operation, apiVersion, subresource }) =>
      operation === "Update" && apiVersion === body.apiVersion && subresource !== "status"
    );
  const { metadata, ...content } = body;
  const isSameManifest = live.metadata.annotations?.[HASH_ANNOTATION] === metadata.annotations?.[HASH_ANNOTATION];
  // After a change of manifest, an item that we don't own may simply be new. Unrelated variables often look alike.
  return [...walk(content, ours, theirs.map(({ fieldsV1 }) => asObject(fieldsV1)), [])].filter(({ steps }) =>
    steps.at(-2) !== "f:env" &&
    (isSameManifest || (steps.at(-2) === "f:containers" && !getPath(ours, steps.slice(0, -1))))
  );
}

function* walk(body: Json, ours: JsonObject, theirs: JsonObject[], steps: Steps): Generator<Suspect> {
  const theirSteps = [...new Set(theirs.flatMap((fields) => Object.keys(fields)))];
  if (theirSteps.length === 0) return;
  const parts = Array.isArray(body)
    ? body.map((item) => ({ item, step: stepOfItem(ours, item) ?? theirSteps.find((step) => namesItem(step, item)) }))
    : entriesOf(asObject(body)).map(([key, item]) => ({ item, step: `f:${key}` }));
  const lostItems = parts.filter(({ step }) => step === undefined).map(({ item }) => item);
  for (const step of lostItems.length > 0 ? theirSteps : []) {
    if (step.startsWith("k:") && !parts.some((part) => part.step === step)) {
      yield { steps: [...steps, step], lostItems };
    }
  }
  for (const { item, step } of parts) {
    if (step === undefined) continue;
    yield* walk(item, asObject(ours[step]), theirs.map((fields) => fields[step]).filter(isObject), [...steps, step]);
  }
}

/** `live` must be untrimmed. */
export function findReplacements(live: KubeObject, body: KubeObject, manager: string): Steps[] {
  const suspects = findSuspects(live, body, manager);
  const isInherited = ({ steps }: Suspect) =>
    !!live.metadata.managedFields?.some((entry) => entry.manager === manager && getPath(entry.fieldsV1, steps));
  // Each lost item has one replacement at most: the first, since additions go at the end.
  return [...new Set(suspects.flatMap(({ lostItems }) => lostItems))].flatMap((lost) =>
    suspects.filter((suspect) =>
      suspect.lostItems.includes(lost) && standsFor(suspect, lost, live, isInherited(suspect))
    )
      .sort((a, b) => positionOf(a, live) - positionOf(b, live)).slice(0, 1).map(({ steps }) => steps)
  );
}

function positionOf({ steps }: Suspect, live: KubeObject): number {
  return asList(valueAt(live, steps.slice(0, -1))).findIndex((item) => namesItem(steps.at(-1)!, item));
}

function standsFor({ steps }: Suspect, lost: Json, live: KubeObject, isInherited: boolean): boolean {
  // A pod can't be without a container, so the only one has taken the place of ours. But on an adopted object, ours may
  // be a sidecar for the app that was there.
  if (steps.at(-2) === "f:containers" && asList(valueAt(live, steps.slice(0, -1))).length === 1) {
    return !isInherited || repositoryOf(lost) === repositoryOf(valueAt(live, steps));
  }
  const keys = keyFieldsOf(steps.at(-1)!);
  const others = entriesOf(asObject(lost)).filter(([key]) => !(key in keys));
  // The server adds defaults inside maps and lists, so plain values decide where there are any.
  const plain = others.filter(([, value]) => typeof value !== "object");
  const telling = plain.length > 0 ? plain : others;
  return telling.length > 0 && telling.every(([key, value]) => jsonEqual(value, getKey(valueAt(live, steps), key)));
}
