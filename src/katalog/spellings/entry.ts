import { BLOCKS } from "../shape/children.ts";
import type { Editor } from "./editor.ts";
import { mapPairs } from "./labels.ts";
import { refuseProtection } from "./security.ts";
import { EXTERNAL, GO_CONSTRUCTOR, GO_HOOKS, MOTIFS } from "./unsupported.ts";

const RECONCILER_KEYS = Object.fromEntries([
  ...["workers", "resync", "queue"].map((key) => [key, key] as const),
  ...["default", "hooks", ...BLOCKS].map((key) => [key, `operatorBox.${key}`] as const),
]);

const TYPED_BY_SCHEMA = "values take their type from the CRD's schema";

export function respellEntry(entry: Editor): void {
  entry.move("reconciler", "operatorBox");
  for (const path of ["operatorBox.reconciler", "operatorBox.reconcile"]) {
    entry.each(path, refuseUnsupported);
    entry.dissolve(path, RECONCILER_KEYS);
  }
  entry.move("enrich", "operatorBox.enrich");
  entry.dissolve("operatorBox.emit", { status: "operatorBox.status" });
  entry.dissolve("operatorBox.runtime", {
    finalizers: "operatorBox.finalizers",
    deletionProtection: "deletionProtection",
  });
  refuseProtection(entry, "deletionProtection.strictMode");
  entry.dissolve("admission", { validation: "validation", mutation: "mutation", conversion: "conversion" });
  for (const parent of ["", "queue."]) {
    entry.move(`${parent}maxQueueDepth`, "queue.maxDepth");
    entry.move(`${parent}degradeThreshold`, "queue.failureThreshold");
  }

  refuseUnsupported(entry);
  entry.ignore("every kind is handled in the same way", "mode");
  entry.ignore("a failing entry never stops the others", "critical");
  entry.ignore("mutation always comes before validation", "mutateFirst", "mutation.mutateFirst");
  entry.ignore("the runtime keeps the CRD's conversion settings up to date", "updateCRD", "conversion.updateCRD");
  entry.ignore("every version of a kind takes part in conversion", "participant", "conversion.participant");
  const conversion = entry.find("conversion")?.value;
  if (conversion?.kind === "map" && conversion.entries.size === 0) entry.take("conversion");

  entry.each("operatorBox", respellBox);
  for (const path of ["validation.rules", "mutation.rules"]) {
    entry.each(path, (rule) => {
      rule.ignore(TYPED_BY_SCHEMA, "valueType");
      respellGuard(rule);
    });
  }
}

function refuseUnsupported(owner: Editor): void {
  if (owner.find("hooks.location")) {
    owner.refuse(GO_HOOKS, "hooks.location");
    // Its other keys describe the Go function, and would each be reported as unknown.
    owner.take("hooks");
  }
  owner.refuse(GO_CONSTRUCTOR, "constructor");
  owner.refuse(EXTERNAL, "external");
  owner.refuse(MOTIFS, "imports", "motif", "motifs");
}

function respellBox(box: Editor): void {
  refuseUnsupported(box);
  for (const name of BLOCKS) {
    box.each(name, (block) => {
      block.refuse(MOTIFS, "motif", "motifs");
      block.eachValue(respellChild);
    });
  }
  box.each("status.conditions", respellGuard);
  box.each("status.fields", (field) => {
    field.ignore(TYPED_BY_SCHEMA, "type", "valueType");
    field.ignore("every status field is written in the same way", "mode", "critical");
    respellGuard(field);
  });
}

function respellChild(child: Editor, list: string): void {
  respellGuard(child);
  if (list === "external") return;
  if (list !== "custom" && list !== "patches") return mapPairs(child, "labels", "annotations");
  child.ignore("the API server says what a kind is like", "hasStatus", "metadata.namespaced");
  mapPairs(child, "metadata.labels", "metadata.annotations");
}

function respellGuard(owner: Editor): void {
  owner.move("or", "anyOf");
  for (const key of ["when", "anyOf", "readyWhen"]) {
    owner.each(key, (condition) => condition.ignore("the operator decides how values are compared", "valueType"));
  }
}
