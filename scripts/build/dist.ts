import { chmod, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { bundle, ROOT } from "./bundle.ts";
import { writeDeclarations } from "./declarations.ts";
import { licencesOf } from "./licences.ts";

export const DIST: string = join(ROOT, "dist");

/** Makes the program and its licence notices in `folder`, and gives the program's path. */
export async function buildProgram(folder: string): Promise<string> {
  const program = join(folder, "ork.mjs");
  const files = await bundle("cli.ts", program, { isProgram: true });
  await chmod(program, 0o755);
  await writeFile(join(folder, "THIRD-PARTY-LICENSES"), await licencesOf(files));
  return program;
}

/** Makes the program, the library and its types, and gives the program's path. */
export async function buildDist(): Promise<string> {
  await rm(join(DIST, "types"), { recursive: true, force: true });
  await bundle("mod.ts", join(DIST, "mod.mjs"));
  await writeDeclarations(join(DIST, "types"));
  return await buildProgram(DIST);
}
