"""Emulates the kubelet and cluster networking for an installed release."""

import re

import httpx

from tests.deploy.containers import Container
from tests.deploy.kubernetes import decode_secret
from tests.support.ports import is_listening
from tests.support.waiting import wait_until


def matches_selector(selector, template):
    return selector.items() <= template["metadata"]["labels"].items()


class Pod:
    def __init__(self, template, secrets, runtime):
        self.template, self._secrets, self._runtime = template, secrets, runtime
        self.component = template["metadata"]["labels"]["app.kubernetes.io/component"]
        (self._spec,) = template["spec"]["containers"]
        self._init_containers = [
            *map(self._create_container, template["spec"].get("initContainers", []))
        ]
        self.container = self._create_container(self._spec)

    def get_port(self, name):
        """Return the local port for the container port named `name`."""
        (port,) = [
            port_spec["containerPort"]
            for port_spec in self._spec["ports"]
            if port_spec["name"] == name
        ]
        return self.container.ports[port]

    def start(self):
        for container in self._init_containers:
            self._runtime.run(container)
        self.process = self._runtime.start(self.container)
        return self.process

    def wait_for_probes(self):
        for kind in self._spec.keys() & {"startupProbe", "readinessProbe", "livenessProbe"}:
            probe, description = self._spec[kind], f"{self.component}'s {kind}"
            wait_until(lambda probe=probe: self._run_probe(probe), 120, description)

    def is_ready(self):
        return self._run_probe(self._spec["readinessProbe"])

    def _run_probe(self, probe):
        assert self.process.is_running
        if "exec" in probe:
            return self._runtime.start(self.container, probe["exec"]["command"]).wait() == 0
        if "tcpSocket" in probe:
            return is_listening(self.get_port(probe["tcpSocket"]["port"]))
        port, path = self.get_port(probe["httpGet"]["port"]), probe["httpGet"]["path"]
        url = f"http://127.0.0.1:{port}{path}"
        return is_listening(port) and httpx.get(url, timeout=60, trust_env=False).is_success

    def _create_container(self, spec):
        env = {}

        def expand_variables(text):
            return re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], text)

        for source in spec.get("envFrom", []):
            env |= self._secrets[source["secretRef"]["name"]]
        for variable in spec.get("env", []):
            if source := variable.get("valueFrom", {}).get("secretKeyRef"):
                env[variable["name"]] = self._secrets[source["name"]][source["key"]]
            else:
                env[variable["name"]] = expand_variables(variable["value"])
        command = [
            expand_variables(argument)
            for argument in spec.get("command", []) + spec.get("args", [])
        ]
        mounts = {
            mount["mountPath"]: self._prepare_volume(mount["name"])
            for mount in spec.get("volumeMounts", [])
        }
        ports = [port["containerPort"] for port in spec.get("ports", [])]
        return Container(spec["image"], command, env, mounts, ports)

    def _prepare_volume(self, name):
        directory = self._runtime.get_volume(f"{self.component}-{name}")
        for volume in self.template["spec"]["volumes"]:
            if volume["name"] == name and "secret" in volume:
                for key, text in self._secrets[volume["secret"]["secretName"]].items():
                    (directory / key).write_text(text)
        return directory


def plan_pods(cluster, namespace, runtime, hooks=()):
    """Return one unstarted pod per workload, by component, and register the Service addresses."""
    secrets = cluster.list_objects(namespace, "secrets")
    secret_values = {secret["metadata"]["name"]: decode_secret(secret) for secret in secrets}
    workloads = cluster.list_objects(namespace, "deployments,statefulsets")
    templates = [*(workload["spec"]["template"] for workload in workloads), *hooks]
    pods = [Pod(template, secret_values, runtime) for template in templates]
    for service in cluster.list_objects(namespace, "services"):
        (pod,) = [
            pod for pod in pods if matches_selector(service["spec"]["selector"], pod.template)
        ]
        for port in service["spec"]["ports"]:
            address = f"{service['metadata']['name']}:{port['port']}"
            runtime.addresses[address] = pod.get_port(port["targetPort"])
    return {pod.component: pod for pod in pods}
