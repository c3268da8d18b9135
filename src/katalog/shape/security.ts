import * as z from "zod";
import { namespaceGlob, oneOrMany } from "./values.ts";

const enabled = z.boolean().optional().describe("True unless set");

export const namespaceProtection = z.strictObject({
  enabled,
  allowedNamespaces: oneOrMany(namespaceGlob).optional().describe("The only namespaces that a CR may be in"),
  restrictedNamespaces: oneOrMany(namespaceGlob).optional().describe("Namespaces that a CR may never be in"),
}).describe("Has the API server refuse CRs in barred namespaces");

export const entryDeletionProtection = z.strictObject({
  protectCRD: z.boolean().optional().describe("Whether deleting the CRD is refused; as `security` says unless set"),
  protectCRs: z.boolean().optional().describe("Whether deleting a CR is refused; as `security` says unless set"),
}).describe("Narrows `security.deletionProtection` for this entry");

export const security = z.strictObject({
  deletionProtection: z.strictObject({ enabled }).optional()
    .describe("Has the API server refuse to delete the entries' CRDs and CRs"),
  namespaceProtection: namespaceProtection.optional(),
  webhooks: z.strictObject({
    admission: z.strictObject({
      enabled: z.boolean().optional().describe("True has the effect of `--admission`"),
    }).optional().describe("Applies the validation and mutation rules as objects are written"),
  }).optional().describe("The webhooks that the runtime serves"),
}).describe("What the API server is to refuse");
