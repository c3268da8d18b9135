// What compiling a regular expression will cost, read from its text. `a{1000}` is short, and its program is not.
const CHARACTER = String.raw`\\x\{\w*\}|\\x\w\w|\\[0-7]{1,3}|\\.|[^\]\\]`;
const NAMED_CLASS = String.raw`\\[pP](?:\{\^?\w*\}|.)|\\[dswDSW]`;
const MEMBER = String.raw`\[:\^?\w+:\]|${NAMED_CLASS}|(?:${CHARACTER})(?:-(?:${CHARACTER}))?`;
const CLASS = String.raw`\[\^?(?:\](?:-(?:${CHARACTER}))?)?(?:${MEMBER})*\]?`;
const TOKEN = new RegExp(
  [
    String.raw`\\Q(?<quoted>.*?)(?:\\E|$)`,
    String.raw`(?<flags>\(\?[-imsU]*\))`,
    String.raw`\{(?<least>0|[1-9]\d*)(?:,(?<most>0|[1-9]\d*)?)?\}`,
    CLASS,
    NAMED_CLASS,
    CHARACTER,
    ".",
  ].join("|"),
  "gsu",
);

/** The last letter that has another case. */
const LAST_CASED = 0x1e943;

/** At least the number of instructions in the pattern's program. */
export function programSize(pattern: string): number {
  const outer: number[] = [];
  // Of the group so far, and of its last part, to which a repetition applies.
  let [size, last] = [0, 0];
  for (const { 0: token, groups } of pattern.matchAll(TOKEN)) {
    const { quoted, flags, least, most } = groups!;
    if (flags || quoted === "") continue;
    if (token === "(") {
      outer.push(size);
      [size, last] = [0, 0];
    } else if (token === ")") {
      last = size + 3;
      size = (outer.pop() ?? 0) + last;
    } else if (least || "*+?".includes(token)) {
      // The library refuses a count over 1,000 by itself, with a better message.
      const repeated = (last + 1) * Math.min(1000, Math.max(1, Number(most ?? least ?? 1))) + 1;
      [size, last] = [size - last + repeated, repeated];
    } else [size, last] = [size + (quoted?.length ?? (token === "|" ? 2 : 1)), 1];
  }
  return outer.reduce((sum, each) => sum + each, size + 8);
}

/** Where case is ignored, a range is folded one character at a time. */
function foldedCharacters(pattern: string): number {
  if (!/\(\?[msU]*i/.test(pattern)) return 0;
  return [...pattern.matchAll(/-(?:\\x\{([\da-f]+)\}|([^\0-\x7f]))/giu)]
    .map(([, digits, character]) => digits ? parseInt(digits, 16) : character!.codePointAt(0)!)
    .reduce((sum, end) => sum + Math.min(end, LAST_CASED), 0);
}

export function compileCost(pattern: string): number {
  const unicodeClasses = pattern.match(/\\[pP]/g)?.length ?? 0;
  return 200 + 40 * pattern.length + 20 * programSize(pattern) + 2500 * unicodeClasses + foldedCharacters(pattern);
}
