// A fleet without a cluster: `advance` is real, and a reconcile is a table look-up. Time moves only by `pass`.
import { readRollout } from "../../src/katalog/rollout.ts";
import { rollout } from "../../src/katalog/shape/rollout.ts";
import { formatRollout, ROLLOUT_KEY, rolloutIn } from "../../src/metadata/rollout.ts";
import { advance } from "../../src/rollout/advance.ts";
import { firstState, withNewest } from "../../src/rollout/history.ts";
import { reportOf } from "../../src/rollout/report.ts";

const IDENTITY = { katalog: "test", instance: "default", resource: "apps.example.com" };
const arrival = (id) => ({ id, entry: "app", createdAt: "", contents: { digest: id, parts: 1 } });

/**
 * A revision is a function from a CR to `{ is, changes, deletes }`, where `is` is "ready", "waiting" or "stalled".
 * `describe` gives each CR's own fields, by index.
 */
export function simulate(count, { describe = () => ({}), first = () => ({}) } = {}) {
  const revisions = { r1: first };
  let made = 0;
  const newCr = (fields) => ({
    id: String(made).padStart(8, "0"),
    key: `ns/cr-${String(made++).padStart(3, "0")}`,
    ...fields,
  });
  const sim = {
    crs: Array.from({ length: count }, (_, index) => newCr(describe(index))),
    state: firstState(IDENTITY, arrival("r1")),
    settings: {},
    now: 1_000_000,
    /** How many CRs had been moved after each wave. */
    waves: [],
    revisionOf: (cr) => sim.state.placements.get(cr.id) ?? sim.state.default,
    on: (id) => sim.crs.filter((cr) => sim.revisionOf(cr) === id).map(({ key }) => Number(key.slice(-3))),
    get report() {
      return reportOf(sim.state);
    },

    add(fields = {}) {
      sim.crs.push(newCr({ isNew: true, ...fields }));
      return sim.crs.at(-1);
    },

    reconcile(cr) {
      const [revision, target] = [sim.revisionOf(cr), sim.state.undo?.to ?? sim.state.newest];
      const { is = "ready" } = revisions[revision](cr);
      const since = cr.standing?.revision === revision && cr.standing.problem?.since || sim.now;
      const problem = is === "ready" ? undefined : { reason: is, message: is, isStalled: is === "stalled", since };
      const { changes = true, deletes = [], trial } = revisions[target](cr);
      const deletions = deletes.map((kind) => ({ kind, name: "child", action: "delete" }));
      const forecast = trial && !sim.toTry?.has(cr.key) && cr.forecast?.trial !== "done"
        ? { changes, deletions: [], trial: "due" }
        : { changes, deletions, trial: trial && "done" };
      Object.assign(cr, { isNew: false, standing: { revision, problem }, forecast: { ...forecast, revision: target } });
    },

    /** One step. The state goes through its stored form. */
    step(more = {}) {
      const settings = readRollout(rollout.parse(sim.settings));
      const { state, toTry, dueAt } = advance(sim.state, sim.crs, { settings, now: sim.now, ...more });
      if (
        state.attempt &&
        (state.attempt.begun !== sim.state.attempt?.begun || state.attempt.target !== sim.state.attempt.target)
      ) {
        sim.waves.push(state.moved.size);
      }
      const [before, text] = [formatRollout(sim.state), formatRollout(state)];
      Object.assign(sim, { toTry, dueAt, state: rolloutIn({ metadata: { annotations: { [ROLLOUT_KEY]: text } } }) });
      return text !== before || toTry.size > 0;
    },

    /** Reconciles and steps until nothing changes. */
    settle(more) {
      do sim.crs.forEach(sim.reconcile); while (sim.step(more));
      return sim.report;
    },

    release(id, revision = revisions[id] ?? (() => ({})), settings = sim.settings) {
      revisions[id] = revision;
      Object.assign(sim, { settings, waves: [], state: withNewest(sim.state, arrival(id)) });
      sim.step();
      return sim;
    },

    pass(ms) {
      sim.now += ms;
      return sim.settle();
    },

    command(edit) {
      Object.assign(sim, { waves: [], state: edit(sim.state) });
      return sim.settle();
    },

    /** A new leader knows only the state. */
    failOver() {
      for (const cr of sim.crs) cr.standing = cr.forecast = undefined;
    },
  };
  sim.settle();
  return sim;
}
