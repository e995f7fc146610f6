"""deploy/, as far as it can be checked without a container engine."""

import json
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from crosscam.config import load_site
from tests.support import film, servers
from tests.support.servers import Process, Service, program
from tests.support.services import PASSWORD

DEPLOY = Path(__file__).parents[1] / "deploy"
STAGES = {"ingest", "detect", "reid-worker", "matcher", "console"}


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def stack(tmp_path):
    folder = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))
    command = [program("docker-compose"), "config", "--format", "json"]
    assert subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode, "it needs its passwords"
    output_of(folder / "make-env")
    assert subprocess.run(folder / "make-env", capture_output=True, check=False).returncode, "they are never replaced"
    return json.loads(output_of(*command, cwd=folder))


@pytest.fixture
def manifests():
    return output_of(program("kubectl"), "kustomize", DEPLOY / "kubernetes")


@pytest.mark.parametrize("name", ["Dockerfile", "Dockerfile.gpu"])
def test_the_dockerfiles_pass_their_linter(name):
    assert output_of(program("hadolint"), DEPLOY / name) == ""


def test_the_compose_stack_publishes_only_the_console_and_its_passwords_match(stack, monkeypatch):
    services = stack["services"]
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())]
    assert published == [("console", "127.0.0.1")]
    assert stack["networks"]["stores"]["internal"]
    outside = {name for name, service in services.items() if set(service["networks"]) != {"stores"}}
    assert outside == {"ingest", "console"}
    for name, value in services["matcher"]["environment"].items():
        monkeypatch.setenv(name, value)
    site = load_site(DEPLOY / "site.yaml")
    assert site.kafka.password.get_secret_value() in str(services["kafka"]["environment"])
    assert f":{services['redis']['command'][2]}@" in site.stores.redis.get_secret_value()
    root = services["milvus"]["environment"]["COMMON_SECURITY_DEFAULTROOTPASSWORD"]
    assert f"root:{root}@" in site.stores.milvus.get_secret_value()


@pytest.mark.parametrize("name", ["Dockerfile", "Dockerfile.gpu"])
def test_an_image_installs_the_tested_versions(name):
    lines = (DEPLOY / name).read_text().splitlines()
    assert {"--constraint constraints.txt" in line for line in lines if "pip install" in line} == {True}
    copied = {word for line in lines if line.startswith("COPY") for word in line.split()[1:-1]}
    assert "constraints.txt" in copied
    assert {f"!{each}" for each in copied} <= set((DEPLOY.parent / ".dockerignore").read_text().split())


def test_no_volume_hides_the_models_of_the_image(stack):
    for stage in STAGES:
        service = stack["services"][stage]
        targets = [volume["target"] for volume in service["volumes"]]
        assert service["environment"]["XDG_CACHE_HOME"] in targets
        assert not any(Path(service["environment"]["CROSSCAM_MODELS"]).is_relative_to(each) for each in targets)


def test_milvus_compacts_its_etcd_and_soon_drops_its_message_log(stack):
    milvus = stack["services"]["milvus"]
    settings, mounts = milvus["environment"], {volume["target"]: volume["source"] for volume in milvus["volumes"]}
    assert yaml.safe_load(Path(mounts[settings["ETCD_CONFIG_PATH"]]).read_text())["auto-compaction-retention"]
    assert int(settings["ROCKSMQ_RETENTIONTIMEINMINUTES"]) <= 60
    assert tuple(map(int, milvus["image"].partition(":v")[2].split("."))) >= (2, 5, 27), "CVE-2026-26190"


