"""The files in deploy/, and a pod, on a real one-node cluster. Needs root, and Kubernetes' programs on PATH."""

import json
from pathlib import Path

import pytest
from engines import busybox_root, debian_root, pack_image, private_host, require

pytestmark = pytest.mark.long

DEPLOY = Path(__file__).parents[2] / "deploy"
NODE_ADDRESS = "192.0.2.1"
BUSYBOX, PAUSE = "localhost/busybox:1", "localhost/pause:1"

# kubelet writes these host-wide sysctls unless it finds them so.
SYSCTLS = {"vm/overcommit_memory": 1, "vm/panic_on_oom": 0, "kernel/panic": 10, "kernel/panic_on_oops": 1,
           "kernel/keys/root_maxkeys": 1000000, "kernel/keys/root_maxbytes": 25000000}


def write(host, name, content):
    path = host.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def start_control_plane(host):
    host.output("sh", "-ec", f"ip link add eth0 type bridge; ip address add {NODE_ADDRESS}/24 dev eth0; "
                             "ip link set eth0 up; ip route add default dev eth0; hostname node; "
                             "openssl genrsa -out accounts.key 2048")
    write(host, "tokens.csv", "test,admin,admin,system:masters\n")
    host.env["KUBECONFIG"] = config = str(write(host, "kubeconfig", {
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test",
                      "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}}],
        "users": [{"name": "admin", "user": {"token": "test"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}]}))
    host.serve("etcd", "--data-dir=/var/lib/etcd")
    host.serve("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certificates",
               "--token-auth-file=tokens.csv", "--service-account-issuer=test",
               "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
               "--service-cluster-ip-range=203.0.113.0/24", "--kubelet-preferred-address-types=InternalIP")
    host.soon("kubectl", "get", "--raw=/readyz")
    host.serve("kube-scheduler", "--kubeconfig", config, "--leader-elect=false", "--secure-port=0")
    host.serve("kube-controller-manager", "--kubeconfig", config, "--leader-elect=false", "--secure-port=0",
               "--controllers=job,serviceaccount,root-ca-cert-publisher,nodelifecycle")


def start_containerd(host):
    write(host, "networks/pods.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": [
        {"type": "bridge", "bridge": "pods", "isGateway": True,
         "ipam": {"type": "host-local", "subnet": "198.51.100.0/24"}}]})
    snippet = (DEPLOY / "containerd.toml").read_text().replace("/usr/bin/agentsentry-oci", host.runtime)
    host.serve("containerd", "--config", write(host, "containerd.toml", f"""{snippet}
        [plugins."io.containerd.grpc.v1.cri"]
          sandbox_image = "{PAUSE}"
          restrict_oom_score_adj = true
        [plugins."io.containerd.grpc.v1.cri".cni]
          bin_dir = "/usr/lib/cni"
          conf_dir = "{host.folder}/networks"
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
          runtime_type = "io.containerd.runc.v2"
    """))
    host.soon("ctr", "version")
    busybox = busybox_root(host.folder / "busybox")
    for image in (pack_image(busybox, BUSYBOX, host.folder), pack_image(busybox, PAUSE, host.folder, ["sleep", "9999"]),
                  pack_image(debian_root(), "python:3-slim", host.folder)):
        host.output("ctr", "--namespace=k8s.io", "image", "import", image)


def start_kubelet(host):
    for name, value in SYSCTLS.items():
        host.output("mount", "--bind", write(host, f"sysctls/{Path(name).name}", f"{value}\n"), f"/proc/sys/{name}")
    config = write(host, "kubelet.json", {
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock", "protectKernelDefaults": True,
        "oomScoreAdj": 0, "failSwapOn": False, "failCgroupV1": False, "resolvConf": "",
        "makeIPTablesUtilChains": False, "evictionHard": {"memory.available": "1Mi"},
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"}})
    host.serve("kubelet", "--config", config, "--kubeconfig", host.env["KUBECONFIG"], f"--node-ip={NODE_ADDRESS}",
               "--node-labels=agentsentry=true")


@pytest.fixture(scope="module")
def cluster():
    require("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubelet", "kubectl", "containerd",
            "openssl", "/usr/lib/cni/bridge")
    with private_host() as host:
        start_containerd(host)
        start_control_plane(host)
        start_kubelet(host)
        host.output("kubectl", "apply", "--validate=strict", "-f", DEPLOY / "runtime-class.yaml")
        host.soon("kubectl", "get", "serviceaccount", "default")
        host.soon("kubectl", "wait", "--for=condition=Ready", "node/node")
        yield host


def await_condition(cluster, condition, name):
    done = cluster.call("kubectl", "wait", f"--for=condition={condition}", "--timeout=240s", name)
    assert done.returncode == 0, cluster.output("kubectl", "describe", "pods") + cluster.last_words()


def test_job_is_accepted_and_runs_on_our_kernel(cluster):
    created = cluster.output("kubectl", "apply", "--validate=strict", "-o", "name", "-f", DEPLOY / "job.yaml")
    assert created.split() == ["job.batch/agent-task", "networkpolicy.networking.k8s.io/agent-task"]
    await_condition(cluster, "Complete", "job/agent-task")
    assert "agentsentry" in cluster.output("kubectl", "logs", "job/agent-task")


def test_two_containers_share_a_pod_and_answer_probes(cluster):
    def container(name, script, **probes):
        timing = {"periodSeconds": 2, "timeoutSeconds": 30, "failureThreshold": 30}
        return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", f"trap exit TERM; {script} & wait"],
                "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
                "resources": {"limits": {"memory": "64Mi"}}} | {kind: probe | timing for kind, probe in probes.items()}

    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pair"}, "spec": {
        "runtimeClassName": "agentsentry", "volumes": [{"name": "shared", "emptyDir": {}}], "containers": [
            container("server", "uname -r >/tmp/index.html; httpd -f -p 8080 -h /tmp",
                      readinessProbe={"httpGet": {"port": 8080}}, livenessProbe={"tcpSocket": {"port": 8080}}),
            container("client", "until wget -qO /shared/page 127.0.0.1:8080; do sleep 1; done; sleep 9999",
                      readinessProbe={"exec": {"command": ["test", "-s", "/shared/page"]}})]}}
    cluster.output("kubectl", "apply", "-f", write(cluster, "pod.json", pod))
    await_condition(cluster, "Ready", "pod/pair")
    script = "cat /shared/page; hostname; cat /var/run/secrets/kubernetes.io/serviceaccount/namespace"
    release, *rest = cluster.output("kubectl", "exec", "pair", "-c", "server", "--", "sh", "-c", script).split()
    assert "agentsentry" in release and rest == ["pair", "default"]
    cluster.serve("kubectl", "port-forward", "pair", "8081:8080")
    assert cluster.soon("busybox", "wget", "-qO-", "127.0.0.1:8081") == release
    restarts = cluster.output("kubectl", "get", "pod/pair", "-o=jsonpath={.status.containerStatuses[*].restartCount}")
    assert restarts == "0 0"
    cluster.output("kubectl", "delete", "pod/pair")
