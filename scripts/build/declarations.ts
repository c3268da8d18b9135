import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import ts from "typescript";
import { ROOT } from "./bundle.ts";

const RELATIVE_IMPORT = /"(\.{1,2}\/[^"]+)\.ts"/g;

/** Writes the declarations of `mod.ts`, and of only those files that its public types lead to. */
export async function writeDeclarations(folder: string): Promise<void> {
  const files = new Set(["mod"]);
  for (const file of files) {
    const fileName = `${file}.ts`;
    const { outputText, diagnostics = [] } = ts.transpileDeclaration(await readFile(join(ROOT, fileName), "utf8"), {
      fileName,
      reportDiagnostics: true,
    });
    if (diagnostics[0]) {
      throw new Error(`${fileName}: ${ts.flattenDiagnosticMessageText(diagnostics[0].messageText, "\n")}`);
    }
    for (const [, imported] of outputText.matchAll(RELATIVE_IMPORT)) files.add(join(dirname(file), imported!));
    await mkdir(dirname(join(folder, file)), { recursive: true });
    await writeFile(join(folder, `${file}.d.mts`), outputText.replace(RELATIVE_IMPORT, '"$1.mjs"'));
  }
}
