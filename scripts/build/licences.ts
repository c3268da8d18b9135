import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { ROOT } from "./bundle.ts";

/** The licence of each package that the bundled files come from. */
export async function licencesOf(files: readonly string[]): Promise<string> {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const notices = await Promise.all(
    [...folders].sort().map(async (folder) => {
      const { name, version, license } = JSON.parse(
        await readFile(join(ROOT, folder, "package.json"), "utf8"),
      ) as Record<string, string>;
      const texts = (await readdir(join(ROOT, folder))).filter((file) => /^(licen[cs]e|notice)/i.test(file))
        .map((file) => readFile(join(ROOT, folder, file), "utf8"));
      return [`${name} ${version} (${license})`, ...await Promise.all(texts)].join("\n\n");
    }),
  );
  return notices.join(`\n${"-".repeat(80)}\n`);
}
