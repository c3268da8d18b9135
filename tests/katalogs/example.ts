import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { parseAllDocuments } from "yaml";
import { compile, useOperator } from "../support/operator.ts";

/**
 * Runs an example Katalog as it is, but in the test's own API group and with short resyncs.
 * `rewrite` replaces other names that would be shared between tests.
 */
export async function useExample(cluster, name, { rewrite = (_op, text) => text, resync = "200ms", ...options } = {}) {
  const op = await useOperator(cluster, options);
  const directory = fileURLToPath(new URL(`../../katalogs/${name}/`, import.meta.url));
  async function read(file) {
    const text = await readFile(directory + file, "utf8");
    return rewrite(op, text.replace(/\b(apps|data|platform)\.orkestra\.io/g, op.group));
  }
  const katalog = (await read("katalog.yaml")).replace(/^ {6}resync: .*\n/gm, "")
    .replace(/^ {4}- name: .*$/gm, `$&\n      resync: ${resync}`);
  for (const { entry: { crd } } of (await compile(katalog, directory)).revisions) if (crd) await op.install(crd);
  return Object.assign(op, {
    run: (more = {}) => op.start(katalog, { directory, ...more }),
    samples: async (file = "cr.yaml") => parseAllDocuments(await read(file)).map((document) => document.toJS()),
  });
}
