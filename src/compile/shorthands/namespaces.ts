import type { Shorthand } from "./shorthand.ts";

export const namespaces: Shorthand = {
  apiVersion: "v1",
  kind: "Namespace",
  suffix: "-ns",
  fields: () => ({}),
  expand: () => ({}),
};
