# Runs one plan on two nodes of eight GPUs. docs/clusters.md has the commands that create the
# Secret `collplan-token` and the ConfigMap `collplan-plan`. Lines marked EDIT depend on your cluster.
apiVersion: v1
kind: Service
metadata:
  name: collplan
spec:
  # A headless Service gives each pod a DNS name, here without waiting for the pod to be ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: collplan
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: collplan-runs
spec:
  # Only pod 0 writes, but all pods of a Job mount the same volumes.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 5Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: collplan
spec:
  completionMode: Indexed
  completions: 2 # EDIT: the number of nodes, here, in the next line and in NNODES
  parallelism: 2
  # Every pod exits with the run's code, and a regression must not be retried.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      subdomain: collplan
      automountServiceAccountToken: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  batch.kubernetes.io/job-name: collplan
      containers:
        - name: collplan
          image: your-image-with-collplan # EDIT: your training image, with collplan added
          # The nodes wait for each other for init_timeout, which must cover pulling the image.
          command:
            [collplan, --runs-dir, /runs, run, /plan/plan.toml, --set, init_timeout=10m]
          env:
            - { name: NNODES, value: "2" }
            - { name: MASTER_ADDR, value: collplan-0.collplan }
            - { name: COLLPLAN_TOKEN_FILE, value: /token/token }
          resources:
            # Ranks spin while they wait, so there is no CPU limit, which would throttle them.
            requests:
              cpu: "16"
            limits:
              nvidia.com/gpu: 8 # EDIT: all of a node's devices, and add its RDMA resource
          securityContext:
            capabilities:
              add: [IPC_LOCK] # RDMA pins memory
          volumeMounts:
            - { name: plan, mountPath: /plan, readOnly: true }
            - { name: token, mountPath: /token, readOnly: true }
            - { name: runs, mountPath: /runs }
            - { name: shm, mountPath: /dev/shm }
      volumes:
        - name: plan
          configMap: { name: collplan-plan }
        - name: token
          secret: { secretName: collplan-token }
        - name: runs
          persistentVolumeClaim: { claimName: collplan-runs }
        # The default of 64 MiB is too small for NCCL.
        - name: shm
          emptyDir: { medium: Memory }
