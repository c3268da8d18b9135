// Compiles `external`: the HTTP calls whose answers an entry's templates read.
import { parseDuration } from "../common/duration.ts";
import { suggestion } from "../common/suggest.ts";
import type { Compiler } from "../expression/compiler.ts";
import { type Guard, guardReads, type Path } from "../expression/expression.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Entry } from "../katalog/katalog.ts";
import { BLOCKS } from "../katalog/shape/children.ts";
import { flagAt, itemsAt, type SourceNode, textAt } from "../katalog/source.ts";
import type { ChildDeclaration } from "./child-declaration.ts";
import { childReads, identityReads, suppliersOf } from "./child-graph.ts";
import type { CrossRead } from "./cross.ts";
import { compileHttpCall, type HttpCall } from "./http/call.ts";

/** Its `reads` include those of its conditions. */
export interface ExternalCall extends HttpCall {
  readonly name: string;
  readonly guard: Guard;
  readonly continuesOnError: boolean;
  /** How long an answer holds for the same request. */
  readonly keepMs: number;
  /** Whether an edit of the spec makes it again, though the request is the same. */
  readonly followsSpec: boolean;
  /** It has an effect, so the record keeps it from being repeated. */
  readonly isRecorded: boolean;
  /** It is recorded, and once it has succeeded no other request takes its place. */
  readonly isOnce: boolean;
  readonly isOnDelete: boolean;
  /** It is made for a CR that is being deleted: it is in `onDelete`, or something there depends on it. */
  readonly isForCleanup: boolean;
  /** The keys of `.children` that it or an earlier call depends on. */
  readonly inputs: readonly string[];
}

interface Surroundings {
  readonly cross: readonly CrossRead[];
  readonly children: readonly ChildDeclaration[];
  readonly cleanupJobs: readonly ChildDeclaration[];
}

type Named = Pick<ExternalCall, "name" | "reads">;

const MOST_CALLS = 16;
const SHORTEST_KEEP_MS = 1000;

export function isReadOnly({ method }: HttpCall): boolean {
  return method === "GET" || method === "HEAD";
}

/** In the order in which they are made. */
export function compileCalls(
  box: SourceNode | undefined,
  entry: Entry,
  around: Surroundings,
  compiler: Compiler,
): ExternalCall[] {
  const { diagnostics } = compiler;
  // The default resync only checks the caches, and mustn't have every CR poll a server.
  const askedResyncMs = textAt(entry.node, "resync") ? entry.resyncMs : 0;
  const calls = BLOCKS.flatMap((block) =>
    itemsAt(box, block, "external").flatMap((node, index) => {
      const field = `${block}.external[${index}]`;
      const guard = compiler.guard(node, field);
      const call = compileHttpCall(node, field, compiler);
      if (!call) return [];
      const cacheForMs = parseDuration(textAt(node, "cacheFor") ?? "");
      const followsSpec = cacheForMs === undefined && block === "onReconcile" && isReadOnly(call);
      const isRecorded = cacheForMs === undefined && (!isReadOnly(call) || block === "onDelete");
      return [{
        ...call,
        name: textAt(node, "name")!,
        guard,
        continuesOnError: !!flagAt(node, "continueOnError"),
        keepMs: Math.max(cacheForMs ?? (followsSpec && askedResyncMs || Infinity), SHORTEST_KEEP_MS),
        followsSpec,
        isRecorded,
        isOnce: isRecorded && block === "onCreate",
        isOnDelete: block === "onDelete",
        reads: [...call.reads, ...guardReads(guard)],
      }];
    })
  );
  if (calls[MOST_CALLS]) diagnostics.error(calls[MOST_CALLS].origin, `An entry is limited to ${MOST_CALLS} calls`);
  const forCleanup = keysBehind("external", cleanupReads(around.cleanupJobs, calls), calls, around);
  const inputs = new Set<string>();
  return calls.map((call, index) => {
    const earlier = calls.slice(0, index).map(({ name }) => name);
    if (earlier.includes(call.name)) diagnostics.error(call.origin, `Two calls are named "${call.name}"`);
    if (call.isOnDelete && entry.finalizers === false) {
      diagnostics.error(call.origin, 'A call in "onDelete" needs a finalizer', 'Remove "finalizers: false"');
    }
    if (call.reads.some(([root, key]) => root === undefined || (key === undefined && isCollection(root)))) {
      const message = "A call can't read the whole of . or .children or .external, which its own answer may change";
      diagnostics.error(call.origin, message, "Read the part that it needs, such as .spec");
    }
    const later = keysBehind("external", call.reads, calls, around).find((name) => !earlier.includes(name));
    if (calls.some(({ name }) => name === later)) {
      const whose = later === call.name ? "its own answer" : `"${later}", which is made after it`;
      diagnostics.error(call.origin, `The call "${call.name}" depends on ${whose}`);
    }
    for (const key of keysBehind("children", call.reads, calls, around)) inputs.add(key);
    return { ...call, inputs: [...inputs], isForCleanup: call.isOnDelete || forCleanup.includes(call.name) };
  });
}

