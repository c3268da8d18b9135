import type { HttpCall } from "../compile/http/call.ts";
import { ANY, INTEGER, objectOf, STRING } from "../kube/field-type.ts";
import type { CheckContext } from "./context.ts";
import { checkValue } from "./values.ts";

export const ANSWER_TYPE = objectOf({ status: INTEGER, body: STRING, json: ANY, error: STRING });

export function checkHttpCall({ url, headers, body, auth }: HttpCall, context: CheckContext): void {
  for (const value of [url, ...headers.values(), auth?.secretRef?.name, auth?.secretRef?.namespace]) {
    checkValue(value, STRING, context);
  }
  checkValue(body, ANY, context);
}
