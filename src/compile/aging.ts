// Compiles `rotateAfter`, `tls` and `restartOn`.
import { parseDuration } from "../common/duration.ts";
import { startsWith } from "../common/field-path.ts";
import { getPath } from "../common/json.ts";
import { type Compiler, constant } from "../expression/compiler.ts";
import { literalText, partOf, type Path, type Value } from "../expression/expression.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { itemsAt, type MapNode, nodeAt, textAt, toJson } from "../katalog/source.ts";
import { objectOf } from "../kube/field-type.ts";
import { CERTIFICATE_ANNOTATION, CERTIFICATE_KEYS, isHost, SHORTEST_LIFE_MS } from "../metadata/certificate.ts";
import { SECRET, STATEFUL_SET } from "../metadata/marks.ts";
import { PREVIOUS, RESTART_PATH } from "../metadata/rotation.ts";
import { type ChildDeclaration, declaresKind } from "./child-declaration.ts";
import { authorityFor } from "./shorthands/tls.ts";

const ROLLING = ["apps/Deployment", STATEFUL_SET, "apps/DaemonSet"];
/** The time of a rotation is kept in whole seconds. */
export const SHORTEST_AGE_MS = 1_000;
export const HOST_PROBLEM = "is not a host name or an IP address";
export const PREVIOUS_PROBLEM = `ends in "${PREVIOUS}", which is for the values from before a rotation`;

export function durationProblem(text: string, leastMs: number): string | undefined {
  if ((parseDuration(text) ?? 0) >= leastMs) return undefined;
  return `Expected a duration of at least ${leastMs / 1000}s, such as 12h, 90d or 1y`;
}

/** The declaration with what those keys add. One with `tls` comes after the declaration of its authority. */
export function withAging(child: ChildDeclaration, node: MapNode, compiler: Compiler): ChildDeclaration[] {
  const { diagnostics } = compiler;
  const { field, options } = child;
  const isSecret = declaresKind(child, SECRET);
  const tls = isSecret && child.shorthand ? partOf(child.body, ["tls"]) : undefined;
  const aging = {
    ...child,
    tls,
    ages: isSecret && (options.once || !!tls),
    rotateAfter: compiler.valueAt(node, "rotateAfter", field),
    restartOn: itemsAt(node, "restartOn").map((id) => constant(textAt(id) ?? "", { field, origin: id.origin })),
  };
  checkRotation(aging, node, diagnostics);
  checkRestart(aging, diagnostics);
  if (!tls) return [aging];

  checkCertificate(child, tls, node, diagnostics);
  const place = { field: tls.field, origin: tls.origin };
  const { apiVersion, kind, name, namespace, block, guard, forEach, optional } = child;
  const authority: ChildDeclaration = {
    ...{ ...place, apiVersion, kind, name, namespace, block, guard, forEach, optional },
    isAuthority: true,
    shorthand: { ...authorityFor(child.shorthand!), type: objectOf({}) },
    body: constant({}, place),
    after: [],
    readyWhen: [],
    options: { once: true, reconcile: false, retain: options.retain, adopt: false, recreate: false, ignore: [] },
  };
  return [authority, { ...aging, options: { ...options, once: false, reconcile: true } }];
}

function checkDuration(value: Value | undefined, leastMs: number, diagnostics: Diagnostics): void {
  const text = literalText(value);
  const problem = text && durationProblem(text, leastMs);
  if (problem) diagnostics.error(value!.origin, `${value!.field}: ${problem}`);
}

function keysOf(map: Value | undefined): { key: string; value: Value }[] {
  return map?.kind === "map"
    ? map.entries.flatMap(({ key, value }) => typeof key === "string" ? { key, value } : [])
    : [];
}

function checkRotation(child: ChildDeclaration, node: MapNode, diagnostics: Diagnostics): void {
  const { rotateAfter, ages, body, tls } = child;
  if (!rotateAfter) return;
  if (!ages) return diagnostics.error(rotateAfter.origin, '"rotateAfter" is for a Secret with "once: true" or "tls"');
  checkDuration(rotateAfter, SHORTEST_AGE_MS, diagnostics);
  if (tls) return;
  checkMutable(node, diagnostics);
  for (const { key, value } of ["data", "stringData"].flatMap((field) => keysOf(partOf(body, [field])))) {
    if (key.endsWith(PREVIOUS)) diagnostics.error(value.origin, `The key "${key}" ${PREVIOUS_PROBLEM}`);
  }
}

function checkMutable(node: MapNode, diagnostics: Diagnostics): void {
  for (const path of [["immutable"], ["manifest", "immutable"], ["patch", "immutable"]]) {
    if (getPath(toJson(node), path) !== true) continue;
    diagnostics.error(nodeAt(node, ...path)?.origin, "An immutable Secret can't be given new values");
  }
}

function ignores({ options }: ChildDeclaration, path: Path): boolean {
  return options.ignore.some((ignored) => startsWith(path, ignored));
}

function checkRestart(child: ChildDeclaration, diagnostics: Diagnostics): void {
  const origin = child.restartOn?.[0]?.origin;
  if (!origin) return;
  if (!ROLLING.some((groupKind) => declaresKind(child, groupKind))) {
    diagnostics.error(origin, '"restartOn" is for a Deployment, a StatefulSet or a DaemonSet');
  } else if (!child.options.reconcile || child.options.once) {
    const hint = 'Declare it in "onReconcile", without "once"';
    diagnostics.error(origin, `${child.field} is never updated, so it can't be restarted`, hint);
  } else if (ignores(child, RESTART_PATH)) {
    diagnostics.error(origin, `"restartOn" needs the annotations of the pod template, which are in "ignore"`);
  }
}

function checkCertificate(child: ChildDeclaration, tls: Value, node: MapNode, diagnostics: Diagnostics): void {
  if (tls.kind !== "map" || tls.when.length > 0 || !(partOf(tls, ["commonName"]) ?? partOf(tls, ["dnsNames"]))) {
    const hint = 'Its fields may be templates, and "when" leaves out the whole Secret';
    return diagnostics.error(tls.origin, '"tls" must be a map with "commonName" or "dnsNames"', hint);
  }
  const refuse = ({ origin }: Pick<Value, "origin">, problem: string) => diagnostics.error(origin, problem);
  for (const key of ["fromSecret", "toNamespaces"]) {
    if (nodeAt(node, key)) refuse(nodeAt(node, key)!, `A Secret with "tls" can't have "${key}"`);
  }
  for (const { key, value } of keysOf(partOf(child.body, ["data"]))) {
    if (CERTIFICATE_KEYS.includes(key)) refuse(value, `The key "${key}" is written by "tls"`);
  }
  const written = [
    ["metadata", "annotations", CERTIFICATE_ANNOTATION],
    ...CERTIFICATE_KEYS.map((key) => ["data", key]),
  ];
  if (written.some((path) => ignores(child, path))) {
    refuse(nodeAt(node, "ignore")!, `What "tls" writes can't be ignored`);
  }
  const names = partOf(tls, ["dnsNames"]);
  for (const item of names?.kind === "list" ? names.items : []) {
    const name = literalText(item);
    if (name && !isHost(name)) refuse(item, `"${name}" ${HOST_PROBLEM}`);
  }
  checkDuration(partOf(tls, ["validFor"]), SHORTEST_LIFE_MS, diagnostics);
  checkMutable(node, diagnostics);
}