function cleanupReads(jobs: readonly ChildDeclaration[], calls: readonly (Named & { isOnDelete: boolean })[]): Path[] {
  return [...jobs.flatMap(childReads), ...calls.flatMap(({ isOnDelete, reads }) => isOnDelete ? reads : [])];
}

function isCollection(root: string): boolean {
  return root === "children" || root === "external";
}

/** The keys under `root` that must be known before `reads` are, however indirectly. */
function keysBehind(
  root: "external" | "children",
  reads: readonly Path[],
  calls: readonly Named[],
  { cross, children }: Omit<Surroundings, "cleanupJobs">,
): string[] {
  const all = new Set(reads);
  for (const [first, key] of all) {
    const isRead = (name: string) => (key ?? name) === name;
    const behind = first === "external"
      ? calls.filter(({ name }) => isRead(name)).flatMap((call) => call.reads)
      : first === "cross"
      ? cross.filter(({ as }) => isRead(as)).flatMap((read) => read.reads)
      : first === "children" && key !== undefined
      ? suppliersOf(key, children).flatMap(decidingReads)
      : [];
    for (const path of behind) all.add(path);
  }
  const whole = root === "external" ? calls.map(({ name }) => name) : [];
  return [...new Set([...all].flatMap(([first, key]) => first === root ? key ?? whole : []))];
}

function decidingReads(child: ChildDeclaration): Path[] {
  return [...identityReads(child), ...guardReads(child.guard)];
}

/** The keys of `.children` that must be known before the calls that decide whether a child exists can be made. */
export function inputsOfCalls(
  child: ChildDeclaration,
  calls: readonly ExternalCall[],
  around: Omit<Surroundings, "cleanupJobs">,
  diagnostics: Diagnostics,
): readonly string[] {
  const names = calls.length > 0 ? keysBehind("external", decidingReads(child), calls, around) : [];
  const last = calls.findLast(({ name }) => names.includes(name));
  if (!last?.inputs.some((key) => suppliersOf(key, around.children).includes(child))) return last?.inputs ?? [];
  const message = `Whether ${child.field} exists depends on the call "${last.name}", which waits for that child`;
  diagnostics.error(child.origin, message, "Calls are made in order, so put those that read this child after it");
  return [];
}

/** A read of a call that is never made would wait forever. */
export function checkCallReads(
  box: SourceNode | undefined,
  { reads, calls, onDelete }: {
    reads: readonly Path[];
    calls: readonly ExternalCall[];
    onDelete: { jobs: readonly ChildDeclaration[] };
  },
  { mentions, diagnostics }: Compiler,
): void {
  // A call with a mistake in it has been reported already.
  const namesIn = (block: string) => itemsAt(box, block, "external").map((node) => textAt(node, "name")!);
  const names = BLOCKS.flatMap(namesIn);
  const ofCleanup = cleanupReads(onDelete.jobs, calls);
  for (const { origin, path, path: [root, name] } of mentions) {
    // A loop's name may hide the root.
    if (root !== "external" || name === undefined || !reads.includes(path)) continue;
    if (!names.includes(name)) {
      const hint = suggestion(name, names) ?? 'Declare it in "external", in "onReconcile"';
      diagnostics.error(origin, `No call is ".external.${name}"`, hint);
    } else if (namesIn("onDelete").includes(name) && !ofCleanup.includes(path)) {
      diagnostics.error(origin, `The call "${name}" is in "onDelete", so only that block can read it`);
    }
  }
}
