const TOKEN = "[\\w!#$%&'*+.^`|~-]+";
/** A parameter, whose value servers don't always quote when they should, or else the name of a scheme. */
const PART = new RegExp(`(${TOKEN})(?:\\s*=\\s*(?:"((?:[^"\\\\]|\\\\.)*)"|([^\\s,]*)))?`, "g");

/** The parameters, by lower-case name, of the Bearer challenge among those in a WWW-Authenticate header. */
export function bearerChallengeIn(header: string): Map<string, string> | undefined {
  let found: Map<string, string> | undefined;
  for (const [, name = "", quoted, bare] of header.matchAll(PART)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value !== undefined) found?.set(name.toLowerCase(), value);
    else if (found?.has("realm")) break;
    else if (name.toLowerCase() === "bearer") found = new Map();
  }
  return found;
}
