import type * as z from "zod";
import { asObject, type JsonObject, stringifyJson, withPath } from "../../../common/json.ts";
import { childBlock, deleteBlock } from "../../../katalog/shape/children.ts";
import { conditions } from "../../../katalog/shape/conditions.ts";
import { documentShape } from "../../../katalog/shape/document.ts";
import { entryShape } from "../../../katalog/shape/entry.ts";
import { step, stepJob } from "../../../katalog/shape/operations.ts";
import { childDefinitions } from "./children.ts";
import { fromShape, reference } from "./shapes.ts";

/** The shapes that are written once, under `definitions`, and referred to elsewhere. */
const SHARED = new Map<z.core.$ZodType, string>([
  [entryShape, "entry"],
  [childBlock, "children"],
  [deleteBlock, "onDelete"],
  [conditions, "conditions"],
  [step, "step"],
  [stepJob, "stepJob"],
]);

/** The JSON Schema of a Katalog or Komposer, on one line: only programs read it, and people commit it. */
export function editorSchemaText(): string {
  return `${stringifyJson(editorSchema())}\n`;
}

/** It is draft 7, which editors support best. */
function editorSchema(): JsonObject {
  const document = fromShape(documentShape, SHARED);
  const child = fromShape(childBlock.shape.custom.unwrap().element, SHARED);
  const jobs = { description: deleteBlock.shape.jobs.description, ...reference("jobs") };
  const { external, patches } = asObject(fromShape(childBlock, SHARED).properties);
  const definitions: JsonObject = {
    entry: fromShape(entryShape, SHARED),
    conditions: fromShape(conditions, SHARED, { whole: true }),
    onDelete: withPath(fromShape(deleteBlock, SHARED), ["properties", "jobs"], jobs),
    step: fromShape(step, SHARED, { whole: true }),
    ...childDefinitions(asObject(child.properties), { external, patches }),
  };
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Orkestra Katalog",
    description: "A Katalog declares Kubernetes operators. A Komposer imports Katalogs and overrides them",
    ...document,
    required: ["kind"],
    properties: {
      ...asObject(document.properties),
      anchors: { description: "A place to define YAML anchors; has no effect" },
    },
    definitions,
  };
}
