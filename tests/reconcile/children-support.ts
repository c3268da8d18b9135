import { stringifyJson } from "../../src/common/json.ts";
import { eventually } from "../support/eventually.ts";
import { unique, useOperator } from "../support/operator.ts";

/** A running operator for the kind App. `box` is its `operatorBox`, or a function of the operator that gives it. */
export async function operate(cluster, box, { crds = { App: {} }, resync, manualPods } = {}) {
  const op = await useOperator(cluster, { manualPods });
  await Promise.all(Object.entries(crds).map(([kind, options]) => op.crd(kind, options)));
  op.entryFor = (content, kind = "App") => op.entry(`operatorBox: ${JSON.stringify(content)}`, kind, { resync });
  op.restart = (next = box) => op.start(op.entryFor(typeof next === "function" ? next(op) : next));
  op.manager = `orkestra-${op.instance}`;
  op.stateKey = `orkestra.orkspace.io/state-${op.instance}`;
  op.kubectl = (...args) => cluster.kubectl([...args, `--namespace=${op.namespace}`]);
  op.replace = (object) =>
    cluster.kubectl(["replace", "--validate=false", "-f-", "-n", op.namespace], { input: stringifyJson(object) });
  /** Causes a pass over a CR without changing its spec. */
  op.nudge = async (name) => {
    const { totalReconciles } = op.report();
    await op.patch("App", name, { metadata: { annotations: { nudge: unique("n") } } });
    await eventually(() => op.report().totalReconciles > totalReconciles);
  };
  await op.restart();
  return op;
}

export function containersOf(workload) {
  return workload.spec.template.spec.containers;
}

export const CONTAINERS = "/spec/template/spec/containers";
export const REMAKE = "orkestra.orkspace.io/remake";
