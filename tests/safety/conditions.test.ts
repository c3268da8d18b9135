import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { condition, FREE_FORM } from "../support/operator.ts";
import { follow, operate, settle, untilEvent } from "./support.ts";

const cluster = await useCluster();

const TEXT = { type: "string" };
const BY_TYPE = {
  type: "array",
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["type"],
  items: { ...FREE_FORM, required: ["type", "status"], properties: { type: TEXT, status: TEXT } },
};
const STATUSES = {
  "an atomic list": FREE_FORM,
  "a list by type": { ...FREE_FORM, properties: { conditions: BY_TYPE } },
};
const BOX = {
  onReconcile: { configMaps: [{ data: { v: "{{ .spec.v | toInt }}" } }] },
  status: { fields: [{ path: "seen", value: "{{ .spec.v }}" }] },
};

function writeAs(op, fieldManager, name, conditions) {
  return op.patch("App", name, { status: { conditions } }, { fieldManager, subresource: "status" });
}

for (const [words, status] of Object.entries(STATUSES)) {
  describe(`another operator's conditions, in ${words}`, () => {
    it("are never overwritten, whoever wrote first, until someone asks", async () => {
      const op = await operate(cluster, BOX, { crds: { App: { status } } });
      const theirs = {
        late: [{ type: "Ready", status: "True", reason: "Reconciled", message: "Issued" }],
        early: [
          { type: "Ready", status: "False", reason: "Waiting", message: "For DNS" },
          { type: "Stalled", status: "True", reason: "NoZone", message: "" },
        ],
      };
      await settle(op, "late", { v: 1 });
      await writeAs(op, "issuer", "late", theirs.late);
      await op.stop();
      await op.put("early", { v: 1 });
      await writeAs(op, "issuer", "early", theirs.early);
      await op.restart();
      for (const [name, conditions] of Object.entries(theirs)) {
        await op.put(name, { v: 2 });
        const cr = await op.until("App", name, ({ status }) => status.seen === 2);
        assert.deepEqual([cr.status.conditions, cr.status.observedGeneration], [conditions, undefined]);
      }
      await op.put("late", { v: "two" });
      await untilEvent(op, "RenderFailed", /toInt/);
      await op.assertQuiet();
      assert.deepEqual((await op.get("App", "late")).status.conditions, theirs.late);

      await untilEvent(op, "ReadyLeftAlone", /written by "issuer".* early /);
      const messages = (await op.events("ReadyLeftAlone")).map(({ message }) => message);
      await follow(cluster, messages.find((message) => message.includes(" early ")));
      await op.ready("early");
      await op.assertQuiet();
      await settle(op, "early", { v: 3 });
    });

    it("don't make ours theirs by being written beside them", async () => {
      const op = await operate(cluster, BOX, { crds: { App: { status } } });
      await op.put("a", { v: "one" });
      await op.condition("a", "Stalled");
      const extra = { type: "Audited", status: "True" };
      await writeAs(op, "auditor", "a", [...(await op.get("App", "a")).status.conditions, extra]);
      await settle(op, "a", { v: 1 });
      const cr = await op.get("App", "a");
      assert.deepEqual([condition(cr, "Audited"), condition(cr, "Stalled")], [extra, undefined]);
    });
  });
}
