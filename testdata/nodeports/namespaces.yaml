apiVersion: v1
kind: Namespace
metadata:
  name: ports-limited
  annotations: {k8s.t-mobile.com/nodeportRange: "30100-30199,30500"}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ports-padded
  annotations: {k8s.t-mobile.com/nodeportRange: " 030600 - 30610 ,, 30620,"}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ports-unlimited
  annotations: {k8s.t-mobile.com/nodeportRange: " Na "}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ports-unannotated
---
apiVersion: v1
kind: Namespace
metadata:
  name: ports-typo
  annotations: {k8s.t-mobile.com/nodeportRange: "30700,30710 30720"}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ports-empty
  annotations: {k8s.t-mobile.com/nodeportRange: ""}
