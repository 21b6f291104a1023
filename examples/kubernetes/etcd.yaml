# Three members under the agent, in any namespace. Set the image, and see docs/clusters.md.

# Gives each pod a name that outlasts its address. Members must find each other before any is ready.
apiVersion: v1
kind: Service
metadata:
  name: etcd-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: etcd }
  ports:
    - { name: client, port: 2379 }
    - { name: peer, port: 2380 }
---
# For applications. It leads only to voters that serve.
apiVersion: v1
kind: Service
metadata:
  name: etcd
spec:
  selector: { app.kubernetes.io/name: etcd }
  ports:
    - { name: client, port: 2379 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: etcd }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etcd
spec:
  # The token's size. A further pod would stand by, never be ready, and hold up every rollout.
  replicas: 3
  serviceName: etcd-peers
  # No founder is ready until the others have started.
  podManagementPolicy: Parallel
  minReadySeconds: 10
  selector:
    matchLabels: { app.kubernetes.io/name: etcd }
  template:
    metadata:
      labels: { app.kubernetes.io/name: etcd }
    spec:
      # etcd may take 30 s to stop, and a last snapshot follows.
      terminationGracePeriodSeconds: 45
      # etcd would take ETCD_PORT and the like for its own settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise every start opens the data and the snapshots to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        # One member to a machine. Remove this to try it on fewer than three.
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: etcd }
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: etcd }
      containers:
        - name: etcd
          image: registry.example.com/muster-node:0.2.0
          command:
            - muster
            - run
            - --peer-url=https://$(POD_NAME).etcd-peers.$(POD_NAMESPACE).svc:2380
            - --san=etcd,etcd.$(POD_NAMESPACE),etcd.$(POD_NAMESPACE).svc,etcd.$(POD_NAMESPACE).svc.cluster.local
            - --probe-addr=:2390
            # A volume is never mounted late here, so a lost one need not be awaited for long.
            - --dead-after=1m
            # A pod that refuses its data keeps exiting, and nobody could run `muster wipe` in it.
            - --on-stale=archive
          envFrom:
            - secretRef: { name: etcd }
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
          ports:
            - { name: client, containerPort: 2379 }
            - { name: peer, containerPort: 2380 }
            - { name: probe, containerPort: 2390 }
          livenessProbe:
            httpGet: { path: /livez, port: probe }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: probe }
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: { cpu: 200m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/etcd }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # Snapshots take only what etcd's quota leaves: it needs 4 GiB by default.
        resources:
          requests: { storage: 10Gi }
