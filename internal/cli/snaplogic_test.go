package cli

import (
	"reflect"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/loader"
)

func TestTheSnapsOwnWords(t *testing.T) {
	for _, c := range []struct {
		flag, value string
		want        loader.Config
	}{
		{"--execution", "Validate & Execute", loader.Config{Execution: loader.ValidateAndExecute}},
		{"--execution", "validate and execute", loader.Config{Execution: loader.ValidateAndExecute}},
		{"--execution", "Execute only", loader.Config{Execution: loader.Execute}},
		{"--execution", "execute-only", loader.Config{Execution: loader.Execute}},
		{"--execution", "Disabled", loader.Config{Execution: loader.Disabled}},
		{"--on-error", "Stop Pipeline Execution", loader.Config{OnError: loader.Stop}},
		{"--on-error", "Discard Error Data and Continue", loader.Config{OnError: loader.Discard}},
		{"--on-error", "Route Error Data to Error View", loader.Config{OnError: loader.Route}},
		{"--multipart-size", "5 MB", loader.Config{MultipartSize: 5 * mib}},
		{"--multipart-size", "10MB", loader.Config{MultipartSize: 10e6}},
	} {
		if _, got := resolved(t, nil, c.flag, c.value); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s %q gives %+v", c.flag, c.value, got)
		}
	}
	piping(`{"a":1}`).want(t, exitConfig, localTable(t)("load", "--multipart-size", "4MB")...)

	r := piping(`{"a":1}`).want(t, exitOK, localTable(t)("load", "--multipart-size", "5MB", "--execution", "Validate & Execute")...)
	contains(t, r.stderr, "Validated 1 record", "Loaded 1 row")
	if strings.Contains(r.stderr, "nothing was written") {
		t.Errorf("a load that wrote says that it did not:\n%s", r.stderr)
	}
}
