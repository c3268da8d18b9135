/** Go's `text/template` over JSON data, compiled to closures and run within a budget. */
export { Budget, type Meter } from "./budget.ts";
export { MissingValueError, TemplateError } from "./errors.ts";
export { RANDOM_FUNCTIONS } from "./functions/random.ts";
export { compileRegex } from "./functions/regex.ts";
export { compileTemplate, type Template } from "./template.ts";
export type { Binding, Call, Control, Expression, Literal, Span, Statement, Tree } from "./tree.ts";
export { isTrue, printValue } from "./values.ts";
