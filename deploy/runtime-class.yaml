# Label the nodes that have the runtime: kubectl label node NAME agentsentry=true
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: agentsentry
handler: agentsentry
overhead:
  podFixed:
    memory: 16Mi
scheduling:
  nodeSelector:
    agentsentry: "true"
