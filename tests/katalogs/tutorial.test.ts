import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { it } from "node:test";
import { parse } from "yaml";
import { useCluster } from "../support/cluster.ts";
import { compile, useOperator } from "../support/operator.ts";

const cluster = await useCluster();

it("the tutorial's operator does what the tutorial says", async () => {
  const op = await useOperator(cluster);
  const page = await readFile(new URL("../../docs/tutorial.md", import.meta.url), "utf8");
  const [katalog, cr] = [...page.replaceAll("tutorial.example.com", op.group).matchAll(/```yaml\n(.*?)```/gs)].map((
    [, text],
  ) => text);
  await op.install((await compile(katalog)).revisions[0].entry.crd);
  await op.start(katalog);
  await op.apply(parse(cr));
  await op.ready("sessions", "Cache");
  const { clusterIP } = (await op.get("Service", "sessions-svc")).spec;
  assert.equal((await op.get("Cache", "sessions")).status.address, `${clusterIP}:6379`);

  await op.patch("Cache", "sessions", { spec: { exposed: true } });
  await op.until("Service", "sessions-public");
  await op.patch("Cache", "sessions", { spec: { exposed: false } });
  await op.gone("Service", "sessions-public");
  await op.patch("Cache", "sessions", { spec: { megabytes: 9000 } });
  assert.match(
    (await op.condition("sessions", "Stalled", "True", "Cache")).message,
    /spec\.megabytes must be at most 4096/,
  );
  await op.delete("Cache", "sessions");
  await op.gone("Cache", "sessions");
  assert.match(op.proxy.writes({ verb: "delete" }).at(-1).path, /secrets/);
});
