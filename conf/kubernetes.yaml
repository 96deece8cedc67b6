# idemproxy beside your service in one pod, on a shared Redis. Needs Kubernetes 1.29 or later.
# Set both images and the store's URL, then:
#
#     kubectl create secret generic idemproxy --from-file=store-password
#     kubectl apply -f conf/kubernetes.yaml

apiVersion: apps/v1
kind: Deployment
metadata:
  name: payments
spec:
  replicas: 3
  selector:
    matchLabels: {app: payments}
  template:
    metadata:
      labels: {app: payments}
    spec:
      # For all of the stop: preStop, drain_timeout, and then your service's own.
      terminationGracePeriodSeconds: 90
      securityContext:
        fsGroup: 10001

      # Your service is the native sidecar, because those start before the main container and stop
      # after it. The other way round, it would stop under the requests that the proxy drains.
      initContainers:
        - name: app
          image: registry.example/payments:1
          restartPolicy: Always
          startupProbe:
            tcpSocket: {port: 3000}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            tcpSocket: {port: 3000}

      containers:
        - name: idemproxy
          image: registry.example/idemproxy:0.2
          args: [--listen, "0.0.0.0:8080", --upstream, "http://127.0.0.1:3000"]
          env:
            - {name: IDEMPROXY_STORE_URL, value: "redis://redis:6379"}
            - {name: IDEMPROXY_STORE_PASSWORD_FILE, value: /run/secrets/idemproxy/store-password}
            - {name: IDEMPROXY_ADMIN_LISTEN, value: "0.0.0.0:9180"}
            - {name: IDEMPROXY_SERVER_DRAIN_TIMEOUT, value: 60s}
            - {name: IDEMPROXY_SERVER_MAX_BUFFERED, value: 256MiB}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9180}
          # A new pod takes no traffic until it can write to the store.
          startupProbe:
            httpGet: {path: /healthz/store, port: admin}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 100
          # These two ignore the store: a restart would lose the results that wait for it.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          # The proxy stops accepting at SIGTERM, so first let the Service stop sending to this pod.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /run/secrets/idemproxy, readOnly: true}
            # For the socket of `idemproxy keys` and `idemproxy reload`.
            - {name: state, mountPath: /var/lib/idemproxy}

      volumes:
        - name: secrets
          secret: {secretName: idemproxy, defaultMode: 0440}
        - name: state
          emptyDir: {}
---
# Only the proxy's port. A NetworkPolicy can keep other pods from going round it, to port 3000.
apiVersion: v1
kind: Service
metadata:
  name: payments
spec:
  selector: {app: payments}
  ports:
    - {name: http, port: 80, targetPort: http}
