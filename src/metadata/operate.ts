// A request for an operation, as the annotation and `ork operate` write it.
import * as z from "zod";
import { UserError } from "../common/errors.ts";
import { type Json, jsonObjectIn } from "../common/json.ts";
import { KEY_PREFIX } from "./marks.ts";

export const OPERATE_ANNOTATION = `${KEY_PREFIX}operate`;
export const ACTIONS = ["retry", "abandon", "skip"] as const;

const LONGEST_REQUEST = 8192;

const order = z.strictObject({
  operation: z.string(),
  action: z.enum(ACTIONS).optional(),
  parameters: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String)).optional(),
});

export type Order = z.output<typeof order>;

export function orderIn(value: Json | undefined): Order {
  const { data, error } = order.safeParse(value);
  if (JSON.stringify(data ?? "").length > LONGEST_REQUEST) throw tooLong();
  if (data) return data;
  const { path, message } = error.issues[0]!;
  throw new UserError(`${path.length > 0 ? `${path.join(".")}: ` : ""}${message}`);
}

/** Words, such as `backup label=first` or `upgrade --retry`, or JSON. */
export function parseOrder(annotation: string): Order {
  const text = annotation.trim();
  if (text.length > LONGEST_REQUEST) throw tooLong();
  if (text.startsWith("{")) {
    const object = jsonObjectIn(text);
    if (!object) throw new UserError("It begins like JSON, and isn't");
    return orderIn(object);
  }
  const [operation = "", ...words] = text.split(/\s+/);
  const [action, other] = ACTIONS.filter((action) => words.includes(`--${action}`));
  if (other) throw new UserError(`It can't have both --${action} and --${other}`);
  const pairs = words.filter((word) => word !== `--${action}` && word !== "--set").map(parseParameter);
  return { operation, action, parameters: Object.fromEntries(pairs) };
}

export function parseParameter(word: string): [string, string] {
  const at = word.indexOf("=");
  if (at < 1) throw new UserError(`Expected NAME=VALUE, got ${JSON.stringify(word.slice(0, 80))}`);
  return [word.slice(0, at), word.slice(at + 1)];
}

function tooLong(): UserError {
  return new UserError(`A request may have at most ${LONGEST_REQUEST} characters`);
}
