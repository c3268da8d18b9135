import * as access from "./access.ts";
import * as config from "./config.ts";
import * as namespaces from "./namespaces.ts";
import * as networking from "./networking.ts";
import * as replicas from "./replicas.ts";
import type { Shorthand } from "./shorthand.ts";
import * as storage from "./storage.ts";
import * as workloads from "./workloads.ts";

const ALL = { ...access, ...config, ...namespaces, ...networking, ...replicas, ...storage, ...workloads };

/** By the name of the list that declares them, which is the name that each is exported by. */
export const SHORTHANDS: ReadonlyMap<string, Shorthand> = new Map(
  Object.entries(ALL).sort(([a], [b]) => a < b ? -1 : 1),
);
