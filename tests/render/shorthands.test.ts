import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { OfflineCluster } from "../../src/render/offline.ts";
import { runPipeline } from "../../src/render/pipeline.ts";
import { SHORTHANDS } from "../../src/compile/shorthands/mod.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compile, dedent, katalogOf, useOperator } from "../support/operator.ts";

const cluster = await useCluster();
const INSTANCE = "orkestra.orkspace.io/instance";
const WORKLOAD = "orkestra.orkspace.io/workload";

function box(children, block = "onReconcile") {
  return `operatorBox:\n  ${block}:\n${dedent(children).replace(/^/gm, "    ")}`;
}

/** The rendered manifests, by kind. */
async function render(children, spec = {}, observed = []) {
  const { revisions } = await compile(
    katalogOf(`name: app\napiTypes: { group: a.io, version: v1, kind: App }\n${box(children)}`),
  );
  const cr = { apiVersion: "a.io/v1", kind: "App", metadata: { name: "shop", namespace: "prod" }, spec };
  const { revision, world } = new OfflineCluster({ revisions, conversions: [] }).prepare(cr, observed);
  const { rendering, stall } = runPipeline(revision, cr, world).render({ is: "not run" });
  if (stall) throw stall;
  const manifests = rendering.children.flatMap(({ desired }) => desired?.manifest ?? []);
  return Object.fromEntries(manifests.map((manifest) => [manifest.kind, manifest]));
}

const EVERY_SHORTHAND = `
  deployments: [{ image: app, port: 80, env: { A: 1 }, resources: { limits: { cpu: 1, memory: 1024Mi } }, podAnnotations: {} }]
  daemonSets: [{ image: agent }]
  pods: [{ image: tool, serviceAccountName: "{{ .metadata.name }}-sa", after: [account] }]
  statefulSets: [{ image: db, volumeClaimTemplates: [{ storageSize: 1Gi, mountPath: /data }] }]
  jobs: [{ image: once }]
  cronJobs: [{ image: often, schedule: "0 0 1 1 *" }]
  services: [{ port: 80 }]
  ingresses: [{ host: shop.example.com, tls: { secretName: cert } }]
  configMaps: [{ data: { a: 1 } }]
  secrets: [{ data: { a: b } }]
  hpa: [{ scaleTargetRef: { kind: Deployment }, maxReplicas: 3, targetCPUUtilizationPercentage: 70 }]
  pdb: [{ maxUnavailable: 1 }]
  persistentVolumeClaims: [{ storage: 1Gi }]
  serviceAccounts: [{ id: account }]
  namespaces: [{}]
  roles: [{ rules: [{ apiGroups: [""], resources: [pods], verbs: [get] }] }]
  clusterRoles: [{ rules: [{ apiGroups: [""], resources: [nodes], verbs: [get] }] }]
  roleBindings: [{ subjects: [{ kind: ServiceAccount, name: a }] }]
  clusterRoleBindings: [{ subjects: [{ kind: Group, name: readers }] }]
  networkPolicies: [{ ingress: [{ from: [{ podSelector: {} }] }], egress: [] }]
  resourceQuotas: [{ hard: { count/replicationcontrollers: 10 } }]
  limitRanges: [{ limits: [{ type: Container, default: { cpu: 0.5 } }] }]`;

