import assert from "node:assert/strict";
import { it } from "node:test";
import { unreadiness } from "../../src/metadata/readiness.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useExample } from "./example.ts";

const cluster = await useCluster();

it("the platform example goes from a project to a guarded namespace to an application", async () => {
  const op = await useExample(cluster, "platform", {
    rewrite: (op, text) => text.replaceAll("platform-system", op.namespace).replaceAll("payments-staging", op.id),
  });
  const home = op.id;
  await op.run();
  const [project, environment, secret] = await op.samples();
  await op.apply(environment);
  assert.match(
    (await op.condition(home, "Reconciling", "True", "Environment")).message,
    /waiting for \.cross\.project/,
  );
  assert.equal(await op.get("Namespace", home), undefined);

  await op.apply(project);
  await op.apply(secret);
  await op.ready(home, "Environment");
  assert.equal((await op.get("Secret", "pull-secret", home)).type, "kubernetes.io/dockerconfigjson");
  assert.deepEqual((await op.get("NetworkPolicy", "same-namespace", home)).spec.ingress, [{
    from: [{ podSelector: {} }],
  }]);
  const asOwner = ["--namespace", home, "--as=member", "--as-group=payments-team"];
  await eventually(() => cluster.kubectl(["auth", "can-i", "create", `applications.${op.group}`, ...asOwner]));

  await op.apply((await op.samples("application.yaml"))[0]);
  const image = ({ spec }) => spec.template.spec.containers[0].image;
  const deployment = await op.until("Deployment", "checkout-deployment", () => true, home);
  assert.equal(image(deployment), "registry.example.com/payments/checkout:2.0.1");
  assert.deepEqual(deployment.spec.template.spec.imagePullSecrets, [{ name: "pull-secret" }]);

  await op.apply({ ...project, spec: { ...project.spec, cpu: "8", registry: "mirror.example.com" } });
  await op.until("ResourceQuota", "project", ({ spec }) => spec.hard["requests.cpu"] === "8", home);
  // Until the rollout is over, a Ready application may be one that has yet to report it.
  const hasMoved = (moved) => image(moved).startsWith("mirror.") && !unreadiness(moved);
  await op.until("Deployment", "checkout-deployment", hasMoved, home);
  await op.until("Application", "checkout", ({ status }) => status.conditions.length === 1, home);
  await op.assertQuiet();

  await op.delete("Environment", home);
  await eventually(async () => (await op.get("Namespace", home))?.status.phase !== "Active");
});
