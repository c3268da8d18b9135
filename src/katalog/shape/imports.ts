import * as z from "zod";
import { oneOrMany, text } from "./values.ts";

const auth = z.strictObject({
  type: z.enum(["bearer", "github", "basic"]).describe("How to authenticate"),
  fromEnv: text.optional().describe("For bearer and github: the variable that holds the token"),
  usernameFromEnv: text.optional().describe("For basic: the variable that holds the user name"),
  passwordFromEnv: text.optional().describe("For basic: the variable that holds the password"),
}).optional().describe("Credentials, from environment variables");

const trust = z.boolean().optional().describe("True lets the hooks of remote content run");

const file = z.strictObject({
  url: text.describe("A URL, or a path"),
  auth,
  sha256: text.optional().describe("The SHA-256 that the file must have, in hex"),
  trust,
});

const chart = z.strictObject({
  repo: text.describe("A chart repository, an oci:// or Git URL, or a local folder"),
  chart: text.optional().describe("The chart's name"),
  version: text.optional().describe("The chart's version; in Git, a tag, branch or commit"),
  path: text.optional().describe("The chart's folder within a Git repository or a local folder"),
  values: z.record(z.string(), z.unknown()).optional().describe("Values, over those of `valueFiles`"),
  valueFiles: oneOrMany(text).optional().describe("Paths of values files, from this file's folder"),
  auth,
  trust,
});

const revision = z.strictObject({
  version: text.optional().describe("A Git tag or an OCI tag"),
  branch: text.optional().describe("A Git branch"),
  sha: text.optional().describe("A Git commit or an OCI digest"),
});

const registry = z.strictObject({
  url: text.optional().describe("A Git URL, or oci://host/path; ORK_REGISTRY unless set"),
  auth,
  katalog: z.record(z.string(), z.union([revision, z.null()])).optional().describe("The Katalogs to take, by name"),
  trust,
});

export const imports = z.strictObject({
  files: z.array(z.union([text, file])).optional().describe("Paths, globs, folders, URLs or $VARIABLES"),
  helm: z.array(chart).optional().describe("Charts whose output holds Katalogs"),
  registry: z.array(z.union([text, registry])).optional().describe("Katalogs in Git or OCI registries"),
});
