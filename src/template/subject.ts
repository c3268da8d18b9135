import { TemplateError } from "./errors.ts";
import type { Call, Expression } from "./tree.ts";

/** Functions whose subject may come first or last, with the number of arguments that they take. */
const EITHER_END: ReadonlyMap<string, number> = new Map(Object.entries({
  contains: 2,
  hasPrefix: 2,
  hasSuffix: 2,
  trimPrefix: 2,
  trimSuffix: 2,
  replace: 3,
  split: 2,
  join: 2,
  repeat: 2,
  ternary: 3,
  default: 2,
}));

/** Moves the subject to the end, in a call that has nothing piped into it. */
export function withSubjectLast(call: Call, source: string): Call {
  if (EITHER_END.get(call.name) !== call.args.length) return call;
  const [first, last] = [call.args[0]!, call.args.at(-1)!];
  const rotated = [...call.args.slice(1), first];
  if (first.kind === "literal" && last.kind !== "literal") return call;
  if (first.kind !== "literal" && last.kind === "literal") return { ...call, args: rotated };
  if (call.name === "default") return call;
  function piped(args: readonly Expression[]): string {
    const words = args.map((arg) => {
      const text = source.slice(arg.offset, arg.end);
      return arg.kind === "call" && arg.args.length > 0 ? `(${text})` : text;
    });
    return `{{ ${words.pop()} | ${call.name} ${words.join(" ")} }}`;
  }
  const advice = `pipe it in, as ${piped(call.args)} or ${piped(rotated)}`;
  throw new TemplateError(`Cannot tell which argument is the subject of "${call.name}": ${advice}`, call.offset);
}
