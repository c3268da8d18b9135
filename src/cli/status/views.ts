// The three levels of `ork status`, as text.
import { formatAge } from "../../common/duration.ts";
import { harmless } from "../../katalog/diagnostics.ts";
import { keyOf } from "../../kube/objects.ts";
import { type Branch, branchesOf, CR_STATES, type CrPage, type CrReport } from "../../controller/details.ts";
import type { OperatorInfo, ReloadReport } from "../../controller/view.ts";

/** `/katalog`. An entry that hides its information has only its name. */
export type Overview = {
  name: string;
  healthy: boolean;
  leader: boolean;
  crds: Partial<OperatorInfo>[];
  reload?: ReloadReport;
};

export interface Style {
  readonly color: boolean;
  readonly now: Date;
}

const COLORS: readonly [RegExp, number][] = [
  [/^(healthy|ready)$/, 32],
  [/^(waiting|starting|reconciling|deleting)$/, 33],
  [/^(degraded|stalled|retrying|failed)$/, 31],
];

function paint(state: string, { color }: Style): string {
  const code = color && COLORS.find(([words]) => words.test(state))?.[1];
  return code ? `\x1b[${code}m${state}\x1b[0m` : harmless(state);
}

/** Every cell is made harmless here, since most hold text from CRs. */
function table(rows: readonly (readonly (string | number | undefined)[])[], style: Style, stateColumn = -1): string[] {
  const cells = rows.map((row) => row.map((cell) => harmless(`${cell ?? ""}`)));
  const widths = cells[0]?.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]!.length), 0)) ??
    [];
  return cells.map((row) =>
    row.map((cell, column) =>
      (column === stateColumn ? paint(cell, style) : cell) + " ".repeat(widths[column]! - cell.length)
    ).join("  ").trimEnd()
  );
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? ["", title, ...lines.map((line) => `  ${line}`)] : [];
}

function countsOf({ counts }: Partial<OperatorInfo>): string {
  return counts
    ? CR_STATES.filter((state) => counts[state] > 0).map((state) => `${counts[state]} ${state}`).join(", ") || "none"
    : "";
}

export function overviewLines(
  { name, healthy, leader, crds, reload }: Overview,
  failing: readonly (CrPage["items"][number] & { crd: string })[],
  style: Style,
): string[] {
  const rows = crds.map((crd) => [
    crd.name,
    crd.state,
    countsOf(crd),
    crd.queueDepth,
    crd.activity?.perSecond.toFixed(1),
    crd.activity?.p95Ms ? `${crd.activity.p95Ms}ms` : "-",
    crd.reason,
  ]);
  const leaders = [...new Set(crds.flatMap(({ leader }) => leader ?? []))].join(", ");
  return [
    `${harmless(name)}: ${paint(healthy ? "healthy" : "degraded", style)}${leader ? "" : ", on a standby"}${
      leaders && `, led by ${harmless(leaders)}`
    }`,
    "",
    ...table([["OPERATOR", "STATE", "RESOURCES", "QUEUE", "PER SECOND", "P95", "WHY"], ...rows], style, 1),
    ...section(
      "The latest Katalog was refused",
      table((reload?.refused?.errors ?? []).map(({ position, message }) => [position, message]), style),
    ),
    ...section("Needs attention", table(failing.map((cr) => [cr.crd, keyOf(cr), cr.state, cr.message]), style, 2)),
  ];
}

export function operatorLines(operator: OperatorInfo, page: CrPage, style: Style): string[] {
  // The routes leave these two out while they cannot check a token.
  const { name, gvk, state, reason, conversion, recentErrors = [], sources = [] } = operator;
  const rows = page.items.map((cr) => [keyOf(cr), cr.state, formatAge(cr.createdAt, style.now), cr.message]);
  const more = page.total - page.items.length;
  return [
    `${harmless(`${name} (${gvk})`)}: ${paint(state, style)}${reason ? `. ${harmless(reason)}` : ""}`,
    `Resources: ${
      countsOf(operator)
    }. Queue: ${operator.queueDepth}. Workers: ${operator.workersActive} of ${operator.workers} busy.`,
    `Sources: ${harmless(sources.join(", "))}`,
    ...conversion.enabled ? [`Conversions: ${conversion.success}, and ${conversion.failures} failed`] : [],
    "",
    ...rows.length > 0 ? table([["NAME", "STATE", "AGE", "WHY"], ...rows], style, 1) : ["No CRs"],
    ...more > 0 ? [`${more} more: narrow the list with --search, or raise --limit`] : [],
    ...section(
      "Recent errors",
      table(recentErrors.map(({ at, object, message }) => [formatAge(at, style.now), object, message]), style),
    ),
  ];
}

export function crLines(cr: CrReport, style: Style): string[] {
  function rowsOf(branches: readonly Branch[], indent: string): (string | undefined)[][] {
    return branches.flatMap(({ child, below }) => [
      [
        `${indent && `${indent.slice(2)}└ `}${child.kind} ${
          child.namespace === cr.namespace ? child.name : keyOf(child)
        }`,
        child.state,
        child.message,
      ],
      ...rowsOf(below, `${indent}  `),
    ]);
  }
  const age = (time: string | undefined) => formatAge(time, style.now);
  return [
    `${harmless(keyOf(cr))}: ${paint(cr.state, style)}${cr.message ? `. ${harmless(cr.message)}` : ""}`,
    ...section("Children", table(rowsOf(branchesOf(cr.children), ""), style, 1)),
    ...section(
      "Conditions",
      table(
        cr.conditions.map((
          { type, status, reason, lastTransitionTime },
        ) => [type, status, reason, age(lastTransitionTime)]),
        style,
      ),
    ),
    ...section(
      "Recent changes and repairs",
      table(cr.history.map(({ at, reason, message }) => [age(at), reason, message]), style),
    ),
  ];
}
