// What `ork render` and `ork plan` say of the calls and the patches, which are no children.
import { stringifyJson } from "../common/json.ts";
import { describe } from "./child.ts";
import type { Rendering } from "./render.ts";

export function notesOnCalls({ calls }: Pick<Rendering, "calls">): string[] {
  return calls.flatMap(({ call: { name }, request }) =>
    request
      ? [`The call "${name}" is ${request.method} ${request.url}${request.body ? ` with ${request.body}` : ""}`]
      : []
  );
}

export function notesOnPatches({ patches }: Pick<Rendering, "patches">): string[] {
  return patches.wanted.map((patch) => {
    const { apiVersion: _, kind: __, metadata: { labels, annotations }, ...fields } = patch.manifest;
    const metadata = labels ?? annotations ? { labels, annotations } : undefined;
    return `${describe(patch)} is patched with ${stringifyJson({ metadata, ...fields })}`;
  });
}
