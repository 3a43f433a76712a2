# METADATA
# description: The request's namespace and operation, normalized across the webhook, audit and gator.
package lib.request

# gator leaves namespaceObject empty and has the Namespace in its inventory.
namespace := input.review.namespaceObject if {
	input.review.namespaceObject.metadata
} else := data.inventory.cluster.v1.Namespace[input.review.namespace]

# METADATA
# description: CREATE, UPDATE, DELETE or CONNECT; AUDIT for an object that is already stored.
# scope: document
default operation := "CREATE"

operation := input.review.operation if {
	input.review.operation != ""
} else := "AUDIT" if {
	_is_stored
}

# Neither audit nor gator passes an operation. Only audit passes the Namespace,
# and only a stored object has a uid.
_is_stored if input.review.namespaceObject.metadata

_is_stored if input.review.object.metadata.uid

# METADATA
# description: The list at path, or [] if the value is missing or is not a list.
read_list(parent, path) := items if {
	items := object.get(parent, path, [])
	is_array(items)
} else := []
