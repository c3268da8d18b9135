import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { UserError } from "../../src/common/errors.ts";
import {
  Budget,
  compileRegex,
  compileTemplate,
  fixed,
  MissingValueError,
  TemplateError,
  variadic,
} from "../../src/template/mod.ts";

const data = {
  spec: { name: "a-b", sep: "-", ports: [80, 443], big: 9007199254740993n, nothing: null, secret: "hunter2: [" },
};

function print(source, options = {}) {
  return compileTemplate(source, options).print(data, new Budget());
}

function failure(source, options = {}) {
  try {
    print(source, options);
  } catch (error) {
    assert.ok(error instanceof TemplateError, `${error}`);
    return error;
  }
  assert.fail(`${source} rendered`);
}

describe("typed results", () => {
  it("keeps the type of exactly one action", () => {
    assert.deepEqual(print("{{ .spec.ports }}"), [80, 443]);
    assert.equal(print(" {{- .spec.big -}}\n"), 9007199254740993n);
    assert.equal(print("{{ sub .spec.big 9007199254740990 }}"), 3);
    assert.equal(print("{{ .spec.big }} "), "9007199254740993 ");
    assert.equal(print("{{ if true }}{{ 1 }}{{ end }}"), "1");
  });

  it("treats __proto__ as an ordinary key", () => {
    const source = '{{ merge (dict "__proto__" (dict "a" 1)) (set (dict) "__proto__" (dict "b" 2)) | toJson }}';
    assert.equal(print(source), '{"__proto__":{"a":1,"b":2}}');
  });

  it("never cuts a character in two", () => {
    assert.equal(print('{{ trunc 4 "a世界" }}|{{ trunc 3 "a世" }}|{{ trunc -4 "世界" }}'), "a世|a|界");
  });
});

describe("missing values", () => {
  const uses = ["upper", "b64dec", "quote", 'printf "%v"', "int", "add 1", "toString", "lt 1", 'join ","', "first"];
  const sources = [
    ...uses.map((use) => `{{ .spec.a.b | ${use} }}`),
    "{{ .spec.a.b }}",
    "x{{ .spec.a.b }}",
    '{{ index .spec "a" "b" }}',
    '{{ (get . "spec" "a").b }}',
    "{{ with .spec }}{{ .a.b }}{{ end }}",
    "{{ $a := .spec.a }}{{ $a.b }}",
    "{{ or .spec.nothing .spec.a.b }}",
  ];
  for (const source of sources) {
    it(`names the path in ${source}`, () => {
      const error = failure(source);
      assert.ok(error instanceof MissingValueError);
      assert.deepEqual(error.path, ["spec", "a", "b"]);
      assert.match(error.message, /\.spec\.a\.b.*default/);
    });
  }

  it("gives null from value(), and from print() where nil was meant", () => {
    assert.equal(compileTemplate("{{ .a.b }}").value(data, new Budget()), null);
    for (const source of ["{{ nil }}", "{{ coalesce .a .b }}", "{{ .a | default nil }}", "{{ .spec.nothing }}"]) {
      assert.equal(print(source), null);
    }
  });

  it("takes nil as empty in len and concat", () => {
    assert.deepEqual(print("{{ concat .a (list (len .a)) }}"), [0]);
  });

  it("leaves the stack traces of other errors alone", () => {
    const limit = Error.stackTraceLimit;
    assert.doesNotMatch(failure("{{ .a }}").stack, /\n\s+at /);
    assert.equal(Error.stackTraceLimit, limit);
  });
});

describe("the subject's position", () => {
  it("is the piped value, or the end that is not a literal", () => {
    assert.equal(print('{{ replace .spec.name "-" "+" }} {{ replace "-" "+" .spec.name }}'), "a+b a+b");
    assert.equal(print('{{ ternary .spec.name "y" "n" }} {{ default .spec.name "d" }}'), "y a-b");
    assert.deepEqual(print("{{ .spec.name | split .spec.sep }}"), ["a", "b"]);
    assert.equal(print("{{ default .spec.sep .spec.name }}"), "a-b");
  });

  it("is refused with the pipeline spelling when it is in doubt", () => {
    assert.match(failure("{{ contains .spec.sep .spec.name }}").message, /\.spec\.name \| contains \.spec\.sep/);
  });
});

