package main

import (
	"bytes"
	"os"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	t.Chdir("../../..")
	files, err := generateFiles()
	if err != nil {
		t.Fatal(err)
	}
	for path, expected := range files {
		if actual, _ := os.ReadFile(path); !bytes.Equal(actual, expected) {
			t.Errorf("%s is stale; run `make generate`", path)
		}
	}
}
