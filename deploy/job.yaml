# One untrusted command, with limits, and with no network in or out.
apiVersion: batch/v1
kind: Job
metadata:
  name: agent-task
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 300
  template:
    metadata:
      labels:
        app: agent-task
    spec:
      runtimeClassName: agentsentry
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: task
          image: python:3-slim
          command: [python3, -c, "import platform; print(platform.release())"]
          workingDir: /work
          resources:
            limits:
              cpu: "1"
              memory: 512Mi
          securityContext:
            runAsUser: 65534
            runAsGroup: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: work
              mountPath: /work
      volumes:
        - name: work
          emptyDir:
            sizeLimit: 1Gi
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agent-task
spec:
  podSelector:
    matchLabels:
      app: agent-task
  policyTypes: [Ingress, Egress]
