// How the API server merges writes, and records who owns which field. Lists are atomic, but for the two below.
const KEY_OF_LIST = { ownerReferences: "uid", conditions: "type" };
const UNOWNED = /^f:(apiVersion|kind)$|^f:metadata\nf:(?!labels|annotations|ownerReferences|finalizers)/;

const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

export const copy = (value) => JSON.parse(JSON.stringify(value));
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export function mergePatch(target, patch) {
  if (!isMap(patch)) return patch;
  const merged = { ...isMap(target) && target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else if (value !== undefined) merged[key] = mergePatch(merged[key], value);
  }
  return merged;
}

/** The values that can be owned, by their steps in `fieldsV1`, one a line. */
function leavesOf(object, prefix = "", leaves = new Map()) {
  for (const [field, value] of Object.entries(object)) {
    const [path, key] = [`${prefix}f:${field}`, KEY_OF_LIST[field]];
    if (UNOWNED.test(path)) continue;
    if (key) value.forEach((item) => leaves.set(`${path}\nk:${JSON.stringify({ [key]: item[key] })}`, item));
    else if (isMap(value)) leavesOf(value, `${path}\n`, leaves);
    else leaves.set(path, value);
  }
  return leaves;
}

function pathsOf(fields) {
  return Object.entries(fields).flatMap(([step, below]) =>
    Object.keys(below).length > 0 ? pathsOf(below).map((path) => `${step}\n${path}`) : step
  );
}

function treeOf(paths) {
  const tree = {};
  for (const path of paths.toSorted()) path.split("\n").reduce((node, step) => node[step] ??= {}, tree);
  return tree;
}

/** An undefined `value` removes the leaf. */
function withLeaf(node, [step, ...rest], value) {
  const name = step.slice(2);
  if (step.startsWith("f:")) return { ...node, [name]: rest.length > 0 ? withLeaf(node?.[name], rest, value) : value };
  const [[key, id]] = Object.entries(JSON.parse(name));
  const items = node ?? [];
  const at = items.findIndex((item) => item[key] === id);
  return (at < 0 ? [...items, value] : items.with(at, value)).filter(Boolean);
}

const entriesOf = (object) => object?.metadata.managedFields ?? [];
const isBy = (entry, writer) => ["manager", "operation", "subresource"].every((key) => entry[key] === writer[key]);

/** `after`, with what changed taken from its former owners. The writer owns `applied`, or else gains the changes. */
export function withOwners(before, after, writer, applied) {
  const [was, is] = [leavesOf(before ?? {}), leavesOf(after)];
  const changed = new Set([...was.keys(), ...is.keys()].filter((path) => !isSame(was.get(path), is.get(path))));
  const entries = entriesOf(after).some((entry) => isBy(entry, writer))
    ? entriesOf(after)
    : [...entriesOf(after), { ...writer, apiVersion: after.apiVersion, fieldsV1: {} }];
  const managedFields = entries.flatMap((entry) => {
    const kept = pathsOf(entry.fieldsV1).filter((path) => !changed.has(path));
    const paths = isBy(entry, writer) ? applied ?? [...kept, ...[...changed].filter((path) => is.has(path))] : kept;
    return paths.length > 0 ? [{ ...entry, fieldsV1: treeOf(paths) }] : [];
  });
  return { ...after, metadata: { ...after.metadata, managedFields } };
}

/** A forced apply. What the writer alone owned and no longer sends is removed. */
export function withApplied(before, body, writer) {
  const sent = leavesOf(body);
  const owned = (isWriter) =>
    entriesOf(before).filter((entry) => isBy(entry, writer) === isWriter).flatMap(({ fieldsV1 }) => pathsOf(fieldsV1));
  const shared = new Set(owned(false));
  const dropped = owned(true).filter((path) => !sent.has(path) && !shared.has(path)).map((path) => [path]);
  const after = [...dropped, ...sent].reduce(
    (object, [path, value]) => withLeaf(object, path.split("\n"), value),
    before ?? body,
  );
  return withOwners(before, copy(after), writer, [...sent.keys()]);
}
