// A protection that Orkestra doesn't support is an error and not a warning, because its author relies on it.
import { suggestion } from "../../common/suggest.ts";
import { quote } from "../diagnostics.ts";
import { isFalse } from "../security.ts";
import { security } from "../shape/security.ts";
import { entriesAt, nodeAt } from "../source.ts";
import { isNull, isScratchKey } from "../tree.ts";
import type { Editor } from "./editor.ts";

const WEBHOOK_KEYS = ["serviceName", "failurePolicy", "cleanupOnShutdown"];
const USE_OTHER_MEANS = "Remove it, and use RBAC, network policies or admission policies instead";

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
export function refuseProtection(owner: Editor, path: string, hint = USE_OTHER_MEANS): void {
  const found = owner.take(path);
  if (!found || isNull(found.value) || isFalse(nodeAt(found.value, "enabled") ?? found.value)) return;
  owner.diagnostics.error(found.keyOrigin, `The protection ${quote(path)} is not implemented`, hint);
}

function refuseOthers(document: Editor, path: string, known: readonly string[]): void {
  for (const key of entriesAt(document.node, path).keys()) {
    if (known.includes(key) || isScratchKey(key)) continue;
    refuseProtection(document, `${path}.${key}`, suggestion(key, known));
  }
}
