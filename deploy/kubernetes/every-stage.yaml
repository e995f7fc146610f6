# What the Deployments have in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-stage}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:  # The image's models, in a folder that can take promoted models and new engines too.
        - name: cache
          image: crosscam
          command: [cp, -R, /opt/cache/., /cache]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
      containers:
        - name: crosscam
          image: crosscam
          envFrom:
            - secretRef: {name: crosscam}
          ports:
            - {name: monitoring, containerPort: 9400}
          startupProbe:
            httpGet: {path: /healthz, port: monitoring}
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: monitoring}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: monitoring}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: site, mountPath: /etc/crosscam, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: cache, mountPath: /opt/cache}
      volumes:
        - name: site
          configMap: {name: crosscam-site}
        - name: scratch
          emptyDir: {}
        - name: cache
          emptyDir: {}
