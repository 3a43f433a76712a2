# Two namespaces in one project. `render` writes a policy for each app that lets the other call it.
apiVersion: v1
kind: Namespace
metadata:
  name: storefront
  labels: {tenantgate.dev/project: store}
---
apiVersion: v1
kind: Namespace
metadata:
  name: checkout
  labels: {tenantgate.dev/project: store}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
  namespace: storefront
  labels: {verrazzano.io/istio: web}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cart
  namespace: checkout
  labels: {verrazzano.io/istio: cart}
