// The three levels of `ork status`, as text.
import { formatAge } from "../../common/duration.ts";
import { counted, someOf } from "../../common/numbers.ts";
import {
  type Branch,
  branchesOf,
  CR_STATES,
  type CrPage,
  type CrReport,
  type CrSummary,
  listRuns,
  noteOn,
} from "../../controller/details.ts";
import { isUnfinished, rolloutFigures, rolloutState, unlisted } from "../../controller/rollout-view.ts";
import type { OperatorInfo, ReloadReport, RuntimeView } from "../../controller/view.ts";
import { harmless } from "../../katalog/diagnostics.ts";
import { keyOf } from "../../kube/objects.ts";
import type { RolloutReport } from "../../rollout/report.ts";

/** `/katalog`. An entry that hides its information has only its name. */
export type Overview = Pick<RuntimeView, "name" | "leader"> & {
  healthy: boolean;
  crds: Partial<OperatorInfo>[];
  reload?: ReloadReport;
};

type Row = readonly (string | number | undefined)[];

const MOST_DELETIONS = 10;

const COLORS: readonly [RegExp, number][] = [
  [/^(healthy|ready)$/, 32],
  [/^(waiting|starting|reconciling|paused|deleting|checking|progressing|soaking|undoing|awaiting approval)$/, 33],
  [/^(degraded|stalled|retrying|failed|halted|undone)$/, 31],
];

function paint(state: string, color: boolean): string {
  const code = color && COLORS.find(([words]) => words.test(state))?.[1];
  return code ? `\x1b[${code}m${state}\x1b[0m` : harmless(state);
}

/** Every cell is made harmless here, since most hold text from CRs. With `color`, states in `stateColumn` get it. */
export function table(rows: readonly Row[], color = false, stateColumn = 1): string[] {
  const cells = rows.map((row) => row.map((cell) => harmless(`${cell ?? ""}`)));
  const widths = cells[0]?.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]!.length), 0));
  const show = (cell: string, column: number) =>
    (column === stateColumn ? paint(cell, color) : cell) + " ".repeat(widths![column]! - cell.length);
  return cells.map((row) => row.map(show).join("  ").trimEnd());
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? ["", title, ...lines.map((line) => `  ${line}`)] : [];
}

function age(time: string | undefined): string {
  return formatAge(time, new Date());
}

function countsOf({ counts }: Partial<OperatorInfo>): string {
  if (!counts) return "";
  return CR_STATES.filter((state) => counts[state] > 0).map((state) => `${counts[state]} ${state}`).join(", ") ||
    "none";
}

/** The rollout's message has a place of its own. */
function reasonOf({ reason, rollout }: Partial<OperatorInfo>): string | undefined {
  return reason && reason === rollout?.message ? `Its rollout is ${rolloutState(rollout)}` : reason;
}

/** A caller who may not see the CRs gets no message, so this says what the open fields do. */
function briefOf(rollout: RolloutReport & { failure?: { childKind?: string } }): string {
  const { message, target, failure, deletions } = rollout;
  if (message) return message;
  if (deletions) {
    return `Revision ${target} would delete or recreate children of ${deletions.crs} CRs (${
      Object.keys(deletions.kinds).join(", ")
    })`;
  }
  if (!failure) return `Revision ${target}: ${rolloutFigures(rollout)}`;
  const fault = failure.cause === "stalled" ? "stalled" : "was not Ready in time";
  return `On revision ${failure.revision}, a CR ${fault}${
    failure.childKind ? ` at its ${failure.childKind}` : ""
  } (${failure.reason})`;
}

function rolloutLines({ rollout }: OperatorInfo, color: boolean): string[] {
  if (!rollout) return [];
  const { phase, revision, failure, waitingFor, deletions, heldCrs = [], held, problem } = rollout;
  const problems = problem ? [`Revisions: ${harmless(problem)}`] : [];
  if (!isUnfinished(rollout)) return [`Revision ${revision} is rolled out.`, ...problems];
  const stopper = failure ?? waitingFor;
  const children = deletions?.children?.slice(0, MOST_DELETIONS) ?? [];
  const more = deletions ? unlisted({ ...deletions, children }) : 0;
  const facts = [
    ["Progress", phase === "complete" || phase === "checking" ? undefined : rolloutFigures(rollout)],
    [failure ? "Stopped by" : "Waiting for", stopper?.cr],
    ["Child", stopper?.child],
    ["Paused or pinned", heldCrs.length > 0 ? someOf(heldCrs, heldCrs.length, held) : undefined],
    ...children.map(({ action, kind, name, cr }) => [`Would ${action}`, `${kind} ${name} of ${cr}`]),
    ["", more > 0 ? `and ${counted(more, "child", "children")} more` : undefined],
  ].filter(([, value]) => value);
  const title = `Rollout: ${paint(rolloutState(rollout), color)}`;
  return [...problems, ...section(title, [harmless(briefOf(rollout)), ...table(facts)])];
}

