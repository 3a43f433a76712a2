package result

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// The states of an exception.
const (
	Active   = "holds"
	Expiring = "lapsing"
	Expired  = "lapsed"
)

// Exception is an entry of the exceptions setting. State is Active, Expiring or Expired.
type Exception struct {
	Policies   []string          `json:"policies,omitempty"`
	Namespaces []string          `json:"namespaces"`
	Labels     map[string]string `json:"labels,omitempty"`
	Until      *time.Time        `json:"until,omitempty"`
	Reason     string            `json:"reason"`
	State      string            `json:"state"`
}

func (e Exception) String() string {
	policies := cmp.Or(strings.Join(e.Policies, ", "), "every policy")
	text := fmt.Sprintf("exception of %s from %s (%s)", strings.Join(e.Namespaces, ", "), policies, e.Reason)
	if e.Until == nil {
		return text + ": never expires"
	}
	stateTexts := map[string]string{Active: "active until", Expiring: "expires soon, on", Expired: "expired on"}
	return text + ": " + stateTexts[e.State] + " " + strings.TrimSuffix(e.Until.Format(time.RFC3339), "T00:00:00Z")
}