describe("shorthands", () => {
  it("are all accepted by the API server, quiet once made, and gone with the CR", async () => {
    assert.deepEqual(dedent(EVERY_SHORTHAND).match(/^\w+/gm).sort(), [...SHORTHANDS.keys()].sort());
    const op = await useOperator(cluster);
    await op.crd();
    await op.start(op.entry(box(EVERY_SHORTHAND)));
    await op.put("shop");
    await op.ready("shop");
    await op.assertQuiet();
    assert.equal(
      op.proxy.writes(({ apply, subresource, status }) => apply && !subresource && status < 300).length,
      SHORTHANDS.size,
    );
    await op.delete("App", "shop");
    await eventually(async () => assert.equal(await op.get("App", "shop"), undefined));
    assert.equal(await op.get("ClusterRole", `${op.namespace}-shop-cluster-role`), undefined);
  });

  it("have default names, with the CR's namespace at cluster scope", async () => {
    const names = Object.values(await render(EVERY_SHORTHAND)).map(({ metadata }) => metadata.name);
    const suffixes =
      "deployment daemonset pod job cronjob svc ingress config secret hpa pdb pvc sa role rolebinding netpol quota limits";
    const expected = [
      "shop",
      "prod-shop-ns",
      "prod-shop-cluster-role",
      "prod-shop-crb",
      ...suffixes.split(" ").map((suffix) => `shop-${suffix}`),
    ];
    assert.deepEqual(names.sort(), expected.sort());
  });

  it("expand the pod fields, and keep labels out of selectors", async () => {
    const { Deployment: { spec } } = await render(
      `
      deployments:
        - image: app
          port: "{{ .spec.port }}"
          labels: { team: a }
          env: [{ name: MODE, value: prod }, "{{ .spec.env }}"]
          probes: { readiness: { httpGet: { port: main } } }
          imagePullSecrets: [one, { name: two }]
          workingDirectory: /srv
          patch: { spec: { template: { spec: { containers: [{ name: proxy, image: envoy }, { name: main, tty: true }] } } } }`,
      { port: "8080", env: [{ name: "MODE", value: "test" }, { name: "N", value: 3 }] },
    );
    assert.deepEqual(Object.keys(spec.selector.matchLabels), [INSTANCE, WORKLOAD]);
    assert.deepEqual(spec.template.metadata.labels, { team: "a", ...spec.selector.matchLabels });
    assert.equal("replicas" in spec, false);
    assert.deepEqual(spec.template.spec, {
      imagePullSecrets: [{ name: "one" }, { name: "two" }],
      containers: [{
        name: "main",
        image: "app",
        ports: [{ name: "main", containerPort: 8080 }],
        env: [{ name: "MODE", value: "test" }, { name: "N", value: "3" }],
        workingDir: "/srv",
        readinessProbe: { httpGet: { port: "main" } },
        tty: true,
      }, { name: "proxy", image: "envoy" }],
    });
  });

  it("select the workload of the same name, else all of them, and never Job pods", async () => {
    const workloads = "deployments: [{ name: api, image: a }]\njobs: [{ image: j }]";
    const named = await render(
      `${workloads}\nservices: [{ name: api, port: 80, selector: { tier: web } }]\npdb: [{ minAvailable: 50% }]`,
    );
    const { matchLabels } = named.Deployment.spec.selector;
    assert.deepEqual(named.Service.spec.selector, { ...matchLabels, tier: "web" });
    assert.deepEqual(named.PodDisruptionBudget.spec, {
      minAvailable: "50%",
      selector: { matchLabels: { [INSTANCE]: matchLabels[INSTANCE] } },
    });
    assert.deepEqual(named.Job.spec.template.metadata.labels, {});
  });

  it("point at the CR's only Service, workload or role, and refuse to guess among several", async () => {
    const all = await render(EVERY_SHORTHAND);
    assert.deepEqual(all.Ingress.spec.rules[0].http.paths[0].backend.service, {
      name: "shop-svc",
      port: { name: "main" },
    });
    assert.deepEqual(all.Ingress.spec.tls, [{ hosts: ["shop.example.com"], secretName: "cert" }]);
    assert.deepEqual(all.HorizontalPodAutoscaler.spec.scaleTargetRef, {
      apiVersion: "apps/v1",
      kind: "Deployment",
      name: "shop-deployment",
    });
    assert.equal(all.RoleBinding.roleRef.name, "shop-role");
    assert.deepEqual(all.RoleBinding.subjects, [{ kind: "ServiceAccount", name: "a", namespace: "prod" }]);
    await assert.rejects(
      render("deployments: [{ image: a }]\nstatefulSets: [{ image: b }]\nhpa: [{ maxReplicas: 2 }]"),
      /hpa\[0\]\.scaleTargetRef .* more than one Deployment or StatefulSet/,
    );
  });

  it("mount claim templates, and name the one without a size", async () => {
    const declared =
      `statefulSets: [{ image: db, volumeClaimTemplates: [{ name: d, storageSize: "{{ .spec.size }}", mountPath: /d }] }]`;
    const { StatefulSet: { spec } } = await render(declared, { size: "2Gi" });
    assert.deepEqual(spec.template.spec.containers[0].volumeMounts, [{ name: "d", mountPath: "/d" }]);
    assert.deepEqual(spec.volumeClaimTemplates, [
      {
        metadata: { name: "d" },
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "2Gi" } } },
      },
    ]);
    await assert.rejects(render(declared), /The claim "d" needs "storageSize"/);
  });

  it("encode a Secret's data, over that of the Secret that it copies", async () => {
    const source = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "s", namespace: "infra" },
      type: "x/y",
      data: { a: "YQ==", b: "YQ==" },
    };
    const { Secret } = await render("secrets: [{ fromSecret: s, fromNamespace: infra, data: { b: 007 } }]", {}, [
      source,
    ]);
    assert.deepEqual([Secret.type, Secret.data, Secret.stringData], ["x/y", { a: "YQ==", b: btoa("007") }, undefined]);
  });
});
