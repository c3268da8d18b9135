import assert from "node:assert/strict";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";

/** A ConfigMap stands in for a server, since it is ready at once. `steps` are those of "upgrade". */
export function runbook(steps, { more = "", image = "db", entry = "" } = {}) {
  return `${entry}
operatorBox:
  onReconcile:
    configMaps:
      - { id: server, name: "{{ .metadata.name }}", data: { image: "${image}:{{ .spec.version }}", state: up } }
  operations:
    - name: upgrade
      trigger: { change: spec.version }
      holds: [server]
      steps: ${steps}
${more}`;
}

export const STOP = "{ name: stop, set: { child: server, patch: { data: { state: down } } } }";
export const job = (name, fields = "", options = "") => `{ name: ${name}, job: { image: db, ${fields} }, ${options} }`;

/** A Ready CR "a" at version 1. Its Jobs run until `end` ends them. */
export async function useRunbook(cluster, body, { manualPods = true, ...options } = {}) {
  const op = await useOperator(cluster, { manualPods });
  await op.crd();
  const book = {
    op,
    entry: (text = body) => op.entry(text, "App", { resync: "0" }),
    run: (text, more) => op.start(book.entry(text), { ...options, ...more }),
    ask: (text, name = "a") =>
      op.patch("App", name, { metadata: { annotations: { "orkestra.orkspace.io/operate": text } } }),
    server: async (name = "a") => (await op.get("ConfigMap", name))?.data,
    serves: (data, name = "a") => op.until("ConfigMap", name, (map) => assert.deepEqual(map.data, data)),
    jobs: async (step = "") => (await op.list("Job")).filter(({ metadata }) => metadata.name.includes(`-${step}`)),

    atStep: (step, name = "a") => op.until("App", name, ({ status }) => status?.operations?.current?.step === step),

    /** Waits until the run with this number has ended, and gives it. */
    async ended(run, name = "a") {
      const find = ({ status }) => status?.operations?.recent?.find((one) => one.run === run);
      return find(await op.until("App", name, (cr) => !!find(cr)));
    },

    /** Ends the step's pod as a kubelet would. */
    async end(step, { message, exitCode = 0 } = {}) {
      const pod = await eventually(async () =>
        (await op.list("Pod")).find(({ metadata, status }) =>
          metadata.name.includes(`-${step}-`) && status.phase === "Pending"
        ) ?? assert.fail(`No pod of "${step}" is pending`)
      );
      const main = { name: "main", image: "db", imageID: "", ready: false, restartCount: 0 };
      const containerStatuses = [{ ...main, state: { terminated: { exitCode, message } } }];
      const status = { phase: exitCode ? "Failed" : "Succeeded", containerStatuses };
      await op.patch("Pod", pod.metadata.name, { status }, { subresource: "status" });
      return pod;
    },
  };
  await op.put("a", { version: "1" });
  await book.run();
  await op.ready("a");
  return book;
}
