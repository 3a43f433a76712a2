# METADATA
# description: |
#   Whether the settings exempt this request from the policy. Evaluate it last in a rule, so that only a request that
#   would be denied incurs its cost.
package lib.exception

import data.lib.workload

applies if "all" in _excepted_parts

# METADATA
# description: Whether one part of the policy is excepted, alone or with the rest.
applies_to(part) if count({"all", part} & _excepted_parts) > 0

_excepted_parts contains part if {
	some line in _lines
	[until, part, labels] := split(line, " ")

	# Timestamps in this format sort lexicographically, and before "never".
	time.format([time.now_ns(), "UTC", "2006-01-02T15:04:05Z"]) < until
	_matches_labels(labels)
}

# The exceptions are text, a line for each namespace, since Gatekeeper would convert a list for every request.
_lines contains regex.find_n(`^.*`, suffix, 1)[0] if {
	# The first line is a header. Failing here lets static analysis determine that no label is read.
	regex.match(`\n.`, input.parameters.exceptions)
	some i, suffix in split(input.parameters.exceptions, concat("", ["\n", _namespace, " "]))
	i > 0
}

_lines contains trim_space(trim_prefix(line, pattern)) if {
	some line in split(input.parameters.exceptionPatterns, "\n")
	pattern := split(line, " ")[0]
	contains(pattern, "*")
	glob.match(pattern, null, _namespace)
}

_namespace := input.review.object.metadata.name if {
	input.review.object.kind == "Namespace"
} else := input.review.namespace if {
	input.review.namespace != ""
}

_matches_labels("*")

_matches_labels(selector) if {
	some labels in _label_sets
	every pair in split(selector, ",") {
		labels[split(pair, "=")[0]] == split(pair, "=")[1]
	}
}

# An operator may copy any labels of its object to its pods. The pods are evaluated when they are created.
_label_sets := [labels | walk(input.review.object, [path, labels]); path[count(path) - 1] == "labels"] if {
	workload.is_custom
} else := [object.get(workload.template, ["metadata", "labels"], {})] if {
	workload.template
} else := [input.review.object.metadata.labels]
