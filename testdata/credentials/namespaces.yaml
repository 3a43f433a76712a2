apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: ledger}
---
apiVersion: v1
kind: Namespace
metadata: {name: vacant}
---
apiVersion: v1
kind: Namespace
metadata: {name: appconfigmgrv2-system}
