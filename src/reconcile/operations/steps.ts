// Takes one step as far as it can go now. It is pure.
import { formatTime } from "../../common/calendar.ts";
import { asObject, entriesOf, getPath, isObject, type Json, type JsonObject, withPath } from "../../common/json.ts";
import { reservedKeyProblem } from "../../compile/check-literals.ts";
import type { StepOf } from "../../compile/operations/operation.ts";
import { Pending, RenderError } from "../../expression/errors.ts";
import { evaluate, evaluateText, iterate, unmetConditions } from "../../expression/evaluate.ts";
import { ANY, typeAt } from "../../kube/field-type.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { isReservedKey, SECRET } from "../../metadata/marks.ts";
import { type Child, describe } from "../../render/child.ts";
import { credentialFor, renderRequest } from "../../render/http-request.ts";
import { withoutStringData } from "../../render/manifest.ts";
import { hasId, hasItsPatches } from "../../render/operations/sets.ts";
import { failuresIn } from "../change.ts";
import type { Attempt } from "./attempt.ts";
import { runJob } from "./job-step.ts";
import type { Move } from "./move.ts";
import { describeCondition } from "./words.ts";

const MOST_ELEMENTS = 100;

export function takeStep(attempt: Attempt): Move {
  const { step: { forEach, guard }, situation: { ledger, facts: { world } }, run: { at }, now } = attempt;
  if (at.notBefore !== undefined && !world.timeline.hasReached(at.notBefore)) {
    return { ledger, rest: { waitingFor: `${formatTime(at.notBefore)}, to try again` } };
  }
  const begun = attempt.with({ since: at.since ?? now });
  const began = at.since === undefined ? attempt.step.name : undefined;
  try {
    if (forEach && !at.items) return listElements(begun);
    const isItsTurn = at.since === undefined && !at.failures;
    if (isItsTurn && unmetConditions(guard, attempt.scope).length > 0) return attempt.succeeds({ skipped: true });
    return { ...act(begun), began };
  } catch (error) {
    if (error instanceof Pending) return { ...begun.waitsFor(error.message), began };
    if (error instanceof RenderError) return attempt.givesUp(error.message);
    throw error;
  }
}

function listElements(attempt: Attempt): Move {
  const { step: { forEach, name }, situation: { ledger }, run } = attempt;
  const items = iterate(forEach!, attempt.scope);
  if (items.length > MOST_ELEMENTS) {
    throw new RenderError(forEach!.over, `A step runs for at most ${MOST_ELEMENTS} elements, not ${items.length}`);
  }
  const at = items.length > 0 ? { step: run.at.step, items } : { step: run.at.step + 1 };
  return attempt.stores({ ...ledger, run: { ...run, at, results: { ...run.results, [name]: [] } } });
}

function act(attempt: Attempt): Move {
  switch (attempt.step.is) {
    case "job":
      return runJob(attempt as Attempt<StepOf<"job">>);
    case "set":
      return set(attempt as Attempt<StepOf<"set">>);
    case "http":
      return call(attempt as Attempt<StepOf<"http">>);
    case "status":
      return setStatus(attempt as Attempt<StepOf<"status">>);
    case "until": {
      const [unmet] = unmetConditions({ when: attempt.step.conditions, anyOf: [] }, attempt.scope);
      return unmet ? attempt.waitsFor(describeCondition(unmet)) : attempt.succeeds();
    }
  }
}

