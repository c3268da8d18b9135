// Compiles the lists of children in `onCreate`, `onReconcile` and `onDelete`.
import { startsWith } from "../common/field-path.ts";
import { suggestion } from "../common/suggest.ts";
import { type Compiler, constant, reportUnknownKeys } from "../expression/compiler.ts";
import { partOf, type Path, type Value } from "../expression/expression.ts";
import { CHILD_OPTIONS, OTHER_LISTS } from "../katalog/shape/children.ts";
import { entriesAt, flagAt, itemsAt, type MapNode, nodeAt, type SourceNode, textAt } from "../katalog/source.ts";
import { withoutKeys } from "../katalog/tree.ts";
import { findBuiltinKinds } from "../kube/builtin-kinds.ts";
import { ANY, type FieldType, listOf, mapOf, objectOf, STRING } from "../kube/field-type.ts";
import { JOB } from "../metadata/marks.ts";
import { withAging } from "./aging.ts";
import { checkLiterals, checkWrittenMetadata, IDENTITY_PATHS } from "./check-literals.ts";
import {
  type Behaviour,
  type Block,
  type ChildDeclaration,
  declaredKind,
  declaresKind,
  type Form,
} from "./child-declaration.ts";
import { showsPods } from "./enrich.ts";
import { SHORTHANDS } from "./shorthands/mod.ts";
import type { Shorthand } from "./shorthands/shorthand.ts";

const COMMON_KEYS = ["patch", ...CHILD_OPTIONS];

export function compileBlock(box: SourceNode | undefined, block: Block, compiler: Compiler): ChildDeclaration[] {
  return [...entriesAt(box, block)].flatMap(([list, { keyOrigin, value }]) => {
    if (block === "onDelete" ? list !== "jobs" : OTHER_LISTS.includes(list)) return [];
    if (list !== "resources" && list !== "custom" && !SHORTHANDS.has(list)) {
      const hint = suggestion(list, [...SHORTHANDS.keys(), "resources", "custom", ...OTHER_LISTS]);
      compiler.diagnostics.error(keyOrigin, `Unknown list of children "${list}"`, hint);
      return [];
    }
    return itemsAt(value).flatMap((item, index) =>
      item.kind !== "map"
        ? []
        : compileChild(item, list, `${block}.${list}[${index}]`, block, compiler).map((child) => (
          { ...child, showsPods: showsPods(item, block === "onDelete" ? undefined : box, child, compiler.diagnostics) }
        ))
    );
  });
}

export function compileChild(
  node: MapNode,
  list: string,
  field: string,
  block: Block,
  compiler: Compiler,
): ChildDeclaration[] {
  const shorthand = SHORTHANDS.get(list);
  const behaviour = compileBehaviour(node, field, block, compiler);
  const inner = compiler.within(behaviour.forEach);
  const form = shorthand ? compileShorthand(node, field, shorthand, inner) : compileManifest(node, field, list, inner);
  if (!form) return [];
  const kind = declaredKind(form);
  const type = kind && findBuiltinKinds(kind)[0]?.type;
  checkLiterals(form.body, form.shorthand?.type ?? type ?? ANY, compiler.diagnostics, !!shorthand);
  checkLiterals(form.patch, type ?? ANY, compiler.diagnostics);
  checkWrittenMetadata(form, compiler.diagnostics);
  if (behaviour.options.reconcile && (behaviour.options.once || declaresKind(form, JOB))) {
    const what = behaviour.options.once ? 'A "once" child' : "A Job";
    const origin = nodeAt(node, "reconcile")?.origin;
    if (origin) compiler.diagnostics.warning(origin, `${what} is never updated, so "reconcile" has no effect`);
  }
  return withAging({ field, origin: node.origin, ...behaviour, ...form }, node, inner);
}

export function compileBehaviour(node: MapNode, field: string, block: Block, compiler: Compiler): Behaviour {
  const flag = (key: string) => flagAt(node, key) === true;
  const forEach = compiler.loop(node, "forEach", field);
  const inner = compiler.within(forEach);
  return {
    block,
    id: textAt(node, "id"),
    guard: inner.guard(node, field),
    forEach,
    optional: flag("optional"),
    after: itemsAt(node, "after").map((id) => constant(textAt(id) ?? "", { field, origin: id.origin })),
    readyWhen: inner.conditions(node, "readyWhen", field),
    options: {
      reconcile: flag("reconcile") || block === "onReconcile",
      once: flag("once"),
      retain: nodeAt(node, "retain") && flag("retain"),
      adopt: flag("adopt"),
      recreate: flag("recreate"),
      ignore: itemsAt(node, "ignore").flatMap((path) => ignoredPath(path, compiler)),
    },
  };
}

