// Values that the API server refuses, each beside neighbours that it takes.
// A row is a field, the refused values and the accepted ones. "|" separates them, and "~" leaves the field out.
const POD = "{ containers: [{ name: c, image: i }] }";
const TEMPLATE = `{ metadata: { labels: { app: a } }, spec: ${POD} }`;
const WORKLOAD = `selector: { matchLabels: { app: a } }, template: ${TEMPLATE}`;
const JOB = "{ template: { spec: { restartPolicy: Never, containers: [{ name: c, image: i }] } } }";
const CLAIM = "{ accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }";
const BACKEND = "{ service: { name: s, port: { number: 80 } } }";
const RBAC = "rbac.authorization.k8s.io";
const long = (length) => "a".repeat(length);

/** By "apiVersion kind [path]": a sound manifest, and rows for the fields below that path. */
export const MANIFESTS = {
  "v1 ConfigMap": ["", [
    [
      "metadata.labels",
      `{a b: x}|{/a: x}|{A.io/b: x}|{a/b/c: x}|{${long(64)}: x}|{a-: x}|{"": x}`,
      `{a.io/B_c: x}|{${long(63)}: x}|{${long(70)}.io/b: x}`,
    ],
    ["metadata.labels.a", `a b|a/b|-a|"a:b"|${long(64)}`, `""|1.10|A_b|true|${long(63)}`],
    ["metadata.annotations", "{a b: x}|{a/: x}|{a_b/c: x}", '{A.io/b: "any text: /"}'],
    ["metadata.finalizers", "[a b]", "[]"],
    [
      "metadata.ownerReferences",
      "[{ apiVersion: v1, kind: Pod, name: p }]",
      "[{ apiVersion: v1, kind: Pod, name: p, uid: u }]",
    ],
    ["data", '{a/b: x}|{a b: x}|{..a: x}|{.: x}|{"a:b": x}', "{.a: x}|{A_b-c.d: x}|{a..b: x}"],
    ["binaryData", "{a: not base64}|{a/b: YQ==}", "{a: YQ==}"],
  ]],
  "v1 Secret": ["", [
    ["data", "{a: hunter2}|{a/b: YQ==}", '{a: YQ==}|{a: "YWFh\\nYQ==\\n"}|{a: ""}'],
    ["stringData", "{a b: x}", "{a: hunter2}"],
    [
      "type",
      "kubernetes.io/tls|kubernetes.io/dockerconfigjson|kubernetes.io/ssh-auth|kubernetes.io/dockercfg|kubernetes.io/basic-auth|kubernetes.io/service-account-token",
      "Opaque|example.com/mine",
    ],
  ]],
  "v1 Pod": [`spec: ${POD}`, [
    ["spec", "~", ""],
    [
      "spec.containers",
      "~|[]|[{ name: c, image: i }, { name: c, image: j }]",
      "[{ name: c, image: i }, { name: d, image: i }]",
    ],
    ["spec.initContainers", "[{ name: c, image: i }]|[{ name: d }]", "[{ name: d, image: i }]"],
    ["spec.containers.0.volumeMounts", "[{ name: v, mountPath: /a }]", "[]"],
  ]],
  "apps/v1 Deployment spec.template.spec.containers.0": [
    `spec: { ${WORKLOAD.replace("containers:", "volumes: [{ name: v, emptyDir: {} }], containers:")} }`,
    [
      ["name", `~|A|a_b|a.b|${long(64)}`, `1a|${long(63)}`],
      ["image", '~|""', "Any Thing"],
      ["imagePullPolicy", "always", 'Always|IfNotPresent|Never|""'],
      ["terminationMessagePolicy", "Logs", "File|FallbackToLogsOnError"],
      [
        "ports.0",
        "{ name: a }|{ containerPort: 0 }|{ containerPort: 65536 }|{ containerPort: 1, hostPort: 70000 }|{ containerPort: 1, protocol: tcp }",
        "{ containerPort: 65535, hostPort: 0, protocol: SCTP }",
      ],
      [
        "ports",
        `[{ containerPort: 1, name: ${
          long(16)
        } }]|[{ containerPort: 1, name: "80" }]|[{ containerPort: 1, name: a--b }]|[{ containerPort: 1, name: a }, { containerPort: 2, name: a }]`,
        `[{ containerPort: 1, name: ${long(15)} }, { containerPort: 2, name: 8-a }, { containerPort: 3 }]`,
      ],
      [
        "env.0",
        '{ value: a }|{ name: "a=b" }|{ name: a, valueFrom: {} }|{ name: a, value: b, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }',
        '{ name: 1 a.b }|{ name: a, value: "", valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }',
      ],
      [
        "env",
        "[{ name: a, valueFrom: { secretKeyRef: { name: s } } }]|[{ name: a, valueFrom: { secretKeyRef: { key: k } } }]|[{ name: a, valueFrom: { configMapKeyRef: { name: s_, key: k } } }]|[{ name: a, valueFrom: { configMapKeyRef: { name: s, key: k/l } } }]",
        "[{ name: a, valueFrom: { secretKeyRef: { name: s.t, key: K_1 } } }]",
      ],
      [
        "env",
        "[{ name: a, valueFrom: { fieldRef: { fieldPath: status.podIp } } }]|[{ name: a, valueFrom: { fieldRef: {} } }]|[{ name: a, valueFrom: { resourceFieldRef: {} } }]",
        `[{ name: a, valueFrom: { fieldRef: { fieldPath: "metadata.labels['a']" } } }]|[{ name: a, valueFrom: { resourceFieldRef: { resource: limits.cpu } } }]`,
      ],
      [
        "envFrom.0",
        '{}|{ secretRef: {} }|{ configMapRef: {} }|{ secretRef: { name: a }, configMapRef: { name: a } }|{ prefix: "=", secretRef: { name: a } }',
        "{ prefix: A_, secretRef: { name: a } }",
      ],
      [
        "resources.limits",
        "{ mem: 1Gi }|{ gpu: 1 }|{ cpu: -1 }",
        "{ cpu: 0, memory: 1e3, ephemeral-storage: 1G, nvidia.com/gpu: 1 }",
      ],
      [
        "resources",
        "{ requests: { cpu: 2 }, limits: { cpu: 1500m } }|{ requests: { memory: 1Gi }, limits: { memory: 1G } }|{ requests: { memory: -1Ki } }",
        "{ requests: { cpu: 0.7, memory: 1024Mi }, limits: { cpu: 700m, memory: 1Gi } }|{ requests: { cpu: 900u }, limits: { cpu: 100u } }",
      ],
      [
        "volumeMounts.0",
        "{ name: w, mountPath: /a }|{ name: v }|{ name: v, mountPath: /a, subPath: /b }|{ name: v, mountPath: /a, subPath: b/../c }|{ name: v, mountPath: /a, subPath: b, subPathExpr: c }|{ name: v, mountPath: /a, mountPropagation: Both }",
        "{ name: v, mountPath: a, subPath: b..c }",
      ],
      [
        "volumeMounts",
        "[{ name: v, mountPath: /a }, { name: v, mountPath: /a }]",
        "[{ name: v, mountPath: /a }, { name: v, mountPath: /b }]",
      ],
      [
        "readinessProbe",
        "{}|{ periodSeconds: 5 }|{ exec: {} }|{ exec: { command: [a] }, tcpSocket: { port: 1 } }|{ grpc: {} }|{ tcpSocket: {} }",
        "{ exec: { command: [a] }, successThreshold: 2 }|{ grpc: { port: 1 } }",
      ],
      [
        "readinessProbe.httpGet",
        "{ path: / }|{ port: 0 }|{ port: HTTP }|{ port: 80, scheme: http }",
        '{ port: http }|{ port: "80", scheme: HTTPS }',
      ],
      [
        "livenessProbe",
        "{ grpc: { port: 1 }, successThreshold: 2 }|{ grpc: { port: 1 }, timeoutSeconds: -1 }|{ grpc: { port: 1 }, initialDelaySeconds: -1 }|{ grpc: { port: 1 }, periodSeconds: -1 }|{ grpc: { port: 1 }, failureThreshold: -1 }",
        "{ grpc: { port: 1 }, successThreshold: 0, timeoutSeconds: 0 }",
      ],
      ["startupProbe", "{ grpc: { port: 1 }, successThreshold: 2 }", "{ grpc: { port: 1 }, successThreshold: 1 }"],
      [
        "ports",
        "[{ containerPort: 1, name: a }, { containerPort: 1, name: b }]",
        "[{ containerPort: 1 }, { containerPort: 1 }]|[{ containerPort: 1, name: a }, { containerPort: 1, protocol: UDP }]",
      ],
      ["envFrom.0", "{ secretRef: { name: a_b } }|{ configMapRef: { name: A } }", "{ secretRef: { name: a- } }"],
      ["resources.requests", "{ nvidia.com/gpu: 1 }|{ cpu: 1, hugepages-2Mi: 2Mi }", "{ kubernetes.io/a: 1 }"],
      ["readinessProbe.httpGet", "{ port: 1, httpHeaders: [{ value: a }] }", "{ port: 1, httpHeaders: [{ name: a }] }"],
      ["volumeDevices.0", "{ name: v }", ""],
      ["lifecycle.preStop", "{}", "{ sleep: { seconds: 1 } }"],
      [
        "securityContext",
        "{ runAsUser: -1 }|{ runAsGroup: 2147483648 }|{ seccompProfile: {} }|{ seccompProfile: { type: Default } }|{ appArmorProfile: { type: Localhost } }",
        "{ runAsUser: 0, seccompProfile: { type: RuntimeDefault } }",
      ],
    ],
  ],
  "apps/v1 Deployment spec.template.spec": [`spec: { ${WORKLOAD} }`, [
    ["activeDeadlineSeconds", "1", ""],
    ["restartPolicy", "Never|always", "Always"],
    ["os.name", "Linux", "linux"],
    ["readinessGates.0", "{}|{ conditionType: a b }", "{ conditionType: a.io/B }"],
    ["securityContext.sysctls.0", "{ value: a }", "{ name: a.b }"],
    [
      "tolerations.0",
      "{ key: a, value: a b }|{ key: a, tolerationSeconds: 0 }",
      "{ key: a, effect: NoExecute, tolerationSeconds: 5 }",
    ],
    [
      "volumes.0",
      ["secret: {}", "configMap: {}", "serviceAccountToken: {}", "downwardAPI: { items: [{ path: a }] }"]
        .map((source) => `{ name: a, projected: { sources: [{ ${source} }] } }`).join("|"),
      "{ name: a, projected: { sources: [{ secret: { name: s } }, { configMap: { name: c } }, { serviceAccountToken: { path: t } }] } }|{ name: a, downwardAPI: { items: [{ path: a, fieldRef: { fieldPath: metadata.name } }] } }",
    ],
    ["dnsPolicy", "Cluster|None", "Default|ClusterFirstWithHostNet"],
    ["nodeSelector", "{ a b: c }|{ a: b c }", "{ kubernetes.io/os: linux }"],
    ...["serviceAccountName", "priorityClassName", "runtimeClassName", "nodeName"].map((key) => [key, "a_b", "a.b"]),
    ...["hostname", "subdomain"].map((key) => [key, "a.b", 'a-b|""']),
    [
      "securityContext",
      "{ fsGroup: -1 }|{ fsGroupChangePolicy: Never }",
      "{ fsGroup: 0, fsGroupChangePolicy: OnRootMismatch }",
    ],
    [
      "hostAliases.0",
      "{ ip: host }|{ ip: 10.0.0.1, hostnames: [A_] }",
      '{ ip: "::1", hostnames: [a.b] }|{ ip: 010.0.0.1 }',
    ],
    [
      "tolerations.0",
      "{ key: a b }|{ key: a, effect: Never }|{ key: a, operator: In }|{ key: a, operator: Exists, value: b }|{ effect: NoSchedule }",
      "{ operator: Exists }|{ key: a, value: b, effect: NoExecute }",
    ],
    [
      "topologySpreadConstraints.0",
      "{ topologyKey: a, whenUnsatisfiable: DoNotSchedule }|{ maxSkew: 0, topologyKey: a, whenUnsatisfiable: DoNotSchedule }|{ maxSkew: 1, topologyKey: a, whenUnsatisfiable: No }",
      "{ maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway }",
    ],
    [
      "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution",
      "{}|{ nodeSelectorTerms: [{ matchExpressions: [{ key: a, operator: Equals, values: [b] }] }] }|{ nodeSelectorTerms: [{ matchExpressions: [{ key: a, operator: Gt }] }] }",
      '{ nodeSelectorTerms: [{ matchExpressions: [{ key: a, operator: Gt, values: ["1"] }], matchFields: [{ key: metadata.name, operator: In, values: [n] }] }] }',
    ],
    [
      "affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.0",
      "{ preference: {} }|{ weight: 101, preference: {} }",
      "{ weight: 100, preference: {} }",
    ],
    [
      "affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.0",
      "{ weight: 0, podAffinityTerm: { topologyKey: a } }|{ weight: 1 }|{ weight: 1, podAffinityTerm: {} }|{ weight: 1, podAffinityTerm: { topologyKey: a, namespaces: [A] } }|{ weight: 1, podAffinityTerm: { topologyKey: a, labelSelector: { matchLabels: { a: b c } } } }",
      "{ weight: 1, podAffinityTerm: { topologyKey: a } }",
    ],
    [
      "volumes",
      "[{ name: a }, { name: a }]|[{ name: a.b }]|[{ name: a, emptyDir: {}, secret: { secretName: s } }]",
      "[{ name: a }, { name: b }]",
    ],
    [
      "volumes.0",
      "{ name: a, configMap: {} }|{ name: a, secret: {} }|{ name: a, persistentVolumeClaim: {} }|{ name: a, hostPath: {} }|{ name: a, hostPath: { path: /a, type: Folder } }|{ name: a, nfs: { path: /a } }|{ name: a, csi: {} }|{ name: a, ephemeral: {} }|{ name: a, emptyDir: { sizeLimit: -1 } }",
      '{ name: a, hostPath: { path: /a, type: "" } }|{ name: a, configMap: { name: A_ } }',
    ],
    [
      "volumes.0",
      "{ name: a, secret: { secretName: s, defaultMode: 644 } }|{ name: a, configMap: { name: c, items: [{ key: k }] } }|{ name: a, configMap: { name: c, items: [{ key: k, path: /p }] } }",
      "{ name: a, secret: { secretName: s, defaultMode: 420, items: [{ key: k, path: p/q }] } }",
    ],
  ]],
  "apps/v1 Deployment": [`spec: { ${WORKLOAD} }`, [
    ["spec", "~", ""],
    [
      "spec.selector",
      "~|{}|{ matchLabels: {} }|{ matchLabels: { app: b } }|{ matchLabels: { app: a, tier: b } }",
      "{ matchExpressions: [{ key: app, operator: Exists }] }",
    ],
    [
      "spec.selector.matchExpressions.0",
      "{ key: app }|{ key: app, operator: in, values: [a] }|{ key: app, operator: In }|{ key: app, operator: Exists, values: [a] }|{ key: a b, operator: DoesNotExist }|{ key: app, operator: NotIn, values: [a b] }",
      "{ key: app, operator: In, values: [a] }",
    ],
    ["spec.template", "~", ""],
    ["spec.template.spec", "~", ""],
    [
      "spec.template.metadata",
      "~|{ labels: { app: a, b c: d } }|{ labels: { app: a }, annotations: { b c: d } }",
      "{ name: A_, labels: { app: a, b: c } }",
    ],
    ...["replicas", "minReadySeconds", "revisionHistoryLimit"].map((key) => [`spec.${key}`, "-1", "0"]),
    ["spec.strategy", "{ type: Rolling }|{ type: Recreate, rollingUpdate: { maxSurge: 1 } }", "{ type: Recreate }"],
    [
      "spec.strategy.rollingUpdate",
      "{ maxSurge: one }|{ maxSurge: -1 }|{ maxUnavailable: 101% }|{ maxSurge: 0, maxUnavailable: 0% }",
      "{ maxSurge: 200%, maxUnavailable: 0 }",
    ],
  ]],
  "apps/v1 ReplicaSet": [`spec: { ${WORKLOAD} }`, [["spec.selector", "~|{ matchLabels: { app: b } }", ""]]],
  "apps/v1 DaemonSet": [`spec: { ${WORKLOAD} }`, [
    ["spec.selector", "~|{}|{ matchLabels: { app: b } }", ""],
    ["spec.template.spec.activeDeadlineSeconds", "1", ""],
    ["spec.updateStrategy.type", "Recreate", "OnDelete"],
  ]],
  "apps/v1 StatefulSet": [`spec: { ${WORKLOAD}, volumeClaimTemplates: [{ metadata: { name: d }, spec: ${CLAIM} }] }`, [
    ["spec.selector", "~|{}|{ matchLabels: { app: b } }", ""],
    ["spec.serviceName", "a_b|a.b", "a"],
    ["spec.podManagementPolicy", "Ordered", "Parallel"],
    ["spec.updateStrategy.type", "Rolling", "OnDelete"],
    [
      "spec.updateStrategy",
      "{ type: OnDelete, rollingUpdate: { partition: 1 } }|{ rollingUpdate: { partition: -1 } }",
      "{ rollingUpdate: { partition: 9 } }",
    ],
    [
      "spec.persistentVolumeClaimRetentionPolicy",
      "{ whenDeleted: Keep }|{ whenScaled: delete }",
      "{ whenScaled: Delete }",
    ],
    ["spec.template.spec.containers.0.image", "~", ""],
    ["spec.template.spec.containers.0.name", "A_", ""],
    ["spec.template.spec.containers.0.volumeMounts", "[{ name: e, mountPath: /a }]", "[{ name: d, mountPath: /a }]"],
    [
      "spec.volumeClaimTemplates.0.spec",
      "~|{ accessModes: [ReadWriteOnce] }|{ resources: { requests: { storage: 1 } } }",
      "",
    ],
    ["spec.volumeClaimTemplates.0.metadata.name", "~|my_data|a.b", "e"],
    ["spec.template.spec.activeDeadlineSeconds", "1", ""],
    ["spec.volumeClaimTemplates.0.metadata.labels", "", "{ a b: c }"],
  ]],
  "batch/v1 Job": [`spec: ${JOB}`, [
    ["spec", "~|{}", ""],
    ["spec.template.spec.restartPolicy", "~|Always", "OnFailure"],
    ["spec.template.spec.containers.0.volumeMounts", "[{ name: v, mountPath: /a }]", ""],
    ...["backoffLimit", "completions", "parallelism", "activeDeadlineSeconds", "ttlSecondsAfterFinished"]
      .map((key) => [`spec.${key}`, "-1", "0"]),
    ["spec.completionMode", "indexed", "NonIndexed"],
  ]],
  "batch/v1 CronJob": [`spec: { schedule: "@daily", jobTemplate: { spec: ${JOB} } }`, [
    [
      "spec.schedule",
      '~|""|61 * * * *|0 24 * * *|0 0 0 * *|0 0 * 13 *|0 0 * * 7|0 0 * *|0 0 0 * * *|5-1 * * * *|0/0 * * * *|1/2/3 * * * *|1-2-3 * * * *|0 0 L * *|0 0 * * monday|0 jan * * *|0 0 * * 1#2|-1 * * * *|daily',
      '59 23 31 12 6|0 0 ? JAN-dec Mon,fri|0-30/5,45 1/2 * * *|"*/90 * * * *"|" 0  0 * * * "|1,,2, * * * *|+5 007 * * *|"*-5 * * * *"|0 0 31 2 *',
    ],
    [
      "spec.schedule",
      '"@Daily"|"@reboot"|"@every day"|"@every 1d"|"@daily "|TZ=UTC 0 0 * * *|CRON_TZ=UTC 0 0 * * *',
      '"@midnight"|"@every 1h30m"|"@every -1s"',
    ],
    [
      "spec.timeZone",
      'Mars/Base|Local|europe/berlin|Europe/berlin|utc|PST|"+01:00"|UTC+1|CEST',
      "Europe/Berlin|UTC|Etc/GMT+5|US/Pacific|Asia/Kolkata|Europe/Kyiv|EST5EDT|CET|Factory|America/Argentina/Buenos_Aires",
    ],
    ["spec.jobTemplate", "~|{}", ""],
    ["spec.jobTemplate.metadata.labels", "", "{ a b: c }"],
    ["spec.jobTemplate.spec.template.spec.restartPolicy", "~", ""],
    ["spec.concurrencyPolicy", "forbid", "Forbid"],
    ...["startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"]
      .map((key) => [`spec.${key}`, "-1", "0"]),
  ]],
  "v1 Service": ["spec: { ports: [{ port: 80 }] }", [
    [
      "spec",
      "~|{ selector: { a: b } }|{ ports: [] }|{ type: NodePort }|{ type: ExternalName }|{ type: ExternalName, externalName: a_b }",
      "{ clusterIP: None }|{ clusterIPs: [None], clusterIP: None }|{ type: ExternalName, externalName: a.b. }",
    ],
    ["spec.type", "Headless|clusterip", "NodePort|LoadBalancer"],
    ["spec.selector", "{ a b: c }|{ a: b c }", "{}"],
    ["spec.clusterIP", "none", 'None|""'],
    ["spec.externalIPs", "[host]", "[192.0.2.1]"],
    [
      "spec.ports",
      "[{ port: 1 }, { port: 2, name: b }]|[{ port: 1, name: a }, { port: 2, name: a }]",
      "[{ port: 1, name: a }, { port: 2, name: b }]",
    ],
    [
      "spec.ports.0",
      "{ targetPort: 1 }|{ port: 0 }|{ port: 65536 }|{ port: 1, name: A }|{ port: 1, targetPort: 65536 }|{ port: 1, targetPort: a_b }|{ port: 1, protocol: HTTP }|{ port: 1, nodePort: 30001 }",
      `{ port: 1, name: ${long(63)}, targetPort: 0, nodePort: 0 }|{ port: 1, name: "80", targetPort: web }`,
    ],
    [
      "spec.ports",
      "[{ port: 1, name: a }, { port: 1, name: b, protocol: TCP }]|[{ port: 1, appProtocol: a b }]",
      "[{ port: 1, name: a }, { port: 1, name: b, protocol: UDP }]|[{ port: 1, appProtocol: kubernetes.io/h2c }]",
    ],
    ["spec", "{ type: LoadBalancer, clusterIP: None, ports: [{ port: 1 }] }", "{ type: ClusterIP, clusterIP: None }"],
    ["spec.sessionAffinity", "Cookie", "ClientIP"],
    ["spec.internalTrafficPolicy", "local", "Local"],
    ["spec.ipFamilyPolicy", "Dual", "PreferDualStack"],
    [
      "spec",
      "{ type: NodePort, externalTrafficPolicy: local, ports: [{ port: 1 }] }",
      "{ type: NodePort, externalTrafficPolicy: Local, ports: [{ port: 1 }] }",
    ],
  ]],
  "networking.k8s.io/v1 Ingress": [
    `spec: { rules: [{ http: { paths: [{ path: /, pathType: Prefix, backend: ${BACKEND} }] } }] }`,
    [
      ["spec", "~|{}", `{ defaultBackend: ${BACKEND} }|{ rules: [{ host: a }] }`],
      ["spec.ingressClassName", "A_", "a.b"],
      ["spec.tls.0", "{ hosts: [A_] }|{ secretName: A_ }", '{ hosts: ["*.a.b"], secretName: a }|{}'],
      ["spec.rules.0.host", '"https://a.b"|A.b|"*"|a.*.b|10.0.0.1|"a.b:80"', '"*.a.b"|""'],
      ["spec.rules.0.http.paths", "~|[]", ""],
      ["spec.rules.0.http.paths.0.path", "~|api", "/api"],
      ["spec.rules.0.http.paths.0.pathType", "~|prefix", "ImplementationSpecific"],
      ["spec.rules.0.http.paths.0.backend", "~|{}", "{ resource: { apiGroup: a.b, kind: K, name: n } }"],
      ["spec.rules.0.http.paths.0.backend.service.name", "~|a_b", ""],
      [
        "spec.rules.0.http.paths.0.backend.service.port",
        "~|{}|{ number: 0 }|{ number: 65536 }|{ name: A }|{ name: a, number: 1 }",
        "{ name: a, number: 0 }",
      ],
    ],
  ],
  "networking.k8s.io/v1 NetworkPolicy": ["spec: { podSelector: {} }", [
    ["spec.podSelector", "{ matchLabels: { a: b c } }", "~"],
    ["spec.policyTypes", "[ingress]", "[Egress]"],
    [
      "spec.ingress.0.ports.0",
      "{ port: 0 }|{ port: a_b }|{ protocol: ICMP }|{ port: 1, endPort: 65536 }|{ endPort: 5 }",
      "{ port: 1, endPort: 5 }|{ port: web }|{ protocol: UDP }",
    ],
    [
      "spec.ingress.0.from.0",
      "{}|{ ipBlock: {} }|{ ipBlock: { cidr: 10.0.0.0 } }|{ ipBlock: { cidr: 10.0.0.0/33 } }|{ ipBlock: { cidr: 10.0.0.0/8, except: [a] } }|{ ipBlock: { cidr: 10.0.0.0/8 }, podSelector: {} }",
      '{ podSelector: {}, namespaceSelector: {} }|{ ipBlock: { cidr: "::/0" } }|{ ipBlock: { cidr: 010.0.0.1/8 } }',
    ],
  ]],
  "v1 PersistentVolumeClaim": [`spec: ${CLAIM}`, [
    ["spec", "~", ""],
    ["spec.accessModes", "~|[]|[RWO]", "[ReadWriteOncePod]|[ReadOnlyMany, ReadWriteMany]"],
    ["spec.resources", "~|{ limits: { storage: 1Gi } }|{ requests: { storage: 0 } }", "{ requests: { storage: 1 } }"],
    ["spec.storageClassName", "A_", '""'],
    ["spec.volumeMode", "block", "Block"],
  ]],
  "v1 PersistentVolume": [
    "spec: { accessModes: [ReadWriteOnce], capacity: { storage: 1Gi }, hostPath: { path: /a } }",
    [
      ["spec.accessModes", "~", ""],
      ["spec.hostPath", "~", ""],
      ["spec.capacity", "~|{ storage: 0 }", ""],
      ["spec.persistentVolumeReclaimPolicy", "Keep", "Retain"],
    ],
  ],
  "storage.k8s.io/v1 StorageClass": ["provisioner: a.b/c", [
    ["provisioner", "~", ""],
    ["reclaimPolicy", "Recycle", "Retain"],
    ["volumeBindingMode", "Later", "WaitForFirstConsumer"],
  ]],
  "v1 ResourceQuota": ["", [
    ["spec.hard.pods", "-1", "0"],
    [
      "spec.hard",
      "{ cpus: 1 }|{ deployments: 1 }|{ limits.storage: 1 }",
      "{ cpu: 1, limits.memory: 1, requests.ephemeral-storage: 1, requests.storage: 1, hugepages-2Mi: 1, requests.hugepages-2Mi: 1, count/jobs.batch: 1, services: 1, services.nodeports: 1, services.loadbalancers: 1, replicationcontrollers: 1, resourcequotas: 1, secrets: 1, configmaps: 1, persistentvolumeclaims: 1 }",
    ],
  ]],
  "v1 Endpoints": ["subsets: [{ addresses: [{ ip: 192.0.2.1 }] }]", [
    ["subsets.0.addresses.0.ip", "~|host", ""],
    ["subsets.0.ports.0", "{}|{ port: 0 }|{ port: 1, name: A }|{ port: 1, protocol: tcp }", "{ port: 1 }"],
  ]],
  "discovery.k8s.io/v1 EndpointSlice": ["addressType: IPv4", [
    ["addressType", "~|ipv4", "IPv6"],
    ["endpoints.0", "{}", "{ addresses: [192.0.2.1] }"],
  ]],
  "networking.k8s.io/v1 IngressClass": ["spec: { controller: a.io/b }", [["spec", "~|{}", ""]]],
  "v1 LimitRange": ["", [["spec.limits.0", "{}|{ type: container }", "{ type: Container }|{ type: a.b/c }"]]],
  "autoscaling/v1 HorizontalPodAutoscaler": [
    "spec: { scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: a }, maxReplicas: 2 }",
    [
      ["spec.maxReplicas", "~|0", "1"],
    ],
  ],
  "autoscaling/v2 HorizontalPodAutoscaler": [
    "spec: { scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: a }, maxReplicas: 2 }",
    [
      ["spec", "~", ""],
      ["spec.scaleTargetRef", "~|{ kind: Deployment }|{ name: a }", ""],
      ["spec.maxReplicas", "~|0", "1"],
      ["spec.minReplicas", "-1|3", "2"],
      [
        "spec.metrics.0",
        "{ type: ContainerResource }|{ type: Resource, resource: { name: cpu, target: { type: Utilization } } }|{ type: Pods, pods: { target: { type: AverageValue, averageValue: 1 } } }|{ type: External, external: { metric: { name: a } } }|{ type: Object, object: { metric: { name: a }, target: { type: Value, value: 1 } } }|{ type: ContainerResource, containerResource: { name: cpu, target: { type: AverageValue, averageValue: 1 } } }",
        "{ type: Pods, pods: { metric: { name: a }, target: { type: AverageValue, averageValue: 1 } } }|{ type: External, external: { metric: { name: a }, target: { type: Value, value: 1 } } }|{ type: Object, object: { describedObject: { kind: Service, name: a }, metric: { name: a }, target: { type: Value, value: 1 } } }|{ type: ContainerResource, containerResource: { name: cpu, container: c, target: { type: AverageValue, averageValue: 1 } } }",
      ],
      [
        "spec.behavior.scaleUp.policies.0",
        "{ type: Pods, value: 1 }|{ type: Pods, value: 1, periodSeconds: 1801 }|{ type: pods, value: 1, periodSeconds: 1 }",
        "{ type: Percent, value: 1, periodSeconds: 1800 }",
      ],
      [
        "spec.metrics.0",
        "{}|{ type: CPU }|{ type: Resource }|{ type: Pods }|{ type: Resource, resource: { name: cpu } }|{ type: Resource, resource: { name: cpu, target: { type: Percent, averageUtilization: 1 } } }|{ type: Resource, resource: { name: cpu, target: { type: Utilization, averageUtilization: 0 } } }",
        "{ type: Resource, resource: { name: cpu, target: { type: Utilization, averageUtilization: 200 } } }",
      ],
    ],
  ],
  "policy/v1 PodDisruptionBudget": ["", [
    [
      "spec",
      "{ minAvailable: 1, maxUnavailable: 1 }|{ minAvailable: half }|{ maxUnavailable: 101% }|{ minAvailable: -1 }|{ unhealthyPodEvictionPolicy: Always }",
      "~|{ minAvailable: 100% }|{ maxUnavailable: 0 }",
    ],
  ]],
  [`${RBAC}/v1 Role`]: ["", [
    [
      "rules.0",
      '{ apiGroups: [""], resources: [pods] }|{ resources: [pods], verbs: [get] }|{ apiGroups: [""], verbs: [get] }',
      '{ apiGroups: [""], resources: [pods], verbs: [anything] }',
    ],
  ]],
  [`${RBAC}/v1 ClusterRole`]: ["", [[
    "rules.0",
    "{ nonResourceURLs: [/a] }",
    "{ nonResourceURLs: [/a], verbs: [get] }",
  ]]],
  [`${RBAC}/v1 RoleBinding`]: ["roleRef: { kind: Role, name: r }", [
    [
      "roleRef",
      "~|{ name: r }|{ kind: Role }|{ kind: role, name: r }|{ kind: Role, name: a/b }|{ apiGroup: rbac, kind: Role, name: r }",
      '{ apiGroup: "", kind: ClusterRole, name: "A:b" }',
    ],
    [
      "subjects.0",
      `{ name: a }|{ kind: User }|{ kind: Team, name: a }|{ kind: ServiceAccount, name: A_ }|{ kind: ServiceAccount, name: a, apiGroup: ${RBAC} }|{ kind: User, name: a, apiGroup: v1 }`,
      '{ kind: ServiceAccount, name: a, apiGroup: "" }|{ kind: Group, name: "A:b" }',
    ],
  ]],
  [`${RBAC}/v1 ClusterRoleBinding`]: ["roleRef: { kind: ClusterRole, name: r }", [
    ["roleRef.kind", "Role", ""],
    ["subjects.0", "{ kind: ServiceAccount, name: a }", "{ kind: ServiceAccount, name: a, namespace: b }"],
  ]],
};

