import { extend, literalKeys, lookupOf, type Path, Scope } from "./scope.ts";
import type { Call, Control, Expression, Statement, Tree } from "./tree.ts";

/** Past these, a named template is taken to read all of its argument. This also ends recursion. */
const MAX_FOLLOWED = 100;
const MAX_FOLLOW_DEPTH = 4;

/** The path that a value is at, or undefined if everything that it came from is already recorded. */
type Origin = Path | undefined;

/** Every root-relative path that a template may read. A path covers all that is below it. */
export function readsOf(tree: Tree): Path[] {
  const reads = new Map<string, Path>();
  const walked: Path[] = [];
  let followed = 0;
  let followDepth = 0;

  function record(origin: Origin): undefined {
    if (origin) reads.set(JSON.stringify(origin), origin);
  }

  function below(origin: Origin, keys: Path): Origin {
    const path = extend(origin, keys);
    if (path && keys.length > 0) walked.push(path);
    return path ?? record(origin);
  }

  function visitTemplate(body: readonly Statement[], dot: Origin): void {
    const scope = new Scope<Origin>(dot);
    scope.declare("$", dot);
    visitAll(body, scope);
  }

  function follow(name: string | undefined, dot: Origin): undefined {
    if (dot === undefined) return;
    const body = name === undefined ? undefined : tree.definitions.get(name);
    if (!body || followDepth >= MAX_FOLLOW_DEPTH || followed++ >= MAX_FOLLOWED) return record(dot);
    followDepth++;
    visitTemplate(body, dot);
    followDepth--;
  }

  function visitAll(body: readonly Statement[], scope: Scope<Origin>): void {
    for (const node of body) {
      if (node.kind === "output") record(originOf(node.value, scope));
      else if (node.kind === "binding") originOf(node, scope);
      else if (node.kind === "template") follow(node.name, node.data && originOf(node.data, scope));
      else if ("head" in node) visitControl(node, new Scope(scope.dot, scope));
    }
  }

  function visitControl({ kind, head, body, otherwise }: Control, scope: Scope<Origin>): void {
    const origin = originOf(head, scope);
    // Whether a map is true depends on all of its keys, so even `with` reads the whole of its head.
    record(origin);
    if (kind === "range" && head.kind === "binding" && head.declares) {
      for (const name of head.names) scope.declare(name, undefined);
    }
    visitAll(body, new Scope(kind === "if" ? scope.dot : kind === "with" ? origin : undefined, scope));
    visitAll(otherwise, scope);
  }

  function originOf(node: Expression, scope: Scope<Origin>): Origin {
    switch (node.kind) {
      case "literal":
        return undefined;
      case "dot":
        return scope.dot;
      case "variable":
        return scope.find(node.name);
      case "field":
        return below(originOf(node.base, scope), node.keys);
      case "call":
        return originOfCall(node, scope);
      case "binding": {
        const origin = originOf(node.value, scope);
        // An assignment can reach any use, even an earlier one in a loop.
        if (!node.declares) return record(origin);
        for (const name of node.names) scope.declare(name, origin);
        return origin;
      }
    }
  }

  function originOfCall(call: Call, scope: Scope<Origin>): Origin {
    const origins = call.args.map((arg) => originOf(arg, scope));
    const lookup = lookupOf(call);
    const subject = lookup ? call.args.indexOf(lookup.subject) : call.name === "include" ? 1 : -1;
    origins.forEach((origin, index) => index === subject || record(origin));
    if (call.name === "include") return follow(literalKeys(call.args)[0], origins[subject]);
    if (!lookup) return undefined;
    const keys = literalKeys(lookup.keys);
    const origin = below(origins[subject], keys);
    const exact = keys.length === lookup.keys.length && (call.name === "index" || call.name === "get");
    return exact ? origin : record(origin);
  }

  visitTemplate(tree.body, []);
  // A path whose value is never used is still walked, and that can fail. Longer paths come later, so they go first.
  const reached = new Set([...reads.values()].flatMap(prefixesOf));
  for (const path of walked.toReversed()) {
    if (reached.has(JSON.stringify(path))) continue;
    record(path);
    for (const prefix of prefixesOf(path)) reached.add(prefix);
  }
  return [...reads.values()];
}

function prefixesOf(path: Path): string[] {
  return path.map((_, index) => JSON.stringify(path.slice(0, index + 1)));
}
