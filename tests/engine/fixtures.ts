export const CONFIG_MAPS = {
  group: "",
  version: "v1",
  kind: "ConfigMap",
  plural: "configmaps",
  namespaced: true,
  hasStatus: false,
};

export function object(name, version, { uid = `uid-${name}`, namespace = "ns", ...rest } = {}) {
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name, namespace, uid, resourceVersion: `${version}` },
    ...rest,
  };
}

/** A change as text, such as `a@1 > a@2` or `a@2 > none`. */
export function describeChange(before, after) {
  return [before, after].map((o) => o ? `${o.metadata.name}@${o.metadata.resourceVersion}` : "none").join(" > ");
}

export function recordingLogger() {
  const log = { lines: [], debug() {}, with: () => log };
  for (const level of ["info", "warn", "error"]) log[level] = (message) => log.lines.push(`${level}: ${message}`);
  return log;
}
