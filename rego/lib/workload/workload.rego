# METADATA
# description: The pod of a Pod or of any workload, before and after an update.
package lib.workload

is_pod if {
	input.review.object.kind == "Pod"
	not is_custom
}

# The group of a custom resource always has a dot.
is_custom if contains(input.review.object.apiVersion, ".")

# METADATA
# description: The pod's metadata and spec.
template := input.review.object if {
	is_pod
} else := read_template(input.review.object)

read_template(resource) := resource.spec.jobTemplate.spec.template if {
	resource.kind == "CronJob"
} else := resource.spec.template

# METADATA
# description: The path from the object to its pod, as the start of a field's name in a message.
# scope: document
default prefix := "spec.template."

prefix := "" if {
	is_pod
} else := "spec.jobTemplate.spec.template." if {
	input.review.object.kind == "CronJob"
}
