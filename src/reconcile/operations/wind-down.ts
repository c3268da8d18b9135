// A run that is under way when its CR is deleted ends first, so that data which is retained isn't left half moved.
import { commandOn } from "../../metadata/requests.ts";
import type { Admission } from "../../render/pipeline.ts";
import { soonest } from "../../render/progress.ts";
import { isInTerminatingNamespace } from "../cleanup.ts";
import { goalFor } from "../decide/decide.ts";
import { errorIn, failed, recheckIn, type Report } from "../report.ts";
import { runRounds } from "../rounds.ts";
import type { Run } from "../run.ts";
import { operate, type Pass } from "./operate.ts";
import { describeProgress } from "./summary.ts";

/** Returns a report if the CR has to wait. */
export async function windDown(run: Run, admission: Admission): Promise<Report | undefined> {
  const { writer, records } = run;
  let last: Pass = { results: [] };
  async function pass(): Promise<Pass> {
    if (!records.ledger.run) return last;
    if (admission.verdict === "accepted" || admission.verdict === "reverted") {
      run.caller.allow((call) => !call.isOnDelete);
    }
    const { goal, results } = await runRounds(run, (facts) => {
      const goal = goalFor(admission, facts, admission.render(facts.hook));
      return goal.is === "converge"
        ? { is: "wind down" as const, rendering: goal.rendering }
        : { is: "revoke" as const, cr: admission.cr };
    });
    return last = { rendering: goal.rendering, results };
  }
  const { waitingFor, recheckMs } = await operate(run, admission, await pass(), pass);
  const { ledger } = records;
  // No step can succeed in a namespace that is going, and waiting for one would hold that up.
  if (!ledger.run || await isInTerminatingNamespace(run)) return undefined;
  const command = commandOn("operate", writer.kind.resource, writer.cr, ledger.run.operation, "--abandon");
  const message = `${describeProgress(writer, ledger, waitingFor)}. To cut it short, run: ${command}`;
  const { results } = last;
  const error = errorIn(results);
  const findings = { blocker: { reason: "OperationRunning" as const, message }, operations: { waitingFor, due: [] } };
  const outcome = error ? failed(error) : { findings };
  return { results, reads: admission.reads, recheckMs: soonest(recheckMs, recheckIn(results)), ...outcome };
}
