import { lstat, mkdir, open, rm } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, messageOf, UserError } from "../../../common/errors.ts";

const REASONS: Readonly<Record<string, string>> = {
  EACCES: "permission denied",
  EEXIST: "a file is in the way",
  ENOTDIR: "a file is in the way",
};

/** Writes all of the files or none, and replaces nothing. */
export async function writeNewFiles(folder: string, files: ReadonlyMap<string, string>): Promise<void> {
  const taken: string[] = [];
  for (const name of files.keys()) {
    if (await lstat(join(folder, name)).catch(() => undefined)) taken.push(JSON.stringify(name));
  }
  if (taken.length > 0) {
    throw new UserError(`Nothing was written, because ${JSON.stringify(folder)} already has ${taken.join(", ")}`);
  }

  const made: string[] = [];
  try {
    await mkdir(folder, { recursive: true });
    for (const [name, text] of files) {
      // Exclusive, in case the file has appeared since the look above.
      const file = await open(join(folder, name), "wx");
      made.push(join(folder, name));
      await file.writeFile(text).finally(() => file.close());
    }
  } catch (error) {
    for (const path of made) await rm(path, { force: true });
    const reason = REASONS[codeOf(error) ?? ""] ?? messageOf(error);
    throw new UserError(`Cannot write to ${JSON.stringify(folder)}: ${reason}`, { cause: error });
  }
}