export const WIDGET_SPEC = {
  type: "object",
  required: ["size", "mode"],
  properties: {
    size: { type: "integer", minimum: 1, maximum: 9 },
    mode: { type: "string", enum: ["fast", "slow"], default: "slow" },
    host: { type: "string", pattern: "^[a-z]+$", maxLength: 5 },
    zones: { type: "array", minItems: 1, maxItems: 2, items: { type: "string", minLength: 2 } },
    users: { type: "array", items: { type: "object", required: ["name"], properties: { name: { type: "string" } } } },
    limits: { type: "object", additionalProperties: { type: "integer", minimum: 0 } },
  },
};

export const WIDGET = ["spec: { size: 1 }", [
  ["metadata.labels", "{ a b: c }", ""],
  ["spec", "{}", ""],
  ["spec.size", "0|10", '9|"5"'],
  ["spec.mode", 'quick|""', "fast"],
  ["spec.host", "A|abcdef", "abcde"],
  ["spec.zones", "[]|[a]|[aa, bb, cc]", "[aa, bb]"],
  ["spec.users", "[{}]", '[{ name: "" }]|[]'],
  ["spec.limits.a", "-1", "0"],
]];

const NAME = "{{ .metadata.name }}";
const deployment = (fields) => `deployments: [{ image: i, ${fields} }]`;
const bare = (body, options = "") =>
  `custom: [{ apiVersion: apps/v1, kind: Deployment, metadata: { name: "${NAME}" }, ${options} ${body} }]`;

