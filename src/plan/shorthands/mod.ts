import { deployments } from "./deployments.ts";
import { services } from "./services.ts";
import type { Shorthand } from "./shorthand.ts";

/** By the name of the list that declares them. */
export const SHORTHANDS: ReadonlyMap<string, Shorthand> = new Map(Object.entries({
  deployments,
  services,
}));
