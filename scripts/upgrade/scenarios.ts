// What is run for each recording.
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";

export const HOME = "recorded-home";

export interface Scenario {
  /** The folder that the paths below start from. */
  readonly root: string;
  readonly katalog: string;
  /** Applied in order. */
  readonly samples: readonly string[];
  /** The folders that the Katalog reads from. */
  readonly folders: readonly string[];
  /** Those that it needs besides `HOME`. */
  readonly namespaces?: readonly string[];
  /** A server that the hooks call: its program, and the origin at which the Katalog expects it. */
  readonly server?: { program: string; origin: string };
  /** kubectl's arguments. The cluster settles before each. */
  readonly steps?: readonly (readonly string[])[];
}

const HOLD = '--patch={"metadata":{"finalizers":["example.com/hold"]}}';

const EDGES: Scenario = {
  root: dirname(fileURLToPath(import.meta.url)),
  katalog: "edges/katalog.yaml",
  samples: ["edges/cr.yaml"],
  folders: ["edges"],
  namespaces: ["recorded-fixed", "recorded-chosen"],
  steps: [
    ["patch", "site/plain", "--type=merge", '--patch={"spec":{"token":false,"image":"site:2"}}'],
    ["patch", "configmap/leaving-last", "configmap/torn-last", "--type=merge", HOLD],
    ["delete", "site/leaving", "site/stuck", "note/torn", "--wait=false"],
  ],
};

/** By name: each of `examples`, which are folders in `root`, and what they lack. */
export function scenariosOf(root: string, examples: readonly string[]): Map<string, Scenario> {
  const special: Record<string, Partial<Scenario>> = {
    backup: { server: { program: "backup/catalogue.ts", origin: "http://127.0.0.1:8091" } },
    platform: { samples: ["platform/cr.yaml", "platform/application.yaml"], namespaces: ["platform-system"] },
  };
  const composed = (name: string, kinds: string[]): [string, Scenario] => [`komposer-${name}`, {
    root,
    katalog: `komposer/${name}.yaml`,
    samples: kinds.map((kind) => `${kind}/cr.yaml`),
    folders: ["komposer", "microservice", "postgres"],
  }];
  const example = (name: string): [string, Scenario][] =>
    name === "komposer"
      ? [composed("staging", ["microservice"]), composed("production", ["microservice", "postgres"])]
      : [[name, {
        root,
        katalog: `${name}/katalog.yaml`,
        samples: [`${name}/cr.yaml`],
        folders: [name],
        ...special[name],
      }]];
  return new Map([...examples.flatMap(example), ["edges", EDGES]]);
}
