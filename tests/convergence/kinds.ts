// The kinds whose changes are tried. Each has a base manifest, and features whose alternatives are laid over it.
// A feature made by `fixed` may be refused as immutable, and then the message must name one of the given fields.

function fixed(fields, ...alternatives) {
  return Object.assign(alternatives, { fields });
}

const spec = (...alternatives) => alternatives.map((spec) => ({ spec }));
const env = (...names) => names.map((name) => ({ name, value: `of ${name}` }));
const init = (...names) => names.map((name) => ({ name, image: "init:1" }));
const APP = { matchLabels: { app: "web" } };
const POD = {
  metadata: { labels: { app: "web", tier: "front" } },
  spec: { containers: [{ name: "web", image: "web:1" }] },
};

function podFeatures(wrap) {
  const pod = (...alternatives) => alternatives.map((spec) => wrap({ spec }));
  const container = (...alternatives) => pod(...alternatives.map((one) => ({ containers: [{ name: "web", ...one }] })));
  return {
    "image tag": container({}, { image: "web:latest" }, { image: "host:5000/web" }, { imagePullPolicy: "Never" }),
    account: pod({}, { serviceAccountName: "one" }, { serviceAccountName: "two" }),
    "order of variables": container({ env: [] }, { env: env("A", "B", "C") }, { env: env("C", "D", "A") }, {
      env: [{ name: "A", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
    }),
    "order of init containers": pod({}, { initContainers: init("a", "b") }, { initContainers: init("c", "b", "a") }),
    probe: container({}, { livenessProbe: { httpGet: { port: 80 } } }, {
      livenessProbe: { tcpSocket: { port: 80 }, periodSeconds: 3 },
    }),
    ports: container({ ports: [{ name: "http", containerPort: 80 }] }, { ports: [] }, {
      ports: [{ name: "dns", containerPort: 80, protocol: "UDP" }, { name: "http", containerPort: 81 }],
    }),
    volume: pod({}, { volumes: [{ name: "v" }] }, { volumes: [{ name: "v", configMap: { name: "c" } }] }),
    resources: container({ resources: {} }, { resources: { limits: {} } }, { resources: { limits: { cpu: "0.5" } } }),
    "node selector": pod({}, { nodeSelector: {} }, { nodeSelector: { disk: "ssd" } }),
  };
}

const IN_TEMPLATE = podFeatures((template) => ({ spec: { template } }));
const SOME_OF_POD = { "image tag": IN_TEMPLATE["image tag"], account: IN_TEMPLATE.account };
const SELECTOR = fixed(["spec.selector"], {}, { spec: { selector: { matchLabels: { tier: "front" } } } });
const RULE = { apiGroups: [""], resources: ["pods"], verbs: ["get"] };
const CLAIM = { accessModes: ["ReadWriteOnce"], storageClassName: "", resources: { requests: { storage: "2Gi" } } };
const PEER = [{ podSelector: APP }];

const BUILT_IN = {
  Deployment: {
    base: { spec: { paused: true, selector: APP, template: POD } },
    features: {
      ...IN_TEMPLATE,
      selector: SELECTOR,
      replicas: spec({}, { replicas: 0 }),
      strategy: spec({}, { strategy: { type: "Recreate" } }, { strategy: { rollingUpdate: { maxSurge: 3 } } }),
      annotations: [{}, { metadata: { annotations: { a: "b" }, labels: {} } }, { metadata: { labels: { c: "" } } }],
    },
  },
  StatefulSet: {
    base: { spec: { replicas: 0, selector: APP, template: POD } },
    features: {
      ...SOME_OF_POD,
      strategy: spec({}, { updateStrategy: { type: "OnDelete" } }, {
        updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 2 } },
      }),
      claims: fixed(
        ["spec.volumeClaimTemplates"],
        ...spec({}, { volumeClaimTemplates: [{ metadata: { name: "data" }, spec: CLAIM }] }),
      ),
      service: fixed(["spec.serviceName"], {}, { spec: { serviceName: "web" } }),
      management: fixed(["spec.podManagementPolicy"], {}, { spec: { podManagementPolicy: "Parallel" } }),
    },
  },
  DaemonSet: {
    base: { spec: { selector: APP, template: POD } },
    features: { account: IN_TEMPLATE.account, strategy: spec({}, { updateStrategy: { type: "OnDelete" } }) },
  },
  CronJob: {
    base: {
      spec: {
        schedule: "0 0 1 1 *",
        jobTemplate: { spec: { template: { spec: { ...POD.spec, restartPolicy: "Never" } } } },
      },
    },
    features: {
      "image tag": podFeatures((template) => ({ spec: { jobTemplate: { spec: { template } } } }))["image tag"],
      timing: spec({}, { suspend: true, timeZone: "Europe/Oslo" }),
    },
  },
  Pod: {
    base: { spec: { ...POD.spec, automountServiceAccountToken: false } },
    features: {
      image: spec({}, { containers: [{ name: "web", image: "web:2" }] }),
      variables: fixed(["spec.containers[web].env"], ...spec({}, { containers: [{ name: "web", env: env("A") }] })),
    },
  },
  Service: {
    base: { spec: { selector: { app: "web" }, ports: [{ name: "http", port: 80 }] } },
    features: {
      type: fixed(
        ["spec.clusterIP"],
        ...spec({}, { clusterIP: "None" }, { type: "NodePort", ipFamilyPolicy: "PreferDualStack" }, {
          type: "LoadBalancer",
          externalTrafficPolicy: "Local",
        }, {
          type: "ExternalName",
          externalName: "example.com",
        }),
      ),
      ports: spec({}, { ports: [{ name: "http", port: 81 }] }, {
        ports: [{ name: "http", targetPort: "web" }, { name: "dns", port: 80, protocol: "UDP" }],
      }),
      affinity: spec({}, { sessionAffinity: "ClientIP" }),
      selector: spec({}, { selector: { app: null } }),
    },
  },
  NetworkPolicy: {
    base: { spec: { podSelector: {} } },
    features: {
      directions: spec({}, { ingress: [{ from: PEER }], egress: [] }, { egress: [{ to: PEER }] }, {
        policyTypes: ["Egress"],
      }),
    },
  },
  Ingress: {
    base: {},
    features: {
      backend: spec(
        { defaultBackend: { service: { name: "web", port: { number: 80 } } } },
        { defaultBackend: { service: { name: "web", port: { name: "http" } } }, tls: [{ secretName: "tls" }] },
        { defaultBackend: { resource: { kind: "Bucket", name: "pages" } }, tls: [] },
      ),
    },
  },
  HorizontalPodAutoscaler: {
    base: { spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "none" }, maxReplicas: 3 } },
    features: {
      behavior: spec({}, { behavior: { scaleDown: { stabilizationWindowSeconds: 60 } } }, {
        behavior: { scaleUp: {} },
      }),
    },
  },
  PodDisruptionBudget: {
    base: { spec: { selector: APP } },
    features: { limit: spec({ minAvailable: 1 }, { maxUnavailable: "50%" }, {}) },
  },
  ConfigMap: {
    base: {},
    features: {
      data: fixed(["data", "binaryData"], {}, { data: {} }, { data: { k: "v", l: "" } }, { binaryData: { k: "dg==" } }),
      immutable: fixed(["immutable"], {}, { immutable: true }),
    },
  },
  Secret: {
    base: {},
    features: {
      data: [{ data: {} }, { stringData: { k: "v" } }, { data: { l: "dg==" } }],
      type: fixed(["type"], {}, { type: "example.com/token" }),
    },
  },
  PersistentVolumeClaim: {
    base: { spec: CLAIM },
    features: {
      modes: fixed(["spec.accessModes"], ...spec({}, { accessModes: ["ReadWriteMany"] })),
    },
  },
  ResourceQuota: {
    base: { spec: { hard: { pods: "1000" } } },
    features: { scopes: fixed(["spec.scopes"], {}, { spec: { scopes: ["Terminating"] } }) },
  },
  ServiceAccount: {
    base: {},
    features: { secrets: [{}, { imagePullSecrets: [{ name: "a" }], secrets: [{ name: "b" }] }, { secrets: [] }] },
  },
  Role: { base: {}, features: { rules: [{}, { rules: [] }, { rules: [RULE] }] } },
  RoleBinding: {
    base: { roleRef: { kind: "Role", name: "one" } },
    features: {
      role: [{}, { roleRef: { name: "two" } }],
      subjects: [{ subjects: [] }, { subjects: [{ kind: "User", name: "ci" }] }],
    },
  },
  StorageClass: {
    base: { provisioner: "example.com/none" },
    features: {
      parameters: fixed(["parameters"], {}, { parameters: { tier: "fast" } }),
      provisioner: fixed(["provisioner"], {}, { provisioner: "example.com/other" }),
      binding: fixed(["volumeBindingMode"], {}, { volumeBindingMode: "WaitForFirstConsumer" }),
    },
  },
  PersistentVolume: {
    base: { spec: { capacity: { storage: "1Gi" }, accessModes: ["ReadWriteOnce"], storageClassName: "unused" } },
    features: {
      source: fixed(["spec.hostPath.path"], ...spec({ hostPath: { path: "/a" } }, { hostPath: { path: "/b" } })),
    },
  },
  PriorityClass: { base: { value: 1 }, features: { value: fixed(["value"], {}, { value: 2 }) } },
};