describe("errors", () => {
  const cases = [
    ["ab{{ uper .a }}", 5, /Did you mean "upper"/],
    ["{{ if .a }}{{ upper }}{{ end }}", 14, /takes 1 argument, got 0/],
    ["{{ .children.my-db }}", 15, /use index/],
    ["x{{ range .a }}", 4, /Unclosed "range"/],
    ['x{{ fail "Stop" }}', 4, /^Stop$/],
    ["{{ add .spec.name 1 }}", 7, /needs a number, but \.spec\.name is a string/],
    ["{{ mul .spec.big .spec.big }}", 3, /64-bit/],
    ['{{ printf "%d" .spec.name }}', 3, /Cannot format a string/],
    ['{{ printf "%s %s" "a" }}', 3, /needs argument 2/],
    ['{{ $_ := set .spec "a" 1 }}', 3, /changed copy/],
    ['{{ b64dec "/w==" }}', 3, /not UTF-8/],
    ['{{ cronFromAny (dict "minutes" 5) }}', 3, /use "minute"/],
    ['{{ cronToMap "0 24 * * *" }}', 3, /"hour" is not valid/],
  ];
  for (const [source, offset, message] of cases) {
    it(`says what and where in ${source}`, () => {
      assert.match(failure(source).message, message);
      assert.equal(failure(source).offset, offset);
    });
  }

  for (const name of ["b64dec", "fromJson", "fromYaml", "int", "float64", "toBool", "cronToMap", "semver"]) {
    it(`names the path but not the contents that ${name} refuses`, () => {
      const { message } = failure(`{{ .spec.secret | ${name} }}`);
      assert.match(message, /\.spec\.secret/);
      assert.doesNotMatch(message, /hunter/);
    });
  }
});

describe("functions", () => {
  it("calls extra functions with nil as null and any further arguments", () => {
    const functions = { pack: variadic(["any"], "any", (first, rest) => [first, rest]) };
    assert.deepEqual(print("{{ pack .a 1 2 }}", { functions }), [null, [1, 2]]);
    assert.match(failure("{{ pack }}", { functions }).message, /at least 1 argument/);
    assert.match(failure("{{ pakc 1 }}", { functions }).message, /"pack"/);
    assert.deepEqual([...compileTemplate("{{ pack 1 | toJson }}", { functions }).calls], ["pack", "toJson"]);
  });

  it("gives a position to an extra function's error", () => {
    function refuse() {
      throw new UserError("Refused");
    }
    assert.equal(failure("ab{{ refuse }}", { functions: { refuse: fixed([], refuse) } }).offset, 5);
  });

  it("draws fresh random text", () => {
    const source = "{{ randomAlphanumeric 20 }} {{ randomHex 4 }} {{ randomBase64 6 }}";
    assert.match(print(source), /^[A-Za-z\d]{20} [\da-f]{8} [A-Za-z\d+/]{8}$/);
    assert.notEqual(print(source), print(source));
  });

  it("converts and describes cron schedules", () => {
    const map = { minute: "0", hour: "0", dayOfMonth: "*", month: "*", dayOfWeek: "0" };
    assert.deepEqual(print('{{ cronToMap "@weekly" }}'), map);
    assert.equal(print('{{ cronFromAny (dict "minute" 0 "hour" "*/2") }}'), "0 */2 * * *");
    const days = ["7", "1,07", "fri-7", "0-7", "1-7/2", "2-7/2", "7/2", "*/7", "1-5/7"];
    assert.deepEqual(
      days.map((day) => print(`{{ cronFromAny "7 7 7 7 ${day}" }}`)),
      ["0", "1,0", "5,6,0", "0,1,2,3,4,5,6", "1,3,5,0", "2,4,6", "0", "*/7", "1-5/7"].map((day) => `7 7 7 7 ${day}`),
    );
    assert.equal(print('{{ cronDescribe "*/5 * * * *" }}'), "Every 5 minutes");
    assert.equal(print('{{ cronDescribe "30 2 * jan 1-5" }}'), "At 02:30 on Monday to Friday in January");
  });

  it("matches a pattern that would backtrack for ever", () => {
    assert.equal(compileRegex("^(a+)+$").test(`${"a".repeat(200)}!`), false);
    assert.equal(compileRegex("b+").test("abc"), true);
    assert.throws(() => compileRegex("(?=a)"), TemplateError);
  });
});

