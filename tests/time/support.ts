import { Diagnostics, locate } from "../../src/katalog/diagnostics.ts";
import { load } from "../../src/load/load.ts";
import { appKatalog } from "../render/rendering.ts";

/** Each error, with the text from where it points. */
export async function errorsOf(box, entry) {
  const text = appKatalog(box, entry);
  const diagnostics = new Diagnostics();
  await load([{ name: "k", text, directory: "." }], {}, diagnostics);
  return diagnostics.errors.map(({ origin, message }) => {
    const [, line, column] = locate(origin).split(":");
    return { message, at: text.split("\n")[line - 1].slice(column - 1) };
  });
}
