/** Offsets into the source; `end` is exclusive. */
export interface Span {
  readonly offset: number;
  readonly end: number;
}

export type Literal = null | boolean | number | bigint | string;

export type Expression =
  | Span & { readonly kind: "literal"; readonly value: Literal }
  | Span & { readonly kind: "dot" }
  /** `name` includes the `$`. */
  | Span & { readonly kind: "variable"; readonly name: string }
  | Span & { readonly kind: "field"; readonly base: Expression; readonly keys: readonly string[] }
  | Call
  | Binding;

/** Pipelines become nested calls. Arguments are in Helm's order, subject last, however they were written. */
export interface Call extends Span {
  readonly kind: "call";
  readonly name: string;
  readonly args: readonly Expression[];
}

/** `$x := value` or `$x = value`. Only the head of a `range` may have two names. */
export interface Binding extends Span {
  readonly kind: "binding";
  readonly declares: boolean;
  readonly names: readonly string[];
  readonly value: Expression;
}

export type Statement =
  | { readonly kind: "text"; readonly offset: number; readonly text: string }
  | { readonly kind: "output"; readonly offset: number; readonly value: Expression }
  | Binding
  | Control
  | { readonly kind: "template"; readonly offset: number; readonly name: string; readonly data: Expression | undefined }
  | { readonly kind: "break" | "continue"; readonly offset: number };

export interface Control {
  readonly kind: "if" | "with" | "range";
  readonly offset: number;
  readonly head: Expression;
  readonly body: readonly Statement[];
  readonly otherwise: readonly Statement[];
}

export interface Tree {
  readonly body: readonly Statement[];
  readonly definitions: ReadonlyMap<string, readonly Statement[]>;
  readonly calls: ReadonlySet<string>;
  /** Variables that some `=` changes, so that their declaration doesn't tell what they hold. */
  readonly reassigned: ReadonlySet<string>;
}
