rules:
  idiomatic:
    # Gatekeeper decides the entry point: each template's violation rule.
    no-defined-entrypoint:
      level: ignore
  imports:
    unresolved-reference:
      level: error
      except-paths:
        - data.inventory
        - data.inventory.**
  style:
    line-length:
      level: error
      ignore:
        files: ["**/lib/kinds/kinds.rego"] # generated
capabilities:
  from:
    engine: opa
    version: v1.17.1
