// A StatefulSet's claim templates can't change, so a larger size goes to the claims that it has made.
import { startsWith } from "../common/field-path.ts";
import { asList, asObject, getPath, type Json } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { CLAIM_TEMPLATES } from "../render/desired.ts";
import type { Blocker } from "../render/progress.ts";
import type { Child } from "../render/render.ts";
import type { Pass } from "./pass.ts";
import { unlessRefused } from "./refusals.ts";

const SIZE = ["spec", "resources", "requests", "storage"];

export function bytesOf(claim: Json | undefined): number {
  const [, digits, unit = "", binary] = /^(.*?)(?:([kKMGTPE])(i)?)?$/.exec(String(getPath(claim, SIZE)))!;
  return Number(digits) * (binary ? 1024 : 1000) ** (unit ? "KMGTPE".indexOf(unit.toUpperCase()) + 1 : 0);
}

export function nameOf(claim: Json): Json | undefined {
  return getPath(claim, ["metadata", "name"]);
}

export async function growClaims(pass: Pass, { live, desired, name, options }: Child): Promise<Blocker | undefined> {
  const isIgnored = options.ignore.some((path) => startsWith(CLAIM_TEMPLATES, path));
  if (!options.reconcile || isIgnored) return undefined;
  const created = asList(getPath(live, CLAIM_TEMPLATES));
  const larger = asList(getPath(desired?.manifest, CLAIM_TEMPLATES)).filter((template) =>
    bytesOf(template) > bytesOf(created.find((other) => nameOf(other) === nameOf(template)))
  );
  if (larger.length === 0) return undefined;
  const labels = asObject(getPath(desired?.manifest, ["spec", "selector", "matchLabels"])) as Record<string, string>;
  const query = { namespace: name.namespace, labels };
  const { resource, store, claims } = await pass.withCaches(() => {
    const kind = pass.findKind({ group: "", version: "v1", kind: "PersistentVolumeClaim" })!;
    const store = pass.context.cache.referenced(pass.key, kind.resource, query);
    return { resource: kind.resource, store, claims: pass.read(kind, query) };
  });

  function grow(claim: KubeObject, template: Json): Promise<Blocker | undefined> {
    const { name, resourceVersion } = claim.metadata;
    const storage = getPath(template, SIZE);
    const attempt = {
      key: `claim ${name}`,
      request: `${storage} ${resourceVersion}`,
      action: `grow the claim ${name} to ${storage}`,
    };
    return unlessRefused(pass, attempt, async () => {
      const patch = { metadata: { resourceVersion }, spec: { resources: { requests: { storage } } } };
      const { client } = pass.context;
      const grown = await client.patch(resource, claim.metadata, patch, pass.writing);
      store?.remember(grown);
      pass.report("Updated", `Grew the claim ${name} to ${storage}`);
    });
  }
  const results = await Promise.all(larger.flatMap((template) => {
    const prefix = `${nameOf(template)}-${name.name}-`;
    return claims
      .filter(({ metadata }) => metadata.name.startsWith(prefix) && /^\d+$/.test(metadata.name.slice(prefix.length)))
      .filter((claim) => bytesOf(claim) < bytesOf(template))
      .map((claim) => grow(claim, template));
  }));
  const refusal = results.find(Boolean);
  return refusal && { ...refusal, reason: "ClaimNotResized" };
}