function set(attempt: Attempt<StepOf<"set">>): Move {
  const { step: { child: id, only }, situation: { ledger, rendering, results, facts }, run } = attempt;
  const name = run.at.isSet ? run.sets.at(-1)!.name : only && (evaluateText(only, attempt.scope) ?? "");
  const targets = rendering.children.filter((child) =>
    hasId(child, [id]) && (name ?? child.name.name) === child.name.name
  );
  if (targets.length === 0) {
    const unplaced = rendering.unplaced.find(({ field }) => field === id);
    if (unplaced) return attempt.waitsFor(unplaced.waitingFor);
    return attempt.fails(`no child "${id}"${name === undefined ? "" : ` named "${name}"`} is declared just now`);
  }
  if (!run.at.isSet) {
    const sets = [...run.sets, { child: id, name, patch: patchFor(attempt, targets) }];
    return attempt.stores({ ...ledger, run: { ...run, sets, at: { ...run.at, isSet: true } } });
  }

  const behind = targets.find((child) => !child.live || !hasItsPatches(child));
  if (!behind) return attempt.succeeds();
  if (!behind.live && facts.cr.metadata.deletionTimestamp) {
    return attempt.fails(`${describe(behind)} is missing, and isn't made for a CR that is being deleted`);
  }
  const failure = failuresIn(results).get(behind.key);
  if (failure?.stalled) return attempt.fails(failure.message);
  if (!behind.desired && !behind.waitingFor) {
    return attempt.fails(`${describe(behind)} is held, and the manifest that it was last given isn't on record`);
  }
  return attempt.waitsFor(`${describe(behind)} to be written`);
}

/** Of the metadata it takes only labels and annotations, so that a patch can't make it another object. */
function patchFor({ step, scope }: Attempt<StepOf<"set">>, targets: readonly Child[]): JsonObject {
  const [{ kind, groupKind }] = targets as [Child];
  const written = evaluate(step.patch, kind.type, { ...scope, keepsNull: true }) ?? {};
  if (!isObject(written)) throw new RenderError(step.patch, "Expected a map");
  const { apiVersion: _, kind: __, metadata, ...content } = written;
  const maps = entriesOf(asObject(metadata)).filter(([key, map]) =>
    /^(labels|annotations)$/.test(key) && isObject(map)
  );
  const reserved = maps.flatMap(([, map]) => Object.keys(asObject(map))).find(isReservedKey);
  if (reserved) throw new RenderError(step.patch, reservedKeyProblem(reserved));
  const ignored = targets.flatMap(({ options }) => options.ignore).find((path) => getPath(content, path) !== undefined);
  if (ignored) {
    throw new RenderError(step.patch, `${ignored.join(".")} is left to others, so it could never be put back`);
  }
  const patch = { ...content, metadata: Object.fromEntries(maps) };
  return groupKind === SECRET ? withoutStringData(patch as KubeObject) : patch;
}

function call(attempt: Attempt<StepOf<"http">>): Move {
  const { step, scope, run, situation: { ledger, admission, isSimulated, facts: { revision, world, mask } } } = attempt;
  const { cr } = admission;
  return {
    ledger,
    task: {
      is: "call",
      call: { ...step.call, timeoutMs: Math.min(step.call.timeoutMs, step.timeoutMs ?? Infinity) },
      request: renderRequest(step.call, scope),
      credential: isSimulated ? undefined : credentialFor(step.call, scope, { entry: revision.entry, cr, world }),
      key: [cr.metadata.uid, run.number, step.name, run.at.element ?? 0].join("-"),
      next: ({ error, ...answer }) => error ? attempt.fails(error) : attempt.succeeds(asObject(mask.value(answer))),
    },
  };
}

function setStatus(attempt: Attempt<StepOf<"status">>): Move {
  const { step, scope, situation: { ledger, facts: { kind, mask } } } = attempt;
  const status = step.fields.reduce((status, { path, value }) => {
    const result: Json = evaluate(value, typeAt(kind.type, ["status", ...path]) ?? ANY, scope) ?? null;
    // What a Job or a server has said may repeat a secret.
    const isHearsay = value.reads.some(([root = "steps"]) => root === "steps");
    return withPath(status, path, (isHearsay ? mask.value(result) : result) ?? undefined);
  }, ledger.status);
  return attempt.succeeds({}, { ...ledger, status });
}
