"""Each store, started on a stand."""

from dataclasses import dataclass, field

from harness import Postgres, Redis, Server
from harness.redis_fleet import Cluster, SentinelGroup
from stand import PROGRAMS, Stand


@dataclass
class Store:
    settings: dict[str, object]  # the [store] section
    servers: list[Server] = field(default_factory=list)  # their CPU counts

    def clear(self) -> None:
        """Keeps Redis from filling the machine with large answers."""
        for server in self.servers:
            if isinstance(server, Redis) and server.info("replication")["role"] == "master":
                server.call("FLUSHALL", "SYNC")


def redis(stand: Stand, conf: str = "appendonly no") -> Store:
    server = stand.start(Redis(stand.folder(), conf=conf))
    return Store({"url": server.url}, [server])


def move(stand: Stand) -> Store:
    old, new = redis(stand), redis(stand)
    return Store(new.settings | {"previous_url": old.settings["url"]}, new.servers + old.servers)


def synced_redis(stand: Stand) -> Store:
    return redis(stand, "appendfsync always\nauto-aof-rewrite-percentage 0")


def _fleet(stand: Stand, fleet: Cluster | SentinelGroup, **options: int) -> Store:
    stand.callback(fleet.close)
    fleet.start(replicas=1, **options)
    for node in fleet.nodes:
        node.call("CONFIG", "SET", "appendonly", "no")
    return Store(fleet.store, fleet.nodes)


def sentinel(stand: Stand) -> Store:
    return _fleet(stand, SentinelGroup(stand.folder), down_after_ms=10000)


def cluster(stand: Stand) -> Store:
    return _fleet(stand, Cluster(stand.folder), node_timeout_ms=5000)


def postgres(stand: Stand) -> Store:
    server = Postgres(fsync="on", shared_buffers="128MB")
    stand.callback(server.close)
    return Store({"url": server.start().url}, [server])


def sqlite(stand: Stand) -> Store:
    return Store({"url": f"sqlite:{stand.folder()}/records.db"})


def memory(stand: Stand) -> Store:
    return Store({"url": "memory:", "max_size": "4GiB"})


def plugin(stand: Stand) -> Store:
    return Store({"url": f"plugin:{PROGRAMS}/folder_store.so?{stand.folder()}/records"})
