# METADATA
# title: Node port allocation
# description: Denies a Namespace whose node port annotation is invalid, or overlaps another namespace's.
# custom:
#   kind: K8sNodePortAllocation
#   constraint: node-port-allocation
#   version: 1.0.0
#   parameters: [annotation]
#   sync: [{version: v1, kind: Namespace}]
#   match:
#     kinds: [{apiGroups: [""], kinds: [Namespace]}]
package nodeports.allocation

import data.lib.exception
import data.lib.portrange

violation contains {"msg": message, "details": {"field": _field}} if {
	message := sprintf("%s %s. %s", [_field, portrange.find_error(_changed_annotation), portrange.syntax_hint])
	not exception.applies
}

violation contains {"msg": message, "details": {"field": _field, "namespaces": names}} if {
	count(_overlaps) > 0

	reported := array.slice(sort(_overlaps), 0, _max_reported)
	names := {name | some [_, _, name] in reported}
	message := sprintf("%s overlaps the node ports of %s%s. Choose ports that no other namespace has.", [
		_field,
		concat(", ", [sprintf("namespace %s (%s)", [name, portrange.format_range([first, last])]) |
			some [first, last, name] in reported
		]),
		_format_remainder(count(_overlaps) - count(reported)),
	])
	not exception.applies
}

# A range such as 1-65535 overlaps every namespace.
_max_reported := 5

_format_remainder(number) := sprintf(", and %d more", [number]) if {
	number > 0
} else := ""

_field := sprintf("metadata.annotations[%q]", [input.parameters.annotation])

_changed_annotation := input.review.object.metadata.annotations[input.parameters.annotation] if not _is_unchanged

_is_unchanged if {
	key := input.parameters.annotation
	input.review.object.metadata.annotations[key] == input.review.oldObject.metadata.annotations[key]
}

_overlaps contains other if {
	ranges := portrange.parse_ranges(_changed_annotation)
	name := object.get(input.review.object.metadata, "name", "")
	some [first, last] in ranges
	some bucket in _buckets
	bucket.first <= last
	first <= bucket.last
	some other in bucket.items
	other[0] <= last
	first <= other[1]
	other[2] != name
}

# The sorted ranges of all namespaces, in buckets that an overlap check can skip. The rule does not read the request,
# so `check` evaluates it once. The valid items of an invalid annotation are included, so that a typo does not
# release a namespace's ports.
_buckets := [{"first": items[0][0], "last": max([item[1] | some item in items]), "items": items} |
	key := input.parameters.annotation
	annotations := {name: namespace.metadata.annotations[key] |
		some name, namespace in data.inventory.cluster.v1.Namespace
	}
	allocated := sort(portrange.parse_items(annotations))
	some start in numbers.range_step(0, count(allocated), _bucket_size)
	items := array.slice(allocated, start, start + _bucket_size)
]

_bucket_size := 100
