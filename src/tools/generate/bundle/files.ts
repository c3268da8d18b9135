// A Katalog as files that a pod can load without helm, git or a network.
import { readFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { toYamlText } from "../../../common/yaml.ts";
import { ARCHIVE_ENDING, loadModules } from "../../../hooks/modules.ts";
import { referencedPath } from "../../../katalog/files.ts";
import type { Katalog } from "../../../katalog/katalog.ts";
import { nodeAt, type ScalarNode } from "../../../katalog/source.ts";
import { withoutKeys } from "../../../katalog/tree.ts";
import { composedDocument, printYaml } from "../../../komposer/print.ts";
import type { KubeObject } from "../../../kube/objects.ts";
import { withoutServerFields } from "../../../crds/crds.ts";

export const KATALOG_FILE = "katalog.yaml";

/** The composed Katalog and the files that it names, by their paths in the pod. Samples stay behind. */
export async function filesOf(katalog: Katalog): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  const moved = new Map<string, string>();
  for (const { name, node, crd, hooks } of katalog.entries) {
    const crdFile = nodeAt(node, "crdFile") as ScalarNode | undefined;
    if (crdFile && crd) {
      // One file may hold the CRDs of several entries.
      const source = referencedPath(crdFile);
      const path = moved.get(source) ?? `crds/${name}.yaml`;
      const text = `---\n${toYamlText(withoutServerFields(crd as KubeObject))}`;
      if (!files.get(path)?.includes(text)) files.set(path, (files.get(path) ?? "") + text);
      moved.set(source, path);
    }
    if (!hooks || moved.has(hooks.module)) continue;
    const loaded = await loadModules(hooks.module);
    if (loaded.some(({ isPackaged }) => isPackaged) || hooks.module.endsWith(ARCHIVE_ENDING)) {
      const { archiveOf } = await import("../../../hooks/archive.ts");
      moved.set(hooks.module, `hooks/${name}/all${ARCHIVE_ENDING}`);
      files.set(moved.get(hooks.module)!, archiveOf(loaded));
      continue;
    }
    const modules = loaded.map(({ path }) => path);
    let root = dirname(hooks.module);
    while (modules.some((module) => relative(root, module).startsWith(`..${sep}`))) root = dirname(root);
    const placeOf = (module: string) => join("hooks", name, relative(root, module)).replaceAll(sep, "/");
    for (const module of modules) files.set(placeOf(module), await readFile(module, "utf8"));
    moved.set(hooks.module, placeOf(hooks.module));
  }
  const entries = katalog.entries.map((entry) => ({
    ...entry,
    node: withoutKeys(entry.node, (key) => key === "crFiles"),
  }));
  const document = composedDocument({ ...katalog, entries }, (path) => `./${moved.get(path)}`);
  return new Map([[KATALOG_FILE, printYaml(document)], ...files]);
}
