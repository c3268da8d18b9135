import type { Place } from "../expression/errors.ts";
import { type Condition, type Guard, literalText, type Loop, type Path, type Value } from "../expression/expression.ts";
import type { FieldType } from "../kube/field-type.ts";
import { splitApiVersion } from "../kube/objects.ts";
import { groupKindOf } from "../metadata/marks.ts";
import type { Shorthand } from "./shorthands/shorthand.ts";

export type Block = "onCreate" | "onReconcile" | "onDelete" | "operation" | "hook";

export interface ChildOptions {
  readonly reconcile: boolean;
  readonly once: boolean;
  /** Unless it is given, only an adopted object is retained. */
  readonly retain?: boolean;
  readonly adopt: boolean;
  readonly recreate: boolean;
  readonly ignore: readonly Path[];
}

/** One declaration of a child. With `forEach` or `toNamespaces` it yields several. */
export type ChildDeclaration = Place & Form & Behaviour & Aging;

/** Which object it is, and what is in it. */
export interface Form {
  readonly apiVersion?: Value;
  readonly kind?: Value;
  readonly name?: Value;
  readonly namespace?: Value;
  readonly toNamespaces?: Value;
  /** The object that it is a copy of. */
  readonly source?: { readonly name: Value; readonly namespace?: Value };
  /** A manifest, or a shorthand's fields. */
  readonly body: Value;
  readonly shorthand?: Shorthand & { readonly type: FieldType };
  readonly patch?: Value;
  /** Templates see it with its pods. */
  readonly showsPods?: boolean;
}

/** When it exists, and how it is kept. */
export interface Behaviour {
  readonly block: Block;
  readonly id?: string;
  readonly guard: Guard;
  readonly forEach?: Loop;
  readonly optional: boolean;
  readonly after: readonly Value[];
  readonly readyWhen: readonly Condition[];
  readonly options: ChildOptions;
}

/** What `rotateAfter`, `tls` and `restartOn` add. */
export interface Aging {
  /** It is a Secret that can be rotated: one with `once` or `tls`. */
  readonly ages?: boolean;
  readonly rotateAfter?: Value;
  readonly tls?: Value;
  /** It holds the authority of the declaration that follows it. */
  readonly isAuthority?: boolean;
  readonly restartOn?: readonly Value[];
}

/** The kind, where no template decides it. */
export function declaredKind(child: Form): { group: string; version: string; kind: string } | undefined {
  const [apiVersion, kind] = [literalText(child.apiVersion), literalText(child.kind)];
  return apiVersion && kind ? { ...splitApiVersion(apiVersion), kind } : undefined;
}

export function literalGroupKind(child: Form): string | undefined {
  const kind = declaredKind(child);
  return kind && groupKindOf(kind);
}

export function declaresKind(child: Form, groupKind: string): boolean {
  return literalGroupKind(child) === groupKind;
}
