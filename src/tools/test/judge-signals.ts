// Compares the metrics, the Events and the deletion that a case expects with what happened.
import { formatTime } from "../../common/calendar.ts";
import { asObject, getKey, isObject } from "../../common/json.ts";
import { suggestion } from "../../common/suggest.ts";
import type { Compiled } from "../../compile/revision.ts";
import { quote } from "../../katalog/diagnostics.ts";
import { entriesAt, flagAt, itemsAt, nodeAt, type SourceNode, toJson } from "../../katalog/source.ts";
import { diffOf, type Failure, matches, pairUp, project } from "./match.ts";
import type { Outcome } from "./outcome.ts";
import type { Step } from "./suite.ts";

/** A deletion fails any case that doesn't expect it. */
export function judgeDeletion({ expect, origin: fallback }: Step, { deletedAt }: Outcome): Failure | undefined {
  if (!!flagAt(expect, "deleted") === (deletedAt !== undefined)) return undefined;
  const origin = nodeAt(expect, "deleted")?.origin ?? fallback;
  return deletedAt === undefined
    ? { origin, message: "Expected the CR to be deleted, but deleteWhen doesn't hold" }
    : { origin, message: `deleteWhen deleted the CR at ${formatTime(deletedAt)}`, hint: 'Expect "deleted: true"' };
}

export function judgeMetrics(map: SourceNode | undefined, { revisions }: Compiled, outcome: Outcome): Failure[] {
  const declared = revisions.flatMap(({ signals }) => signals.metrics.map(({ name }) => name));
  return [...entriesAt(map)].flatMap(([name, { keyOrigin: origin, value }]): Failure[] => {
    // A misspelt name would have no series forever.
    if (!declared.includes(name)) {
      return [{ origin, message: `The Katalog has no metric ${quote(name)}`, hint: suggestion(name, declared) }];
    }
    const [expected, series] = [toJson(value), getKey(outcome.metrics, name)];
    const found = isObject(expected) ? series : getKey(series, "value");
    if (matches(expected, found)) return [];
    const message = found === undefined ? `There is no series of ${name}` : `The metric ${name} differs`;
    const hint = outcome.metricFaults.join(". ") || undefined;
    return [{ origin, message, hint, diff: diffOf(expected, project(expected, found)) }];
  });
}

export function judgeEvents(list: SourceNode | undefined, { events }: Outcome): Failure[] {
  if (!list) return [];
  const expected = itemsAt(list).map((item) => asObject(toJson(item)));
  const partners = pairUp(
    expected,
    events,
    ({ message = "", ...rest }, event) => matches(rest, event) && event.message.includes(`${message}`),
  );
  if (expected.length === events.length && !partners.includes(undefined)) return [];
  const found = events.map((event, index) => expected[partners.indexOf(index)] ?? event);
  return [{ origin: list.origin, message: "The Events differ", diff: diffOf(expected, found) }];
}