function ignoredPath(node: SourceNode, compiler: Compiler): Path[] {
  const path = compiler.path(node);
  if (!path) return [];
  if (!IDENTITY_PATHS.some((identity) => startsWith(identity, path))) return [path];
  compiler.diagnostics.error(node.origin, `"${path.join(".")}" says which object this is, so it can't be ignored`);
  return [];
}

/** The types of the fields that a shorthand takes, the common ones included. */
export function shorthandFields(shorthand: Shorthand): Record<string, FieldType> {
  return {
    name: STRING,
    namespace: STRING,
    labels: mapOf(STRING),
    annotations: mapOf(STRING),
    ...shorthand.fields?.(),
    ...shorthand.copyField && { [shorthand.copyField]: STRING, fromNamespace: STRING, toNamespaces: listOf(STRING) },
  };
}

/** Only the contents of a `once` child may call random functions. */
function forContents(node: MapNode, compiler: Compiler): Compiler {
  return flagAt(node, "once") ? compiler.withRandom() : compiler;
}

function compileShorthand(node: MapNode, field: string, shorthand: Shorthand, compiler: Compiler): Form {
  // A Secret with `tls` is updated, whatever `once` says.
  const body = nodeAt(node, "tls") && shorthand.kind === "Secret" ? compiler : forContents(node, compiler);
  const fields = shorthandFields(shorthand);
  reportUnknownKeys(node, [...Object.keys(fields), ...COMMON_KEYS], compiler.diagnostics);
  const place = { field, origin: node.origin };
  const identity = ["name", "namespace", "toNamespaces"];
  const [name, namespace, toNamespaces] = identity.map((key) => compiler.valueAt(node, key, field));
  const sourceName = shorthand.copyField ? compiler.valueAt(node, shorthand.copyField, field) : undefined;
  return {
    apiVersion: constant(shorthand.apiVersion, place),
    kind: constant(shorthand.kind, place),
    name,
    namespace,
    toNamespaces,
    source: sourceName && { name: sourceName, namespace: compiler.valueAt(node, "fromNamespace", field) },
    shorthand: { ...shorthand, type: objectOf(fields) },
    body: body.value(withoutKeys(node, (key) => !Object.hasOwn(fields, key) || identity.includes(key)), field),
    patch: body.valueAt(node, "patch", field),
  };
}

function compileManifest(node: MapNode, field: string, list: string, compiler: Compiler): Form | undefined {
  const body = forContents(node, compiler);
  const isInline = list === "custom";
  const manifest = isInline ? withoutKeys(node, (key) => COMMON_KEYS.includes(key)) : nodeAt(node, "manifest");
  if (!manifest) {
    const hint = 'Put apiVersion, kind and the rest under "manifest", or list this child under "custom"';
    compiler.diagnostics.error(node.origin, 'An item of "resources" needs "manifest"', hint);
    return undefined;
  }
  if (!isInline) reportUnknownKeys(node, ["manifest", ...COMMON_KEYS], compiler.diagnostics);
  const manifestField = isInline ? field : `${field}.manifest`;
  const form = { ...manifestForm(body.value(manifest, manifestField)), patch: body.valueAt(node, "patch", field) };
  for (const path of IDENTITY_PATHS) {
    const part = partOf(form.body, path);
    if (!part && path.at(-1) !== "namespace") {
      compiler.diagnostics.error(manifest.origin, `The manifest needs "${path.join(".")}"`);
    }
    // These are rendered on every reconcile, so they get no random functions even in a "once" child.
    if (part?.kind === "template" && body !== compiler) compiler.apart().value(part.node, part.field);
  }
  const directive = nodeAt(manifest, "$when") ?? nodeAt(manifest, "metadata", "$when");
  if (directive) compiler.diagnostics.error(directive.origin, `"$when" can't leave out a whole child`, 'Use "when"');
  return form;
}

export function manifestForm(body: Value): Form {
  return {
    apiVersion: partOf(body, ["apiVersion"]),
    kind: partOf(body, ["kind"]),
    name: partOf(body, ["metadata", "name"]),
    namespace: partOf(body, ["metadata", "namespace"]),
    body,
  };
}
