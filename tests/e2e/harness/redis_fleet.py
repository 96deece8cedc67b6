"""Real Redis under Sentinel, and a real Redis Cluster.

    group = start_sentinels(replicas=1)
    daemon = start_daemon({"store": group.store})
    group.primary.kill(); group.wait_for_failover(old)      # or group.fail_over()

    cluster = start_cluster(replicas=1)
    cluster.owner(slot).kill(); cluster.move_slot(slot, cluster.primaries[0])

Given `tls` (an Authority) or `password`, all the servers need them, and `store` has them.
"""

import contextlib

from .ports import free_port
from .redis_server import Redis, RedisError
from .waiting import wait_until

SLOTS = 16384
LOCAL = "127.0.0.1"


def tls_conf(authority, port, *names):
    """Lines that make a server also listen with TLS on `port`."""
    issued = authority.issue(*names)
    return (f"tls-port {port}\ntls-cert-file {issued.cert}\ntls-key-file {issued.key}\n"
            f"tls-ca-cert-file {authority.cert}\ntls-auth-clients no\n")


def online_replicas(server):
    return sum("state=online" in value for value in server.info("replication").values())


def wait_for_replicas(server, count):
    """Until they acknowledge: after a first copy, a replica is fed only from its next report on."""
    def caught_up():
        info = server.info("replication")
        offset = f"state=online,offset={info['master_repl_offset']},"
        return sum(offset in value for value in info.values()) >= count
    wait_until(lambda: online_replicas(server) == count and caught_up(), f"{count} replicas")


def _pairs(words):
    return {name.decode(): value.decode() for name, value in zip(words[::2], words[1::2])}


class Fleet:
    """`nodes` hold data. Others reach a server at `public_port`; call() never uses TLS."""

    def __init__(self, new_folder, tls=None, password=None):
        self.new_folder, self.tls, self.password = new_folder, tls, password
        self.nodes = []
        self._servers = []

    def _launch(self, *options, conf="", password=None):
        tls_port = free_port() if self.tls else None
        if self.tls:
            conf += tls_conf(self.tls, tls_port) + "tls-replication yes\ntls-cluster yes\n"
        if password:
            conf += f"requirepass {password}\n"
        server = Redis(self.new_folder(), *options, conf=conf)
        server.public_port = tls_port or server.port
        server.login = (password,) if password else ()
        self._servers.append(server)
        return server.start()

    def _launch_node(self, conf=""):
        conf += "repl-diskless-sync-delay 0\nrepl-diskless-sync no\n"
        if self.password:
            conf += f"masterauth {self.password}\n"
        self.nodes.append(self._launch(conf=conf, password=self.password))
        return self.nodes[-1]

    def _store(self, kind, servers, path=""):
        scheme = "rediss" if self.tls else "redis"
        login = f":{self.password}@" if self.password else ""
        hosts = ",".join(f"{LOCAL}:{server.public_port}" for server in servers)
        section = {"url": f"{scheme}+{kind}://{login}{hosts}{path}"}
        return {**section, "ca_file": self.tls.cert} if self.tls else section

    def node_at(self, port):
        return next(node for node in self.nodes if int(port) in (node.port, node.public_port))

    def close(self):
        for server in self._servers:
            server.kill()


class SentinelGroup(Fleet):
    NAME = "payments"

    def start(self, replicas=1, sentinels=3, down_after_ms=1500, sentinel_password=None):
        primary = self._launch_node()
        for _ in range(replicas):
            self._launch_node(f"replicaof {LOCAL} {primary.public_port}\n")
        wait_for_replicas(primary, replicas)

        conf = (f"sentinel monitor {self.NAME} {LOCAL} {primary.public_port} {sentinels // 2 + 1}\n"
                f"sentinel down-after-milliseconds {self.NAME} {down_after_ms}\n"
                f"sentinel failover-timeout {self.NAME} 3000\n")
        if self.password:
            conf += f"sentinel auth-pass {self.NAME} {self.password}\n"
        self.sentinels = [self._launch("--sentinel", conf=conf, password=sentinel_password)
                          for _ in range(sentinels)]
        known = {"num-slaves": str(replicas), "num-other-sentinels": str(sentinels - 1)}
        wait_until(lambda: all(known.items() <= self.status(x).items() for x in self.sentinels),
                   "the Sentinels to meet")
        return self

    @property
    def store(self):
        return self.store_through(*self.sentinels)

    def store_through(self, *sentinels):
        return self._store("sentinel", sentinels, f"/{self.NAME}")

    def status(self, sentinel):
        return _pairs(sentinel.call("SENTINEL", "MASTER", self.NAME))

    @property
    def primary(self):
        """According to the running Sentinel with the latest news."""
        statuses = [self.status(x) for x in self.sentinels if x.running]
        return self.node_at(max(statuses, key=lambda x: int(x["config-epoch"]))["port"])

    def wait_for_failover(self, old):
        wait_until(lambda: self.primary is not old, "a new primary")

    def begin_failover(self, leader=None):
        """A planned one: the old primary stays up, and is told last."""
        def accepted():
            with contextlib.suppress(RedisError):
                return (leader or self.sentinels[0]).call("SENTINEL", "FAILOVER", self.NAME)
        wait_until(accepted, "the failover to begin")

    def fail_over(self):
        old = self.primary
        self.begin_failover()
        self.wait_for_failover(old)


