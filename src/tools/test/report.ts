// Results as text, as data and as JUnit XML.
import type { JsonObject } from "../../common/json.ts";
import { formatDiagnostic, lineAt, locate } from "../../katalog/diagnostics.ts";
import type { Failure } from "./match.ts";
import type { FileResult } from "./run.ts";

/** `broken` counts the files whose cases could not run. */
export function totalsOf(results: readonly FileResult[]): { passed: number; failed: number; broken: number } {
  const cases = results.flatMap(({ cases }) => cases);
  const failed = cases.filter(({ failures }) => failures.length > 0).length;
  return { passed: cases.length - failed, failed, broken: results.filter(({ errors }) => errors.length > 0).length };
}

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

function oneLine(text: string): string {
  return text.replace(/\p{Cc}/gu, escaped);
}

function explain({ diff, ...diagnostic }: Failure): string {
  return formatDiagnostic({ ...diagnostic, severity: "error" }) + (diff ? `\n\n${diff}` : "");
}

export function asText({ path, errors, cases, updated }: FileResult): string {
  const details = (failures: readonly Failure[]) =>
    failures.map((failure) => `\n${explain(failure).replace(/^(?=.)/gm, "    ")}\n\n`).join("");
  const lines = cases.map(({ name, failures }) =>
    `  ${failures.length > 0 ? "FAIL" : "ok  "} ${oneLine(name)}\n${details(failures)}`
  );
  return `${oneLine(path)}\n${details(errors)}${lines.join("")}${updated ? `  Updated ${oneLine(updated)}\n` : ""}`;
}

export function asData(results: readonly FileResult[]): JsonObject {
  function describe({ origin, message, hint, diff }: Failure): JsonObject {
    return { position: origin && locate(origin), message, hint, diff };
  }
  const files = results.map(({ path, errors, cases, updated }) => ({
    path,
    errors: errors.map(describe),
    cases: cases.map(({ name, origin, failures }) => ({
      name,
      position: locate(origin),
      passed: failures.length === 0,
      failures: failures.map(describe),
    })),
    updated,
  }));
  return { ...totalsOf(results), files };
}

/** XML 1.0 can't hold these at all, not even as references. */
const NOT_XML = /[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff\p{Surrogate}]/gu;

function xmlText(text: string, special = /[&<>\r]/g): string {
  return text.replace(NOT_XML, escaped).replace(special, (character) => `&#${character.charCodeAt(0)};`);
}

function element(name: string, attributes: Record<string, string | number>, content: string): string {
  const pairs = Object.entries(attributes).map(([key, value]) => ` ${key}="${xmlText(`${value}`, /[&<>"\t\n\r]/g)}"`);
  return `<${name}${pairs.join("")}${content ? `>${content}</${name}>` : "/>"}`;
}

function onLines(elements: readonly string[]): string {
  return `\n${elements.join("\n")}\n`;
}

export function asJunit(results: readonly FileResult[]): string {
  function counts(files: readonly FileResult[]): Record<string, number> {
    const { passed, failed, broken } = totalsOf(files);
    return { tests: passed + failed + broken, failures: failed, errors: broken };
  }
  function verdict(tag: string, failures: readonly Failure[]): string {
    const [first] = failures;
    return first ? element(tag, { message: first.message }, xmlText(failures.map(explain).join("\n\n"))) : "";
  }
  const suites = results.map((result) => {
    const { path, errors, cases } = result;
    const place = { classname: path, file: path };
    const elements = errors.length > 0
      ? [element("testcase", { name: path, ...place }, verdict("error", errors))]
      : cases.map(({ name, origin, failures }) =>
        element("testcase", { name, ...place, line: lineAt(origin).number }, verdict("failure", failures))
      );
    return element("testsuite", { name: path, ...counts([result]) }, onLines(elements));
  });
  return `<?xml version="1.0" encoding="UTF-8"?>\n${element("testsuites", counts(results), onLines(suites))}\n`;
}