/** Children in which X stands for each value. They are rendered with the spec `SPEC`. */
export const CHILDREN = [
  [
    "services: [X]",
    "{}|{ headless: true, type: NodePort, port: 80 }|{ targetPort: 80 }|{ headless: false }|{ port: 0 }|{ port: 80, type: Headless }|{ port: 80, protocol: tcp }|{ port: 80, selector: { a: b c } }|{ type: ExternalName }|{ port: 80, patch: { spec: { ports: null } } }",
    "{ headless: true }|{ port: '{{ .spec.n }}' }|{ headless: '{{ .spec.yes }}' }|{ patch: { spec: { ports: [{ port: 1 }] } } }|{ patch: '{{ .spec.ported }}' }|{ type: ExternalName, patch: { spec: { externalName: a.b } } }|{ port: 0, patch: { spec: { ports: [{ name: main, port: 1 }] } } }",
  ],
  [
    "cronJobs: [{ image: i, schedule: 'X' }]",
    "61 * * * *|61 {{ .spec.n }} * * *|{{ .spec.n }} 24 * * *|0 {{ .spec.n }} * * 7|0 0 0 * * * {{ .spec.n }}",
    '{{ .spec.n }} * * * *|*/{{ .spec.n }} * * * *|{{ .spec.time }} 31 * *|0 {{ .spec.time }} * *|@every {{ .spec.n }}m|{{ "@every" }} 5m|{{ cronFromAny "0 0 * * 5-7" }}',
  ],
  [
    deployment("X"),
    "port: 70000|replicas: -1|replicas: '{{ .spec.n }} pods'|labels: { a b: c }|podAnnotations: { a b: c }|env: { a=b: c }|serviceAccountName: A_|probes: { liveness: { periodSeconds: 5 } }|volumeMounts: [{ name: v, mountPath: /a }]|patch: { spec: { selector: { matchLabels: { a: b } } } }|patch: { spec: { template: { spec: { containers: [{ name: other }] } } } }",
    "replicas: '{{ .spec.n }}0'|env: [{ name: a, value: b }, { name: a, value: c }]|probes: '{{ .spec.none }}'|volumes: '{{ .spec.volumes }}', volumeMounts: [{ name: v, mountPath: /a }]|volumes: [{ name: v, $when: '{{ .spec.yes }}' }], volumeMounts: [{ name: v, mountPath: /a }]|labels: '{{ .spec.labels }}', patch: { spec: { selector: { matchLabels: { a: b } } } }|patch: { spec: { template: { spec: { containers: [{ name: main, tty: true }] } } } }|patch: { spec: { template: { spec: { containers: [{ name: '{{ \"main\" }}', tty: true }] } } } }",
  ],
  [
    deployment("labels: X"),
    `{ a: '${NAME}:b' }|{ '${NAME} b': c }|{ a: '${NAME}${long(64)}' }`,
    `{ a: '${NAME}_b' }|{ '${NAME}/b': c }|{ 'A{{ "" }}': c }|{ '${long(64)}{{ "/b" }}': c }|{ a: '{{ "" }}${
      long(63)
    }' }|{ a: '{{ if .spec.none }}a b{{ end }}' }`,
  ],
  [
    deployment("resources: { limits: { memory: 'X' } }"),
    "1GB|1K|{{ .spec.n }}GB|{{ .spec.n }} Gi|{{ .spec.n }}gi",
    '{{ .spec.n }}Gi|{{ .spec.n }}.5G|{{ "1G" }}i|1{{ "Mi" }}|{{ .spec.n }}e3',
  ],
  [
    deployment("name: 'X'"),
    `a_b|${NAME}_b|${NAME}-B|-${NAME}|${NAME}-|${NAME}..a|${NAME}${NAME}.${NAME}.${NAME}.${NAME}.${NAME}_`,
    `${NAME}.b|{{- "a" -}} -b|${NAME}-${NAME}-${NAME}-${NAME}-${NAME}-${NAME}`,
  ],
  ["services: [{ port: 1, name: 'X' }]", `${NAME}.b|1${NAME}|${NAME}${long(64)}`, `${NAME}1|{{ "" }}${long(63)}`],
  ["cronJobs: [{ image: i, schedule: '@daily', name: 'X' }]", `${NAME}-${long(51)}`, `{{ "a" }}-${long(50)}`],
  [
    "configMaps: [X]",
    `{ name: '' }|{}, {}|{ name: '${NAME}-a' }, { name: '${NAME}-a' }|{}, { name: '${NAME}-config' }`,
    `{}, { name: '${NAME}' }|{ name: a }, { name: a, when: '{{ .spec.none }}' }`,
  ],
  ["roles: [{ name: 'X' }]", `${NAME}/b`, `${NAME}:B_`],
  [
    "configMaps: [X]",
    `{ namespace: '${NAME}.b' }|{ data: { '${NAME}/b': c } }|{ data: { a b: c } }`,
    `{ namespace: '{{ .metadata.namespace }}' }|{ data: { '${NAME}.b': c } }`,
  ],
  [
    "secrets: [X]",
    "{ data: { a/b: c } }|{ type: kubernetes.io/tls, data: { tls.crt: c } }",
    "{ type: kubernetes.io/tls, data: { tls.crt: c, tls.key: '' } }|{ type: kubernetes.io/tls, data: '{{ .spec.tls }}' }",
  ],
  [
    "persistentVolumeClaims: [X]",
    "{ storage: 0 }|{ storage: 1Gi, accessModes: [RWO] }|{ patch: { spec: { volumeMode: Block } } }",
    "{ storage: 1Gi }|{ patch: { spec: { resources: { requests: { storage: 1Gi } } } } }",
  ],
  [
    "statefulSets: [{ image: i, X }]",
    "volumeClaimTemplates: [{ mountPath: /a }]|volumeMounts: [{ name: data, mountPath: /a }]|volumeClaimTemplates: [{ storageSize: 1Gi, accessModes: [RWO] }]",
    "volumeClaimTemplates: [{ storageSize: 1Gi, mountPath: /a }]|volumeClaimTemplates: '{{ .spec.claims }}', volumeMounts: [{ name: v, mountPath: /a }]",
  ],
  [
    "ingresses: [{ serviceName: s, X }]",
    `path: api|pathType: prefix|host: '${NAME}.Example.com'|host: 'https://${NAME}'|servicePort: 70000`,
    `host: '${NAME}.example.com'|path: '{{ "/" }}api'|tls: '{{ .spec.none }}'|servicePort: '{{ .spec.n }}0'`,
  ],
  [
    `${deployment("")}, hpa: [{ X }]`,
    "maxReplicas: 0|minReplicas: 3, maxReplicas: 2",
    "maxReplicas: '{{ .spec.n }}', minReplicas: 2|maxReplicas: 2, scaleTargetRef: { name: web-deployment }|maxReplicas: 2, scaleTargetRef: '{{ .spec.none }}'",
  ],
  [
    "pdb: [X]",
    "{ minAvailable: 1, maxUnavailable: 1 }",
    "{ minAvailable: 1, maxUnavailable: '{{ .spec.none }}' }|{ minAvailable: '{{ .spec.n }}%' }",
  ],
  [
    "roles: [{}], roleBindings: [X]",
    "{ subjects: [{ name: a }] }|{ roleRef: { kind: Role } }",
    "{ subjects: [{ kind: ServiceAccount, name: a }] }|{ roleRef: '{{ .spec.role }}', subjects: '{{ .spec.subjects }}' }",
  ],
  [
    bare("spec: X"),
    `{ template: ${TEMPLATE} }|{ selector: { matchLabels: { name: '${NAME}' } }, template: ${TEMPLATE} }|{ selector: { matchLabels: { app: '${NAME}-b' } }, template: ${TEMPLATE} }`,
    `{ selector: { matchLabels: { app: '{{ "a" }}' } }, template: ${TEMPLATE} }|{ selector: { '{{ "matchLabels" }}': { app: a } }, template: ${TEMPLATE} }|{ selector: { $when: '{{ .spec.yes }}', matchLabels: { app: a } }, template: ${TEMPLATE} }`,
  ],
  [
    bare("X"),
    "patch: { spec: { replicas: 1 } }",
    `patch: { spec: { ${WORKLOAD} } }|spec: '{{ .spec.workload }}', patch: { spec: { replicas: 1 } }`,
  ],
];

const LABELS = { app: "a" };
export const SPEC = {
  n: 5,
  yes: true,
  time: "1 2",
  labels: { a: "b" },
  ported: { spec: { ports: [{ port: 1 }] } },
  volumes: [{ name: "v" }],
  claims: [{ name: "v", storageSize: "1Gi" }],
  tls: { "tls.crt": "a", "tls.key": "b" },
  role: { name: "r" },
  subjects: [{ kind: "User", name: "u" }],
  workload: {
    selector: { matchLabels: LABELS },
    template: { metadata: { labels: LABELS }, spec: { containers: [{ name: "c", image: "i" }] } },
  },
};
