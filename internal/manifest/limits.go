package manifest

import "time"

// pipeOpenTimeout bounds the wait for a writer to open a named pipe.
const pipeOpenTimeout = 3 * time.Second

// Limits on input. An API server takes at most 3 MiB in a request, nested at
// most 10,000 deep; the parsers stop at that depth too.
const (
	maxFileBytes     = 256 << 20
	maxDocuments     = 1_000_000
	maxDocumentBytes = 16 << 20
	// A List may hold a whole cluster's objects. One that can be split into its items has only the file's limit.
	maxListBytes = 128 << 20
	// maxAliasBytes bounds the bytes that aliases add to one document.
	maxAliasBytes = 4 << 20
	// maxTotalAliasBytes bounds the bytes that aliases add to all documents of a Parser, beyond doubling each.
	maxTotalAliasBytes = 8 << 20
)
