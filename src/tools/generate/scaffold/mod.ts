import { Eta } from "eta";
import { toYamlText } from "../../../common/yaml.ts";
import { pluralOf } from "../../../katalog/schema/names.ts";
import { API_VERSION } from "../../../katalog/shape/document.ts";
import { editorSchemaText } from "../editor-schema/mod.ts";
import type { Subject } from "./from-crd.ts";
import { CRD_KATALOG, CRD_TEST, NEW_KATALOG, NEW_TEST, README } from "./templates.ts";

/** Leaves room in 63 characters for what a kind's plural and list add. */
const LONGEST_NAME = 48;

/** The files of a new Katalog's folder, by name. Without a `subject`, the kind is made up from the `title`. */
export function scaffold(title: string, subject?: Subject): Map<string, string> {
  const name = nameFrom(title);
  const { content, ...about } = subject ?? newSubject(name);
  const { group, version, kind, crdText } = about;
  const eta = new Eta({ autoEscape: false, autoTrim: false });
  const data = { ...about, name, formatVersion: API_VERSION, yaml: (text: string) => toYamlText(text).trimEnd() };
  const files = new Map([
    ["katalog.yaml", eta.renderString(crdText ? CRD_KATALOG : NEW_KATALOG, data)],
    ["cr.yaml", toYamlText({ apiVersion: `${group}/${version}`, kind, metadata: { name: "sample" }, ...content })],
    ["katalog.test.yaml", crdText ? CRD_TEST : NEW_TEST],
    ["katalog.schema.json", editorSchemaText()],
    ["README.md", eta.renderString(README, data)],
  ]);
  return crdText ? files.set("crd.yaml", crdText) : files;
}

/** A folder may be called anything, but an entry has only ASCII letters, digits and hyphens to be named with. */
function nameFrom(title: string): string {
  const unaccented = title.normalize("NFKD").replace(/\p{Mark}/gu, "");
  const words = unaccented.replace(/([a-z])([A-Z])/g, "$1-$2").toLowerCase().match(/[a-z0-9]+/g) ?? ["app"];
  return words.join("-").slice(0, LONGEST_NAME).replace(/-$/, "");
}

function newSubject(name: string): Subject {
  const kind = name.replace(/(?<=.)-operator$/, "")
    .replace(/(?:^|-)(.)/g, (_, initial: string) => initial.toUpperCase())
    // A kind starts with a letter, and clients take one that ends in "List" for a list of others.
    .replace(/^(?=\d)|(?<=List)$/g, "App");
  return {
    group: "apps.example.com",
    version: "v1alpha1",
    kind,
    plural: pluralOf(kind),
    namespaced: true,
    content: { spec: { image: "nginx:1.27", replicas: 2 } },
  };
}
