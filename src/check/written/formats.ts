// Kubernetes' rules for names, keys and other single values.
import { isIP } from "node:net";
import { hasHole, HOLE } from "./draft.ts";
import { each, fields, type Format, keys, range, type Rule, text } from "./rules.ts";

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const SUBDOMAIN = `${LABEL}(\\.${LABEL})*`;
const WORD = "[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?";
const ENDS = "with a letter or digit at each end";

function matching(pattern: string, most: number, words: string): Format {
  const whole = new RegExp(`^(${pattern})$`);
  return { words, test: (text) => text.length <= most && whole.test(text) };
}

const DNS_LABEL = matching(LABEL, 63, `at most 63 lower-case letters, digits and "-", ${ENDS}`);
const DNS_NAME = matching(SUBDOMAIN, 253, `at most 253 lower-case letters, digits, "-" and ".", ${ENDS}`);
const LABEL_VALUE = matching(WORD, 63, `at most 63 letters, digits, "-", "_" and ".", ${ENDS}`);
const LABEL_KEY: Format = {
  ...matching(
    `((?=[^/]{1,253}/)${SUBDOMAIN}/)?${WORD}`,
    317,
    `${LABEL_VALUE.words}, after an optional prefix such as "example.com/"`,
  ),
  fillers: ["a", "", "/", "a/", "/a", "a/a"],
};
const DATA_KEY = matching("(?!\\.\\.|\\.$)[-\\w.]+", 253, 'at most 253 letters, digits, "-", "_" and "."');
export const PORT_NAME = matching(
  `(?=.*[a-z])(?!.*--)${LABEL}`,
  15,
  'at most 15 lower-case letters, digits and single "-" between them, with at least one letter',
);

export const dnsLabel = text(DNS_LABEL);
export const dnsName = text(DNS_NAME);
export const labelKey = text(LABEL_KEY);
export const labelValue = text(LABEL_VALUE);
export const dataKey = text(DATA_KEY);
export const dataKeys = keys(DATA_KEY);
export const host = text(matching(`(\\*\\.)?${SUBDOMAIN}`, 253, 'a lower-case host name, which may start with "*."'));
export const externalName = text(matching(`${SUBDOMAIN}\\.?`, 254, "a lower-case host name"));
export const variableName = text(matching("[ -<>-~]+", Infinity, 'printable ASCII characters other than "="'));
export const pathSegment = text(matching("(?!\\.\\.?$)[^/%]+", Infinity, 'a name without "/" and "%"'));
export const relativePath = text({
  words: 'a relative path without ".."',
  test: (path) => !path.startsWith("/") && !path.split("/").includes(".."),
});

export const labels: Rule[] = [keys(LABEL_KEY), each(labelValue)];
export const metadata = fields({
  labels,
  annotations: keys({ ...LABEL_KEY, test: (key) => LABEL_KEY.test(key.toLowerCase()) }),
});

export const port = range(1, 65535);
export const portOrName: Rule[] = [port, text(PORT_NAME)];

/** For a format that says nothing of a text with a hole. */
export function written(words: string, test: (text: string) => boolean): Rule {
  return (part) => part.text && !test(part.text) && part.expect(words);
}

/** Kubernetes takes leading zeros, and Node doesn't. */
export function ipVersion(address: string): number {
  return isIP(address.replace(/(?<![\da-f])0+(?=[\da-f])/gi, ""));
}

export const ip = written("an IP address", (address) => ipVersion(address) > 0);
export const cidr = written('a range such as "10.0.0.0/8"', (range) => {
  const [, address = "", bits] = /^(.*)\/(\d+)$/.exec(range) ?? [];
  return ipVersion(address) > 0 && Number(bits) <= (ipVersion(address) === 4 ? 32 : 128);
});

export const countOrPercent: Rule[] = [
  range(0),
  written('a number, or a percentage such as "25%"', (text) => /^\d+%$/.test(text)),
];
export const countOrShare: Rule[] = [...countOrPercent, written('at most "100%"', (text) => !(parseInt(text) > 100))];

const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:([eE][+-]?\d+)|([KMGTPE])i|([numkMGTPE]))?$/;

/** Close enough to compare, or NaN. */
export function amountOf(quantity: string | undefined): number {
  const [, number, exponent = "", binary, decimal = " "] = QUANTITY.exec(quantity ?? "") ?? [];
  const unit = binary ? 1024 ** " KMGTPE".indexOf(binary) : 1000 ** ("num kMGTPE".indexOf(decimal) - 3);
  return Number(`${number}${exponent}`) * unit;
}

/** A quantity that is all written out has been checked with its type. */
export const quantity: Rule = (part) => {
  if (!hasHole(part.value)) return;
  const unit = String(part.value).split(HOLE).at(-1)!;
  if (["1", "1G", "1e", ""].some((start) => QUANTITY.test(start + unit))) return;
  part.expect('a quantity such as "500m" or "1Gi"');
};

export const notNegative = written("at least 0", (quantity) => !(amountOf(quantity) < 0));
export const positive = written("more than 0", (quantity) => !(amountOf(quantity) <= 0));

/** For text around a template. What is all written out has been checked with its type. */
export const integer = text({ words: "an integer", test: (digits) => /^[-+\d.eE]*$/.test(digits), fillers: [""] });
