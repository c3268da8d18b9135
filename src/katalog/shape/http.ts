import * as z from "zod";
import { parseDuration } from "../../common/duration.ts";
import { anyOf, when } from "./conditions.ts";
import { oneOrMany, positiveDuration, refuse, text, wholeNumber } from "./values.ts";

export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

const auth = z.strictObject({
  secretRef: z.strictObject({
    name: text.describe("The Secret's name"),
    namespace: text.optional().describe("The Secret's namespace; the CR's unless set"),
    key: z.string().regex(/^[\w.-]+$/, "a key of a Secret, such as token").describe("The key that holds the token"),
  }).optional().describe("The Secret that holds the token"),
  env: z.string().regex(/^[A-Za-z_]\w*$/, "the name of an environment variable, such as API_TOKEN").optional()
    .describe("The runtime's environment variable that holds the token"),
  header: z.string().regex(HEADER_NAME, "the name of a header, such as X-Api-Key").optional()
    .describe('Send the token as it is in this header, in place of "Authorization: Bearer"'),
}).superRefine(({ secretRef, env }, context) => {
  if (!secretRef === !env) refuse(context, 'Field "auth" needs either "secretRef" or "env"');
});

/** One HTTP call: an operation's `http` step, and the heart of an item of `external`. */
export const httpCall = z.strictObject({
  url: text.describe("Scheme and host as plain text, and then a path and a query, in which templates are escaped"),
  method: z.enum(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]).optional().describe("GET unless set"),
  headers: z.record(z.string(), z.string()).optional().describe("Headers to send; their values may be templates"),
  body: z.unknown().optional().describe("A map or a list, which is sent as JSON, or text"),
  auth: auth.optional().describe("Where the token comes from"),
  timeout: positiveDuration.refine((value) => (parseDuration(value) ?? 0) <= 120_000, "at most 2m").optional()
    .describe("How long the call may take; 10s unless set"),
  expectedStatus: oneOrMany(wholeNumber(200, 599)).optional().describe("The statuses that count; any 2xx unless set"),
});

export const externalCall = z.strictObject({
  name: z.string().regex(/^[A-Za-z][\w-]*$/, "a name such as healthCheck").describe("The name under `.external`"),
  ...httpCall.shape,
  continueOnError: z.boolean().optional().describe("Go on after a failure, which templates see as `error`"),
  cacheFor: positiveDuration.refine((value) => (parseDuration(value) || 1000) >= 1000, "at least 1s").optional()
    .describe("How long an answer holds before the same request is sent again"),
  when,
  anyOf,
});

export const externalCalls = z.array(externalCall).optional().describe("HTTP calls that templates read as `.external`");
