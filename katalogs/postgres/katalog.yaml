# PostgreSQL with replicas, failover, backups, restore, major upgrades, rotating passwords and TLS. See README.md.
# The operations say what happens when. The scripts that the pods run are in the ConfigMap at the end.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: postgres
  description: PostgreSQL databases that fail over, back up, upgrade and rotate by themselves
spec:
  crds:
    - name: postgres
      apiTypes: { group: data.orkestra.io, version: v1, kind: Postgres, plural: postgreses }
      crFiles: [./cr.yaml]
      schema:
        shortNames: [pg]
        columns: { Version: .status.version, Primary: .status.primary, Phase: .status.phase }
        spec:
          type: object
          x-kubernetes-validations:
            - rule: "!has(self.restore) || has(oldSelf.restore)"
              message: restore can only be given to a new Postgres
          properties:
            version: string = "17"
            replicas: { type: integer, minimum: 1, maximum: 5, default: 1, description: "Servers, with the primary" }
            storage: string = "1Gi"
            storageClass: string
            database:
              type: string
              default: app
              x-kubernetes-validations: [{ rule: self == oldSelf, message: can't be changed }]
            schema: string
            failoverAfter: &duration { type: string, pattern: "^[1-9][0-9]{0,3}[smhd]$", default: 60s }
            rotatePasswordAfter: { <<: *duration, default: 90d }
            maintenance:
              after: &time { type: string, pattern: "^([01][0-9]|2[0-3]):[0-5][0-9]$", default: "01:00" }
              before: { <<: *time, default: "04:00" }
            backup:
              schedule: string!
              keep: { type: integer, minimum: 1 }
              storage: string = "5Gi"
            restore:
              from: { type: string, pattern: "^[a-z][-a-z0-9]{0,39}$", required: true }
              backup: { type: string, pattern: '^[0-9T]+(-[-a-z0-9]+)?\.dump$' }
        status:
          phase: string
          version: string
          primary: string
          successor: string
          scaledAt: string
          loginUid: string
          readyReplicas: integer
          endpoint: string
          secretName: string
          appSecretName: string
          lastBackup: string
          lastBackupAt: string
          restoredFrom: string
          problem: string
      validation:
        rules:
          - field: metadata.name
            regex: "^[a-z][-a-z0-9]{0,39}$"
            message: must be at most 40 lower-case letters, digits or dashes, since it is a part of the pods' names
          - field: spec.replicas
            notEquals: 2
            action: warn
            message: is 2, so commits wait whenever the only replica is away. With 3, any one server may be

      # What every Job begins with.
      x-job: &job
        image: "postgres:{{ .vars.version }}"
        env: "{{ .vars.jobEnv }}"
        volumes: "{{ .vars.volumes }}"
        volumeMounts: "{{ .vars.mounts }}"

      operatorBox:
        cross:
          - apiVersion: v1
            kind: PersistentVolumeClaim
            selector: { matchLabels: { orkestra.orkspace.io/workload: "{{ .metadata.name }}" } }
            as: claims
          - apiVersion: v1
            kind: PersistentVolumeClaim
            selector: { name: "{{ .spec.restore.from | default .metadata.name }}-backups" }
            as: source
        vars:
          name: "{{ .metadata.name }}"
          isSetUp: "{{ not (empty .operations.setup.lastSuccess) }}"
          isRestoring: "{{ all .spec.restore (not .status.restoredFrom) }}"
          # What runs follows the spec only once `upgrade` or `scale` has succeeded.
          version: "{{ .operations.upgrade.value | default .spec.version }}"
          replicas: "{{ .operations.scale.value | default .spec.replicas }}"
          # The primary is never scaled away. Until setup has found it, it may be on any volume of an earlier CR.
          servers: |-
            {{- $count := .vars.isSetUp | ternary .vars.replicas 1 }}
            {{- $needed := list .status.primary .status.successor }}
            {{- if not .vars.isSetUp }}
              {{- range .cross.claims }}{{ $needed = append $needed (.metadata.name | trimPrefix "data-") }}{{ end }}
            {{- end }}
            {{- range until 5 }}
              {{- if has (printf "%s-%d" $.vars.name .) $needed }}{{ $count = max $count (add1 .) }}{{ end }}
            {{- end }}
            {{- $count }}
          primary: |-
            {{- if and .vars.isSetUp .status.primary }}{{ .status.primary }}
            {{- else if eq .vars.servers "1" }}{{ .vars.name }}-0
            {{- else }}unknown{{ end }}
          readyPods: "{{ range .children.server.pods }}{{ if readyPodCount . }}{{ .metadata.name }} {{ end }}{{ end }}"
          isPrimaryReady: '{{ has .vars.primary (.vars.readyPods | splitList " ") }}'
          isServing: "{{ all .vars.isSetUp .vars.isPrimaryReady (not .status.successor) }}"
          env:
            - { name: CLUSTER, value: "{{ .vars.name }}" }
            # Kubernetes would expand $(NAME), and would turn $$ into $.
            - { name: POSTGRES_DB, value: '{{ .spec.database | replace "$" "$$" }}' }
            - name: POSTGRES_PASSWORD
              valueFrom: { secretKeyRef: { name: "{{ .vars.name }}-credentials", key: password } }
            - { name: PGDATA, value: /data/pgdata }
          jobEnv: '{{ append .vars.env (dict "name" "PRIMARY" "value" .vars.primary) }}'
          volumes:
            - { name: scripts, configMap: { name: "{{ .vars.name }}-scripts" } }
            - { name: tls, secret: { secretName: "{{ .vars.name }}-tls" } }
          mounts: [{ name: scripts, mountPath: /scripts }, { name: tls, mountPath: /tls }]

        operations:
          # Finds the primary, and makes the database and the application's login. It runs again if `next` is made anew.
          - name: setup
            trigger:
              when:
                - "{{ isReady .children.server }}"
                - "{{ and .children.next.metadata.uid (ne .children.next.metadata.uid .status.loginUid) }}"
            steps:
              - name: prepare
                retries: 8
                timeout: 5m
                job:
                  <<: *job
                  command: [bash, /scripts/setup.sh]
                  envFrom: &login [{ prefix: LOGIN_, secretRef: { name: "{{ .vars.name }}-next" } }]
              - name: record
                status:
                  primary: "{{ .steps.prepare.json.primary | default .vars.primary }}"
                  restoredFrom: "{{ .steps.prepare.json.restoredFrom | default .status.restoredFrom }}"
                  loginUid: "{{ .children.next.metadata.uid }}"

          - name: failover
            trigger:
              when:
                # A replica is ready once it has every commit, and the primary waits for it.
                - field: "{{ all .vars.isSetUp (not .vars.isPrimaryReady) .vars.readyPods }}"
                  for: "{{ .spec.failoverAfter }}"
            steps:
              # No commit succeeds without a replica, so cutting them all off fences even a primary that is out of reach.
              - name: fence
                retries: 5
                timeout: 5m
                job:
                  <<: *job
                  command: [bash, /scripts/fence.sh]
                  env: &servers
                    - "{{ .vars.jobEnv }}"
                    - { name: SERVERS, value: "{{ .children.server.spec.replicas }}" }
                    - { name: SUCCESSOR, value: '{{ .status.successor | default "" }}' }
                    - { name: FORCE, value: '{{ eq .operation.parameters.force "true" }}' }
                    - { name: READY, value: "{{ .vars.readyPods }}" }
              - name: unroute
                set: { child: service, patch: { spec: { selector: { statefulset.kubernetes.io/pod-name: none } } } }
              - name: choose
                status: { successor: '{{ .steps.fence.json.chosen | required "The fence Job named no successor" }}' }
              - name: promote
                retries: 5
                timeout: 5m
                job:
                  <<: *job
                  command: [bash, /scripts/promote.sh]
                  env:
                    - "{{ .vars.jobEnv }}"
                    - { name: SUCCESSOR, value: "{{ .status.successor }}" }
                    - { name: FOLLOWERS, value: "{{ .steps.fence.json.followers }}" }
              - { name: record, status: { primary: "{{ .status.successor }}", successor: null } }
            onFailure:
              - { name: unfence, timeout: 5m, job: { <<: *job, command: [bash, /scripts/unfence.sh], env: *servers } }
              - { name: forget, status: { successor: null } }

          - name: restore
            trigger: { when: ["{{ .vars.isRestoring }}"] }
            when: [&serving "{{ .vars.isServing }}", { field: cross.source, exists: true }]
            steps:
              - name: load
                retries: 1
                timeout: 24h
                job:
                  <<: *job
                  command: [bash, /scripts/restore.sh]
                  env: ["{{ .vars.jobEnv }}", { name: BACKUP, value: '{{ .spec.restore.backup | default "" }}' }]
                  volumes:
                    - "{{ .vars.volumes }}"
                    - { name: backups, persistentVolumeClaim: { claimName: "{{ .cross.source.metadata.name }}" } }
                  volumeMounts: ["{{ .vars.mounts }}", { name: backups, mountPath: /backups, readOnly: true }]
              - { name: record, status: { restoredFrom: "{{ .steps.load.message }}" } }

          - name: backup
            trigger: { schedule: "{{ .spec.backup.schedule }}" }
            when: [*serving, &restored "{{ not .vars.isRestoring }}"]
            steps:
              - name: backup
                retries: 1
                timeout: 12h
                job: &backup
                  <<: *job
                  command: [bash, /scripts/backup.sh]
                  env:
                    - "{{ .vars.jobEnv }}"
                    - { name: KEEP, value: "{{ .spec.backup.keep | default 0 }}" }
                    - { name: LABEL, value: '{{ .operation.parameters.label | default "" | replace "$" "$$" }}' }
                  volumes:
                    - "{{ .vars.volumes }}"
                    - { name: backups, persistentVolumeClaim: { claimName: "{{ .vars.name }}-backups" } }
                  volumeMounts: ["{{ .vars.mounts }}", { name: backups, mountPath: /backups }]
              - &recordBackup
                name: record
                status: { lastBackup: "{{ .steps.backup.message }}", lastBackupAt: "{{ now }}" }

          # The new version's data is built beside the old, and the new server swaps it in. So a failure has nothing to undo.
          - name: upgrade
            trigger: { change: spec.version }
            # Before setup there is nothing to upgrade, so a mistyped version is put right at once.
            when: ["{{ or (not .vars.isSetUp) (and .vars.isServing (not .vars.isRestoring)) }}"]
            anyOf:
              - time: { after: "{{ .spec.maintenance.after }}", before: "{{ .spec.maintenance.before }}" }
              - "{{ not .vars.isSetUp }}"
            steps:
              - name: backup
                when: [&setUp "{{ .vars.isSetUp }}"]
                timeout: 12h
                job: { <<: *backup, env: ["{{ .vars.jobEnv }}", { name: LABEL, value: before-upgrade }] }
              - { <<: *recordBackup, when: [*setUp] }
              # An image that can't be pulled, or an older version, fails here and costs no downtime.
              - name: check
                when: [*setUp]
                timeout: 15m
                job: { <<: *job, image: "postgres:{{ .operation.to }}", command: [bash, /scripts/check.sh] }
              - name: stop
                when: &notMinor [{ field: steps.check.message, notEquals: minor }]
                set: { child: server, patch: { spec: { replicas: 0 } } }
              - { name: stopped, when: *notMinor, until: ["{{ eq (podCount .children.server) 0 }}"], timeout: 5m }
              - name: dump
                when: &major [{ field: steps.check.message, equals: major }]
                timeout: 24h
                job: &onVolume
                  <<: *job
                  command: [bash, /scripts/dump.sh]
                  volumes:
                    - "{{ .vars.volumes }}"
                    - { name: data, persistentVolumeClaim: { claimName: "data-{{ .vars.primary }}" } }
                  volumeMounts: ["{{ .vars.mounts }}", { name: data, mountPath: /data }]
              - name: load
                when: *major
                timeout: 24h
                job: { <<: *onVolume, image: "postgres:{{ .operation.to }}", command: [bash, /scripts/load.sh] }

          # Two logins take turns. The idle one gets the new password, and is published only then.
          - name: rotate
            trigger: { rotation: next }
            when: [*serving]
            holds: [app]
            steps:
              - name: login
                retries: 5
                timeout: 5m
                job: { <<: *job, command: [bash, /scripts/login.sh], envFrom: *login }

          # While the primary is away, a replica may have the only copy of a commit, so none comes or goes.
          - name: scale
            trigger: { change: spec.replicas }
            when: [*serving]
            steps:
              - { name: record, status: { scaledAt: "{{ now }}" } }

        metrics:
          - name: postgres_last_backup_age_seconds
            help: Seconds since a backup last succeeded
            value: "{{ secondsSince .status.lastBackupAt }}"
          - name: postgres_ready_replicas
            help: Servers that are ready, with the primary
            value: "{{ readyPodCount .children.server }}"
        events:
          - reason: PrimaryDown
            type: Warning
            message: "{{ .vars.primary }} has not been ready for {{ .spec.failoverAfter }}"
            when: [*setUp, { field: vars.isPrimaryReady, equals: false, for: "{{ .spec.failoverAfter }}" }]

        status:
          fields:
            - { path: endpoint, value: "{{ .vars.name }}.{{ .metadata.namespace }}.svc:5432" }
            - { path: secretName, value: "{{ .vars.name }}-credentials" }
            - { path: appSecretName, value: "{{ .vars.name }}-app" }
            - { path: version, value: "{{ .vars.version }}" }
            - { path: readyReplicas, value: "{{ readyReplicas .children.server }}" }
            - path: problem
              value: |-
                {{- range .children.server.pods }}{{ range .status.containerStatuses }}
                  {{- if not .ready }}{{ .lastState.terminated.message | default "" }}{{ end }}
                {{- end }}{{ end }}
            # Later entries win.
            - { path: phase, value: Starting }
            - { path: phase, value: Running, when: [*serving] }
            - path: phase
              value: Migrating
              when: [*serving, "{{ .spec.schema }}", "{{ not (jobSucceeded .children.schema) }}"]
            - { path: phase, value: Restoring, when: [*setUp, "{{ .vars.isRestoring }}"] }
            - { path: phase, value: Upgrading, when: [{ field: operations.upgrade.state, equals: Running }] }
            - { path: phase, value: FailingOver, when: [{ field: operations.failover.state, equals: Running }] }
            - { path: phase, value: Failed, when: ["{{ jobFailed .children.schema }}"] }

        onCreate:
          jobs:
            # A Job runs once for each name, so each new text of spec.schema runs once.
            - <<: *job
              id: schema
              name: "{{ .metadata.name }}-schema-{{ .spec.schema | sha256sum | trunc 8 }}"
              when: [{ field: spec.schema, exists: true }, *serving]
              after: [service]
              command: [bash, /scripts/schema.sh]
              env: ["{{ .vars.jobEnv }}", { name: SCHEMA, value: '{{ .spec.schema | replace "$" "$$" }}' }]
        onReconcile:
          secrets:
            - id: credentials
              name: "{{ .vars.name }}-credentials"
              once: true
              retain: true
              data: { username: postgres, password: "{{ randomAlphanumeric 32 }}" }
            - id: next
              name: "{{ .vars.name }}-next"
              # Retained data needs only the superuser's password. This one is told to a server that runs.
              when: ["{{ isReady .children.server }}"]
              once: true
              retain: true
              rotateAfter: "{{ if .vars.isSetUp }}{{ .spec.rotatePasswordAfter }}{{ end }}"
              data: { username: "orkestra_app_{{ mod .rotation.count 2 }}", password: "{{ randomAlphanumeric 32 }}" }
            - id: app
              name: "{{ .vars.name }}-app"
              after: [service]
              data:
                username: "{{ .children.next.data.username | b64dec }}"
                password: "{{ .children.next.data.password | b64dec }}"
                ca.crt: '{{ index .children.tls.data "ca.crt" | b64dec }}'
            - id: tls
              name: "{{ .vars.name }}-tls"
              retain: true
              tls:
                validFor: 90d
                dnsNames:
                  - "{{ .vars.name }}"
                  - "{{ .vars.name }}.{{ .metadata.namespace }}"
                  - "{{ .vars.name }}.{{ .metadata.namespace }}.svc"
                  - "{{ .vars.name }}.{{ .metadata.namespace }}.svc.cluster.local"
                  - "*.{{ .vars.name }}-headless"
                  - "*.{{ .vars.name }}-headless.{{ .metadata.namespace }}.svc"
          statefulSets:
            # Kubernetes keeps a StatefulSet's claims when it is deleted or scaled down.
            - id: server
              after: [credentials, tls, scripts, servers]
              enrich: [pods]
              restartOn: [scripts]
              serviceName: "{{ .vars.name }}-headless"
              replicas: "{{ .vars.servers }}"
              image: "postgres:{{ .vars.version }}"
              command: [bash, /scripts/server.sh]
              port: 5432
              env: "{{ .vars.env }}"
              probes:
                readiness:
                  exec: { command: [sh, -c, "test -e /tmp/ready && pg_isready --username=postgres"] }
                  periodSeconds: 5
                  timeoutSeconds: 4
              volumes: ["{{ .vars.volumes }}", { name: servers, configMap: { name: "{{ .vars.name }}-servers" } }]
              volumeMounts: ["{{ .vars.mounts }}", { name: servers, mountPath: /servers }]
              volumeClaimTemplates:
                - name: data
                  mountPath: /data
                  storageSize: "{{ .spec.storage }}"
                  storageClass: "{{ .spec.storageClass }}"
              # For a StatefulSet that has another policy. Its claims stay.
              recreate: true
              patch:
                spec:
                  # In order, one server that is down would keep the others from starting.
                  podManagementPolicy: Parallel
                  template:
                    spec:
                      topologySpreadConstraints:
                        - topologyKey: kubernetes.io/hostname
                          maxSkew: 1
                          whenUnsatisfiable: ScheduleAnyway
                          labelSelector: { matchLabels: { orkestra.orkspace.io/workload: "{{ .vars.name }}" } }
          services:
            - id: service
              name: "{{ .vars.name }}"
              port: 5432
              selector: { statefulset.kubernetes.io/pod-name: '{{ .vars.isRestoring | ternary "none" .vars.primary }}' }
              readyWhen: [*setUp, *restored, "{{ not .status.successor }}"]
            - name: "{{ .vars.name }}-headless"
              port: 5432
              headless: true
              patch: { spec: { publishNotReadyAddresses: true } }
          pdb:
            - { name: "{{ .vars.name }}", when: [{ field: spec.replicas, gt: 1 }], maxUnavailable: 1 }
          persistentVolumeClaims:
            - name: "{{ .vars.name }}-backups"
              anyOf:
                - { field: spec.backup, exists: true }
                - { field: operations.backup.state, equals: Running }
                - { field: operations.upgrade.state, equals: Running }
              retain: true
              storage: '{{ .spec.backup.storage | default "5Gi" }}'
              storageClassName: "{{ .spec.storageClass }}"
              # Many storage classes bind a claim only when the first backup mounts it.
              readyWhen: [{ field: self.status.phase, in: [Pending, Bound] }]
          configMaps:
            # Files and not variables, so that a change restarts no server.
            - id: servers
              name: "{{ .vars.name }}-servers"
              data: { count: "{{ .vars.servers }}", set-up: "{{ .vars.isSetUp }}" }
            # These hold no template. Whatever comes from a CR reaches them in a variable.
            - id: scripts
              name: "{{ .vars.name }}-scripts"
              data:
                common.sh: |
                  set -euo pipefail
                  umask 077
                  if [ -d /data ] && [ "$(id -u)" = 0 ]; then
                    find /data ! -user postgres -exec chown -h postgres {} +
                    exec gosu postgres bash "$0"
                  fi
                  # PostgreSQL's own lock can't see into another pod.
                  if [ -d /data ]; then cd /data; exec 9>lock; flock 9; fi
                  printf '*:*:*:postgres:%s\n' "$(printenv POSTGRES_PASSWORD | sed 's/[\\:]/\\&/g')" >/tmp/pgpass

                  report() { echo "$*" | tee /dev/termination-log; }
                  fail() { report "$*" >&2; exit 1; }
                  # must WHAT COMMAND… fails with the command's complaint.
                  must() {
                    "${@:2}" 2>/tmp/errors && return
                    cat /tmp/errors >&2
                    fail "Cannot $1: $(grep -Eim 1 'error|fatal' /tmp/errors || tail -n 1 /tmp/errors)"
                  }
                  conninfo() {
                    echo "host=$1.$CLUSTER-headless user=postgres passfile=/tmp/pgpass application_name=${2:-orkestra}" \
                      "sslmode=verify-full sslrootcert=/tls/ca.crt connect_timeout=5 keepalives_idle=10 keepalives_interval=2"
                  }
                  sql() { psql -XAtq -F ' ' -v ON_ERROR_STOP=1 -v VERBOSITY=terse "$@"; }
                  here() { sql -U postgres -d postgres "$@"; }
                  on() { sql -d "$(conninfo "$1") dbname=postgres" "${@:2}"; }
                  in_database() { PGDATABASE=$POSTGRES_DB sql -d "$(conninfo "$PRIMARY")" "$@"; }
                  role_of() { on "$1" -c "SELECT CASE WHEN pg_is_in_recovery() THEN 'replica' ELSE 'writable' END" || true; }
                  major_of() { on "$1" -c "SELECT current_setting('server_version_num')::int / 10000"; }
                  major() { postgres --version | sed -E 's/[^0-9]*([0-9]+).*/\1/'; }
                  # Starts a server that only this pod can reach.
                  start_alone() { pg_ctl start -s -w -t 3600 -l /tmp/log -D "$1" -o "-h '' -c synchronous_standby_names="; }

                  SYNCHRONOUS='ANY 1 (orkestra_replica)'
                  # Each promotion starts a later timeline. They are eight hexadecimal digits, so they sort as text.
                  TIMELINE="(SELECT coalesce(max(left(name, 8)), '00000001') FROM pg_ls_waldir() WHERE name LIKE '%.history')"
                  # Prints "TIMELINE NAME" of the last to be promoted among the writable servers that answer.
                  newest_primary() {
                    for address in $(getent ahosts "$CLUSTER-headless" | awk '{ print $1 }' | sort -u); do
                      timeout 10 psql -XAt -F ' ' -d "$(conninfo any) hostaddr=$address dbname=postgres" \
                        -c "SELECT $TIMELINE, current_setting('cluster_name') WHERE NOT pg_is_in_recovery()" 2>/dev/null || true
                    done | LC_ALL=C sort | tail -n 1
                  }
                  is_later() { ((16#${1:-0} > 16#${2:-0})); }
                  # A restore leaves a note and then loads all or nothing, so with tables the note means that it is done.
                  HAS_TABLES='EXISTS (SELECT FROM pg_stat_user_tables)'
                  RESTORED_FROM="(SELECT substring(shobj_description(oid, 'pg_database') FROM '^Restored from ([-a-zT0-9.]+)\$')
                    FROM pg_database WHERE datname = current_database() AND $HAS_TABLES)"

                server.sh: |
                  # Runs PostgreSQL in the role that its data gives it. Only a failover makes a replica the primary.
                  . /scripts/common.sh
                  own_timeline() { (echo 00000001; ls "$PGDATA/pg_wal" | sed -n 's/\.history$//p') | LC_ALL=C sort | tail -n 1; }
                  control() { LC_ALL=C pg_controldata "$1" | sed -n "s/^$2: *//p"; }
                  is_replica() { [ -e "$PGDATA/standby.signal" ]; }
                  is_alone() { [ "$HOSTNAME $(cat /servers/count)" = "$CLUSTER-0 1" ]; }
                  version_of() { cat "$1/PG_VERSION" 2>/dev/null || echo 0; }
                  is_usable() { [ "$(version_of "$PGDATA")" = "$(major)" ]; }
                  refuse_version() {
                    fail "$HOSTNAME has data of version $(version_of "$PGDATA"). Set spec.version to that. If that waits, request: upgrade --skip"
                  }
                  set_aside() {
                    local kept=/data/kept-$(date -u +%Y%m%dT%H%M%S)-$1
                    mv "$PGDATA" "$kept"
                    echo "The data that was here is in $kept. Delete it once you no longer need it"
                  }

                  # Whether it is proven that the new copy has every commit of the data here.
                  is_superseded() {
                    is_usable || { is_replica; return; }
                    local id='Database system identifier' line=$((16#$(own_timeline))) fork wal
                    [ "$(control "$PGDATA" "$id")" = "$(control copy "$id")" ] || return
                    fork=$(awk -v line="$line" '$1 == line { print $2 }' "copy/pg_wal/$timeline.history" 2>/dev/null)
                    if is_replica; then
                      [ "$timeline" != "$(own_timeline)" ] || fork=$(control copy 'Latest checkpoint location')
                      [ "$(on "$primary" -c "SELECT '$(control "$PGDATA" 'Minimum recovery ending location')' <= '$fork'::pg_lsn")" = t ]
                    else
                      wal=$(LC_ALL=C pg_waldump -p "$PGDATA/pg_wal" -t "$line" -s "$fork" -r Transaction 2>&1)
                      [[ $wal != *COMMIT* && $wal =~ "could not find a valid record"|"error in WAL record" ]]
                    fi
                  }

                  copy_primary() {
                    [ "$(major_of "$primary")" = "$(major)" ] || fail "$primary is not a server of version $(major)"
                    echo "Copying $primary"
                    rm -rf copy superseded
                    must "copy $primary" pg_basebackup -d "$(conninfo "$primary")" -D copy --checkpoint=fast
                    touch copy/standby.signal
                    echo "primary_conninfo = '$(conninfo "$primary" orkestra_replica)'" >>copy/postgresql.auto.conf
                    if [ ! -e "$PGDATA" ]; then :
                    elif is_superseded; then mv "$PGDATA" superseded
                    else set_aside diverged
                    fi
                    mv copy "$PGDATA"
                    rm -rf superseded
                  }

                  prepare() {
                    rmdir "$PGDATA" 2>/dev/null || true
                    for ((waited = 0; ; waited++)); do
                      read -r timeline primary <<<"$(newest_primary)"
                      if is_usable; then
                        # An upgrade that didn't finish is out of date as soon as this server runs.
                        rm -rf upgraded upgrading dump.gz
                        if [ "$primary" ] && { [ "$is_stuck" ] || { ! is_replica && is_later "$timeline" "$(own_timeline)"; }; }; then
                          copy_primary
                        fi
                      elif (($(version_of "$PGDATA") > $(major))); then
                        refuse_version
                      elif [ "$primary" ]; then
                        copy_primary
                      elif [ "$(version_of upgraded)" = "$(major)" ]; then
                        [ ! -e "$PGDATA" ] || set_aside "version-$(version_of "$PGDATA")"
                        mv upgraded "$PGDATA"
                      elif [ -e "$PGDATA" ] && ! is_replica; then
                        refuse_version
                      elif [ ! -e "$PGDATA" ] && is_alone; then
                        [ "$(cat /servers/set-up)" = false ] ||
                          fail "$HOSTNAME has lost its data. Put its volume back, or delete this Postgres and create it with spec.restore"
                        rm -rf new
                        must "make a database" initdb -D new -U postgres --auth-local=trust --auth-host=scram-sha-256 --pwfile=<(printenv POSTGRES_PASSWORD)
                        echo 'host all all all scram-sha-256' >>new/pg_hba.conf
                        mv new "$PGDATA"
                      else
                        ((waited < 150)) || fail "$HOSTNAME has no data that it can use, and finds no primary to copy"
                        sleep 2
                        continue
                      fi
                      break
                    done
                    local rule='hostssl replication postgres all scram-sha-256'
                    grep -qx "$rule" "$PGDATA/pg_hba.conf" || printf '\n%s\n' "$rule" >>"$PGDATA/pg_hba.conf"
                    # We hold the volume's lock, and the number in this file may belong to anything now.
                    rm -f "$PGDATA/postmaster.pid"
                    chmod 700 "$PGDATA"
                  }

                  # PostgreSQL refuses a key that others can read, as they can in a Secret's volume.
                  take_certificate() {
                    cat /tls/tls.crt /tls/tls.key >/tmp/offered.pem
                    ! cmp -s /tmp/offered.pem /tmp/server.pem && mv /tmp/offered.pem /tmp/server.pem
                  }

                  # Fails if a later primary has appeared.
                  lead() {
                    touch /tmp/ready
                    here -v alone="$(is_alone && echo true || echo false)" -v synchronous="$SYNCHRONOUS" <<'SQL' >/dev/null || true
                  -- Commits wait for a replica only once there is one, so that the first copy holds up no client.
                  SELECT format('ALTER SYSTEM SET %s = %L', name, wanted), 'SELECT pg_reload_conf()'
                  FROM pg_settings, LATERAL (SELECT CASE
                    WHEN name = 'wal_keep_size' AND NOT :alone AND setting = '0' THEN '256MB'
                    WHEN name = 'synchronous_standby_names' AND :alone AND setting = :'synchronous' THEN ''
                    WHEN name = 'synchronous_standby_names' AND NOT :alone AND EXISTS (
                      SELECT FROM pg_stat_replication WHERE application_name = 'orkestra_replica' AND state = 'streaming'
                    ) THEN :'synchronous'
                  END AS wanted) AS choice
                  WHERE wanted <> setting \gexec
                  SQL
                    ! is_alone || return 0
                    read -r timeline primary <<<"$(newest_primary)"
                    ! is_later "$timeline" "$(own_timeline)"
                  }

                  # Fails if the primary answers and yet nothing comes, as when it has dropped the log that we need.
                  follow() {
                    local state streams received source
                    state=$(here -c "SELECT EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming'),
                      greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn()), current_setting('primary_conninfo')") || return 0
                    read -r streams received source <<<"$state"
                    [ "$received" = "$last_received" ] || { last_received=$received idle=0; }
                    [ "$streams" = f ] || [ ! -e /tmp/ready ] || return 0
                    read -r timeline primary <<<"$(newest_primary)"
                    # A fenced replica has no source, and follows only a successor.
                    [ "$primary" ] && ! is_later "$(own_timeline)" "$timeline" || return 0
                    [ "$source" ] || is_later "$timeline" "$(own_timeline)" || return 0
                    if [ "$source" != "$(conninfo "$primary" orkestra_replica)" ]; then
                      here -c "ALTER SYSTEM SET primary_conninfo = '$(conninfo "$primary" orkestra_replica)'" -c 'SELECT pg_reload_conf()' >/dev/null
                    elif [ "$streams" = t ]; then
                      # Once the primary waits for replicas, what it had written before is all that we could lack.
                      goal=${goal:-$(on "$primary" -c "SELECT pg_current_wal_flush_lsn() WHERE current_setting('synchronous_standby_names') <> ''")}
                      [ "$goal" ] && [ "$(here -c "SELECT pg_last_wal_receive_lsn() >= '$goal'")" = t ] && touch /tmp/ready
                    elif ((++idle > 30)); then
                      is_stuck=yes
                      return 1
                    fi
                    return 0
                  }

                  server= is_stuck=
                  stop() { [ -z "$server" ] || { kill -INT "$server"; wait "$server"; } || true; server=; }
                  trap 'stop; exit' INT TERM
                  while true; do
                    rm -f /tmp/ready
                    prepare
                    is_stuck= idle=0 last_received= goal=
                    take_certificate || true
                    postgres -c listen_addresses='*' -c cluster_name="$HOSTNAME" -c wal_retrieve_retry_interval=1s \
                      -c ssl=on -c ssl_cert_file=/tmp/server.pem -c ssl_key_file=/tmp/server.pem &
                    server=$!
                    while sleep 2; do
                      kill -0 "$server" 2>/dev/null || fail "PostgreSQL has stopped in $HOSTNAME. Its log says why"
                      if take_certificate; then kill -HUP "$server"; fi
                      pg_isready -q -U postgres || continue
                      if is_replica; then follow || break; else lead || break; fi
                    done
                    rm -f /tmp/ready
                    stop
                  done

                setup.sh: |
                  . /scripts/common.sh
                  read -r _ PRIMARY <<<"$(newest_primary)"
                  [ "$PRIMARY" ] || fail "No writable server takes the password in $CLUSTER-credentials"
                  must "make the database" on "$PRIMARY" -v database="$POSTGRES_DB" <<'SQL'
                  SELECT format('CREATE DATABASE %I', :'database')
                  WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'database') \gexec
                  SQL
                  must "make the application's roles" in_database --single-transaction -f - <<'SQL'
                  SELECT to_regrole('orkestra_app') IS NULL AS is_new \gset
                  \if :is_new
                    CREATE ROLE orkestra_app;
                    CREATE ROLE orkestra_app_0 IN ROLE orkestra_app;
                    CREATE ROLE orkestra_app_1 IN ROLE orkestra_app;
                    -- What either login makes belongs to both.
                    ALTER ROLE orkestra_app_0 SET role = orkestra_app;
                    ALTER ROLE orkestra_app_1 SET role = orkestra_app;
                  \endif
                  SELECT NOT has_database_privilege('orkestra_app', current_database(), 'CREATE') AS is_new \gset
                  \if :is_new
                    GRANT ALL ON DATABASE :"DBNAME" TO orkestra_app;
                    SELECT format('GRANT ALL ON %s %I TO orkestra_app', what, nspname)
                    FROM pg_namespace, unnest(ARRAY['SCHEMA', 'ALL TABLES IN SCHEMA', 'ALL SEQUENCES IN SCHEMA']) AS what
                    WHERE nspname !~ '^(pg_|information_schema$)' \gexec
                    SELECT format('ALTER DEFAULT PRIVILEGES GRANT ALL ON %s TO orkestra_app', what)
                    FROM unnest(ARRAY['SCHEMAS', 'TABLES', 'SEQUENCES']) AS what \gexec
                  \endif
                  SQL
                  PRIMARY=$PRIMARY bash /scripts/login.sh
                  report "$(in_database -c "SELECT json_build_object('primary', '$PRIMARY', 'restoredFrom', $RESTORED_FROM)")"

                login.sh: |
                  . /scripts/common.sh
                  must "set the password of $LOGIN_username" on "$PRIMARY" -v login="$LOGIN_username" <<'SQL'
                  \set password `printenv LOGIN_password`
                  SET log_statement = none;
                  SET log_min_duration_statement = -1;
                  SET log_min_error_statement = panic;
                  ALTER ROLE :"login" LOGIN PASSWORD :'password';
                  SQL

                schema.sh: |
                  . /scripts/common.sh
                  printenv SCHEMA | must "apply spec.schema" in_database --single-transaction -f -

                fence.sh: |
                  . /scripts/common.sh
                  replicas=()
                  for ((ordinal = 0; ordinal < SERVERS; ordinal++)); do
                    server=$CLUSTER-$ordinal
                    case $(role_of "$server") in
                      replica) replicas+=("$server") ;;
                      # An earlier run has promoted it, and ended before it could say so.
                      writable) [ "$server" != "$SUCCESSOR" ] || { report "{\"chosen\": \"$server\", \"followers\": 0}"; exit; } ;;
                      *) [ "$server" = "$PRIMARY" ] || [ "$FORCE" = true ] ||
                        fail "$server does not answer, and may have commits that the others lack. To go on, request: failover force=true" ;;
                    esac
                  done
                  ((${#replicas[@]})) || fail "No replica answers"
                  [ "$FORCE" = true ] || grep -qxFf <(printf '%s\n' "${replicas[@]}") <(printf '%s\n' $READY) ||
                    fail "No replica is known to have every commit. To go on, request: failover force=true"
                  for server in "${replicas[@]}"; do
                    must "cut $server off" on "$server" -c "ALTER SYSTEM SET primary_conninfo = ''" -c 'SELECT pg_reload_conf()' >/dev/null
                  done
                  for server in "${replicas[@]}"; do
                    # It has replayed all that it has once it only waits for more.
                    until position=$(on "$server" -c "SELECT $TIMELINE, pg_last_wal_replay_lsn() - '0/0' FROM pg_stat_activity
                      WHERE backend_type = 'startup' AND wait_event IN ('RecoveryRetrieveRetryInterval', 'RecoveryWalStream')
                        AND current_setting('primary_conninfo') = '' AND NOT EXISTS (SELECT FROM pg_stat_wal_receiver)") && [ "$position" ]
                    do sleep 1; done
                    echo "$position $server"
                  done | tee /tmp/positions
                  chosen=$(LC_ALL=C sort -k1,1r -k2,2nr -k3,3 /tmp/positions | awk 'NR == 1 { print $3 }')
                  report "{\"chosen\": \"$chosen\", \"followers\": $((${#replicas[@]} - 1))}"

                promote.sh: |
                  . /scripts/common.sh
                  # With no other replica, commits can't wait for one until the old primary has come back.
                  [ "$FOLLOWERS" != 0 ] || SYNCHRONOUS=
                  must "promote $SUCCESSOR" on "$SUCCESSOR" -v synchronous="$SYNCHRONOUS" <<'SQL'
                  SELECT pg_is_in_recovery() AS is_replica \gset
                  \if :is_replica
                    ALTER SYSTEM SET synchronous_standby_names = :'synchronous';
                    SELECT pg_reload_conf();
                    SELECT pg_promote();
                  \endif
                  SQL
                  [ "$(role_of "$SUCCESSOR")" = writable ] || fail "$SUCCESSOR is still a replica"
                  # Clients are let in once their commits can succeed.
                  until [ "$FOLLOWERS" = 0 ] || [ "$(on "$SUCCESSOR" -c "SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'")" ]
                  do sleep 1; done

                unfence.sh: |
                  . /scripts/common.sh
                  [ -z "$SUCCESSOR" ] || [ "$(role_of "$SUCCESSOR")" = replica ] ||
                    fail "$SUCCESSOR may have been promoted, so $PRIMARY stays fenced. To go on, request: failover"
                  for ((ordinal = 0; ordinal < SERVERS; ordinal++)); do
                    server=$CLUSTER-$ordinal
                    [ "$server" != "$PRIMARY" ] && [ "$(role_of "$server")" = replica ] || continue
                    must "connect $server" on "$server" \
                      -c "ALTER SYSTEM SET primary_conninfo = '$(conninfo "$PRIMARY" orkestra_replica)'" -c 'SELECT pg_reload_conf()'
                  done

                backup.sh: |
                  . /scripts/common.sh
                  [[ $LABEL =~ ^[-a-z0-9]{0,40}$ ]] || fail "A label has at most 40 lower-case letters, digits or dashes"
                  cd /backups
                  name=$(date -u +%Y%m%dT%H%M%S)${LABEL:+-$LABEL}
                  trap 'rm -f partial.*' EXIT
                  must "dump the roles" pg_dumpall -d "$(conninfo "$PRIMARY")" --roles-only --file=partial.roles
                  PGDATABASE=$POSTGRES_DB must "dump the database" pg_dump -d "$(conninfo "$PRIMARY")" --format=custom --file=partial.data
                  sync partial.*
                  mv partial.roles "$name.roles"
                  mv partial.data "$name.dump"
                  # Only a backup that has succeeded pushes out older ones, and never one with a label.
                  if ((${KEEP:-0} > 0)); then
                    ls | sed -n 's/^\([0-9T]*\)\.dump$/\1/p' | LC_ALL=C sort -r | tail -n "+$((KEEP + 1))" |
                      while read -r old; do rm -f "$old.dump" "$old.roles"; done
                  fi
                  report "$name.dump"

                restore.sh: |
                  . /scripts/common.sh
                  restored=$(must "reach $PRIMARY" in_database -c "SELECT $RESTORED_FROM")
                  [ -z "$restored" ] || { report "$restored"; exit; }
                  [ "$(in_database -c "SELECT $HAS_TABLES")" = f ] ||
                    fail "The database has tables, so nothing was restored. Take spec.restore out, or restore under another name"
                  cd /backups
                  backups=$(ls | sed -En '/^[0-9T]+(-[-a-z0-9]+)?\.dump$/p' | LC_ALL=C sort)
                  [ "$backups" ] || fail "There is no backup to restore"
                  BACKUP=${BACKUP:-$(tail -n 1 <<<"$backups")}
                  [ -f "$BACKUP" ] || fail "There is no backup $BACKUP. The latest are:" $(tail -n 5 <<<"$backups")
                  # This CR keeps its own passwords. A role that an earlier attempt has made is no fault.
                  if [ -f "${BACKUP%.dump}.roles" ]; then
                    sed -E '/^(CREATE|ALTER) ROLE (postgres|orkestra_app(_[01])?)[ ;]/d' "${BACKUP%.dump}.roles" |
                      on "$PRIMARY" -v ON_ERROR_STOP=0 -f -
                  fi
                  in_database -v note="Restored from $BACKUP" <<<'COMMENT ON DATABASE :"DBNAME" IS :'"'note'"
                  PGDATABASE=$POSTGRES_DB must "restore $BACKUP" pg_restore -d "$(conninfo "$PRIMARY")" --single-transaction "$BACKUP"
                  report "$BACKUP"

                check.sh: |
                  . /scripts/common.sh
                  old=$(must "reach $PRIMARY" major_of "$PRIMARY")
                  ((old <= $(major))) || fail "Version $old can't be taken back to $(major). Put spec.version back"
                  if ((old == $(major))); then report minor; else report major; fi

                dump.sh: |
                  . /scripts/common.sh
                  rm -rf upgraded upgrading
                  trap 'status=$?; pg_ctl stop -s -D "$PGDATA"; [ $status = 0 ] || rm -f dump.gz' EXIT
                  rm -f "$PGDATA/postmaster.pid"
                  start_alone "$PGDATA" || fail "Cannot start the old version: $(tail -n 3 /tmp/log)"
                  dump() { pg_dumpall -U postgres | gzip -1 >dump.gz; }
                  must "dump the old version" dump

                load.sh: |
                  . /scripts/common.sh
                  rm -rf upgraded upgrading
                  trap 'pg_ctl stop -s -m immediate -D upgrading 2>/dev/null || true; rm -rf upgrading dump.gz' EXIT
                  must "make a database" initdb -D upgrading -U postgres --auth=trust
                  cp "$PGDATA/pg_hba.conf" "$PGDATA/pg_ident.conf" upgrading
                  sed -E '/^(synchronous_standby_names|primary_conninfo) /d' "$PGDATA/postgresql.auto.conf" >upgrading/postgresql.auto.conf
                  start_alone upgrading || fail "Cannot start the new version: $(tail -n 3 /tmp/log)"
                  # The new version has this role already.
                  load() { gunzip <dump.gz | sed '1,/^ALTER ROLE postgres /{/^CREATE ROLE postgres;$/d;}' | here -f - >/dev/null; }
                  must "load the new version" load
                  must "analyze the new version" vacuumdb -U postgres --all --analyze-only --quiet
                  pg_ctl stop -s -t 3600 -D upgrading
                  mv upgrading upgraded
