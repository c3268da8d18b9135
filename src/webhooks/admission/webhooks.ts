// The webhooks of one configuration, with every default spelled out so that they compare equal to what is stored.
import { isObject, type JsonObject } from "../../common/json.ts";
import { isBuiltinGroup } from "../../kube/builtin-kinds.ts";
import { exemptionConditions } from "./exemptions.ts";
import { entriesAt, type GuardedKind } from "./guarded-kinds.ts";
import type { AdmissionPath } from "../../metadata/webhook-names.ts";
import { celSelects, sharedLabelTests } from "./selection.ts";

const NAME_LABEL = "kubernetes.io/metadata.name";
/** Every write of a built-in kind waits out the timeout while the runtime hangs, so theirs is short. */
const FOR_BUILTIN = { failurePolicy: "Ignore", timeoutSeconds: 3 };
const FOR_CUSTOM = { failurePolicy: "Fail", timeoutSeconds: 10 };

export function webhooksAt(path: AdmissionPath, kinds: readonly GuardedKind[], client: JsonObject): JsonObject[] {
  const clientConfig = isObject(client.service) ? { ...client, service: { port: 443, ...client.service } } : client;
  return kinds.flatMap((guarded) => {
    const { webhook, resource, converter, exemptNamespaces } = guarded;
    const entries = entriesAt(path, guarded);
    if (entries.length === 0) return [];
    const selections = entries.map(({ selection }) => selection);
    const watched = selections.every(({ namespaces }) => namespaces) ? selections.flatMap((s) => s.namespaces!) : [];
    const isNarrowed = selections.some(({ labels, fields }) => labels.length + fields.length > 0);
    const selected = entries.map(({ selection, kind }) => celSelects(selection, kind.resource.version)).join(" || ");
    return [{
      name: webhook,
      clientConfig,
      rules: [{
        operations: ["CREATE", "UPDATE"],
        apiGroups: [resource.group],
        apiVersions: [converter ? "*" : resource.version],
        resources: [resource.plural],
        scope: resource.namespaced ? "Namespaced" : "Cluster",
      }],
      matchPolicy: "Equivalent",
      namespaceSelector: selectorOf([...byName("In", watched), ...byName("NotIn", exemptNamespaces)]),
      objectSelector: selectorOf(sharedLabelTests(selections)),
      matchConditions: [...exemptionConditions(), ...isNarrowed ? [{ name: "selected", expression: selected }] : []],
      ...isBuiltinGroup(resource.group) ? FOR_BUILTIN : FOR_CUSTOM,
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
      ...path === "/mutate" && { reinvocationPolicy: "Never" },
    }];
  });
}

function byName(operator: string, namespaces: readonly string[]): JsonObject[] {
  return namespaces.length > 0 ? [{ key: NAME_LABEL, operator, values: [...new Set(namespaces)].sort() }] : [];
}

function selectorOf(matchExpressions: JsonObject[]): JsonObject {
  return matchExpressions.length > 0 ? { matchExpressions } : {};
}
