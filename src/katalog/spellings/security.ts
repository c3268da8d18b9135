// A protection that Orkestra doesn't support is an error and not a warning, because its author relies on it.
import { suggestion } from "../../common/suggest.ts";
import { quote } from "../diagnostics.ts";
import { isFalse } from "../security.ts";
import { security } from "../shape/security.ts";
import { nodeAt } from "../source.ts";
import { isNull, isScratchKey } from "../tree.ts";
import type { Editor } from "./editor.ts";

const WEBHOOK_KEYS = ["serviceName", "failurePolicy", "cleanupOnShutdown"];

export function respellSecurity(document: Editor): void {
  for (const block of ["deletionProtection", "namespaceProtection"]) {
    document.ignore("the API server enforces this itself", ...WEBHOOK_KEYS.map((key) => `security.${block}.${key}`));
  }
  document.ignore(
    "the runtime serves its own webhooks, as its flags say",
    ...WEBHOOK_KEYS.map((key) => `security.webhooks.${key}`),
    ...["serviceName", "certManager", "conversion"].map((key) => `security.${key}`),
    "gateway.enabled",
    "gateway.endpoint",
  );
  refuseProtection(document, "security.deletionProtection.strictMode");
  refuseOthers(document, "security", Object.keys(security.shape));
  refuseOthers(document, "gateway", []);
  if (document.find("gateway")?.value.kind === "map") document.take("gateway");
  else refuseProtection(document, "gateway");
}

/** One that is switched off is dropped. */
export function refuseProtection(owner: Editor, path: string, hint?: string): void {
  const found = owner.take(path);
  if (!found || isNull(found.value) || isFalse(nodeAt(found.value, "enabled") ?? found.value)) return;
  owner.diagnostics.error(
    found.keyOrigin,
    `The protection ${quote(path)} is not implemented`,
    hint ?? "Remove it, and use RBAC, network policies or admission policies instead",
  );
}

function refuseOthers(document: Editor, path: string, known: readonly string[]): void {
  const section = document.find(path)?.value;
  for (const key of section?.kind === "map" ? section.entries.keys() : []) {
    if (known.includes(key) || isScratchKey(key)) continue;
    refuseProtection(document, `${path}.${key}`, suggestion(key, known));
  }
}
