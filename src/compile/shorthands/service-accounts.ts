import type { Shorthand } from "./shorthand.ts";

export const serviceAccounts: Shorthand = {
  apiVersion: "v1",
  kind: "ServiceAccount",
  suffix: "-sa",
  fields: () => ({}),
  expand: () => ({}),
};
