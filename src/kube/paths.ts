import { ApiError } from "./errors.ts";
import type { ApiResource, ObjectName } from "./objects.ts";

/** The path of a kind's objects in one namespace, or in all of them. */
export function collectionPath(resource: ApiResource, namespace: string | undefined): string {
  const root = resource.group ? `/apis/${segment("API group", resource.group)}` : "/api";
  const scope = resource.namespaced && namespace !== undefined ? `/namespaces/${segment("namespace", namespace)}` : "";
  return `${root}/${segment("API version", resource.version)}${scope}/${segment("resource", resource.plural)}`;
}

export function objectPath(resource: ApiResource, { name, namespace }: ObjectName, subresource?: string): string {
  const path = `${collectionPath(resource, namespace ?? "")}/${segment(`${resource.kind} name`, name)}`;
  return subresource ? `${path}/${segment("subresource", subresource)}` : path;
}

export function queryOf(parameters: Record<string, string | number | boolean | undefined>): string {
  let query = "";
  for (const key in parameters) {
    const value = parameters[key];
    if (value !== undefined && value !== "") query += `${query ? "&" : "?"}${key}=${encode(String(value))}`;
  }
  return query;
}

function segment(what: string, value: string | undefined): string {
  // Servers and proxies decode a path before they route it, so encoding can't make these safe.
  if (!value || value === "." || value === ".." || /[/%]/.test(value)) {
    const rule = `must not be empty, "." or "..", or contain "/" or "%"`;
    // A 400, because the server could never accept it and callers must not retry it.
    throw new ApiError(400, `The ${what} ${rule}, got ${JSON.stringify(value ?? "")}`, { reason: "BadRequest" });
  }
  return encode(value);
}

function encode(text: string): string {
  return encodeURIComponent(text.toWellFormed());
}

export function selectorOfName(name: string): string {
  return `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`;
}