class Cluster(Fleet):
    def start(self, primaries=3, replicas=0, node_timeout_ms=1500, conf=""):
        """`replicas` is for each primary."""
        for _ in range(primaries * (1 + replicas)):
            bus_port = free_port()
            node = self._launch_node(f"cluster-enabled yes\ncluster-port {bus_port}\n"
                                     f"cluster-node-timeout {node_timeout_ms}\n"
                                     f"cluster-allow-replica-migration no\n{conf}\n")
            node.bus_port, node.id = bus_port, node.call("CLUSTER", "MYID")
        first, rest = self.nodes[:primaries], self.nodes[primaries:]
        for index, node in enumerate(first):
            start, end = (SLOTS * share // primaries for share in (index, index + 1))
            node.call("CLUSTER", "ADDSLOTSRANGE", start, end - 1)
        for index, node in enumerate(self.nodes):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for index, node in enumerate(self.nodes):
            for other in self.nodes[:index]:
                node.call("CLUSTER", "MEET", LOCAL, other.public_port, other.bus_port)
        self.wait_until_agreed()

        for index, node in enumerate(rest):
            node.call("CLUSTER", "REPLICATE", first[index % primaries].id)
        for node in first:
            wait_for_replicas(node, replicas)
        wait_until(lambda: all(node.call("CLUSTER", "NODES").count(b"slave ") == len(rest)
                               for node in self.nodes), "all to know the replicas")
        return self

    @property
    def store(self):
        return self.store_through(*self.nodes[:2])

    def store_through(self, *seeds):
        return self._store("cluster", seeds)

    @staticmethod
    def _ranges(node):
        return [(first, last, primary[1])
                for first, last, primary, *_ in node.call("CLUSTER", "SLOTS")]

    def wait_until_agreed(self):
        def agreed():
            running = [node for node in self.nodes if node.running]
            return (all(b"cluster_state:ok" in node.call("CLUSTER", "INFO") for node in running)
                    and len({tuple(self._ranges(node)) for node in running}) == 1)
        wait_until(agreed, "the cluster to agree")

    def _map(self):
        return self._ranges(next(node for node in self.nodes if node.running))

    @property
    def primaries(self):
        return list(dict.fromkeys(self.node_at(port) for _, _, port in self._map()))

    def owner(self, slot):
        return next(self.node_at(port) for a, b, port in self._map() if a <= slot <= b)

    def replicas_of(self, primary):
        return [node for node in self.nodes
                if node.running and node.info().get("master_port") == str(primary.public_port)]

    def slot_of(self, key):
        return self.primaries[0].call("CLUSTER", "KEYSLOT", key)

    def begin_move(self, slot, target):
        """From now on the owner answers ASK for the keys that it does not have."""
        source = self.owner(slot)
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)

    def move_keys(self, slot, target):
        source = self.owner(slot)
        login = ("AUTH", self.password) if self.password else ()
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 100):
            source.call("MIGRATE", LOCAL, target.public_port, "", 0, 10000, *login, "KEYS", *keys)

    def finish_move(self, slot, target):
        for node in dict.fromkeys([target, self.owner(slot), *self.primaries]):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", target.id)

    def move_slot(self, slot, target):
        self.begin_move(slot, target)
        self.move_keys(slot, target)
        self.finish_move(slot, target)
