import type { Signals } from "../compile/signals.ts";
import { mapOf, STRING } from "../kube/field-type.ts";
import type { CheckContext } from "./context.ts";
import { checkGuard, checkValue } from "./values.ts";

export function checkSignalTypes({ metrics, events }: Signals, context: CheckContext): void {
  for (const { value, labels } of metrics) {
    checkValue(value, { type: "number" }, context);
    checkValue(labels, mapOf(STRING), context);
  }
  for (const { guard, message } of events) checkValue(message, STRING, checkGuard(guard, context));
}