export function overviewLines(overview: Overview, failing: (CrSummary & { crd: string })[], color: boolean): string[] {
  const { name, healthy, leader, crds, reload } = overview;
  const rows = crds.map((crd) => {
    const { perSecond, p95Ms } = crd.activity ?? {};
    const figures = [countsOf(crd), crd.queueDepth, perSecond?.toFixed(1), p95Ms ? `${p95Ms}ms` : "-"];
    return [crd.name, crd.state, ...figures, reasonOf(crd)];
  });
  const rollouts = crds.flatMap(({ name, rollout }) =>
    rollout && isUnfinished(rollout) ? [[name, rolloutState(rollout), briefOf(rollout)]] : []
  );
  const leaders = [...new Set(crds.flatMap(({ leader }) => leader ?? []))].join(", ");
  const role = (leader ? "" : ", on a standby") + (leaders && `, led by ${harmless(leaders)}`);
  const refusals = (reload?.refused?.errors ?? []).map(({ position, message }) => [position, message]);
  return [
    `${harmless(name)}: ${paint(healthy ? "healthy" : "degraded", color)}${role}`,
    "",
    ...table([["OPERATOR", "STATE", "RESOURCES", "QUEUE", "PER SECOND", "P95", "WHY"], ...rows], color),
    ...section("The latest Katalog was refused", table(refusals)),
    ...section("Rollouts", table(rollouts, color)),
    ...section("Needs attention", table(failing.map((cr) => [cr.crd, keyOf(cr), cr.state, cr.message]), color, 2)),
  ];
}

export function operatorLines(operator: OperatorInfo, page: CrPage, color: boolean): string[] {
  const { name, gvk, state, conversion, queueDepth, workers, workersActive } = operator;
  const reason = reasonOf(operator);
  // The routes leave these two out while they cannot check a token.
  const { recentErrors = [], sources = [] } = operator;
  const rows = page.items.map((cr) => [keyOf(cr), cr.state, age(cr.createdAt), noteOn(cr)]);
  const more = page.total - page.items.length;
  return [
    `${harmless(`${name} (${gvk})`)}: ${paint(state, color)}${reason ? `. ${harmless(reason)}` : ""}`,
    `Resources: ${countsOf(operator)}. Queue: ${queueDepth}. Workers: ${workersActive} of ${workers} busy.`,
    `Sources: ${harmless(sources.join(", "))}`,
    ...conversion.enabled ? [`Conversions: ${conversion.success}, and ${conversion.failures} failed`] : [],
    ...rolloutLines(operator, color),
    "",
    ...rows.length > 0 ? table([["NAME", "STATE", "AGE", "WHY"], ...rows], color) : ["No CRs"],
    ...more > 0 ? [`${more} more: narrow the list with --search, or raise --limit`] : [],
    ...section("Recent errors", table(recentErrors.map(({ at, object, message }) => [age(at), object, message]))),
  ];
}

function runRows(cr: CrReport): Row[] {
  return listRuns(cr).map(({ title, state, at, message }) => [title, state, age(at), message]);
}

export function crLines(cr: CrReport, color: boolean): string[] {
  function rowsOf(branches: readonly Branch[], indent: string): Row[] {
    return branches.flatMap(({ child, below }) => {
      const title = `${child.kind} ${child.namespace === cr.namespace ? child.name : keyOf(child)}`;
      const row = [indent ? `${indent.slice(2)}└ ${title}` : title, child.state, child.message];
      return [row, ...rowsOf(below, `${indent}  `)];
    });
  }
  const conditions = cr.conditions.map((one) => [one.type, one.status, one.reason, age(one.lastTransitionTime)]);
  const history = cr.history.map(({ at, reason, message }) => [age(at), reason, message]);
  return [
    `${harmless(keyOf(cr))}: ${paint(cr.state, color)}${cr.message ? `. ${harmless(cr.message)}` : ""}`,
    ...cr.revision ? [`Revision: ${cr.revision}`] : [],
    ...section("Children", table(rowsOf(branchesOf(cr.children), ""), color)),
    ...section("Operations", table(runRows(cr))),
    ...section("Conditions", table(conditions)),
    ...section("Recent changes and repairs", table(history)),
  ];
}
