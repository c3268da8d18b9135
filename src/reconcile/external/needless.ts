// A CR is often deleted because a server has refused it. Its deletion must not wait to take back what was never done.
import type { ExternalCall } from "../../compile/external.ts";
import type { CrRecord } from "../../metadata/record.ts";

/** The calls with an effect that was never had, and those that read their answers. */
export function needlessForCleanup(calls: readonly ExternalCall[], record: CrRecord): ExternalCall[] {
  const needless: ExternalCall[] = [];
  for (const call of calls) {
    const recorded = record.calls?.[call.name];
    const hadNoEffect = call.isRecorded && !call.isOnDelete && (!recorded || recorded.refused);
    const followsOne = call.reads.some(([root, key]) =>
      root === "external" && needless.some(({ name }) => name === key)
    );
    if (hadNoEffect || followsOne) needless.push(call);
  }
  return needless;
}
