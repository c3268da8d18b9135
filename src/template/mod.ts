/** Go's `text/template` over JSON data, compiled to closures and run within a budget. */
export { Budget, type Meter } from "./budget.ts";
export { COPY, keysOf, measure, SCAN } from "./costs.ts";
export { MissingValueError, TemplateError } from "./errors.ts";
export { DAYS, readSchedule } from "./functions/cron.ts";
export type { Escape, Output } from "./expressions.ts";
export { fromJson } from "./functions/from-json.ts";
export { RANDOM_FUNCTIONS } from "./functions/random.ts";
export { compileRegex } from "./regex/compile.ts";
export { matchesRegex } from "./regex/match.ts";
export { includes, split } from "./search.ts";
export { fixed, type Functions, variadic } from "./signature.ts";
export { compileTemplate, type Template } from "./template.ts";
export type { Call, Control, Expression, Statement } from "./tree.ts";
export { printValue, truthOf } from "./values.ts";
