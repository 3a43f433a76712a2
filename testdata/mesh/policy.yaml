apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: web, namespace: web}
spec:
  selector: {matchLabels: {app: web}}
  rules:
    - from:
        - source:
            principals:
              - cluster.local/ns/cart/sa/cart
              - cluster.local/ns/istio-system/sa/istio-ingressgateway-service-account
              - cluster.local/ns/web/sa/web
