# METADATA
# description: The grammar of the annotation that assigns node ports to a namespace.
package lib.portrange

is_unlimited(annotation) if lower(trim_space(annotation)) == "na"

# METADATA
# description: |
#   The valid items, N or N-M, of a map of annotations, each as [first, last, key].
#   It takes a map because one call for each annotation would double the cost.
parse_items(annotations) := [[first, last, key] |
	some key, annotation in annotations
	some item in split(annotation, ",")
	regex.match(`^\s*0*[1-9]\d*\s*(-\s*0*[1-9]\d*\s*)?$`, item)
	bounds := regex.find_n(`[1-9]\d*`, item, 2)
	first := to_number(bounds[0])
	last := to_number(bounds[count(bounds) - 1])
	first <= last
	last <= 65535
]

# METADATA
# description: The first and last port of each valid item.
parse_ranges(annotation) := {[first, last] | some [first, last, _] in parse_items([annotation])}

# METADATA
# description: Why an annotation is invalid, as the end of a sentence. It is undefined for a valid one.
find_error(annotation) := sprintf("is %s, not a string", [json.marshal(annotation)]) if {
	not is_string(annotation)
} else := "is empty" if {
	regex.match(`^[\s,]*$`, annotation)
} else := sprintf("has the invalid %s %s", [noun, concat(", ", invalid_items)]) if {
	not is_unlimited(annotation)
	invalid_items := [sprintf("%q", [trim(item, " ")]) |
		some item in split(annotation, ",")
		not regex.match(`^\s*$`, item)
		parse_ranges(item) == set()
	]
	noun := ["item", "items"][min([count(invalid_items), 2]) - 1]
}

syntax_hint := `Write "na", or ports and ranges from 1 to 65535 with commas between them, as in "30100-30199,30500".`

format_range([first, last]) := sprintf("%d", [first]) if {
	first == last
} else := sprintf("%d-%d", [first, last])
