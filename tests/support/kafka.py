"""Apache Kafka as operators set it up: behind TLS, passwords and ACLs, or as a cluster of three."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ConfigResource,
    ResourcePattern,
    ResourcePatternFilter,
    ResourceType,
    UserScramCredentialUpsertion,
)

from tests.support import servers
from tests.support.servers import Broker, free_port, wait_for

DOCUMENTED_RIGHTS = ("TOPIC CREATE", "TOPIC ALTER_CONFIGS", "TOPIC DELETE", "TOPIC READ", "TOPIC WRITE", "GROUP READ")
"""Those that docs/operations.md asks for."""
PROMPT_DELETION = {
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 200,
    "log.segment.delete.delay.ms": 0,
}


def admin_of(address: str) -> KafkaAdminClient:
    return KafkaAdminClient(bootstrap_servers=address.split(","))


def topic_settings(address: str, topic: str) -> dict[str, str]:
    with admin_of(address) as admin:
        found = admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
    return {name: each["value"] for name, each in found["topic"][topic].items()}


class SecuredBroker:
    """A broker with an authorizer. `mutual_tls` asks for a certificate, and `sasl` for a password inside TLS.

    The broker's own address is in plain text and has every right, for the test to set things up and look.
    """

    CERTIFIED_USER = "CN=127.0.0.1"

    def __init__(self, folder: Path, password: str) -> None:
        self.password = password
        self.ca_file, key = servers.certificate(folder)
        self.cert_file = folder / "key-and-certificate.pem"
        self.cert_file.write_text(key.read_text() + self.ca_file.read_text())
        login = "org.apache.kafka.common.security.{}LoginModule required{};"
        settings = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.cert_file,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512,SCRAM-SHA-256,PLAIN",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login.format("scram.Scram", ""),
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": login.format("scram.Scram", ""),
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login.format("plain.Plain", f' user_plain="{password}"'),
        }
        ports = {"SSL": free_port(), "SASL_SSL": free_port()}
        self.mutual_tls, self.sasl = (f"127.0.0.1:{port}" for port in ports.values())
        self.broker = servers.broker(folder, settings | PROMPT_DELETION, **ports)

    def add_user(self, user: str, mechanism: str = "SCRAM-SHA-512") -> dict[str, object]:
        """Returns the user's section `kafka` of a site file. PLAIN has one user, whose name is plain."""
        if mechanism != "PLAIN":
            with admin_of(self.broker.address) as admin:
                admin.alter_user_scram_credentials([UserScramCredentialUpsertion(user, mechanism, self.password)])
                wait_for(lambda: not admin.describe_user_scram_credentials([user])[user]["error"], "the new user")
        login = {"sasl": mechanism, "username": user, "password": self.password}
        return {"servers": self.sasl, "partitions": 1, "tls": True, "ca_file": str(self.ca_file), **login}

    def allow(self, user: str, site: str, rights: Sequence[str] = DOCUMENTED_RIGHTS) -> None:
        """Gives a user rights to the topics and groups of one site."""
        principal, prefix, prefixed = f"User:{user}", f"crosscam.{site}.", ACLResourcePatternType.PREFIXED
        acls = []
        for kind, operation in map(str.split, rights):
            pattern = ResourcePattern(ResourceType[kind], prefix, prefixed)
            acls.append(ACL(principal, "*", ACLOperation[operation], ACLPermissionType.ALLOW, pattern))
        any_kind = ResourcePatternFilter(ResourceType.ANY, prefix, prefixed)
        given = ACLFilter(principal, "*", ACLOperation.ANY, ACLPermissionType.ALLOW, any_kind)
        with admin_of(self.broker.address) as admin:
            admin.create_acls(acls)
            wait_for(lambda: len(admin.describe_acls(given)[0]) == len(acls), "the new rights")


@contextmanager
def cluster(folder: Path) -> Iterator[dict[int, Broker]]:
    """Three brokers by their ids, each also a controller. A topic has three replicas by default."""
    ports = {node: (free_port(), free_port()) for node in (1, 2, 3)}
    common = {
        "controller.quorum.voters": ",".join(f"{node}@127.0.0.1:{port}" for node, (_, port) in ports.items()),
        "default.replication.factor": 3,
        "offsets.topic.replication.factor": 3,
    }
    with ExitStack() as stack:

        def start(node: int) -> Broker:
            own = {
                "node.id": node,
                "listeners": "PLAINTEXT://127.0.0.1:{},CONTROLLER://127.0.0.1:{}".format(*ports[node]),
            }
            return stack.enter_context(Broker(folder, ports[node][0], common | own))

        with ThreadPoolExecutor(len(ports)) as pool:
            brokers = dict(zip(ports, pool.map(start, ports), strict=True))
        for broker in brokers.values():
            broker.listening()
        yield brokers
