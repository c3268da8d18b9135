import * as z from "zod";
import { entryShape } from "./entry.ts";
import { imports } from "./imports.ts";
import { security } from "./security.ts";
import { finalizerName, oneOrMany, text } from "./values.ts";

export const API_GROUP = "orkestra.orkspace.io";
export const API_VERSION = `${API_GROUP}/v1`;
export const KINDS: readonly string[] = ["Katalog", "Komposer"];

const textMap = z.record(z.string(), z.string());

export const documentShape = z.strictObject({
  apiVersion: z.enum([API_VERSION]).optional().describe("The version of this format"),
  kind: z.enum(KINDS).describe("Katalog or Komposer"),
  metadata: z.strictObject({
    name: text.optional().describe("The Katalog's name"),
    description: z.string().optional().describe("What the Katalog is for"),
    version: z.string().optional().describe("The Katalog's own version"),
    author: z.string().optional().describe("Who maintains it"),
    license: z.string().optional().describe("The terms it is shared under"),
    tags: oneOrMany(text).optional().describe("Words to find it by"),
    labels: textMap.optional().describe("For other tools; has no effect"),
    annotations: textMap.optional().describe("For other tools; has no effect"),
  }).optional().describe("About the Katalog"),
  imports: imports.optional().describe("Katalogs to take in; `spec.crds` then overrides their entries by name"),
  security: security.optional(),
  spec: z.strictObject({
    crds: z.union([z.array(entryShape), z.record(z.string(), entryShape)])
      .describe("The operators: a list of entries with `name`, or a map keyed by name"),
    finalizers: oneOrMany(finalizerName).optional().describe("Finalizer names to add for every entry"),
  }).describe("Holds `crds`, the operators to run"),
});
