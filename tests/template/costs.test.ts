import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { RE2JS } from "re2js";
import { costlyCalls } from "../../scripts/bench/support/costly-calls.ts";
import { UserError } from "../../src/common/errors.ts";
import { compileKatalogTemplate } from "../../src/expression/functions.ts";
import { Budget, TemplateError } from "../../src/template/mod.ts";
import { compileProgram } from "../../src/template/regex/compile.ts";
import { programSize } from "../../src/template/regex/cost.ts";
import { Matcher } from "../../src/template/regex/match.ts";
import { renderer } from "../render/rendering.ts";

const BYTES = 2000;

/**
 * The least that each must pay for its costliest input, in steps for each byte. To place a new function, give it a
 * price with which `scripts/bench/functions.ts` shows it no slower than the rest.
 */
const LEAST_PRICES = [
  [
    0,
    "kindOf, list, resourceExists, readyReplicas, phase, variables, operator exists, operator notExists",
  ],
  [
    0.015,
    `eq, ne, index, kindIs, required, fail, deepCopy, hasKey, get, dig, dict, trimPrefix, trimSuffix, hasPrefix, hasSuffix, first,
    last, rest, initial, append, prepend, reverse, b64enc, trim`,
  ],
  [
    0.1,
    `not, len, slice, default, coalesce, ternary, empty, all, any, if, sha1sum, sha256sum, sha512sum, b64dec, upper,
    lower, trunc, substr, contains, plural, base, ext, concat, int, atoi, float64, add, mul, max, min, add1, sub, div, mod, addf,
    subf, mulf, divf, maxf, minf, add1f, ceil, floor, round, jobSucceeded, jobFailed, hasCondition, conversion to number,
    conversion to quantity, operator greaterThan, operator gt, operator lessThan, operator lt, operator min, operator gte,
    operator max, operator lte`,
  ],
  [
    0.5,
    `lt, le, gt, ge, toBool, compact, chunk, pick, omit, pluck, set, unset, keys, values, range, merge, mergeOverwrite, repeat,
    dir, splitList, replace, trimAll, indent, nindent, isReady, allReplicasReady, labelSelector, a typed result, conversion to strings,
    conversion to lists, conversion to labels, podCount, readyPodCount, hasCrashingPod`,
  ],
  [
    1.5,
    `print, println, printf, toString, toStrings, cat, quote, squote, join, html, js, urlquery, toJson, toRawJson,
    toPrettyJson, toYaml, fromJson, deepEqual, uniq, without, has, sortAlpha, title, untitle, snakecase, kebabcase,
    camelcase, nospace, regexQuoteMeta, dnsName, an action, include, operator equals, operator notEquals, operator in,
    operator notIn, operator contains, operator prefix, operator suffix, semver, semverCompare`,
  ],
  [
    10,
    `fromYaml, cronToMap, cronFromAny, cronDescribe, until, untilStep, randomAlphanumeric, randomHex, randomBase64,
    randAlphaNum, randAlpha, randNumeric, regexMatch, regexFind, regexFindAll, regexSplit, regexReplaceAll,
    regexReplaceAllLiteral, operator regex`,
  ],
];
const PRICES = new Map(LEAST_PRICES.flatMap(([price, names]) => names.split(/,\s+/).map((name) => [name, price])));

/** The steps that the meter heard of, up to `enough`, and the error if there was one. */
function metered(run, enough = Infinity) {
  let steps = 0;
  try {
    run(
      new Budget((count) => {
        if ((steps += count) > enough) throw new Error("Enough");
      }),
    );
    return { steps };
  } catch (error) {
    return { steps, error };
  }
}

function rendering(source, data) {
  return metered((budget) => compileKatalogTemplate(source).value(data, budget));
}

describe("whatever spends a budget", () => {
  const everything = [...costlyCalls(BYTES)];

  it("pays by the size of its input", () => {
    assert.deepEqual(everything.map(([name]) => name).toSorted(), [...PRICES.keys()].toSorted());
    const underpaid = everything.filter(([name, calls]) => {
      const least = PRICES.get(name) * BYTES;
      return !calls.some(({ run }) => metered(run, least).steps >= least);
    });
    assert.deepEqual(underpaid.map(([name]) => name), []);
  });

  it("passes on what the meter throws, from wherever it is called", () => {
    for (const [name, calls] of everything) {
      for (const { run, label } of [calls[0], calls[1], calls.at(-1)]) {
        for (const payment of [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 24, 60]) {
          const thrown = payment % 2 ? new UserError("Give way") : new TemplateError("Give way");
          let payments = 0;
          const budget = new Budget(() => {
            if (++payments === payment) throw thrown;
          });
          const { error } = metered(() => run(budget));
          if (payments >= payment) assert.ok(error === thrown && !error.offset, `${name} ${label}: ${error}`);
        }
      }
    }
  });
});

