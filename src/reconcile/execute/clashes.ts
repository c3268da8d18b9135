// Finds the fields that aren't in a manifest and make it invalid, such as the other half of a union.
import { parseFieldPath, startsWith } from "../../common/field-path.ts";
import { getPath, withPath } from "../../common/json.ts";
import type { Path } from "../../expression/expression.ts";
import type { ApiError, StatusCause } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { isInvalid } from "../api-errors.ts";
import type { Merged } from "../decide/merged.ts";

/** Each one costs a request. */
const MOST_SUSPECTS = 24;

/** The object without as few of its extras as it takes for `dryRun` to pass, if that can be had. */
export async function withoutClashes(
  { object, extras }: Merged,
  dryRun: (object: KubeObject) => Promise<unknown>,
): Promise<KubeObject | undefined> {
  // From the end, so that each index stays true.
  const without = (paths: readonly Path[]) =>
    extras.filter((path) => paths.includes(path)).reduceRight((rest, path) => withPath(rest, path, undefined), object);
  const refusalWithout = (paths: readonly Path[]) =>
    dryRun(without(paths)).then(() => undefined, (error) => isInvalid(error) ? error : Promise.reject(error));

  const refusal = await refusalWithout([]);
  if (!refusal) return object;
  let tried = 0;
  for (let clashes of suspectsOf(refusal, object, extras)) {
    if (clashes.length === tried || clashes.length > MOST_SUSPECTS) continue;
    tried = clashes.length;
    if (await refusalWithout(clashes)) continue;
    for (const suspect of clashes) {
      const fewer = clashes.filter((path) => path !== suspect);
      if (fewer.length > 0 && !await refusalWithout(fewer)) clashes = fewer;
    }
    return without(clashes);
  }
  return undefined;
}

/** In widening circles: what the server blames, what is in that, beside it, and in the same list. */
function suspectsOf({ causes }: ApiError, object: KubeObject, extras: readonly Path[]): Path[][] {
  const blamed = causes.map(blamedBy).filter((path) => path !== undefined);
  const isItem = (path: Path) => Array.isArray(getPath(object, path.slice(0, -1)));
  const isIn = (extra: Path, parent: Path) => extra.length === parent.length + 1 && startsWith(extra, parent);
  const circles: ((extra: Path, path: Path) => boolean)[] = [
    (extra, path) => startsWith(path, extra) && path.length <= extra.length + (isItem(extra) ? 1 : 0),
    (extra, path) => isIn(extra, path),
    (extra, path) => isIn(extra, path.slice(0, -1)),
    (extra, path) => isItem(extra) && isIn(extra, path.slice(0, -2)),
  ];
  const content = extras.filter(([root]) => root !== "metadata" && root !== "status");
  return circles.map((_, width) =>
    content.filter((extra) => circles.slice(0, width + 1).some((holds) => blamed.some((path) => holds(extra, path))))
  );
}

/** A limit on size is no reason to remove anyone's data. A schema's `oneOf` has its field in the message. */
function blamedBy({ reason, field = "", message = "" }: StatusCause): Path | undefined {
  if (reason === "FieldValueTooLong" || reason === "FieldValueTooMany") return undefined;
  const text = /"([^"]+)" must (not )?validate/.exec(message)?.[1] ?? field;
  return parseFieldPath(text.replace(/\[([^\]\d][^\]]*)\]/g, '["$1"]'));
}
