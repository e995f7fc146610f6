# The console has no monitoring port, and answers the probes on its own.
- {op: replace, path: /spec/template/spec/containers/0/ports, value: [{name: console, containerPort: 8420}]}
- {op: replace, path: /spec/template/spec/containers/0/startupProbe/httpGet/port, value: console}
- {op: replace, path: /spec/template/spec/containers/0/livenessProbe/httpGet/port, value: console}
- {op: replace, path: /spec/template/spec/containers/0/readinessProbe/httpGet/port, value: console}
