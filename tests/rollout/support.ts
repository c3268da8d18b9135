import assert from "node:assert/strict";
import { labelOf } from "../../src/metadata/policy-names.ts";
import { formatRollout, ROLLOUT_KEY, ROLLOUT_KIND_LABEL, rolloutIn } from "../../src/metadata/rollout.ts";
import { retryOnConflict } from "../../src/kube/retry.ts";
import { eventually } from "../support/eventually.ts";
import { condition, useOperator } from "../support/operator.ts";

/** A ConfigMap for each CR that holds `value`, and is ready unless that is "hang". "refuse" stalls the CR. */
export function body(value, { rollout, child = "", more = "" } = {}) {
  const data = value === "refuse"
    ? `{ "{{ .metadata.name }} is no key": x }`
    : `{ value: "${value}{{ .spec.suffix }}" }`;
  return `
${rollout === undefined ? "" : `rollout: ${JSON.stringify(rollout)}`}
operatorBox:
  onReconcile:
    configMaps:
      - name: "{{ .metadata.name }}"
        data: ${data}
        readyWhen: [{ field: self.data.value, notEquals: hang }]
      ${child}
${more}`;
}

/** `count` Ready CRs, named app-00 and so on, on a first revision whose value is "v1". */
export async function useFleet(cluster, count, { first = body("v1"), labels = () => ({}), ...options } = {}) {
  const op = await useOperator(cluster);
  const resource = await op.crd();
  const names = Array.from({ length: count }, (_, index) => `app-${String(index).padStart(2, "0")}`);
  const fleet = {
    op,
    names,
    entry: (text) => op.entry(text, "App", { resync: "0" }),
    run: (text, more = {}) => op.start(fleet.entry(text), { inWaves: true, ...options, ...more }),

    /** Waits until the rollout's report has these fields, and gives it. */
    reaches: (fields, runtime = op.runtime) =>
      eventually(() => {
        const { rollout } = runtime.operators()[0].report();
        assert.deepEqual({ ...rollout, ...fields }, rollout);
        return rollout;
      }),

    /** The names of the CRs whose ConfigMap holds `value`. */
    having: async (value) =>
      (await op.list("ConfigMap")).filter(({ data }) => data?.value === value).map(({ metadata }) => metadata.name),

    notReady: async () =>
      (await op.list("App")).filter((cr) => condition(cr, "Ready")?.status !== "True").map(({ metadata }) =>
        metadata.name
      ),

    async stateObject() {
      const labelSelector = `${ROLLOUT_KIND_LABEL}=${labelOf(resource)}`;
      return (await op.client.list(await op.resourceOf("ControllerRevision"), { labelSelector })).items[0];
    },

    async secrets() {
      const { metadata: { namespace, labels } } = await fleet.stateObject();
      const labelSelector = `${ROLLOUT_KEY}=${labels[ROLLOUT_KEY]}`;
      return (await op.client.list(await op.resourceOf("Secret"), { namespace, labelSelector })).items;
    },

    /** Does to the state what `ork rollout` would. */
    command: (edit) =>
      retryOnConflict(async () => {
        const object = await fleet.stateObject();
        const { name, namespace, resourceVersion } = object.metadata;
        const annotations = { [ROLLOUT_KEY]: formatRollout(edit(rolloutIn(object))) };
        await op.patch("ControllerRevision", name, { metadata: { resourceVersion, annotations } }, { namespace });
      }),

    annotate: (name, key, value) =>
      op.patch("App", name, { metadata: { annotations: { [`orkestra.orkspace.io/${key}`]: value } } }),

    /** The sizes of the waves so far, from the log. */
    waves: () =>
      op.log.records.filter(({ reason }) => reason === "RolloutWave").map(({ message }) =>
        Number(/to (\d+) of/.exec(message)[1])
      ),
  };
  await Promise.all(names.map((name, index) => op.put(name, { suffix: "" }, { labels: labels(index) })));
  await fleet.run(first);
  await eventually(async () => assert.deepEqual(await fleet.notReady(), []));
  return fleet;
}
