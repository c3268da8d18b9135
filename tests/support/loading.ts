import { composeKatalog } from "../../src/load/load.ts";

/** The Katalog of some paths or source files, without compiling it. */
export async function loadKatalog(sources, diagnostics, options = {}) {
  return (await composeKatalog(sources, options, diagnostics)).katalog;
}
