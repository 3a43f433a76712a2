package regotest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDataErrorsOmitSecretValues(t *testing.T) {
	for _, value := range []string{"*hunter2", "!!int hunter2", "{[a]: hunter2}"} {
		path := filepath.Join(t.TempDir(), "secret.yaml")
		if err := os.WriteFile(path, []byte("kind: Secret\nstringData:\n  key: "+value), 0o600); err != nil {
			t.Fatal(err)
		}
		err := new(Data).LoadData(nil, []string{path})
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "secret.yaml:3") {
			t.Errorf("%s: error = %v, expected one at line 3 without the value", value, err)
		}
	}
}
