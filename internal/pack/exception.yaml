# These variables are added to each fallback policy that reads variables.excepted. They mirror rego/lib/exception.
without:
  - {name: exceptedParts, expression: "[]"}
  - {name: excepted, expression: "false"}
with:
  - {name: exceptions, expression: $exceptions}
  - {name: exceptionPatterns, expression: $exceptionPatterns}
  - name: namespaceExceptions
    expression: |-
      variables.exceptions.split("\n" + request.namespace + " ").filter(suffix, !suffix.startsWith("#")).map(suffix, suffix.split("\n", 2)[0]) +
      variables.exceptionPatterns.split("\n").map(line, line.split(" ", 2))
        .filter(line, line[0].contains("*") && request.namespace.matches("^" + line[0].replace("*", ".*") + "$")).map(line, line[1])
  # CEL cannot read the current time, but the API server sets creationTimestamp and the time of each managedFields
  # entry.
  - name: serverTimes
    expression: |-
      [string(dyn(object).metadata.?creationTimestamp.orValue(""))] + (request.operation == "CREATE" ? [] :
        dyn(object).metadata.?managedFields.orValue([]).map(entry, string(entry.?time.orValue(""))))
  - name: podLabels
    expression: |-
      dyn(object).?spec.?jobTemplate.?spec.?template.or(dyn(object).?spec.?listenerTemplate).or(dyn(object).?spec.?template)
        .orValue(dyn(object)).?metadata.?labels.orValue({})
  - name: exceptedParts
    expression: |-
      variables.namespaceExceptions.map(line, line.split(" ")).filter(line,
        variables.serverTimes.all(serverTime, serverTime < line[0]) &&
        (line[2] == "*" || line[2].split(",").map(pair, pair.split("=")).all(pair, pair[0] in variables.podLabels && variables.podLabels[pair[0]] == pair[1]))
      ).map(line, line[1])
  - {name: excepted, expression: '"all" in variables.exceptedParts'}
