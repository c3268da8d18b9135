import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { load } from "../../src/load/load.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { composedDocument, printYaml } from "../../src/komposer/print.ts";
import { assertLines, HEADER, inFolder, linesOf, parse, parseClean, withEntry } from "../katalog/support.ts";

const BOTH = { crd: true, crs: true };
const DELETION = "security: { deletionProtection: { enabled: true } }";

describe("a Katalog's security", () => {
  it("protects each entry as far as the entry lets it", async () => {
    const places = ["allowedNamespaces: team-*", "restrictedNamespaces: [team-x]"];
    const wider = "security: { namespaceProtection: { allowedNamespaces: '*', restrictedNamespaces: kube-* } }";
    const barred = { allowed: [["team-*"], ["*"]], restricted: ["team-x", "kube-*"] };
    for (
      const [security, lines, expected] of [
        ["", places, undefined],
        [DELETION, [], BOTH],
        ["security: { deletionProtection: {} }", [], BOTH],
        [DELETION, ["deletionProtection: { protectCRs: no }"], { crd: true, crs: false }],
        [DELETION, ["operatorBox: { runtime: { deletionProtection: { protectCRD: no, protectCRs: no } } }"], undefined],
        ["", ["deletionProtection: { protectCRD: true }"], { crd: true, crs: false }],
        [DELETION.replace("true", "false"), ["deletionProtection: { protectCRD: true }"], undefined],
        [wider, places, { crd: false, crs: false, namespaces: barred }],
        [wider, [...places, "namespaceProtection: { enabled: false }"], undefined],
      ]
    ) assert.deepEqual((await parseClean(withEntry(...lines) + security)).entry.protection, expected, security + lines);
  });

  it("lets no CR reach a namespace by allowing CRs in it", async () => {
    const { entry } = await parseClean(`${withEntry()}security: { namespaceProtection: { allowedNamespaces: "*" } }`);
    assert.equal(entry.allowedNamespaces, undefined);
  });

  it("is an error where it would not be in force", async () => {
    const builtin = (...lines) => withEntry(...lines).replace("Website", "Pod");
    for (
      const [text, ...patterns] of [
        [
          `${withEntry()}security: { rbac: { enabled: true }, tls: { enabled: false } }`,
          /error: .*"security.rbac" is not/,
        ],
        [`${withEntry()}security: { deletionProtecton: {} }`, /error: .*Did you mean "deletionProtection"/],
        [`${withEntry()}security: { deletionProtection: { enabeld: true } }`, /error: Unknown key "enabeld"/],
        [`${withEntry()}security: { deletionProtection: { strictMode: true } }`, /error: .*strictMode" is not impl/],
        [withEntry("deletionProtection: { strictMode: true }"), /error: .*strictMode" is not implemented/],
        [
          `${withEntry()}gateway: { enabled: true, api: { auth: a } }`,
          /note: .*"gateway.enabled"/,
          /error: .*"gateway.api"/,
        ],
        [`${withEntry()}security: { deletionProtection: { failurePolicy: Fail } }`, /note: .*enforces this itself/],
        [builtin("deletionProtection: { protectCRs: true }"), /error: Protection of a built-in kind/],
        [builtin() + DELETION, /note: .*only custom kinds are protected/],
        [
          withEntry("deletionProtection: { protectCRD: false }") + DELETION,
          /warning: .*deleting that deletes them all/,
        ],
      ]
    ) assertLines((await parse(text)).lines, ...patterns);
  });
});

describe("an import's security", () => {
  const ALL = `security:
  deletionProtection: { enabled: true }
  namespaceProtection: { allowedNamespaces: [a], restrictedNamespaces: [b] }
  webhooks: { admission: { enabled: true } }`;
  const PROTECTED = { ...BOTH, namespaces: { allowed: [["a"]], restricted: ["b"] } };

  function composed(rest, imported = ALL) {
    const files = {
      "web.yaml": withEntry() + imported,
      "other.yaml": withEntry("workers: 2"),
      "middle.yaml": `${HEADER}imports: { files: [web.yaml] }`,
      "main.yaml": `${HEADER}${rest.includes("imports:") ? "" : "imports: { files: [middle.yaml] }\n"}${rest}`,
    };
    return inFolder(files, async (folder) => {
      const diagnostics = new Diagnostics();
      const { katalog } = await load([join(folder, "main.yaml")], {}, diagnostics);
      const protections = katalog.entries.map(({ protection }) => protection);
      return { katalog, protections, errors: linesOf(diagnostics).filter((line) => line.includes("error:")) };
    });
  }

  it("stays with its own entries, through overrides and through ork compose", async () => {
    const { katalog, protections } = await composed(
      "spec: { crds: { web: { workers: 9 }, own: { apiTypes: { kind: Own } } } }",
    );
    assert.deepEqual([protections, katalog.admission], [[PROTECTED, undefined], true]);
    const printed = (await parseClean(printYaml(composedDocument(katalog, String)))).katalog;
    assert.deepEqual([printed.entries.map(({ protection }) => protection), printed.admission], [protections, true]);
  });

  it("is added to by the importer, and can't switch the importer's off", async () => {
    const more = await composed("security: { namespaceProtection: { restrictedNamespaces: [c] } }");
    assert.deepEqual(more.protections[0].namespaces, { allowed: [["a"]], restricted: ["b", "c"] });
    const off = ALL.replaceAll("true", "false").replace("{ allowed", "{ enabled: false, allowed");
    const { katalog, protections } = await composed(ALL, off);
    assert.deepEqual([protections, katalog.admission], [[PROTECTED], true]);
  });

  it("goes only if the importer says so", async () => {
    const off = await composed(ALL.replaceAll("true", "false").replace("{ allowed", "{ enabled: false, allowed"));
    assert.deepEqual([off.protections, off.katalog.admission], [[undefined], undefined]);
    const replaced =
      "imports: { files: [web.yaml, other.yaml] }\nspec: { crds: { web: { apiTypes: { kind: Website } } } }";
    assertLines((await composed(replaced, DELETION)).errors, /would drop the "deletionProtection" at .*web.yaml/);
    assertLines((await composed("spec: { crds: { web: { deletionProtection: } } }")).errors, /has no value/);
    const wider = "security: { namespaceProtection: { allowedNamespaces: [z] } }";
    assertLines((await composed(wider)).errors, /already kept to other namespaces/);
    const meant = await composed(
      `${wider}\nspec: { crds: { web: { namespaceProtection: { allowedNamespaces: null } } } }`,
    );
    assert.deepEqual([meant.errors, meant.protections[0].namespaces.allowed], [[], [["z"]]]);
  });
});
