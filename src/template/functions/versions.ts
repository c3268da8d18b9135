import semver, { type SemVer } from "semver";
import { UserError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { fixed, type Functions, priced } from "../signature.ts";

const MAX_LENGTH = 256;
const VERSION = /^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?([-+].*)?$/;

/** Helm also accepts a leading `v` and a missing minor or patch number. */
function parseVersion(text: string): SemVer {
  const [, major, minor = "0", patch = "0", suffix = ""] = VERSION.exec(text) ?? [];
  const version = major && semver.parse(`${Number(major)}.${Number(minor)}.${Number(patch)}${suffix}`);
  if (!version) throw new UserError("The string is not a semantic version");
  return version;
}

/** One alternative of a constraint in Helm's dialect, which has commas, `!=` and its own rule for pre-releases. */
function satisfiesAll(version: SemVer, alternative: string): boolean {
  const terms = alternative.replace(/(\S+)\s+-\s+(\S+)/g, ">=$1 <=$2").replace(/([<>=~^])\s+/g, "$1")
    .split(/[\s,]+/).filter(Boolean);
  const results = terms.map((term) => {
    const range = term.replace(/^!=/, "").replace(/^=([<>])/, "$1=")
      .replace(/^([<>=~^]*v?\d+)(\.\d+)?(?=-)/, (_all, major: string, minor = ".0") => `${major}${minor}.0`);
    if (!range || semver.validRange(range) === null) throw new UserError("The version constraint is not valid");
    return semver.satisfies(version, range, { includePrerelease: true }) !== term.startsWith("!=");
  });
  if (terms.length === 0) throw new UserError("The version constraint is empty");
  return results.every(Boolean) && (version.prerelease.length === 0 || terms.some((term) => term.includes("-")));
}

function partsOf(text: string): JsonObject {
  const { major, minor, patch, prerelease, build } = parseVersion(text);
  const suffixes = { Prerelease: prerelease.join("."), Metadata: build.join(".") };
  return { Major: major, Minor: minor, Patch: patch, ...suffixes, Original: text };
}

export const VERSIONS: Functions = {
  semverCompare: fixed(["string", "string"], (constraint, text, budget) => {
    if (constraint.length > MAX_LENGTH) throw new UserError(`The version constraint is over ${MAX_LENGTH} characters`);
    budget.step(100 + constraint.length * 60 + text.length * 4);
    const version = parseVersion(text);
    return constraint.split("||").map((alternative) => satisfiesAll(version, alternative)).includes(true);
  }),
  semver: priced({ call: 30, character: 4 }, fixed(["string"], partsOf)),
};