def test_the_trainer_and_the_gpu_can_be_added(stack, tmp_path):
    folder = tmp_path / "deploy"
    files = ["-f", "compose.yaml", "-f", "compose.gpu.yaml", "--profile", "trainer"]
    services = json.loads(output_of(program("docker-compose"), *files, "config", "--format", "json", cwd=folder))[
        "services"
    ]
    for stage in ("detect", "reid-worker"):
        assert services[stage]["command"] == [*stack["services"][stage]["command"], "--device", "cuda"]
    listed = folder / "kubernetes/kustomization.yaml"
    listed.write_text(listed.read_text().replace("[stages.yaml", "[trainer.yaml, stages.yaml"))
    manifests = yaml.safe_load_all(output_of(program("kubectl"), "kustomize", listed.parent))
    pod = next(each for each in manifests if each["metadata"]["name"] == "crosscam-trainer")["spec"]["template"]["spec"]
    assert pod["containers"][0]["args"] == services["trainer"]["command"]
    assert pod["containers"][0]["image"] == pod["initContainers"][0]["image"] == services["trainer"]["image"]


def test_the_manifests_fit_the_kubernetes_schemas(manifests, tmp_path):
    (tmp_path / "all.yaml").write_text(manifests)
    report = output_of(program("kubernetes-validate"), "--strict", tmp_path / "all.yaml")
    assert report.count("passed for resource") == len(list(yaml.safe_load_all(manifests)))
    assert {each["kind"] for each in yaml.safe_load_all(manifests)} == {
        "ConfigMap",
        "Deployment",
        "NetworkPolicy",
        "Service",
    }


def test_the_probes_reach_the_port_that_each_container_listens_on(manifests):
    pods = [each["spec"]["template"]["spec"] for each in yaml.safe_load_all(manifests) if each["kind"] == "Deployment"]
    for (container,) in (pod["containers"] for pod in pods):
        (port,) = container["ports"]
        assert container["args"][-1].endswith(str(port["containerPort"]))
        assert {probe["httpGet"]["port"] for name, probe in container.items() if "Probe" in name} == {port["name"]}


def test_the_containers_commands_run_as_plain_processes(
    stack, manifests, models, kafka, running, tmp_path, monkeypatch
):
    pods = [each["spec"]["template"]["spec"] for each in yaml.safe_load_all(manifests) if each["kind"] == "Deployment"]
    commands = [pod["containers"][0]["args"] for pod in pods]
    assert sorted(commands) == sorted(stack["services"][stage]["command"] for stage in STAGES)

    port, (_, *options) = servers.free_port(), stack["services"]["redis"]["command"]
    command = [program("redis-server"), *options, "--bind", "127.0.0.1", "--port", port, "--dir", tmp_path]
    running(Process(command, tmp_path / "redis.log", port)).listening()
    environment = stack["services"]["matcher"]["environment"]
    for name in environment.keys() - {"CROSSCAM_MODELS", "XDG_CACHE_HOME"}:  # Those are paths in the container.
        monkeypatch.setenv(name, environment[name])
    site = yaml.safe_load((DEPLOY / "site.yaml").read_text())
    site |= {
        "name": f"deploy_{port}",
        "cameras": {"gate": {"source": f"rtsp://viewer:{PASSWORD}@127.0.0.1:{servers.free_port()}/stream"}},
        "kafka": {"servers": kafka, "partitions": 1},
        "stores": {"redis": site["stores"]["redis"].replace("redis:6379", f"127.0.0.1:{port}")},
    }
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    monkeypatch.chdir(tmp_path)
    local = {command[0]: [word.replace("/etc/crosscam/", "") for word in command[:3]] for command in commands}
    port = servers.free_port()
    console = running(Process(film.command(*local.pop("serve"), "--port", port), tmp_path / "console.log", port))
    for service in [running(Service(tmp_path, *words)) for words in local.values()]:
        assert service.ready().get("/metrics")[0] == 401
        assert service.get("/metrics", {"Authorization": f"Bearer {environment['METRICS_TOKEN']}"})[0] == 200
        assert service.terminate() == 0
    assert httpx.get(f"http://{console.listening().address}/readyz", trust_env=False, timeout=60).status_code == 200
    assert console.terminate() == 0
