"""conf/kubernetes.yaml, with this test in the kubelet's place."""

import signal

import yaml

from harness import ROOT, Client, free_port, wait_until

DEPLOYMENT, SERVICE = yaml.safe_load_all((ROOT / "conf/kubernetes.yaml").read_text())
POD = DEPLOYMENT["spec"]["template"]["spec"]
[APP], [PROXY] = POD["initContainers"], POD["containers"]
ENV = {variable["name"]: variable["value"] for variable in PROXY["env"]}
PORTS = {port["name"]: port["containerPort"] for port in PROXY["ports"]}


def test_the_application_and_the_grace_period_outlast_the_drain():
    assert APP["restartPolicy"] == "Always" and APP["startupProbe"]
    _, pause = PROXY["lifecycle"]["preStop"]["exec"]["command"]
    drain = ENV["IDEMPROXY_SERVER_DRAIN_TIMEOUT"].removesuffix("s")
    assert int(pause) + int(drain) < POD["terminationGracePeriodSeconds"]


def test_the_probes_follow_from_start_to_drain(new_daemon, start_redis, upstream, folder):
    redis = start_redis("--requirepass", "secret")
    (folder / "store-password").write_text("secret")
    [service_port] = SERVICE["spec"]["ports"]
    ports = {name: free_port() for name in PORTS}
    places = {
        **{f"0.0.0.0:{PORTS[name]}": f"127.0.0.1:{port}" for name, port in ports.items()},
        f"http://127.0.0.1:{APP['startupProbe']['tcpSocket']['port']}": upstream.url,
        "redis://redis:6379": redis.url,
        f"{PROXY['volumeMounts'][0]['mountPath']}/store-password": folder / "store-password",
    }
    assert places.keys() <= {*PROXY["args"], *ENV.values()}
    daemon = new_daemon(arguments=[places.get(word, word) for word in PROXY["args"]],
                        env={name: places.get(value, value) for name, value in ENV.items()})
    service = Client(("127.0.0.1", ports[service_port["targetPort"]]))

    def passes(kind):
        probe = PROXY[f"{kind}Probe"]["httpGet"]
        return Client(("127.0.0.1", ports[probe["port"]])).get(probe["path"]).status == 200

    redis.kill()
    daemon.start()
    assert passes("liveness") and passes("readiness") and not passes("startup")
    redis.start()
    wait_until(lambda: passes("startup"), "the startup probe")
    wait_until(lambda: service.post("key").outcome == "replayed", "a replay")

    barrier, pending = upstream.begin_held(service, "held")
    with pending:
        daemon.signal(signal.SIGTERM)
        wait_until(lambda: not passes("readiness"), "the drain")
        assert passes("liveness")
        barrier.release()
        assert pending.read_response().outcome == "created"
    assert daemon.wait() == 0 and upstream.executions() == 2
