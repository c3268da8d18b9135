import * as z from "zod";
import { versionName } from "./values.ts";

const path = z.strictObject({
  from: versionName.describe("The version that the templates read"),
  to: versionName.describe("The version that they produce"),
  spec: z.unknown().optional().describe("The new spec; without it, the fields that the target accepts are copied"),
  status: z.unknown().optional().describe("The new status; without it, the status passes through"),
  copy: z.boolean().optional().describe("Also carry over the fields that the path doesn't mention"),
});

export const conversion = z.strictObject({
  storageVersion: versionName.optional().describe("The version that objects are stored in; the CRD has the last word"),
  paths: z.array(path).optional().describe("How objects move between versions"),
});
