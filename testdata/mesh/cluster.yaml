# Project shop is a label on two namespaces, and project bank a VerrazzanoProject. Both claim "disputed".
apiVersion: v1
kind: Namespace
metadata: {name: web, labels: {tenantgate.dev/project: shop}}
---
apiVersion: v1
kind: Namespace
metadata: {name: cart, labels: {tenantgate.dev/project: shop}}
---
apiVersion: v1
kind: Namespace
metadata: {name: disputed, labels: {tenantgate.dev/project: shop}}
---
apiVersion: v1
kind: Namespace
metadata: {name: ledger}
---
apiVersion: v1
kind: Namespace
metadata: {name: loans, labels: {tenantgate.dev/project: bank}}
---
apiVersion: v1
kind: Namespace
metadata: {name: loner}
---
apiVersion: v1
kind: Namespace
metadata: {name: verrazzano-mc}
---
apiVersion: clusters.verrazzano.io/v1alpha1
kind: VerrazzanoProject
metadata: {name: bank, namespace: verrazzano-mc}
spec:
  template:
    namespaces: [{metadata: {name: ledger}}, {metadata: {name: loans}}, {metadata: {name: disputed}}]