describe("reads", () => {
  const cases = [
    ['{{ index .children "my-db" "status" }}', ["children/my-db/status"]],
    ['{{ $.x }}{{ index . "y" }}{{ (get . "a").b }}', ["x", "y", "a/b"]],
    ['{{ dig "a" "b" .c . }}{{ hasKey .d "e" }}{{ "g" | index .f }}', ["c", "a/b", "d/e", "f/g"]],
    ['{{ index .a .k "b" }}', ["k", "a"]],
    ["{{ $c := .children }}{{ $c.db.status }}", ["children/db/status"]],
    ["{{ with .a }}{{ .b }}{{ else }}{{ .c }}{{ end }}", ["a", "a/b", "c"]],
    ["{{ range $v := .a }}{{ .b }}{{ $v.c }}{{ $.d }}{{ end }}", ["a", "d"]],
    ["{{ $v := .a }}{{ range 2 }}{{ $v.x }}{{ $v = $.b }}{{ end }}", ["a/x", "b"]],
    ['{{ define "t" }}{{ .x }}{{ end }}{{ template "t" . }}{{ include "t" .a }}', ["x", "a/x"]],
    ["{{ toJson . }}", [""]],
    ["{{ $v := 1 }}{{ $v = .a }}{{ $v }}{{ .a.b }}", ["a", "a/b"]],
    ["{{ (index .a .k).b }}", ["k", "a"]],
    ["{{ $unused := .a.b }}", ["a/b"]],
  ];
  for (const [source, paths] of cases) {
    it(source, () => assert.deepEqual(compileTemplate(source).reads.map((path) => path.join("/")), paths));
  }
});

describe("limits", () => {
  const doubled = "{{ $x := list 1 }}{{ range 60 }}{{ $x = list $x $x }}{{ end }}";
  const sources = [
    "{{ range 9999999999 }}{{ end }}",
    '{{ "ab" | repeat 9999999999 }}',
    "{{ until 9999999999 }}",
    '{{ indent 9999999999 "a" }}',
    '{{ "\\n" | repeat 9999 | indent 999999 }}',
    '{{ printf "%9999999999d" 1 }}',
    '{{ printf "%.9999999999f" 1.5 }}',
    '{{ printf "%999999d" (until 9999) }}',
    "{{ randomHex 9999999999 }}",
    '{{ $s := "a" | repeat 99999 }}{{ $s | replace "a" $s }}',
    '{{ $s := "a" | repeat 99999 }}{{ until 99999 | join $s }}',
    '{{ $s := "a" | repeat 9999 }}{{ regexReplaceAll "a" $s $s }}',
    "{{ $x := list 1 }}{{ range 60 }}{{ $x = concat $x $x }}{{ end }}",
    '{{ $x := "a" }}{{ range 60 }}{{ $x = print $x $x }}{{ end }}',
    ...["$x", "toJson $x", "toYaml $x", "uniq $x", "deepEqual $x $x"].map((use) => `${doubled}{{ ${use} }}`),
    "{{ $x := 1 }}{{ range 50000 }}{{ $x = list $x }}{{ end }}{{ $x }}",
    '{{ "[" | repeat 500 | printf "%[2]s%[1]s" ("]" | repeat 500) | fromJson }}',
    '{{ define "a" }}{{ template "a" . }}{{ end }}{{ template "a" . }}',
    `{{ define "a" }}{{ ${"(not ".repeat(150)}(include "a" .)${")".repeat(150)} }}{{ end }}{{ include "a" . }}`,
    `{{ ${"(".repeat(50000)}1${")".repeat(50000)} }}`,
    "{{ if 1 }}".repeat(20000),
    `{{ 1${" | not".repeat(20000)} }}`,
  ];
  for (const source of sources) {
    it(`stops ${source.slice(0, 90)}`, () => assert.match(failure(source).message, /limit/));
  }

  it("refuses YAML that nests too deeply to parse", () => {
    assert.match(failure('{{ "[" | repeat 20000 | fromYaml }}').message, /YAML/);
  });

  it("shares one budget among templates, and counts typed values", () => {
    const budget = new Budget();
    const template = compileTemplate("{{ . }}");
    const large = ["a".repeat(2 * 1024 * 1024)];
    assert.equal(template.value(large, budget), large);
    assert.throws(() => template.text(large, budget), /3 MiB of output/);
  });
});