describe("a CR's worst", () => {
  const keys = Array.from({ length: 100_000 }, (_, index) => `k${index}`);
  const cases = [
    ["flow list", "fromYaml .", `[${"1,".repeat(500_000)}]`, /steps/],
    ["brackets", "fromYaml .", "[".repeat(1_400_000), /nests deeper/],
    ["dashes", "fromYaml .", "- ".repeat(5000), /nests deeper/],
    ["keys", "fromYaml .", keys.join(": 1\n"), /steps/],
    ["aliases", "fromYaml .", `- &a [${"1,".repeat(2000)}]\n${"- *a\n".repeat(2000)}`, /steps/],
    ["JSON brackets", "fromJson .", "[".repeat(1_400_000), /nests deeper/],
    ["integer", "fromJson .", "1".repeat(1_000_000), /too large/],
    ["repeat counts", 'regexMatch . "a"', "a{1000}".repeat(500), /too large/],
    ["folded ranges", 'regexMatch . "a"', `(?i)${"[B-\\x{1E942}]".repeat(200)}`, /too large/],
    ["text to match", 'regexMatch "[ab]*a[ab]{200}c" .', "a".repeat(20_000), /steps/],
    ["near miss", '. | contains (print (trunc 50000 .) "b" (trunc 50000 .))', "a".repeat(500_000), /steps/],
    ["schedule", "cronDescribe .", `${"1,".repeat(500_000)}1 * * * *`, /steps/],
    ["escapes", "quote .", "\x01".repeat(250_000), /steps/],
    ["map to sort", "keys .", Object.fromEntries(keys.map((key) => [key, 1])), /steps/],
  ];
  for (const [what, call, value, message] of cases) {
    it(`${what} is refused`, () => {
      assert.match(rendering(`{{ $x := ${call} }}`, value).error?.message ?? "It rendered", message);
    });
  }
});

describe("an ordinary Katalog", () => {
  const services = Array.from(
    { length: 500 },
    (_, index) =>
      `service-${index}:\n  image: "registry.example/app:1.${index}"\n  replicas: 2\n  ports: [80, 443]\n  debug: false\n`,
  );
  const config = services.join("");

  it("can read a 50 KB configuration in every one of its fields", () => {
    assert.ok(config.length > 49_000);
    const { steps, error } = rendering(
      '{{ range 100 }}{{ (index (fromYaml $) "service-7").replicas }}{{ end }}',
      config,
    );
    assert.ifError(error);
    assert.ok(steps < 700_000, `${steps}`);
  });

  it("can render 1,000 Deployments with half of the budget", async () => {
    const run = await renderer(`
      onReconcile:
        deployments:
          - name: '{{ printf "%s-%s" .metadata.name .item.name | dnsName }}'
            forEach: { field: spec.shards }
            when: [{ field: item.name, regex: "^[a-z0-9-]+$" }]
            image: '{{ .spec.image }}:{{ .item.tag | default "latest" }}'
            replicas: "{{ .item.replicas | default 2 }}"
            labels: "{{ .spec.labels }}"
            env: { SHARD: "{{ .index }}", SETTINGS: "{{ toJson .item }}", NAME: "{{ .item.name | upper }}" }`);
    const shards = Array.from({ length: 1000 }, (_, index) => ({ name: `shard-${index}`, replicas: 3 }));
    let steps = 0;
    const spec = { shards, image: "registry.example/app", labels: { team: "shop", tier: "web", zone: "a" } };
    assert.equal(run(spec, { world: { meter: (count) => steps += count } }).children.length, 1000);
    assert.ok(steps > 0 && steps < 500_000, `${steps}`);
  });

  it("can search and rewrite it", () => {
    const source = '{{ regexReplaceAll `registry\\.\\w+/(\\w+)` . "mirror/$1" | sha256sum }}{{ regexMatch "^x" . }}';
    assert.ok(rendering(source, config).steps < 200_000);
  });

  it("can check and build a name for each of 1,000 children", () => {
    const source =
      '{{ range 1000 }}{{ $n := printf "%s-%d" $ . }}{{ regexMatch "^[a-z0-9-]{1,63}$" $n }}{{ dnsName $n }}{{ end }}';
    assert.ok(rendering(source, "storefront").steps < 250_000);
  });
});

describe("fromYaml", () => {
  for (const [text, line] of [["a: 1\n---\nb: 2", 2], ["a: 1\nb: [1,,]", 2], ['a:\n  - "\\q"', 2], ["a: 1\n]", 2]]) {
    it(`names the line of the fault in ${JSON.stringify(text)}`, () => {
      assert.match(rendering("{{ fromYaml . }}", text).error.message, new RegExp(`not valid YAML at line ${line},`));
    });
  }
});

describe("a regular expression", () => {
  const pieces = String
    .raw`a b ab . ( ) ( ) (?: (?P<n> | * + ? *? ?? {2} {0,9} {3,} {0} ^ $ \b \B (?i) (?m) (?s) [ ] [^ - [ab] \d
    \pL [:alpha:] \Q \E \( 😀 \n`.split(/\s+/);
  const joined = (parts) =>
    fc.array(fc.constantFrom(...parts), { maxLength: 9, size: "max" }).map((list) => list.join(""));

  it("is accepted, sized and matched as the library would", () => {
    const property = fc.property(joined(pieces), joined([..."aaabbA1 \n(😀"]), (pattern, text) => {
      let expected;
      try {
        expected = RE2JS.compile(pattern).matcher(text);
      } catch {
        return assert.throws(() => compileProgram(pattern), TemplateError);
      }
      const matcher = Matcher.of(pattern, new Budget());
      assert.ok(programSize(pattern) >= matcher.program.instructions.length);
      const match = matcher.find(text, 0);
      assert.equal(match !== undefined, expected.find());
      for (let group = 0; match && group <= expected.groupCount(); group++) {
        const bounds = [match.get(2 * group) ?? -1, match.get(2 * group + 1) ?? -1];
        assert.deepEqual(bounds, [expected.start(group), expected.end(group)]);
      }
    });
    fc.assert(property, { seed: 20240607, numRuns: 5000 });
  });

  it("is never compiled for one pass, which the price leaves out", () => {
    assert.notEqual(RE2JS.compile("^a?b?$").re2().onepass, null);
    assert.equal(compileProgram("^a?b?$").regex.re2().onepass, null);
  });
});