const TEXT = { type: "string" };
const MAP = { type: "object", additionalProperties: TEXT };
const object = (properties, more) => ({ type: "object", properties, ...more });
const rule = (rule, message) => ({ "x-kubernetes-validations": [{ rule, message }] });

const TYPED = object({
  tags: MAP,
  needed: MAP,
  nested: object({ tags: MAP, size: { type: "integer" } }),
  tuning: object({ level: { ...TEXT, default: "low" }, cache: TEXT }),
  steps: {
    type: "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["name"],
    items: object({ name: TEXT, tags: MAP }, { required: ["name"] }),
  },
  zones: { type: "array", "x-kubernetes-list-type": "set", items: TEXT },
  source: object({ git: object({ url: TEXT, ref: { ...TEXT, default: "main" } }), oci: object({ image: TEXT }) }, {
    oneOf: [{ required: ["git"] }, { required: ["oci"] }],
  }),
  engine: { ...TEXT, ...rule("self == oldSelf", "pick it wisely") },
  disk: { type: "integer", ...rule("self >= oldSelf", "only grows") },
}, { required: ["needed"], ...rule("!has(oldSelf.engine) || has(self.engine)", "keep what you picked") });

const SHAPES = {
  map: spec({}, { tags: {} }, { tags: { a: "1" } }, { tags: { b: "2" } }),
  "required map": spec({}, { needed: { a: "1" } }),
  "nested map": spec({ nested: {} }, { nested: { tags: {} } }, { nested: { tags: { a: "1" }, size: 1 } }),
  defaults: spec({}, { tuning: {} }, { tuning: { cache: "big" } }, { tuning: { level: "high" } }),
  list: spec({ steps: [] }, { steps: [{ name: "a", tags: { a: "1" } }, { name: "b" }] }, {
    steps: [{ name: "b" }, { name: "a", tags: {} }],
  }),
  set: spec({ zones: [] }, { zones: ["a", "b"] }, { zones: ["c", "b", "a"] }),
  union: spec({}, { source: { git: { url: "u" } } }, { source: { oci: { image: "i" } } }),
};

const CUSTOM = {
  Typed: {
    schema: TYPED,
    base: { spec: { needed: {}, disk: 2 } },
    features: {
      ...SHAPES,
      engine: fixed(["spec.engine"], ...spec({}, { engine: "one" }, { engine: "two" })),
      disk: fixed(["spec.disk"], ...spec({}, { disk: 3 })),
    },
  },
  Untyped: {
    schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
    base: { spec: {} },
    features: {
      ...SHAPES,
      type: spec({ any: { a: { b: 1 } } }, { any: [{ a: 1 }] }, { any: "text" }, { any: { a: 1 } }),
    },
  },
};

export const KINDS = { ...BUILT_IN, ...CUSTOM };
